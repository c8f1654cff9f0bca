package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"gridiron/client"
	"gridiron/execd/host/hostfs"
	"gridiron/server/statedir"
	"gridiron/server/storage"
)

// Backup writes all that the server keeps to a file, or for "-" to standard output. Only a whole backup replaces an earlier one.
func Backup(ctx context.Context, cluster *client.Client, path string) error {
	write := func(to io.Writer) error { return storage.WriteBackup(to, cluster.Backup(ctx)) }
	switch info, err := os.Lstat(path); {
	case path == "-" && term.IsTerminal(int(os.Stdout.Fd())):
		return errors.New("a backup is not text; name a file, or pipe it somewhere")
	case path == "-":
		return write(os.Stdout)
	case err == nil && !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file; name one, or use - and redirect", path)
	}
	return hostfs.ReplaceFileWith(path, write)
}

const startServer = "Now start `gridiron server`. Never start another server of the old cluster again."

// Restore makes a server's state folder from a backup, or for "-" from standard input.
func Restore(ctx context.Context, out io.Writer, recovery statedir.Recovery, path string) (err error) {
	backup := os.Stdin
	if path != "-" {
		if backup, err = os.Open(path); err != nil {
			return err
		}
		defer backup.Close()
	}
	found, err := recovery.Restore(ctx, backup)
	if err == nil {
		fmt.Fprintf(out, "Restored the backup of %s. Jobs that waited or ran then: %d.\n%s%s\n", found.Taken.Format(time.DateTime), found.Jobs, heldNote(found), startServer)
	}
	return err
}

// GoAlone makes a stopped server the cluster's only one.
func GoAlone(out io.Writer, recovery statedir.Recovery) error {
	found, err := recovery.GoAlone()
	if err == nil {
		fmt.Fprintf(out, "This server is the only one now. Jobs that wait or run: %d.\n%s%s\n", found.Jobs, heldNote(found), startServer)
	}
	return err
}

func heldNote(found statedir.Recovered) string {
	if found.Held == 0 {
		return ""
	}
	return "They have a system hold, since some may have run meanwhile. Delete those, and release the rest with `qrls -h s`.\n"
}

// Repair makes a stopped server's files fit together again. It says what it has done, even if it then fails.
func Repair(ctx context.Context, out io.Writer, repair statedir.Repair) error {
	done, err := repair.Run(ctx)
	if done.Authority {
		fmt.Fprintln(out, "Made a new authority. Every host must join again.")
	}
	if done.FetchedFrom != "" {
		fmt.Fprintf(out, "Fetched accounting.db from the server at %s.\n", done.FetchedFrom)
	}
	if rebuilt := done.Rebuilt; rebuilt != nil {
		fmt.Fprintf(out, "Rebuilt accounting.db. Records from the old one: %d. From the text files: %d.\n", rebuilt.FromIndex, rebuilt.FromText)
		fmt.Fprintln(out, "Some may be missing, so a new dependency on how one of these jobs ended is refused.")
	}
	if done.Store != nil {
		fmt.Fprintf(out, "server.db is an older copy, and goes on as a restored one does. Jobs that waited or ran then: %d.\n%s", done.Store.Jobs, heldNote(*done.Store))
	}
	if err == nil && done == (statedir.Repaired{}) {
		fmt.Fprintln(out, "Nothing needs repair.")
	} else if err == nil {
		fmt.Fprintln(out, "Now start `gridiron server`.")
	}
	return err
}
