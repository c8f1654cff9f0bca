package private

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"testing"

	"gridiron/client"
	"gridiron/proto/pb"
)

// testConfig has no shepherd under its prefix, so jobs cannot start.
func testConfig(t *testing.T, nodes uint16) Config {
	dir, err := os.MkdirTemp("", "gridiron") // short enough for a socket's path
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return Config{Dir: dir, Prefix: "/nowhere", Host: "head", Nodes: nodes, Slots: 3, Log: slog.New(slog.DiscardHandler)}
}

func TestAClusterIsUpWhileItIsUsedAndThenLeavesNothing(t *testing.T) {
	config := testConfig(t, 2)
	err := Run(t.Context(), config, func(ctx context.Context, socket string) error {
		if err := Run(ctx, config, nil); err == nil || !strings.Contains(err.Error(), "up already") {
			t.Errorf("a second cluster in the folder: %v", err)
		}
		cluster, err := client.DialSocket(socket)
		if err != nil {
			return err
		}
		defer cluster.Close()
		status, err := cluster.Status(ctx, &pb.StatusRequest{Queues: true})
		if queues := status.GetQueues(); len(queues) != 2 || queues[1].Host != "node2" || queues[1].Slots != 3 {
			t.Errorf("the queues are %v", queues)
		}
		return err
	})
	if _, left := os.Stat(config.Dir); err != nil || !errors.Is(left, fs.ErrNotExist) {
		t.Errorf("got %v, and for its folder %v", err, left)
	}
}

func TestWhatCannotBeAClusterIsRefused(t *testing.T) {
	shared := testConfig(t, 1)
	if err := os.Chmod(shared.Dir, 0o777); err != nil {
		t.Fatal(err)
	}
	for want, config := range map[string]Config{"from 1 to": testConfig(t, MaxNodes+1), "only you can write to": shared} {
		if err := Run(t.Context(), config, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACommandFindsItsClusterAndGivesItsStatus(t *testing.T) {
	t.Setenv("PATH", os.Getenv("PATH")) // Up changes it
	err := Up(t.Context(), testConfig(t, 1), []string{"sh", "-c", `test -S "$GRIDIRON_SOCKET" && test "$SGE_ROOT" = /nowhere/lib/gridiron && exit 7`})
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 7 {
		t.Errorf("got %v", err)
	}
}
