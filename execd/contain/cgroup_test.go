package contain

// Few test machines delegate controllers, so plain files stand in for the kernel's here. deploy/vm has cases for the real ones.

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opencontainers/cgroups"
)

// put writes files in a folder. Names and contents alternate.
func put(t *testing.T, folder string, files ...string) {
	t.Helper()
	for i := 0; i < len(files); i += 2 {
		if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, files[i]), []byte(files[i+1]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func expect(t *testing.T, folder, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(folder, name)); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func TestRunsAreSiblingsOnceTheyCanBeWeighed(t *testing.T) {
	own := t.TempDir()
	host := Cgroup(own + "/name")
	put(t, own, "cgroup.controllers", "cpuset memory\n", "cgroup.subtree_control", "", "cgroup.procs", "1\n")
	if err := host.Enable(CPUController); err == nil || host.Has(CPUController) || host.ForRun(7) != host+"/runs-7" {
		t.Errorf("without the controller, a run has %s (%v)", host.ForRun(7), err)
	}
	if err := host.Enable(MemoryController); err == nil || !strings.Contains(err.Error(), "shares") {
		t.Error("beside another process, it gives", err)
	}
	put(t, own, "cgroup.subtree_control", "cpu memory\n")
	runs := []Cgroup{host.ForRun(7), host.ForLimitedRun(8)}
	for _, run := range append(runs, host+"/runs-1", host+"2-runs-1") {
		opened, err := run.Make()
		if err != nil || opened.Close() != nil {
			t.Fatal(err)
		}
	}
	if runs[0] != host+"-runs-7" || runs[1] != host+"-run-8" {
		t.Error("the runs have", runs)
	}
	host.RemoveAll()
	if left := subfolders(own, ""); len(left) != 1 || left[0] != own+"/name2-runs-1" {
		t.Error("only another daemon's run should be left, of", left)
	}
}

func TestWeightsStayInTheKernelsRange(t *testing.T) {
	cgroups.TestMode = true
	folder := t.TempDir()
	for weight, want := range map[float64][2]string{0.001: {"1", "2"}, 1: {"100", "1024"}, 32: {"3200", "32768"}, 999: {"10000", "262144"}} {
		put(t, folder, "cpu.weight", "")
		weight *= DefaultWeight()
		if err := errors.Join(Cgroup(folder).Weigh(weight), v1{CPUController: folder}.name().Weigh(weight)); err != nil {
			t.Fatal(err)
		}
		expect(t, folder, "cpu.weight", want[0])
		expect(t, folder, "cpu.shares", want[1])
	}
	for _, without := range []Cgroup{"", Cgroup(t.TempDir()), v1{freezer: folder}.name()} {
		if without.Weigh(2) == nil {
			t.Errorf("%q has no cpu controller, but took a weight", without)
		}
	}
}

func TestTheMemoryControllersFiles(t *testing.T) {
	folder := t.TempDir()
	put(t, folder, "memory.oom.group", "", "memory.max", "", "memory.stat", "anon 100\nfile 5000\nshmem 20\n",
		"memory.peak", "4096\n", "memory.events", "oom 0\noom_kill 1\n")
	limit, err := Cgroup(folder).LimitMemory(4096)
	if err != nil {
		t.Fatal("on a host without swap:", err)
	}
	expect(t, folder, "memory.max", "4096")
	if used, known := limit.Used(); used != 120 || !known {
		t.Errorf("it uses %d, which should leave out the page cache", used)
	}
	if _, killed := limit.OOMKilled(); killed {
		t.Error("a kill for the host's lack of memory is put down to the limit")
	}
	put(t, folder, "memory.events", "oom 1\noom_kill 1\n")
	if peak, killed := limit.OOMKilled(); peak != 4096 || !killed {
		t.Errorf("got the peak %d, killed %v", peak, killed)
	}
	put(t, folder, "memory.oom.group", "0")
	if _, known := limit.Used(); known {
		t.Error("the count is known though the controller has been reset")
	}
}

func TestAV1RunHasOneFolderInEachHierarchyThatItNeeds(t *testing.T) {
	cgroups.TestMode = true
	root := t.TempDir()
	host := v1{freezer: root + "/a:b", CPUController: root + "/both", cpuacct: root + "/both", MemoryController: root + "/memory"}.name()
	for run, want := range map[Cgroup]int{host.ForRun(1): 2, host.ForLimitedRun(2): 3} {
		opened, err := run.Make()
		if err != nil || len(opened.Tasks) != want || opened.Close() != nil || !run.IsV1() {
			t.Errorf("%q has %+v (%v)", run, opened, err)
		}
	}
	if err := (v1{devicesController: root}).name().DenyDevices(EncodeDevices(DevicesAt("/dev/zero"))); err != nil || host.DenyDevices(nil) == nil {
		t.Error("devices are to be denied only with their controller:", err)
	}
	expect(t, root, "devices.deny", "c 1:5 rw")
	put(t, root+"/a:b/runs-1", "cgroup.procs", "5\n6\n")
	put(t, root+"/both/runs-1", "cpuacct.usage", "1500000000\n")
	if run := host.ForRun(1); len(Processes(run)) != 2 || run.CPU() != 1500*time.Millisecond {
		t.Errorf("it has the members %v and the CPU time %v", Processes(run), run.CPU())
	}
}

// The files are those of Linux 3.10, which counts neither shared memory nor kills.
func TestUnderV1AllMembersDieForTheirOwnLimitOnly(t *testing.T) {
	cgroups.TestMode = true
	for peak, own := range map[string]bool{"4096": false, "1073741824": true} {
		_, member := start(t, withChild)
		folder := t.TempDir()
		put(t, folder, "memory.oom_control", "", "memory.use_hierarchy", "1", "memory.failcnt", "0", "memory.usage_in_bytes", "0", "cgroup.procs", fmt.Sprint(member),
			"memory.max_usage_in_bytes", peak, "memory.stat", "cache 5000\nrss 100\nactive_anon 70\ninactive_anon 50\n")
		limit, err := v1{freezer: folder, MemoryController: folder}.name().LimitMemory(1 << 30)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, folder, "memory.limit_in_bytes", "1073741824")
		expect(t, folder, "memory.swappiness", "0")
		if used, known := limit.Used(); used != 120 || !known {
			t.Errorf("it uses %d, which should leave out the page cache", used)
		}
		_, early := limit.OOMKilled()
		if err := binary.Write(limit.(v1Limit).alarm, binary.NativeEndian, uint64(1)); err != nil {
			t.Fatal(err)
		}
		if _, killed := limit.OOMKilled(); early || killed != own {
			t.Errorf("at a peak of %s, it is killed before the alarm: %v, and after it: %v", peak, early, killed)
		}
		if own {
			awaitState(t, member, "")
		}
		limit.Lift()
		expect(t, folder, "memory.limit_in_bytes", "-1")
		if !own {
			awaitState(t, member, "S")
		}
	}
}
