// Package privatetest gives a test a private cluster, and checks what commands print.
package privatetest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"gridiron/client"
	"gridiron/deploy/private"
)

// Run calls test with a cluster of one node, and that cluster's folder. Jobs cannot start there, since it has no shepherd.
func Run(t *testing.T, test func(cluster *client.Client, dir string)) {
	dir, err := os.MkdirTemp("", "gridiron") // t.TempDir may be too long for a socket's path
	if err == nil {
		config := private.Config{Dir: dir, Prefix: dir, Host: "head", Nodes: 1, Slots: 1, Log: slog.New(slog.DiscardHandler)}
		err = private.Run(t.Context(), config, func(_ context.Context, socket string) error {
			cluster, err := client.DialSocket(socket)
			if err == nil {
				defer cluster.Close()
				test(cluster, dir)
			}
			return err
		})
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Want checks that each text is in what a command has printed, followed by "error: " and its error. It empties out.
func Want(t *testing.T, out *strings.Builder, err error, texts ...string) {
	t.Helper()
	defer out.Reset()
	for _, text := range texts {
		if got := fmt.Sprint(out, "error: ", err); !strings.Contains(got, text) {
			t.Errorf("%q is missing from:\n%s", text, got)
		}
	}
}
