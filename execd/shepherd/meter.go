package shepherd

import (
	"cmp"
	"fmt"
	"math"
	"syscall"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/execd/contain"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

const samplePeriod = time.Second

func isLimit(cause pb.Cause) bool {
	return cause == pb.Cause_CAUSE_TIME_LIMIT || cause == pb.Cause_CAUSE_CPU_LIMIT || cause == pb.Cause_CAUSE_MEMORY_LIMIT
}

func seconds(limit *pb.Limit) time.Duration {
	return time.Duration(min(limit.Value, math.MaxInt32)) * time.Second
}

// ceilSeconds rounds up, so that a time that has passed a limit is shown as more than the limit.
func ceilSeconds(d time.Duration) uint64 { return uint64(math.Ceil(d.Seconds())) }

// clock holds a run to its limits on run time. Only the first host counts. Callers hold control.mu.
type clock struct {
	control   *control
	terminate func(*pb.Verdict)
	since     time.Time
	// changed is the hard limit once an order has replaced the grant's.
	changed  *pb.Limit
	deadline *time.Timer
}

// start comes before the first hook, so that a start that hangs is ended too.
func (k *clock) start() {
	c, soft := k.control, k.control.plan.Limit(pb.Limit_KIND_RUN_TIME, false)
	if soft != nil {
		// Off the first host there is no command to signal, but a launcher passes the first host's signal on, so it is expected.
		c.after(seconds(soft), func() { c.signal(syscall.SIGUSR1) })
	}
	if !c.plan.First() {
		return
	}
	k.restart()
	if soft != nil {
		c.after(seconds(soft)+c.plan.Notice.AsDuration(), func() { k.expire(soft) })
	}
}

// restart gives what follows the whole of the hard limit.
func (k *clock) restart() {
	k.since = time.Now()
	k.setDeadline()
}

func (k *clock) setLimit(limit time.Duration) {
	k.changed = &pb.Limit{Kind: pb.Limit_KIND_RUN_TIME, Name: "walltime", Hard: true, Value: uint64(limit.Seconds())}
	k.setDeadline()
}

func (k *clock) setDeadline() {
	if k.deadline != nil {
		k.deadline.Stop()
	}
	if hard := cmp.Or(k.changed, k.control.plan.Limit(pb.Limit_KIND_RUN_TIME, true)); hard != nil && !k.since.IsZero() {
		k.deadline = k.control.after(seconds(hard)-time.Since(k.since), func() { k.expire(hard) })
	}
}

func (k *clock) expire(limit *pb.Limit) {
	k.terminate(&pb.Verdict{
		Cause: pb.Cause_CAUSE_TIME_LIMIT, Limit: limit, Used: ceilSeconds(time.Since(k.since)),
		Detail: fmt.Sprintf("it ran past its time limit, %s=%s", limit.Name, resource.Time.Format(float64(limit.Value))),
	})
}

// meter adds up samples of a run's CPU time and memory, and holds the run to its limits on them. control.mu guards it.
type meter struct {
	control     *control
	sampled     bool
	cpu         time.Duration
	peak        uint64
	byteSeconds float64
	// warned holds the soft limits whose signal has been sent.
	warned map[*pb.Limit]bool
}

// sample measures the run, and enforces its limits. The caller holds the lock.
func (m *meter) sample() *pb.Usage {
	c, exactAbove := m.control, uint64(math.MaxUint64)
	charged, counted := c.cgroup.memory()
	if limit := cmp.Or(c.plan.Limit(pb.Limit_KIND_MEMORY, false), c.plan.Limit(pb.Limit_KIND_MEMORY, true)); limit != nil && !counted {
		exactAbove = limit.Value
		if c.plan.SharesMemoryLimit() {
			exactAbove = 0
		}
	}
	// The dead are counted first. A process that is reaped in between is then missed once, but never counted twice.
	reaped, itemised := c.tree.used(false)
	living := contain.Measure(c.cgroup.Cgroup, exactAbove)
	if counted {
		living.Memory = charged
	}
	cpu := max(m.cpu, cpuOf(&reaped)+itemised+living.User+living.System)
	m.byteSeconds += float64(living.Memory) * (cpu - m.cpu).Seconds()
	m.sampled, m.cpu, m.peak = true, cpu, max(m.peak, living.Memory)

	m.checkOOMKill()
	m.enforce(pb.Limit_KIND_MEMORY, living.Memory)
	m.enforce(pb.Limit_KIND_CPU_TIME, uint64(cpu.Seconds()))
	system := time.Duration(reaped.Stime.Nano()) + living.System
	return &pb.Usage{
		UserTime: durationpb.New(cpu - system), SystemTime: durationpb.New(system),
		MemoryBytes: living.Memory, PeakMemoryBytes: m.peak, MemoryByteSeconds: m.byteSeconds,
	}
}

func (m *meter) enforce(kind pb.Limit_Kind, used uint64) {
	if soft := m.control.plan.Limit(kind, false); soft != nil && used >= soft.Value && !m.warned[soft] {
		m.warned[soft] = true
		m.control.signal(syscall.SIGXCPU)
	}
	if hard := m.control.plan.Limit(kind, true); hard != nil && used >= hard.Value {
		m.control.kill(m.overLimit(hard, used))
	}
}

func (m *meter) overLimit(limit *pb.Limit, used uint64) *pb.Verdict {
	cause, what, unit, reached := pb.Cause_CAUSE_CPU_LIMIT, "CPU time", resource.Time, max(used, ceilSeconds(m.cpu))
	if limit.Kind == pb.Limit_KIND_MEMORY {
		cause, what, unit, reached = pb.Cause_CAUSE_MEMORY_LIMIT, "memory", resource.Memory, used
	}
	return &pb.Verdict{Cause: cause, Limit: limit, Used: reached, Detail: fmt.Sprintf("it used %s of %s on %s, where its limit (%s) is %s",
		unit.Format(float64(used)), what, m.control.plan.Node.Host, limit.Name, unit.Format(float64(limit.Value)))}
}

// checkOOMKill ends the run if the kernel has begun to kill it for its memory limit.
func (m *meter) checkOOMKill() {
	c := m.control
	if !c.cgroup.imposed || c.phase != working {
		return
	}
	if peak, killed := c.cgroup.OOMKilled(); killed {
		used := max(peak, c.cgroup.limit.Value)
		verdict := m.overLimit(c.cgroup.limit, used)
		verdict.Detail += ", and it wanted more"
		m.peak = max(m.peak, used)
		c.kill(verdict)
	}
}

// checkExit asks whether the kernel ended the command or a launch for a limit, before a sample could see that.
func (m *meter) checkExit(ended *child) {
	const slack = 300 * time.Millisecond // the kernel's two counts of CPU time differ, the more on a busy host
	m.control.locked(func() {
		m.checkOOMKill()
		status, _ := ended.exit()
		if hard := m.control.plan.Limit(pb.Limit_KIND_CPU_TIME, true); hard != nil && status > 128 && cpuOf(&ended.usage)+slack >= seconds(hard) {
			m.control.kill(m.overLimit(hard, hard.Value))
		}
	})
}

// awaitOtherHosts gives another host's verdict on a limit time to come by way of the server, if the command has failed.
// A launcher sees over its own connections that a rank has been killed, and may be quicker.
func (m *meter) awaitOtherHosts(command *child) {
	p := m.control.plan
	limited := p.Limit(pb.Limit_KIND_MEMORY, true) != nil || p.Limit(pb.Limit_KIND_CPU_TIME, true) != nil
	if status, _ := command.exit(); status != 0 && limited && p.SpansHosts() {
		closedWithin(m.control.work.Done(), verdictDelay)
	}
}

// soFar gives the CPU time and the peak of memory that the epilogues are told of. The caller holds the lock.
func (m *meter) soFar() (cpu time.Duration, peak uint64) {
	reaped, itemised := m.control.tree.used(false)
	return max(m.cpu, cpuOf(&reaped)+itemised), max(m.peak, uint64(reaped.Maxrss)<<10)
}

// finalUsage comes once every process is dead. The caller holds the lock.
func (m *meter) finalUsage() *pb.Usage {
	cgroup := &m.control.cgroup
	reaped, itemised := m.control.tree.used(true)
	usage := usageOf(&reaped)
	// The cgroup has also seen the children that nobody waited for. That is not worth asking of a run too short for a sample.
	if m.sampled {
		usage.UserTime = durationpb.New(usage.UserTime.AsDuration() + max(0, cgroup.CPU()-cgroup.earlierCPU-cpuOf(&reaped)-itemised))
	}
	if cgroup.limit != nil && m.sampled {
		usage.PeakMemoryBytes = 0 // drop the largest resident set, which counts mapped files
	}
	usage.PeakMemoryBytes, usage.MemoryByteSeconds = max(usage.PeakMemoryBytes, m.peak), m.byteSeconds
	return usage
}
