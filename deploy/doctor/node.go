package doctor

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"gridiron/execd/contain"
	"gridiron/execd/corefile"
	"gridiron/execd/fsguard"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/shm"
	"gridiron/execd/spool"
	"gridiron/execd/stack"
	"gridiron/execd/systemd"
	"gridiron/policy/resource"
)

// hardLimits are the hard limits that jobs are known to trip over, with what is enough of each.
var hardLimits = []struct {
	resource   int
	name, unit string
	enough     uint64
	bytes      bool
}{
	{unix.RLIMIT_MEMLOCK, "locked memory", "LimitMEMLOCK=infinity", math.MaxUint64, true},
	{unix.RLIMIT_CORE, "core size", "LimitCORE=infinity", math.MaxUint64, true},
	{unix.RLIMIT_STACK, "stack", "LimitSTACK=infinity", math.MaxUint64, true},
	{unix.RLIMIT_AS, "address space", "LimitAS=infinity", math.MaxUint64, true},
	{unix.RLIMIT_NOFILE, "descriptors", "LimitNOFILE=1048576", 1 << 14, false},
	{unix.RLIMIT_NPROC, "processes", "LimitNPROC=infinity", 1 << 12, false},
}

func size(bytes uint64) string { return resource.Memory.Format(float64(bytes)) }

func checkLimits(f *facts) Finding {
	var all, low, settings []string
	for _, c := range hardLimits {
		limit := f.node.Ceilings[c.resource]
		text := fmt.Sprint(c.name, " ", limit)
		if limit == math.MaxUint64 {
			text = c.name + " unlimited"
		} else if c.bytes {
			text = c.name + " " + size(limit)
		}
		all = append(all, text)
		if limit < c.enough {
			low, settings = append(low, text), append(settings, c.unit)
		}
	}
	if low != nil {
		return Warning.with("start the exec daemon with "+strings.Join(settings, " "), "jobs can have at most: %s", strings.Join(low, ", "))
	}
	return ok("jobs can have: %s", strings.Join(all, ", "))
}

func checkCgroups(f *facts) Finding {
	const delegate = "run the exec daemon as gridiron-execd.service, on a host that has either cgroup v2 or v1 alone"
	const byNice = "processor time is shared by nice values"
	cgroup, version := f.node.Cgroup, "v2"
	if cgroup == "" {
		return Warning.with(delegate, "none (%s), so jobs are followed through /proc, and %s", f.node.NoCgroup, byNice)
	} else if cgroup.IsV1() {
		version = "v1"
	}
	var lacks []string
	if !cgroup.Has(contain.MemoryController) {
		lacks = append(lacks, "memory is only sampled once a second: "+cmp.Or(f.node.NoMemoryController, "the daemon does not have the memory controller"))
	}
	if !cgroup.Has(contain.CPUController) {
		lacks = append(lacks, byNice+": "+cmp.Or(f.node.NoCPUController, "the daemon does not have the cpu controller"))
	}
	if lacks != nil {
		return Warning.with(delegate, "jobs are contained by cgroup %s, but %s", version, strings.Join(lacks, "; and "))
	}
	return ok("jobs are contained by cgroup %s, and the kernel holds them to their memory limits and their shares of processor time", version)
}

func checkSpool(_ context.Context, f *facts) (findings []Finding) {
	if f.serverSocket != "" && hostfs.Exists(f.stateDir) {
		findings = one(judgeFolder(f.stateDir))
	}
	if f.runsJobs() {
		findings = append(findings, judgeFolder(f.node.Spool))
	}
	return findings
}

func checkScratch(_ context.Context, f *facts) (findings []Finding) {
	var folders []string
	for _, queue := range f.status.GetQueues() {
		for _, offer := range queue.Offers {
			if folder := offer.GetText(); offer.Name == "tmpdir" && !slices.Contains(folders, folder) {
				folders, findings = append(folders, folder), append(findings, judgeFolder(folder))
			}
		}
	}
	return findings
}

func checkIPC(_ context.Context, f *facts) []Finding {
	const (
		logind = systemd.Logind("/")
		harm   = "when a user logs out of this host, logind removes the shared memory and semaphores of their jobs"
		reload = ", and run `systemctl kill -s HUP systemd-logind`"
	)
	if !f.runsJobs() || !logind.Installed() {
		return nil
	}
	switch removes, file := logind.RemovesIPC(); {
	case removes:
		return one(Warning.with("set RemoveIPC=no in "+cmp.Or(file, "/etc/systemd/logind.conf")+reload, "RemoveIPC is on: %s", harm))
	case f.node.NoLogind != "":
		return one(Warning.with("restart systemd-logind", "logind may not have read that RemoveIPC is off (%s); until then, %s", f.node.NoLogind, harm))
	default:
		return one(ok("RemoveIPC is off (%s), so a logout leaves jobs' shared memory alone", file))
	}
}

func checkSharedMemory(f *facts) Finding {
	const shared = "jobs share the host's /dev/shm, and what a killed job made there stays"
	switch propagates, obstacle := shm.SurveyMounts(); {
	case f.node.SharedShm:
		return ok("%s, as SHARED_SHM in execd_params asks", shared)
	case f.node.NoOwnShm != "":
		return Warning.with("run the exec daemon as gridiron-execd.service, or set execd_params SHARED_SHM=true", "%s: %s", shared, f.node.NoOwnShm)
	case obstacle != nil:
		return Warning.with("mount a tmpfs there, and run `mount --make-rshared /` at boot", "%s: %v", shared, obstacle)
	case !propagates:
		return Warning.with("run `mount --make-rshared /` at boot, or set execd_params SHARED_SHM=true",
			"each job has its own /dev/shm, but / is not a shared mount: a job misses what is mounted while it runs, and the host what a prolog mounts")
	}
	return ok("each job has its own /dev/shm, which goes with it")
}

func judgeFolder(path string) Finding {
	stat, err := fsguard.Guard(path, func() (stat unix.Statfs_t, err error) {
		err = unix.Statfs(path, &stat)
		return stat, err
	})
	if err != nil {
		return Failure.with("make or mount it", "%s: %v", path, err)
	}
	return judgeSpace(path, &stat)
}

func judgeSpace(path string, stat *unix.Statfs_t) Finding {
	const ample, fewInodes = 1 << 30, 1000
	switch free := stat.Bavail * uint64(stat.Bsize); {
	case stat.Flags&unix.ST_RDONLY != 0:
		return Failure.with("mount it for writing; dmesg may tell of a failing disk", "%s is read-only", path)
	case stat.Blocks == 0:
		return ok("%s has no fixed size", path)
	case free < spool.MinFreeSpace || stat.Files > 0 && stat.Ffree == 0:
		return Failure.with("make room", "%s is full", path)
	case free < ample:
		return Warning.with("make room", "%s has only %s free", path, size(free))
	case stat.Files > 0 && stat.Ffree < fewInodes:
		return Warning.with("make room", "%s can take only %d more files", path, stat.Ffree)
	default:
		return ok("%s has %s free", path, size(free))
	}
}

// checkDebugger looks afresh, since one may have been installed under a running daemon.
func checkDebugger(*facts) Finding {
	tool, err := stack.FindTool()
	if err != nil {
		return Warning.with("install the package elfutils, or gdb", "none, so `gridiron stacks` and the backtraces of cores fail here")
	}
	return ok("%s reads stacks", tool)
}

func checkPtrace(f *facts) Finding {
	const remedy = "set kernel.yama.ptrace_scope=1"
	text, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	switch scope := strings.TrimSpace(string(text)); {
	case err != nil:
		return ok("this kernel has no Yama to restrict it")
	case scope == "3":
		return Warning.with(remedy+", and reboot", "ptrace_scope is 3, so `gridiron stacks` fails here")
	case scope == "2" && !f.node.Root:
		return Warning.with(remedy, "ptrace_scope is 2, so `gridiron stacks` needs an exec daemon that is root")
	default:
		return ok("ptrace_scope is %s, under which `gridiron stacks` works", scope)
	}
}

func checkCores(*facts) Finding {
	const remedy = "set kernel.core_pattern=core.%p"
	switch pattern, err := corefile.HostPattern(); {
	case err != nil:
		return Warning.with("use a kernel that dumps cores", "%v", err)
	case pattern.Text == "" && !pattern.UsesPID:
		return Warning.with(remedy, "core_pattern is empty, so no core is written")
	case strings.HasPrefix(pattern.Text, "|"), strings.HasPrefix(pattern.Text, "@"):
		return Warning.with(remedy, "core_pattern hands them to a collector, so `gridiron why` has no backtrace: %s", pattern.Text)
	case !pattern.UsesPID && !strings.Contains(strings.ToLower(pattern.Text), "%p"):
		return Warning.with(remedy, "core_pattern is %s, so ranks that crash together overwrite each other's", pattern.Text)
	default:
		return ok("core_pattern is %s", pattern.Text)
	}
}

func checkCrashes(f *facts) Finding {
	if f.node.NoCrashDetection != "" {
		return Warning.with("run the exec daemon as root and outside containers, or on Linux 6.15 or later", "%s", f.node.NoCrashDetection)
	}
	return ok("a process that dies of a signal is seen, even if its parent keeps quiet")
}
