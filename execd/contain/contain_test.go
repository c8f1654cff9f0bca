package contain

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// start runs a script in a session of its own, and returns once that has printed a pid. The script's descendants are "the run".
func start(t *testing.T, script string, change ...func(*exec.Cmd)) (shell *exec.Cmd, printed int) {
	shell = exec.Command("/bin/sh", "-c", script)
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	for _, alter := range change {
		alter(shell)
	}
	output, err := shell.StdoutPipe()
	if err := errors.Join(err, shell.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if shell.ProcessState == nil {
			_, _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL), shell.Wait()
		}
	})
	if _, err := fmt.Fscanln(bufio.NewReader(output), &printed); err != nil {
		t.Fatal(err)
	}
	return shell, printed
}

// withChild prints the pid of a child, once that child no longer has the script's traps.
const withChild = "sh -c 'echo $$; exec sleep 600' & wait"

func stateOf(pid int) string {
	process, _ := procfs.NewProc(pid)
	stat, _ := process.Stat()
	return stat.State
}

// awaitState takes "" for a process that is dead, whether or not it has been reaped.
func awaitState(t *testing.T, pid int, want string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		if state := stateOf(pid); state == want || want == "" && state == "Z" {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("process %d is in state %q, want %q", pid, state, want)
		}
	}
}

func TestWithoutACgroupTheRunIsTheCallersDescendants(t *testing.T) {
	shell, child := start(t, withChild)
	if got := Processes(""); !slices.Equal(got, []int{shell.Process.Pid, child}) {
		t.Errorf("got %v, want %d and %d", got, shell.Process.Pid, child)
	}
	if got := scannedChildren()(shell.Process.Pid); !slices.Equal(got, []int{child}) {
		t.Errorf("a scan of all processes finds %v, want %d", got, child)
	}
	Signal("", syscall.SIGSTOP)
	awaitState(t, shell.Process.Pid, "T")
	awaitState(t, child, "T")
}

func TestAKillSparesOneSession(t *testing.T) {
	spared, sparedChild := start(t, withChild)
	doomed, doomedChild := start(t, withChild)
	if KillAllButDumps("", spared.Process.Pid) {
		t.Error("no process was writing a core")
	}
	awaitState(t, doomed.Process.Pid, "")
	awaitState(t, doomedChild, "")
	awaitState(t, spared.Process.Pid, "S")
	awaitState(t, sparedChild, "S")
}

func TestSignalAtOnceSparesGroupsAndLeavesNothingStopped(t *testing.T) {
	spared, _ := start(t, withChild)
	other, _ := start(t, "trap 'exit 9' TERM; "+withChild)
	SignalAtOnce("", syscall.SIGTERM, map[int]bool{spared.Process.Pid: true})
	if err := other.Wait(); other.ProcessState.ExitCode() != 9 {
		t.Error("the script went on after its child died, or had no signal:", err)
	}
	awaitState(t, spared.Process.Pid, "S")
}

func TestOrphansAreKnownByTheirScratchFolder(t *testing.T) {
	scratch := t.TempDir()
	in := func(folder string) func(*exec.Cmd) { return func(c *exec.Cmd) { c.Env = []string{"TMPDIR=" + folder} } }
	orphan, _ := start(t, withChild, in(scratch))
	neighbour, _ := start(t, withChild, in(scratch+".2"))
	KillOrphans(scratch)
	awaitState(t, orphan.Process.Pid, "")
	awaitState(t, neighbour.Process.Pid, "S")
}

func TestNamedAllowsForTheKernelCuttingNames(t *testing.T) {
	program := filepath.Join(t.TempDir(), fmt.Sprint(os.Getpid(), "-has-a-long-name"))
	if err := os.Symlink("/bin/sh", program); err != nil {
		t.Fatal(err)
	}
	_, pid := start(t, "sleep 600 & echo $$; wait", func(c *exec.Cmd) { c.Path = program })
	if found := Named(filepath.Base(program)); !slices.ContainsFunc(found, func(p procfs.Proc) bool { return p.PID == pid }) {
		t.Errorf("found %v, want %d", found, pid)
	}
}

func TestACgroupHoldsAProcessThatHasLeftItsParent(t *testing.T) {
	host, err := delegateV2(fmt.Sprint("gridiron-test-", os.Getpid()))
	if err != nil {
		t.Skip("needs a cgroup of version 2 that it may write to:", err)
	}
	defer host.RemoveAll()
	run := host.ForRun(1)
	folder, err := run.Make()
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	shell, escaped := start(t, "setsid sleep 600 & echo $!", func(c *exec.Cmd) {
		c.SysProcAttr.UseCgroupFD, c.SysProcAttr.CgroupFD = true, int(folder.Folder.Fd())
	})
	if err := shell.Wait(); err != nil || !slices.Equal(Processes(run), []int{escaped}) || run.CPU() == 0 || run.Remove() == nil {
		t.Errorf("it has the members %v and the CPU time %v (%v)", Processes(run), run.CPU(), err)
	}
	run.Kill()
	awaitState(t, escaped, "")
	for deadline := time.Now().Add(time.Minute); run.Remove() != nil; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(run.Remove())
		}
	}
}
