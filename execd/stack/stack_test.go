package stack

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"gridiron/proto/pb"
)

// subject echoes each real-time signal as a line, and has a thread besides its main one. With an argument it hides, or sticks in the kernel.
const subject = `
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>
void echo(int signal) { write(1, "signal\n", 7); }
void *sideline(void *unused) { for (;;) pause(); }
void innermost(void) { write(1, "up\n", 3); for (;;) pause(); }
int main(int argc, char **argv) {
  pthread_t thread;
  char byte;
  if (!strcmp(argv[1], "hide")) prctl(PR_SET_DUMPABLE, 0);
  if (!strcmp(argv[1], "stick") && !vfork()) { write(1, "up\n", 3); read(0, &byte, 1); _exit(0); }
  signal(40, echo);
  pthread_create(&thread, 0, sideline, 0);
  innermost();
}`

type process struct {
	*exec.Cmd
	owner *pb.Account
	lines *bufio.Scanner
	input *os.File
}

// start runs the subject as an ordinary user.
func start(t *testing.T, mode string) process {
	t.Helper()
	if _, err := exec.LookPath("cc"); err != nil {
		t.Skip("needs a C compiler")
	}
	dir, err := os.MkdirTemp("", "a - b ")
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if err := errors.Join(err, os.Chmod(dir, 0o755), os.WriteFile(filepath.Join(dir, "subject.c"), []byte(subject), 0o644)); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command("cc", "-g", "-pthread", "-o", dir+"/subject", dir+"/subject.c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	p := process{Cmd: exec.Command(dir+"/subject", mode), owner: &pb.Account{User: &pb.User{Uid: uint32(os.Getuid())}}}
	if os.Getuid() == 0 {
		p.owner = &pb.Account{User: &pb.User{Uid: 54321}, Gids: []uint32{54321}}
		p.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}}
	}
	output, outputErr := p.StdoutPipe()
	p.Stdin, p.input, err = os.Pipe()
	if err := errors.Join(outputErr, err, p.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _, _ = p.input.Close(), p.Process.Kill(), p.Wait() })
	p.lines = bufio.NewScanner(output)
	p.lines.Scan()
	return p
}

func (p process) snapshot(allThreads bool) *pb.Snapshot {
	return Snapshot(p.Process.Pid, p.owner.User.Uid, allThreads)
}

// await waits until every thread has the state.
func (p process) await(t *testing.T, state string) {
	t.Helper()
	differs := func(thread procfs.Proc) bool { stat, _ := thread.Stat(); return stat.State != state }
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if threads, _ := procfs.AllThreads(p.Process.Pid); !slices.ContainsFunc(threads, differs) {
			return
		}
	}
	t.Fatalf("it never came to state %s", state)
}

func TestEitherToolReadsASnapshot(t *testing.T) {
	p := start(t, "")
	p.await(t, "S")
	// A program is often rebuilt while it runs.
	if err := errors.Join(os.Remove(p.Path), os.WriteFile(p.Path, []byte("another"), 0o755)); err != nil {
		t.Fatal(err)
	}
	for _, tool := range tools {
		t.Run(tool.name, func(t *testing.T) {
			path, err := exec.LookPath(tool.name)
			if err != nil {
				t.Skip("needs", tool.name)
			}
			dir := filepath.Join(filepath.Dir(p.Path), tool.name)
			if err := errors.Join(os.Mkdir(dir, 0o755), os.Symlink(path, filepath.Join(dir, tool.name))); err != nil {
				t.Fatal(err)
			}
			t.Setenv("PATH", dir)
			stacks, err := OfSnapshot(t.Context(), p.owner, p.snapshot(true))
			if err != nil || len(stacks) != 2 {
				t.Fatal(stacks, err)
			}
			for i, want := range []string{"innermost subject.c:9, main subject.c:17, ", "sideline subject.c:8, "} {
				var got string
				for _, frame := range stacks[i].Frames {
					got += fmt.Sprintf("%s %s, ", frame.Function, frame.Source)
				}
				if !strings.Contains(got, want) || !strings.Contains(got, "pause") {
					t.Errorf("thread %d: %s", i, got)
				}
			}
		})
	}
	t.Setenv("PATH", t.TempDir())
	if _, err := OfSnapshot(t.Context(), p.owner, p.snapshot(false)); !errors.Is(err, ErrNoTool) {
		t.Errorf("with no tool: %v", err)
	}
}

func TestASuspendedProcessStaysSo(t *testing.T) {
	p := start(t, "")
	_ = p.Process.Signal(syscall.SIGSTOP)
	p.await(t, "T")
	if problem := p.snapshot(true).Problem; problem != "" {
		t.Error(problem)
	}
	p.await(t, "T")
	_ = p.Process.Signal(syscall.SIGCONT)
	p.await(t, "S")
}

func TestNoSignalIsLost(t *testing.T) {
	p := start(t, "")
	const signals = 2000
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		for range signals {
			_ = p.Process.Signal(syscall.Signal(40))
			time.Sleep(20 * time.Microsecond)
		}
	}()
	for sending := true; sending; {
		select {
		case <-sent:
			sending = false
		default:
			p.snapshot(true)
		}
	}
	defer time.AfterFunc(time.Minute, func() { _ = p.Process.Kill() }).Stop()
	for n := range signals {
		if !p.lines.Scan() {
			t.Fatalf("%d of %d signals arrived", n, signals)
		}
	}
}

func TestAProcessStuckInTheKernelIsNamedAndLetGo(t *testing.T) {
	p := start(t, "stick")
	p.await(t, "D")
	if problem := p.snapshot(false).Problem; !strings.Contains(problem, "stuck in the kernel") {
		t.Errorf("problem: %q", problem)
	}
	_ = p.input.Close()
	p.await(t, "S")
}

func TestOnlyWhatTheOwnerCouldTraceIsCopied(t *testing.T) {
	open, hidden := start(t, ""), start(t, "hide")
	for want, snapshot := range map[string]*pb.Snapshot{
		"another user":     Snapshot(open.Process.Pid, open.owner.User.Uid+1, false),
		"not to be traced": hidden.snapshot(false),
	} {
		if snapshot.Core != nil || !strings.Contains(snapshot.Problem, want) {
			t.Errorf("want %q, got %q", want, snapshot.Problem)
		}
	}
}
