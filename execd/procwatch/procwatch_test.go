package procwatch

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

	"golang.org/x/sys/unix"

	"gridiron/proto/pb"
)

const longName = "a-program-with-a-very-long-name"

func noPerfEvents() (*perfEvents, error) { return nil, errors.New("not in this test") }

// fixture is a Watcher whose run is the test's own descendants.
type fixture struct {
	*Watcher
	*testing.T
	dir    string
	deaths chan Death
}

func newFixture(t *testing.T, openPerf func() (*perfEvents, error), fallback *connector) *fixture {
	c, err := open(openPerf, fallback)
	if err != nil {
		t.Fatal(err)
	}
	b := &fixture{c, t, t.TempDir(), make(chan Death, 10_000)}
	if err := os.Symlink("/bin/sleep", filepath.Join(b.dir, longName)); err != nil {
		t.Fatal(err)
	}
	c.Begin("", ownFiles{}, func(death Death) { b.deaths <- death })
	t.Cleanup(c.End)
	return b
}

// ways runs a test with each means that this kernel offers of learning how a process ended.
func ways(t *testing.T, test func(*fixture)) {
	if pidfdsKeepStatus() {
		t.Run("pidfd", func(t *testing.T) { test(newFixture(t, openPerfEvents, nil)) })
		t.Run("pidfd and polling", func(t *testing.T) { test(newFixture(t, noPerfEvents, nil)) })
	}
	if fallback, err := openConnector(); err == nil {
		defer fallback.close()
		t.Run("connector", func(t *testing.T) { test(newFixture(t, openPerfEvents, fallback)) })
	} else if !pidfdsKeepStatus() {
		t.Fatal(Limitation())
	}
}

func (b *fixture) start(script string) *bufio.Scanner {
	shell := exec.Command("/bin/sh", "-c", "ulimit -c 0; "+script)
	shell.Dir, shell.SysProcAttr = b.dir, &syscall.SysProcAttr{Setsid: true}
	output, err := shell.StdoutPipe()
	b.Fork(func() { err = errors.Join(err, shell.Start()) })
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		b.ExpectEnd()
		_, _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL), shell.Wait()
	})
	return bufio.NewScanner(output)
}

// await gives the processes of a program once there are that many.
func (b *fixture) await(program string, count int) []*pb.Process {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		found := slices.DeleteFunc(b.Processes(), func(p *pb.Process) bool { return string(p.Program) != program || p.State != "S" })
		if len(found) == count {
			return found
		}
	}
	b.Fatalf("never %d of %s in %v", count, program, b.Processes())
	return nil
}

func (b *fixture) nextDeath() Death {
	select {
	case death := <-b.deaths:
		return death
	case <-time.After(time.Minute):
		b.Fatal("no crash was reported")
		return Death{}
	}
}

func TestACrashThatItsParentSwallowsIsSeen(t *testing.T) {
	ways(t, func(b *fixture) {
		b.start("mkdir deep; (cd deep; PMI_RANK=6 exec ../" + longName + " 999); sleep 999")
		pid := b.await(longName, 1)[0].Pid
		_ = syscall.Kill(int(pid), syscall.SIGSEGV)
		d := b.nextDeath()
		if d.Pid != pid || string(d.Program) != longName || d.GetRank() != 6 || d.Signal != uint32(syscall.SIGSEGV) || !d.Fault ||
			filepath.Base(d.Folders[0]) != "deep" || *d.CoreLimit != (unix.Rlimit{}) {
			b.Fatalf("got %+v", d)
		}
	})
}

func TestACrashThatNobodyReapsIsSeenOnce(t *testing.T) {
	ways(t, func(b *fixture) {
		b.start("./" + longName + " 999 & exec sleep 999")
		b.await("sleep", 1)
		_ = syscall.Kill(int(b.await(longName, 1)[0].Pid), syscall.SIGKILL)
		if d := b.nextDeath(); d.Fault || d.Rank != nil || string(d.Program) != longName {
			b.Fatalf("got %+v", d)
		}
		b.Processes()
		if len(b.deaths) > 0 {
			b.Fatalf("again: %+v", <-b.deaths)
		}
	})
}

func TestOurOwnSignalsAndBrokenPipesAreNoCrashes(t *testing.T) {
	ways(t, func(b *fixture) {
		b.start("for i in 1 2 3 4 5 6; do ./" + longName + " 999 & done; wait")
		left := b.await(longName, 6)
		kill := func(signal syscall.Signal) {
			_ = syscall.Kill(int(left[0].Pid), signal)
			left = b.await(longName, len(left)-1)
		}
		kill(syscall.SIGPIPE)
		b.Expect(syscall.SIGUSR1)
		kill(syscall.SIGUSR1)
		kill(syscall.SIGTERM)
		kill(syscall.SIGUSR2)
		if d := b.nextDeath(); d.Signal != uint32(syscall.SIGUSR2) {
			b.Fatalf("got %+v", d)
		}
		b.ExpectEnd()
		kill(syscall.SIGHUP)
		kill(syscall.SIGABRT)
		if d := b.nextDeath(); d.Signal != uint32(syscall.SIGABRT) {
			b.Fatalf("got %+v", d)
		}
	})
}

func TestWrappersAndChildrenAreNotMoreRanks(t *testing.T) {
	b := newFixture(t, openPerfEvents, nil)
	b.start(strings.ReplaceAll(`
		OMPI_COMM_WORLD_RANK=0 PMIX_NAMESPACE=first sh -c 'timeout 999 PROGRAM 999; :' &
		OMPI_COMM_WORLD_RANK=0 PMIX_NAMESPACE=spawned PROGRAM 999 &
		LAMRANK=1 sh -c 'sleep 999 & exec PROGRAM 999' &
		LAMRANK=1 PROGRAM 999 &
		PMI_RANK=nonsense PROGRAM 999 &
		wait`, "PROGRAM", "./"+longName))
	b.await(longName, 5)
	b.await("sleep", 1)
	var ranks []string
	for _, p := range b.Processes() {
		if p.Rank != nil {
			ranks = append(ranks, fmt.Sprintf("%d %s", *p.Rank, p.Program))
		}
	}
	slices.Sort(ranks)
	if !slices.Equal(ranks, []string{"0 " + longName, "0 " + longName, "1 " + longName, "1 " + longName}) || b.Health().Ranks != 4 {
		t.Fatalf("ranks %q, health %v", ranks, b.Health())
	}
}

func TestARankIsIdleOnlyIfItsChildrenAre(t *testing.T) {
	ago := func(seconds int) time.Time { return time.Now().Add(-time.Duration(seconds) * time.Second) }
	newProcess := func(pid, parent int, rank uint32, idle int) *process {
		return &process{pid: pid, parent: parent, busy: ago(idle), identity: identity{rankID: rankID{valid: true, rank: rank}}}
	}
	launcher := &process{pid: 1, busy: ago(100)}
	v := healthOf([]*process{launcher, newProcess(2, 1, 0, 100), newProcess(3, 2, 0, 0), newProcess(4, 1, 1, 600), newProcess(5, 1, 2, 60)})
	if v.Processes != 5 || v.Ranks != 3 || !slices.Equal(v.IdleRanks, []uint32{1, 2}) || v.Idle.AsDuration().Round(time.Minute) != time.Minute {
		t.Errorf("with ranks: %v", v)
	}
	if v := healthOf([]*process{launcher}); v.Idle == nil {
		t.Errorf("all idle: %v", v)
	}
	if v := healthOf([]*process{launcher, {pid: 2, busy: ago(0)}}); v.Idle != nil {
		t.Errorf("one busy: %v", v)
	}
}

func TestManyShortProcessesLeaveNoDescriptors(t *testing.T) {
	b := newFixture(t, openPerfEvents, nil)
	output := b.start(`i=0; while [ $i -lt 500 ]; do /bin/true; i=$((i+1)); done; echo done; exec sleep 999`)
	output.Scan()
	b.await("sleep", 1)
	b.Processes()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.poller.pidfds > 1 || len(b.processes) > 1 || len(b.deaths) > 0 {
		t.Fatalf("%d pidfds, %d members, %d crashes", b.poller.pidfds, len(b.processes), len(b.deaths))
	}
}

// BenchmarkShortLives gives the share of crashes that are seen, and seen with their rank, by how long the program runs.
func BenchmarkShortLives(t *testing.B) {
	program := filepath.Join(t.TempDir(), "fragile")
	compiler := exec.Command("cc", "-xc", "-o", program, "-")
	compiler.Stdin = strings.NewReader("#include <stdlib.h>\n#include <unistd.h>\nint main(int c, char **v) { if (atoi(v[1])) usleep(1000 * atoi(v[1])); return *(volatile int *)0; }")
	if output, err := compiler.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for way, openPerf := range map[string]func() (*perfEvents, error){"told": openPerfEvents, "polling": noPerfEvents} {
		c, err := open(openPerf, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, milliseconds := range []int{0, 1, 5, 20} {
			t.Run(fmt.Sprintf("%s/%dms", way, milliseconds), func(t *testing.B) {
				var seen, ranked float64
				c.Begin("", ownFiles{}, func(death Death) {
					seen++
					if death.Rank != nil && string(death.Program) == "fragile" {
						ranked++
					}
				})
				shell := exec.Command("/bin/sh", "-c", fmt.Sprintf("ulimit -c 0; for i in $(seq %d); do sleep 0.01; PMI_RANK=1 %s %d; done", t.N, program, milliseconds))
				c.Fork(func() { _ = shell.Run() })
				c.End()
				t.ReportMetric(100*seen/float64(t.N), "%seen")
				t.ReportMetric(100*ranked/float64(t.N), "%ranked")
			})
		}
	}
}
