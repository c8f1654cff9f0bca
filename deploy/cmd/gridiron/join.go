package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"gridiron/execd"
	"gridiron/execd/host/hostfs"
	"gridiron/server"
)

// slotsFile carries --slots from join to the daemon, which a service manager starts without it.
const slotsFile = "slots"

func joinCommand() *cobra.Command {
	var state, name string
	var slots uint16
	var noStart bool
	command := &cobra.Command{
		Use:     "join",
		Short:   "Enrol this host, with a token from standard input, and start its exec daemon or server",
		Example: "  gridiron token | ssh node1 gridiron join",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			token, err := readToken(command.InOrStdin())
			if err != nil {
				return err
			}
			syscall.Umask(0o022)
			name = cmp.Or(name, hostName())
			daemon, join := "execd", execd.Join
			if token.Server {
				daemon, join = "server", server.Join
			}
			if token.Server && command.Flags().Changed("slots") {
				return errors.New("--slots is for a node, and the token is for a server")
			}
			if err := join(command.Context(), state, strings.ToLower(name), token); err != nil {
				return err
			}
			fmt.Printf("%s has joined the cluster at %s.\n", name, token.Addresses[0])
			if command.Flags().Changed("slots") {
				err = os.WriteFile(filepath.Join(state, slotsFile), fmt.Appendln(nil, slots), 0o644)
			}
			if noStart || err != nil {
				return err
			}
			return startDaemon(command.Context(), daemon, state)
		},
	}
	command.Flags().StringVar(&state, "state", hostfs.StateDir, "the daemon's state folder")
	command.Flags().StringVar(&name, "name", "", "this host's name in the cluster (default: its host name)")
	command.Flags().Uint16Var(&slots, "slots", 0, "slots in all.q, if the host is new; 0 makes a login node (default: its processors)")
	command.Flags().BoolVar(&noStart, "no-start", false, "only enrol")
	return command
}

// startDaemon has systemd run a daemon from now on, or else says what to run.
func startDaemon(ctx context.Context, daemon, state string) error {
	unit := "gridiron-" + daemon + ".service"
	systemctl := func(args ...string) error {
		if said, err := exec.CommandContext(ctx, "systemctl", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("systemctl %s: %s", strings.Join(args, " "), cmp.Or(strings.TrimSpace(string(said)), err.Error()))
		}
		return nil
	}
	switch _, noSystemd := os.Stat("/run/systemd/system"); {
	case filepath.Clean(state) != hostfs.StateDir:
		fmt.Printf("Now start, or restart, `gridiron %s --state %s`.\n", daemon, state)
	case noSystemd != nil:
		fmt.Printf("There is no systemd here. Now start, or restart, `gridiron %s`.\n", daemon)
	case systemctl("cat", unit) != nil:
		fmt.Printf("%s is not installed. Now start, or restart, `gridiron %s`.\n", unit, daemon)
	default:
		// A daemon that runs already still has the old certificate.
		if err := errors.Join(systemctl("enable", unit), systemctl("restart", unit)); err != nil {
			return err
		}
		fmt.Printf("%s is started, and will be at every boot.\n", unit)
	}
	return nil
}

// joinedSlots gives what join was told, or else the fallback.
func joinedSlots(state string, fallback uint16) (uint16, error) {
	path := filepath.Join(state, slotsFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fallback, nil
	} else if err != nil {
		return 0, err
	}
	slots, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 16)
	if err != nil {
		return 0, fmt.Errorf("%s must hold a number of slots, not %q", path, text)
	}
	return uint16(slots), nil
}
