package shepherd

import (
	"fmt"
	"math"
	"slices"
	"syscall"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/execd/contain"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

const samplePeriod = time.Second

// earlyPauses divide the first samplePeriod, so that a short run has a peak too. The samples between them enforce nothing.
var earlyPauses = []time.Duration{15 * time.Millisecond, 45 * time.Millisecond, 140 * time.Millisecond, 300 * time.Millisecond, 500 * time.Millisecond}

// sampledLimits are the kinds of limit that samples enforce, on each host.
var sampledLimits = map[pb.Limit_Kind]struct {
	cause pb.Cause
	what  string
	unit  resource.Type
}{
	pb.Limit_KIND_CPU_TIME: {pb.Cause_CAUSE_CPU_LIMIT, "CPU time", resource.Time},
	pb.Limit_KIND_MEMORY:   {pb.Cause_CAUSE_MEMORY_LIMIT, "memory", resource.Memory},
	pb.Limit_KIND_SCRATCH:  {pb.Cause_CAUSE_SCRATCH_LIMIT, "scratch space", resource.Memory},
}

func isLimit(cause pb.Cause) bool {
	return slices.Contains([]pb.Cause{pb.Cause_CAUSE_TIME_LIMIT, pb.Cause_CAUSE_CPU_LIMIT, pb.Cause_CAUSE_MEMORY_LIMIT, pb.Cause_CAUSE_SCRATCH_LIMIT}, cause)
}

func seconds(limit *pb.Limit) time.Duration {
	return time.Duration(min(limit.Value, math.MaxInt32)) * time.Second
}

// ceilSeconds rounds up, so that a time that has passed a limit is shown as more than the limit.
func ceilSeconds(d time.Duration) uint64 { return uint64(math.Ceil(d.Seconds())) }

// meter adds up samples of a run's CPU time, memory and scratch space, and holds the run to its limits on them.
// control.mu guards it, but for the gauges. They measure without the lock, since that may take long or hang.
type meter struct {
	control *control
	gauge   contain.Gauge
	disk    contain.DiskGauge
	// report takes each regular sample, with the lock held.
	report      func(*pb.Usage)
	sampled     bool
	cpu         time.Duration
	peak        memoryPeak
	byteSeconds float64
	// overshoot is the memory that the run was ended for.
	overshoot            uint64
	scratch, peakScratch uint64
	// warned holds the soft limits whose signal has been sent.
	warned map[*pb.Limit]bool
}

// start begins the samples. The caller holds the lock.
func (m *meter) start(report func(*pb.Usage)) {
	m.report = report
	m.sampleAfter(earlyPauses)
	if m.limitsScratch() {
		m.sampleScratchLater()
	}
}

// measureAfter calls measure without the lock after a pause, and then apply with the lock, unless the run is over. The caller holds the lock.
func (m *meter) measureAfter(pause time.Duration, measure, apply func()) {
	c := m.control
	c.after(pause, func() {
		go func() {
			measure()
			c.locked(func() {
				if c.phase != over {
					apply()
				}
			})
		}()
	})
}

// sampleAfter takes a sample after each of the pauses, and then after each samplePeriod.
func (m *meter) sampleAfter(pauses []time.Duration) {
	c := m.control
	var reaped syscall.Rusage
	var itemised time.Duration
	var living contain.Sample
	m.measureAfter(pauses[0], func() {
		// The dead are counted first. A process that is reaped in between is then missed once, but never counted twice.
		reaped, itemised = c.tree.used(false)
		living = m.gauge.Measure(contain.Processes(c.cgroup.Cgroup))
	}, func() {
		c.tree.notePeaks(living)
		m.peak.raise(living.Memory)
		if len(pauses) > 1 {
			m.sampleAfter(pauses[1:])
			return
		}
		m.report(m.take(living, cpuOf(&reaped)+itemised, time.Duration(reaped.Stime.Nano())))
		m.sampleAfter([]time.Duration{samplePeriod})
	})
}

// take adds a regular sample to the CPU time of the dead, and enforces the limits.
func (m *meter) take(living contain.Sample, deadCPU, deadSystem time.Duration) *pb.Usage {
	c := m.control
	shown, limited := living.Resident, living.Resident
	if charged, counted := c.cgroup.memory(); counted {
		// The controller leaves out mapped files, which it can drop, and knows of files in a tmpfs.
		shown, limited = m.capped(max(shown, charged)), charged
		m.peak.raise(contain.Memory{Resident: charged})
		if c.plan.SharesMemoryLimit() {
			shown = charged // the server enforces the limit by this
		}
	}
	cpu := max(m.cpu, deadCPU+living.User+living.System)
	m.byteSeconds += float64(shown) * (cpu - m.cpu).Seconds()
	m.sampled, m.cpu = true, cpu

	m.checkOOMKill()
	m.enforce(pb.Limit_KIND_MEMORY, limited)
	m.enforce(pb.Limit_KIND_CPU_TIME, uint64(cpu.Seconds()))
	system := deadSystem + living.System
	return &pb.Usage{
		UserTime: durationpb.New(cpu - system), SystemTime: durationpb.New(system),
		MemoryBytes: shown, PeakMemoryBytes: m.capped(m.peak.together()), MemoryByteSeconds: m.byteSeconds, PeakScratchBytes: m.peakScratch,
	}
}

// capped keeps a figure within a limit that the kernel has held the run to. Mapped files that others have read in could take it beyond.
func (m *meter) capped(memory uint64) uint64 {
	if limit := m.control.cgroup.limit; limit != nil {
		return min(memory, max(limit.Value, m.overshoot))
	}
	return memory
}

func (m *meter) limitsScratch() bool { return m.control.plan.Limit(pb.Limit_KIND_SCRATCH, true) != nil }

func (m *meter) sampleScratchLater() {
	c := m.control
	var used uint64
	m.measureAfter(samplePeriod, func() { used = m.disk.Measure(c.plan.Scratch, contain.Processes(c.cgroup.Cgroup)) }, func() {
		m.scratch, m.peakScratch = used, max(m.peakScratch, used)
		if limit := c.plan.Limit(pb.Limit_KIND_SCRATCH, true); used > limit.Value {
			c.kill(m.overLimit(limit, used))
		}
		m.sampleScratchLater()
	})
}

// sampleLastScratch finds what the run has left in its scratch folder. The caller does not hold the lock.
func (m *meter) sampleLastScratch(folder string) {
	if m.limitsScratch() {
		used := contain.DiskUse(folder, nil)
		m.control.locked(func() { m.peakScratch = max(m.peakScratch, used) })
	}
}

func (m *meter) enforce(kind pb.Limit_Kind, used uint64) {
	if soft := m.control.plan.Limit(kind, false); soft != nil && used >= soft.Value && !m.warned[soft] {
		m.warned[soft] = true
		m.control.announce(soft, syscall.SIGXCPU, used)
	}
	if hard := m.control.plan.Limit(kind, true); hard != nil && used >= hard.Value {
		m.control.kill(m.overLimit(hard, used))
	}
}

func (m *meter) overLimit(limit *pb.Limit, used uint64) *pb.Verdict {
	kind, reached := sampledLimits[limit.Kind], used
	switch limit.Kind {
	case pb.Limit_KIND_CPU_TIME:
		reached = max(used, ceilSeconds(m.cpu))
	case pb.Limit_KIND_MEMORY:
		m.overshoot = max(m.overshoot, used)
	}
	return &pb.Verdict{Cause: kind.cause, Limit: limit, Used: reached, Detail: fmt.Sprintf("it used %s of %s on %s, where its limit (%s) is %s",
		kind.unit.Format(float64(used)), kind.what, m.control.plan.Node.Host, limit.Name, kind.unit.Format(float64(limit.Value)))}
}

// checkOOMKill ends the run if the kernel has begun to kill it for its memory limit.
func (m *meter) checkOOMKill() {
	c := m.control
	if c.cgroup.imposed == nil || c.phase != working {
		return
	}
	if peak, killed := c.cgroup.imposed.OOMKilled(); killed {
		used := max(peak, c.cgroup.limit.Value)
		verdict := m.overLimit(c.cgroup.limit, used)
		verdict.Detail += ", and it wanted more"
		m.peak.raise(contain.Memory{Resident: used})
		c.kill(verdict)
	}
}

// checkExit asks whether the kernel ended the command or a launch for a limit, before a sample could see that.
func (m *meter) checkExit(ended *child) {
	m.control.locked(func() {
		m.checkOOMKill()
		status, _ := ended.exit()
		if hard := m.control.plan.Limit(pb.Limit_KIND_CPU_TIME, true); hard != nil && status > 128 && cpuOf(&ended.usage)+cpuSlack >= seconds(hard) {
			m.control.kill(m.overLimit(hard, hard.Value))
		}
		if ended == m.control.command && status > 128 {
			m.noteKernelSignal(syscall.Signal(status-128), cpuOf(&ended.usage))
		}
	})
}

// cpuSlack allows for the kernel's two counts of CPU time, which differ the more on a busy host.
const cpuSlack = 300 * time.Millisecond

// kernelLimits are those at which the kernel signals a single process by itself, in the order in which it would meet them.
var kernelLimits = []struct {
	signal syscall.Signal
	kind   pb.Limit_Kind
	hard   bool
}{
	{syscall.SIGXFSZ, pb.Limit_KIND_FILE_SIZE, false}, {syscall.SIGXFSZ, pb.Limit_KIND_FILE_SIZE, true},
	{syscall.SIGXCPU, pb.Limit_KIND_CPU_TIME, false}, {syscall.SIGKILL, pb.Limit_KIND_PROCESS_CPU_TIME, true},
}

// noteKernelSignal finds the limit for which the kernel has ended the command, if any. The caller holds the lock.
func (m *meter) noteKernelSignal(signal syscall.Signal, cpu time.Duration) {
	c := m.control
	for _, l := range kernelLimits {
		limit := c.plan.Limit(l.kind, l.hard)
		if l.signal == signal && limit != nil && c.warning.GetSignal() != uint32(signal) && (l.kind == pb.Limit_KIND_FILE_SIZE || cpu+cpuSlack >= seconds(limit)) {
			c.warning = &pb.LimitWarning{Limit: limit, Signal: uint32(signal), Used: limit.Value}
		}
	}
}

// uses sets what the run has used here against its limits here, if each of several hosts has its own. The caller holds the lock.
func (m *meter) uses() (uses []*pb.HostUse) {
	p := m.control.plan
	if !p.SpansHosts() {
		return nil
	}
	cpu, peak := m.soFar()
	for _, use := range []struct {
		kind pb.Limit_Kind
		used uint64
	}{{pb.Limit_KIND_CPU_TIME, uint64(cpu.Seconds())}, {pb.Limit_KIND_MEMORY, peak}} {
		limit := p.Limit(use.kind, true)
		if soft := p.Limit(use.kind, false); soft != nil && (limit == nil || soft.Value < limit.Value) {
			limit = soft
		}
		if limit != nil && !limit.WholeJob {
			uses = append(uses, &pb.HostUse{Host: p.Node.Host, Limit: limit, Used: use.used})
		}
	}
	return uses
}

// awaitOtherHosts gives another host's verdict on a limit time to come by way of the server, if the command has failed.
// A launcher sees over its own connections that a rank has been killed, and may be quicker.
func (m *meter) awaitOtherHosts(command *child) {
	p := m.control.plan
	limited := p.Limit(pb.Limit_KIND_MEMORY, true) != nil || p.Limit(pb.Limit_KIND_CPU_TIME, true) != nil || m.limitsScratch()
	if status, _ := command.exit(); status != 0 && limited && p.SpansHosts() {
		closedWithin(m.control.work.Done(), verdictDelay)
	}
}

// soFar gives the CPU time and the peak of memory that the epilogues are told of. The caller holds the lock.
func (m *meter) soFar() (cpu time.Duration, peak uint64) {
	reaped, itemised := m.control.tree.used(false)
	return max(m.cpu, cpuOf(&reaped)+itemised), m.usageOf(&reaped, m.peak).PeakMemoryBytes
}

// finalUsage comes once every process is dead. The caller holds the lock.
func (m *meter) finalUsage() *pb.Usage {
	cgroup := &m.control.cgroup
	reaped, itemised := m.control.tree.used(true)
	usage := m.usageOf(&reaped, m.peak)
	// The cgroup has also seen the children that nobody waited for. That is not worth asking of a run too short for a sample.
	if m.sampled {
		usage.UserTime = durationpb.New(usage.UserTime.AsDuration() + max(0, cgroup.CPU()-cgroup.earlierCPU-cpuOf(&reaped)-itemised))
	}
	usage.MemoryByteSeconds, usage.PeakScratchBytes = m.byteSeconds, m.peakScratch
	return usage
}

// usageOfChild is what a reaped child has used. The caller does not hold the lock.
func (m *meter) usageOfChild(ended *child) (usage *pb.Usage) {
	m.control.locked(func() { usage = m.usageOf(&ended.usage, ended.peak) })
	return usage
}

// usageOf joins what the kernel has counted for dead processes with what samples found in them.
func (m *meter) usageOf(u *syscall.Rusage, peak memoryPeak) *pb.Usage {
	peak.raise(contain.Memory{Largest: uint64(u.Maxrss) << 10})
	return &pb.Usage{
		UserTime: durationpb.New(time.Duration(u.Utime.Nano())), SystemTime: durationpb.New(time.Duration(u.Stime.Nano())),
		MaxRssBytes: m.capped(peak.Largest), PeakMemoryBytes: m.capped(peak.together()),
		MinorFaults: uint64(u.Minflt), MajorFaults: uint64(u.Majflt), BlocksIn: uint64(u.Inblock), BlocksOut: uint64(u.Oublock),
		VoluntarySwitches: uint64(u.Nvcsw), InvoluntarySwitches: uint64(u.Nivcsw),
	}
}
