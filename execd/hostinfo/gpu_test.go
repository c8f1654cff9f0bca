package hostinfo_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"gridiron/execd/hostinfo"
)

func standIn(t *testing.T, script string) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	if err := os.WriteFile(dir+"/nvidia-smi", []byte("#!/bin/sh\n"+script), 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestAnswers(t *testing.T) {
	for script, want := range map[string]string{
		`printf '0, GPU-a\n1, GPU-b\n'`:      "[GPU-a GPU-b] <nil>",
		`:`:                                  "[] <nil>",
		`printf '0, GPU-a\n2, GPU-c\n'`:      "where GPU 1 was expected",
		`echo No devices were found; exit 6`: "exit status 6: No devices were found",
	} {
		standIn(t, script)
		if got := fmt.Sprint(hostinfo.GPUs(t.Context())); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
}

func TestAHungProgramIsGivenUp(t *testing.T) {
	standIn(t, "exec /bin/sleep 600")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := hostinfo.GPUs(ctx); err == nil {
		t.Error("it succeeded")
	}
}

func TestAHostWithoutTheProgram(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if _, err := hostinfo.GPUs(t.Context()); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}
