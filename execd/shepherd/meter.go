package shepherd

import (
	"cmp"
	"fmt"
	"math"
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
	expire := func(limit *pb.Limit) func() {
		return func() {
			r.terminate(&pb.Verdict{Cause: pb.Cause_CAUSE_TIME_LIMIT,
				Detail: fmt.Sprintf("it ran past its time limit, %s=%s", limit.Name, resource.Time.Format(float64(limit.Value)))})
		}
	}
	if hard := r.limit(pb.Limit_KIND_RUN_TIME, true); hard != nil {
		r.after(seconds(hard), expire(hard))
	}
	if soft := r.limit(pb.Limit_KIND_RUN_TIME, false); soft != nil {
		r.after(seconds(soft), func() { r.warn(syscall.SIGUSR1) })
		r.after(seconds(soft)+r.plan.Notice.AsDuration(), expire(soft))
	}
}

// sample measures the run, holds it to its limits, and comes round again. It needs the lock.
func (r *run) sample() {
	exactAbove := uint64(math.MaxUint64)
	if limit := cmp.Or(r.limit(pb.Limit_KIND_MEMORY, false), r.limit(pb.Limit_KIND_MEMORY, true)); limit != nil {
		exactAbove = limit.Value
	}
	// The dead first: one that is reaped in between is then missed once, never counted twice.
	reaped, apart := r.family.used(false)
	living := contain.Measure(r.cgroup, exactAbove)
	cpu := max(r.meter.cpu, cpuOf(&reaped)+apart+living.User+living.System)
	r.meter.byteSeconds += float64(living.Memory) * (cpu - r.meter.cpu).Seconds()
	r.meter.sampled, r.meter.cpu, r.meter.peak = true, cpu, max(r.meter.peak, living.Memory)

	r.enforce(pb.Limit_KIND_MEMORY, living.Memory)
	r.enforce(pb.Limit_KIND_CPU_TIME, uint64(cpu.Seconds()))
	system := time.Duration(reaped.Stime.Nano()) + living.System
	r.emit(&pb.Event{Event: &pb.Event_Usage{Usage: &pb.Usage{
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
	cause, what, unit := pb.Cause_CAUSE_CPU_LIMIT, "CPU time", resource.Time
	if limit.Kind == pb.Limit_KIND_MEMORY {
		cause, what, unit = pb.Cause_CAUSE_MEMORY_LIMIT, "memory", resource.Memory
	}
	return &pb.Verdict{Cause: cause, Detail: fmt.Sprintf("it used %s of %s on %s, where its limit (%s) is %s",
		unit.Format(float64(used)), what, r.assignment.Node.Host, limit.Name, unit.Format(float64(limit.Value)))}
}

// blameCPULimit covers a command of one process, which the kernel stops before a sample can.
func (r *run) blameCPULimit(command *child) {
	const slack = 100 * time.Millisecond // the kernel's two counts of CPU time differ a little
	r.mu.Lock()
	defer r.mu.Unlock()
	status, _ := command.exit()
	if hard := r.limit(pb.Limit_KIND_CPU_TIME, true); hard != nil && status > 128 && cpuOf(&command.usage)+slack >= seconds(hard) {
		r.kill(r.overLimit(hard, hard.Value))
	}
}

// finalUsage needs the lock, and that every process is dead.
func (r *run) finalUsage() *pb.Usage {
	reaped, apart := r.family.used(true)
	usage := usageOf(&reaped)
	// The cgroup has also seen the children that nobody waited for. That is not worth asking of a run too short for a sample.
	if r.meter.sampled {
		usage.UserTime = durationpb.New(usage.UserTime.AsDuration() + max(0, r.cgroup.CPU()-cpuOf(&reaped)-apart))
	}
	usage.PeakMemoryBytes, usage.MemoryByteSeconds = max(usage.PeakMemoryBytes, r.meter.peak), r.meter.byteSeconds
	return usage
}
