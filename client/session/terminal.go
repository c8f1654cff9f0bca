// Package session waits for a job on behalf of a command, and joins the terminal to it. It knows no dialect.
package session

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"gridiron/proto/pb"
	"gridiron/proto/streams"
)

// WindowSize is the size of this program's terminal, or 24 by 80 without one.
func WindowSize() *pb.Terminal {
	for _, fd := range []int{syscall.Stdin, syscall.Stdout, syscall.Stderr} {
		if columns, rows, err := term.GetSize(fd); err == nil && rows > 0 {
			return &pb.Terminal{Rows: uint32(rows), Columns: uint32(columns)}
		}
	}
	return &pb.Terminal{Rows: 24, Columns: 80}
}

// followWindow sends the window's present size, which may have changed while the job waited, and each later size.
func followWindow(ctx context.Context) <-chan streams.Size {
	changed, sizes := make(chan os.Signal, 1), make(chan streams.Size)
	changed <- syscall.SIGWINCH
	signal.Notify(changed, syscall.SIGWINCH)
	go func() {
		for range changed {
			size := WindowSize()
			select {
			case sizes <- streams.Size{Rows: uint16(size.Rows), Columns: uint16(size.Columns)}:
			case <-ctx.Done():
				return
			}
		}
	}()
	return sizes
}

// Context ends at any signal that would otherwise leave a job behind, or the terminal raw.
func Context() context.Context {
	// SIGPIPE also comes from the socket of a daemon that has died, so it ends nothing. A write to a closed output fails with EPIPE.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	return UntilSignal(signals...)
}

// Attach joins this program's streams to the target's. If the target has a terminal, this program's passes every key on.
func Attach(ctx context.Context, cluster Cluster, target *pb.Target, terminal, noInput bool) (int, error) {
	return attach(ctx, cluster, target, terminal, noInput, "")
}

func attach(ctx context.Context, cluster Cluster, target *pb.Target, terminal, noInput bool, display string) (int, error) {
	streams := streams.Streams{Output: os.Stdout, Error: os.Stderr, Display: display}
	if !noInput {
		streams.Input = os.Stdin
	}
	if terminal {
		streams.Resized = followWindow(ctx)
	}
	if terminal && !noInput && term.IsTerminal(syscall.Stdin) {
		cooked, err := term.MakeRaw(syscall.Stdin)
		if err != nil {
			return 0, err
		}
		defer term.Restore(syscall.Stdin, cooked) //nolint:errcheck // it fails only if the terminal is gone
	}
	return cluster.Attach(ctx, target, streams)
}

// UntilSignal ends at the first of the signals. A second one ends the program.
func UntilSignal(signals ...os.Signal) context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop)
	return ctx
}
