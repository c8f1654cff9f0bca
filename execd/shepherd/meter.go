package shepherd

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"syscall"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/execd/contain"
	"gridiron/execd/plan"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

const samplePeriod = time.Second

// meter is what the samples of a run add up to.
type meter struct {
	sampled     bool
	cpu         time.Duration
	peak        uint64
	byteSeconds float64
	warned      map[*pb.Limit]bool
	remarked    bool
	// since is when the run time began to count, on the first host. runTime is its hard limit, once that has been changed.
	since    time.Time
	runTime  *pb.Limit
	deadline *time.Timer
}

func isLimit(cause pb.Cause) bool {
	return cause == pb.Cause_CAUSE_TIME_LIMIT || cause == pb.Cause_CAUSE_CPU_LIMIT || cause == pb.Cause_CAUSE_MEMORY_LIMIT
}

// limit finds one that can be reached, or nil.
func (r *run) limit(kind pb.Limit_Kind, hard bool) *pb.Limit {
	if limit := plan.Lowest(r.plan.Limits, kind, hard); limit != nil && limit.Value != math.MaxUint64 {
		return limit
	}
	return nil
}

func seconds(limit *pb.Limit) time.Duration {
	return time.Duration(min(limit.Value, math.MaxInt32)) * time.Second
}

// limitRunTime counts from now, so that a start that hangs is ended too. It needs the lock.
func (r *run) limitRunTime() {
	r.restartClock()
	if soft := r.limit(pb.Limit_KIND_RUN_TIME, false); soft != nil {
		r.after(seconds(soft), func() { r.warn(syscall.SIGUSR1) })
		r.after(seconds(soft)+r.plan.Notice.AsDuration(), func() { r.expire(soft) })
	}
}

// restartClock gives what follows the whole of the hard limit. It needs the lock.
func (r *run) restartClock() {
	r.meter.since = time.Now()
	r.setDeadline()
}

func (r *run) setDeadline() {
	if r.meter.deadline != nil {
		r.meter.deadline.Stop()
	}
	if hard := cmp.Or(r.meter.runTime, r.limit(pb.Limit_KIND_RUN_TIME, true)); hard != nil && !r.meter.since.IsZero() {
		r.meter.deadline = r.after(seconds(hard)-time.Since(r.meter.since), func() { r.expire(hard) })
	}
}

// changeRunTime puts another hard limit in the place of the grant's. It needs the lock.
func (r *run) changeRunTime(limit time.Duration) {
	r.meter.runTime = &pb.Limit{Kind: pb.Limit_KIND_RUN_TIME, Name: "walltime", Hard: true, Value: uint64(limit.Seconds())}
	r.setDeadline()
}

func (r *run) expire(limit *pb.Limit) {
	r.terminate(&pb.Verdict{
		Cause: pb.Cause_CAUSE_TIME_LIMIT, Limit: limit, Used: begunSeconds(time.Since(r.meter.since)),
		Detail: fmt.Sprintf("it ran past its time limit, %s=%s", limit.Name, resource.Time.Format(float64(limit.Value))),
	})
}

// begunSeconds rounds up, so that what has passed a limit is shown as more than it.
func begunSeconds(d time.Duration) uint64 { return uint64(math.Ceil(d.Seconds())) }

// sample measures the run, holds it to its limits, and comes round again. It needs the lock.
func (r *run) sample() {
	exactAbove := uint64(math.MaxUint64)
	charged, counted := r.boundMemory()
	if limit := cmp.Or(r.limit(pb.Limit_KIND_MEMORY, false), r.limit(pb.Limit_KIND_MEMORY, true)); limit != nil && !counted {
		if exactAbove = limit.Value; r.plan.SharesMemoryLimit() {
			exactAbove = 0
		}
	}
	// The dead first: one that is reaped in between is then missed once, never counted twice.
	reaped, apart := r.family.used(false)
	living := contain.Measure(r.pen.Cgroup, exactAbove)
	if counted {
		living.Memory = charged
	}
	cpu := max(r.meter.cpu, cpuOf(&reaped)+apart+living.User+living.System)
	r.meter.byteSeconds += float64(living.Memory) * (cpu - r.meter.cpu).Seconds()
	r.meter.sampled, r.meter.cpu, r.meter.peak = true, cpu, max(r.meter.peak, living.Memory)

	r.blameBound()
	r.enforce(pb.Limit_KIND_MEMORY, living.Memory)
	r.enforce(pb.Limit_KIND_CPU_TIME, uint64(cpu.Seconds()))
	system := time.Duration(reaped.Stime.Nano()) + living.System
	r.emit(&pb.Event{Pid: uint32(r.plan.PID), Health: r.notableVitals(), Event: &pb.Event_Usage{Usage: &pb.Usage{
		UserTime: durationpb.New(cpu - system), SystemTime: durationpb.New(system),
		MemoryBytes: living.Memory, PeakMemoryBytes: r.meter.peak, MemoryByteSeconds: r.meter.byteSeconds,
	}}})
	r.after(samplePeriod, r.sample)
}

func (r *run) enforce(kind pb.Limit_Kind, used uint64) {
	if soft := r.limit(kind, false); soft != nil && used >= soft.Value && !r.meter.warned[soft] {
		r.meter.warned[soft] = true
		r.warn(syscall.SIGXCPU)
	}
	if hard := r.limit(kind, true); hard != nil && used >= hard.Value {
		r.kill(r.overLimit(hard, used))
	}
}

func (r *run) overLimit(limit *pb.Limit, used uint64) *pb.Verdict {
	cause, what, unit, reached := pb.Cause_CAUSE_CPU_LIMIT, "CPU time", resource.Time, max(used, begunSeconds(r.meter.cpu))
	if limit.Kind == pb.Limit_KIND_MEMORY {
		cause, what, unit, reached = pb.Cause_CAUSE_MEMORY_LIMIT, "memory", resource.Memory, used
	}
	return &pb.Verdict{Cause: cause, Limit: limit, Used: reached, Detail: fmt.Sprintf("it used %s of %s on %s, where its limit (%s) is %s",
		unit.Format(float64(used)), what, r.assignment.Node.Host, limit.Name, unit.Format(float64(limit.Value)))}
}

// blameLimits covers the end of the command or of a launch, which the kernel may have brought about before a sample could.
func (r *run) blameLimits(ended *child) {
	const slack = 300 * time.Millisecond // the kernel's two counts of CPU time differ, the more on a busy host
	r.mu.Lock()
	defer r.mu.Unlock()
	r.blameBound()
	status, _ := ended.exit()
	if hard := r.limit(pb.Limit_KIND_CPU_TIME, true); hard != nil && status > 128 && cpuOf(&ended.usage)+slack >= seconds(hard) {
		r.kill(r.overLimit(hard, hard.Value))
	}
}

// awaitBlame gives the verdict of another host time to come by way of the server.
// A launcher sees over its own connections that a rank has been killed, and may be quicker.
func (r *run) awaitBlame(command *child) {
	limited := r.limit(pb.Limit_KIND_MEMORY, true) != nil || r.limit(pb.Limit_KIND_CPU_TIME, true) != nil
	elsewhere := slices.ContainsFunc(r.plan.Allocation.Shares, func(share *pb.Share) bool { return share.Host != r.assignment.Node.Host })
	if status, _ := command.exit(); status != 0 && limited && elsewhere {
		select {
		case <-r.work.Done():
		case <-time.After(headStart):
		}
	}
}

// finalUsage needs the lock, and that every process is dead.
func (r *run) finalUsage() *pb.Usage {
	reaped, apart := r.family.used(true)
	usage := usageOf(&reaped)
	// The cgroup has also seen the children that nobody waited for. That is not worth asking of a run too short for a sample.
	if r.meter.sampled {
		usage.UserTime = durationpb.New(usage.UserTime.AsDuration() + max(0, r.pen.CPU()-r.pen.earlier-cpuOf(&reaped)-apart))
	}
	if r.bound.limit != nil && r.meter.sampled {
		usage.PeakMemoryBytes = 0 // the largest resident set, which counts mapped files
	}
	usage.PeakMemoryBytes, usage.MemoryByteSeconds = max(usage.PeakMemoryBytes, r.meter.peak), r.meter.byteSeconds
	return usage
}
