package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"gridiron/execd"
	"gridiron/execd/host/hostfs"
	"gridiron/server/statedir"
)

// slotsFile carries --slots from join to the daemon, which a service manager starts without it.
const slotsFile = "slots"

type JoinOptions struct {
	StateDir, Host string
	// Slots is nil if the daemon is to count its processors.
	Slots   *uint16
	NoStart bool
}

// Join enrols this host with the token that it reads from in, and starts the daemon that the token is for.
func Join(ctx context.Context, in io.Reader, out io.Writer, options JoinOptions) error {
	token, err := ReadToken(in)
	if err != nil {
		return err
	}
	daemon, join := "execd", execd.Join
	if token.Server {
		daemon, join = "server", statedir.Join
	}
	if token.Server && options.Slots != nil {
		return errors.New("--slots is for a node, and the token is for a server")
	}
	if err := join(ctx, options.StateDir, strings.ToLower(options.Host), token); err != nil {
		return err
	}
	var alias string
	if name := execd.EnrolledName(options.StateDir); !token.Server && !strings.EqualFold(name, options.Host) {
		alias = ", as " + name + " (host_aliases)"
	}
	fmt.Fprintf(out, "%s has joined the cluster at %s%s.\n", options.Host, token.Addresses[0], alias)
	if options.Slots != nil {
		err = os.WriteFile(filepath.Join(options.StateDir, slotsFile), fmt.Appendln(nil, *options.Slots), 0o644)
	}
	if options.NoStart || err != nil {
		return err
	}
	return startDaemon(ctx, out, daemon, options.StateDir)
}

// startDaemon has systemd run a daemon from now on, or else says what to run.
func startDaemon(ctx context.Context, out io.Writer, daemon, state string) error {
	unit := "gridiron-" + daemon + ".service"
	systemctl := func(args ...string) error {
		if output, err := exec.CommandContext(ctx, "systemctl", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("systemctl %s: %s", strings.Join(args, " "), cmp.Or(strings.TrimSpace(string(output)), err.Error()))
		}
		return nil
	}
	switch _, noSystemd := os.Stat("/run/systemd/system"); {
	case filepath.Clean(state) != hostfs.StateDir:
		fmt.Fprintf(out, "Now start, or restart, `gridiron %s --state %s`.\n", daemon, state)
	case noSystemd != nil:
		fmt.Fprintf(out, "There is no systemd here. Now start, or restart, `gridiron %s`.\n", daemon)
	case systemctl("cat", unit) != nil:
		fmt.Fprintf(out, "%s is not installed. Now start, or restart, `gridiron %s`.\n", unit, daemon)
	default:
		// Restart it, since a daemon that is running already has the old certificate.
		if err := errors.Join(systemctl("enable", unit), systemctl("restart", unit)); err != nil {
			return err
		}
		fmt.Fprintf(out, "%s is started, and will be at every boot.\n", unit)
	}
	return nil
}

// JoinedSlots gives the slots that Join was told, or else the fallback.
func JoinedSlots(state string, fallback uint16) (uint16, error) {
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
