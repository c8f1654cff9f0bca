package e2e

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

func TestQrshPassesWindowSizeAndCtrlC(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	c, err := newCluster()
	t.Cleanup(func() { must(c.stop(t.Log)) })
	must(err)

	const job = `trap 'stty size' WINCH; trap 'echo interrupted; exit 7' INT; stty size; while :; do sleep 0.05; done`
	qrsh := exec.CommandContext(t.Context(), filepath.Join(prefix, "bin", "qrsh"), "-pty", "y", "-noshell", "sh", "-c", job)
	qrsh.Env = c.variables()
	terminal, err := pty.StartWithSize(qrsh, &pty.Winsize{Rows: 31, Cols: 101})
	must(err)
	defer terminal.Close()
	defer time.AfterFunc(patience, func() { _ = qrsh.Process.Signal(os.Kill) }).Stop()
	screen := bufio.NewScanner(terminal)
	await := func(text string) {
		t.Helper()
		for screen.Scan() {
			t.Log(screen.Text())
			if strings.Contains(screen.Text(), text) {
				return
			}
		}
		t.Fatalf("the terminal never showed %q", text)
	}

	await("31 101")
	must(pty.Setsize(terminal, &pty.Winsize{Rows: 50, Cols: 132}))
	await("50 132")
	_, err = terminal.WriteString("\x03")
	must(err)
	await("interrupted")
	if exit, _ := errors.AsType[*exec.ExitError](qrsh.Wait()); exit == nil || exit.ExitCode() != 7 {
		t.Errorf("qrsh ended with %v, want the job's status 7", exit)
	}
}
