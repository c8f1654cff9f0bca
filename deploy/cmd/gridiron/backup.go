package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"gridiron/client"
	"gridiron/execd/host/hostfs"
	"gridiron/server"
	"gridiron/server/boltfile"
	"gridiron/server/storage"
)

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Write all that the running server keeps to a file, or with - to standard output (managers only)",
		Example: "  gridiron backup /srv/backups/gridiron-$(date +%F)",
		Args:    cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			if args[0] != "-" {
				return saveBackup(args[0], cluster.Backup(command.Context()))
			} else if term.IsTerminal(int(os.Stdout.Fd())) {
				return errors.New("a backup is not text; name a file, or pipe it somewhere")
			}
			return storage.WriteBackup(os.Stdout, cluster.Backup(command.Context()))
		}),
	}
}

// saveBackup replaces an earlier one only with one that is whole.
func saveBackup(path string, parts storage.Parts) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one, or use - and redirect", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".gridiron-backup")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(storage.WriteBackup(draft, parts), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(draft.Name(), path), boltfile.SyncFolder(filepath.Dir(path)))
}

func recoveryFlags(command *cobra.Command) *server.Recovery {
	recovery := &server.Recovery{Host: hostName()}
	command.Flags().StringVar(&recovery.StateDir, "state", hostfs.StateDir, "the server's state folder")
	command.Flags().BoolVar(&recovery.Exact, "exact", false, "no job has been submitted or started since, so hold none and skip no numbers")
	command.PreRun = func(*cobra.Command, []string) { syscall.Umask(0o022) }
	return recovery
}

func tellHeld(found server.Recovered) {
	if found.Held > 0 {
		fmt.Println("They have a system hold, since some may have run meanwhile. Delete those, and release the rest with `qrls -h s`.")
	}
}

func tellRecovered(found server.Recovered) {
	tellHeld(found)
	fmt.Println("Now start `gridiron server`. Never start another server of the old cluster again.")
}

func restoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a server's state folder from a backup, or with - from standard input",
		Args:  cobra.ExactArgs(1),
	}
	recovery := recoveryFlags(command)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		backup := os.Stdin
		if args[0] != "-" {
			if backup, err = os.Open(args[0]); err != nil {
				return err
			}
			defer backup.Close()
		}
		found, err := recovery.Restore(command.Context(), backup)
		if err == nil {
			fmt.Printf("Restored the backup of %s. Jobs that waited or ran then: %d.\n", found.Taken.Format(time.DateTime), found.Jobs)
			tellRecovered(found)
		}
		return err
	}
	return command
}

func aloneCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "alone",
		Short: "Make this stopped server the only one, when most of the others are gone for good",
		Args:  cobra.NoArgs,
	}
	recovery := recoveryFlags(command)
	command.RunE = func(*cobra.Command, []string) error {
		found, err := recovery.GoAlone()
		if err == nil {
			fmt.Printf("This server is the only one now. Jobs that wait or run: %d.\n", found.Jobs)
			tellRecovered(found)
		}
		return err
	}
	return command
}

func repairCommand() *cobra.Command {
	repair := server.Repair{Host: hostName()}
	command := &cobra.Command{
		Use:   "repair",
		Short: "Make this stopped server's files fit together again, when one is lost or is an older copy",
		Args:  cobra.NoArgs,
	}
	command.Flags().StringVar(&repair.StateDir, "state", hostfs.StateDir, "the server's state folder")
	command.Flags().BoolVar(&repair.Older, "older", false, "the files are older copies though they fit together, so hold the jobs and skip numbers")
	command.Flags().BoolVar(&repair.NewAuthority, "new-authority", false, "replace a lost authority.pem; every host must then join again")
	command.RunE = func(command *cobra.Command, _ []string) error {
		syscall.Umask(0o022)
		done, err := repair.Run(command.Context())
		tellRepaired(done)
		if err == nil && done == (server.Repaired{}) {
			fmt.Println("Nothing needs repair.")
		} else if err == nil {
			fmt.Println("Now start `gridiron server`.")
		}
		return err
	}
	return command
}

func tellRepaired(done server.Repaired) {
	if done.Authority {
		fmt.Println("Made a new authority. Every host must join again.")
	}
	if done.FetchedFrom != "" {
		fmt.Printf("Fetched accounting.db from the server at %s.\n", done.FetchedFrom)
	}
	if rebuilt := done.Rebuilt; rebuilt != nil {
		fmt.Printf("Rebuilt accounting.db. Records from the old one: %d. From the text files: %d.\n", rebuilt.FromIndex, rebuilt.FromText)
		fmt.Println("Some may be missing, so a new dependency on how one of these jobs ended is refused.")
	}
	if done.Store != nil {
		fmt.Printf("server.db is an older copy, and goes on as a restored one does. Jobs that waited or ran then: %d.\n", done.Store.Jobs)
		tellHeld(*done.Store)
	}
}
