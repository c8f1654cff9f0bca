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

	"gridiron/execd/corefile"
	"gridiron/execd/fsguard"
	"gridiron/execd/spool"
	"gridiron/execd/stack"
	"gridiron/execd/systemd"
	"gridiron/policy/resource"
)

// ceilings are the hard limits that jobs are known to trip over, with what is enough of each.
var ceilings = []struct {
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

func (p *patient) limits(context.Context) []Finding {
	if !p.runsJobs() {
		return nil
	}
	var all, low, settings []string
	for _, c := range ceilings {
		ceiling := p.card.Ceilings[c.resource]
		text := fmt.Sprint(c.name, " ", ceiling)
		if ceiling == math.MaxUint64 {
			text = c.name + " unlimited"
		} else if c.bytes {
			text = c.name + " " + size(ceiling)
		}
		if all = append(all, text); ceiling < c.enough {
			low, settings = append(low, text), append(settings, c.unit)
		}
	}
	if low != nil {
		return one(Warning.with("start the exec daemon with "+strings.Join(settings, " "), "jobs can have at most: %s", strings.Join(low, ", ")))
	}
	return one(ok("jobs can have: %s", strings.Join(all, ", ")))
}

func (p *patient) cgroups(context.Context) []Finding {
	const delegate = "run the exec daemon as gridiron-execd.service, on a host with cgroup v2 alone"
	switch {
	case !p.runsJobs():
		return nil
	case p.card.Cgroup == "":
		return one(Warning.with(delegate, "none (%s), so jobs are followed through /proc", p.card.NoCgroup))
	case !p.card.Cgroup.CanLimitMemory():
		why := p.card.NoMemoryController
		if why == "" {
			why = "the daemon does not have the memory controller"
		}
		return one(Warning.with(delegate, "jobs are contained, but memory is only sampled once a second: %s", why))
	}
	return one(ok("jobs are contained, and the kernel holds them to their memory limits"))
}

func (p *patient) spool(context.Context) (findings []Finding) {
	if p.serverSocket != "" && existing(p.stateDir) != "" {
		findings = one(judgeFolder(p.stateDir))
	}
	if p.runsJobs() {
		findings = append(findings, judgeFolder(p.card.Spool))
	}
	return findings
}

func (p *patient) scratch(context.Context) (findings []Finding) {
	var folders []string
	for _, queue := range p.status.GetQueues() {
		for _, offer := range queue.Offers {
			if folder := offer.GetText(); offer.Name == "tmpdir" && !slices.Contains(folders, folder) {
				folders, findings = append(folders, folder), append(findings, judgeFolder(folder))
			}
		}
	}
	return findings
}

func (p *patient) ipc(context.Context) []Finding {
	const (
		logind = systemd.Logind("/")
		harm   = "when a user logs out of this host, logind removes the shared memory and semaphores of their jobs"
		reload = ", and run `systemctl kill -s HUP systemd-logind`"
	)
	if !p.runsJobs() || !logind.Installed() {
		return nil
	}
	switch removes, file := logind.RemovesIPC(); {
	case removes:
		return one(Warning.with("set RemoveIPC=no in "+cmp.Or(file, "/etc/systemd/logind.conf")+reload, "RemoveIPC is on: %s", harm))
	case p.card.NoLogind != "":
		return one(Warning.with("restart systemd-logind", "logind may not have read that RemoveIPC is off (%s); until then, %s", p.card.NoLogind, harm))
	default:
		return one(ok("RemoveIPC is off (%s), so a logout leaves jobs' shared memory alone", file))
	}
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

// debugger looks afresh, since one may have been installed under a running daemon.
func (p *patient) debugger(context.Context) []Finding {
	if !p.runsJobs() {
		return nil
	}
	tool, err := stack.FindTool()
	if err != nil {
		return one(Warning.with("install the package elfutils, or gdb", "none, so `gridiron stacks` and the backtraces of cores fail here"))
	}
	return one(ok("%s reads stacks", tool))
}

func (p *patient) ptrace(context.Context) []Finding {
	if !p.runsJobs() {
		return nil
	}
	const remedy = "set kernel.yama.ptrace_scope=1"
	text, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	switch scope := strings.TrimSpace(string(text)); {
	case err != nil:
		return one(ok("this kernel has no Yama to restrict it"))
	case scope == "3":
		return one(Warning.with(remedy+", and reboot", "ptrace_scope is 3, so `gridiron stacks` fails here"))
	case scope == "2" && !p.card.Root:
		return one(Warning.with(remedy, "ptrace_scope is 2, so `gridiron stacks` needs an exec daemon that is root"))
	default:
		return one(ok("ptrace_scope is %s, under which `gridiron stacks` works", scope))
	}
}

func (p *patient) cores(context.Context) []Finding {
	if !p.runsJobs() {
		return nil
	}
	const remedy = "set kernel.core_pattern=core.%p"
	switch pattern, err := corefile.HostPattern(); {
	case err != nil:
		return one(Warning.with("use a kernel that dumps cores", "%v", err))
	case pattern.Text == "" && !pattern.UsesPID:
		return one(Warning.with(remedy, "core_pattern is empty, so no core is written"))
	case strings.HasPrefix(pattern.Text, "|"), strings.HasPrefix(pattern.Text, "@"):
		return one(Warning.with(remedy, "core_pattern hands them to a collector, so `gridiron why` has no backtrace: %s", pattern.Text))
	case !pattern.UsesPID && !strings.Contains(strings.ToLower(pattern.Text), "%p"):
		return one(Warning.with(remedy, "core_pattern is %s, so ranks that crash together overwrite each other's", pattern.Text))
	default:
		return one(ok("core_pattern is %s", pattern.Text))
	}
}

func (p *patient) crashes(context.Context) []Finding {
	if !p.runsJobs() {
		return nil
	} else if p.card.NoCrashDetection != "" {
		return one(Warning.with("run the exec daemon as root and outside containers, or on Linux 6.15 or later", "%s", p.card.NoCrashDetection))
	}
	return one(ok("a process that dies of a signal is seen, even if its parent keeps quiet"))
}
