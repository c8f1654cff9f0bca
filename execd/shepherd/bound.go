package shepherd

import (
	"log"

	"gridiron/execd/contain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// bound is the kernel's part in a hard memory limit, where the host has the controller. It
// holds only while the command runs, or an owner could make a hook fail and so close a queue.
type bound struct {
	// limit is nil where samples alone keep watch.
	limit   *pb.Limit
	imposed bool
}

// choosePen comes before the run is shared.
func (r *run) choosePen(spare *sparePen) {
	host, number := contain.Cgroup(r.assignment.Node.Cgroup), id.Run(r.assignment.Run)
	if hard := r.limit(pb.Limit_KIND_MEMORY, true); hard != nil && host.CanLimitMemory() {
		r.bound.limit, r.pen.Cgroup = hard, host.ForLimitedRun(number)
	} else if r.pen = spare.take(); r.pen.folder == nil {
		r.pen.Cgroup = host.ForRun(number)
	}
}

// The rest of this file needs the lock.

func (r *run) imposeBound() {
	if r.bound.limit == nil {
		return
	}
	err := r.pen.LimitMemory(r.bound.limit.Value)
	if r.bound.imposed = err == nil; err != nil {
		log.Printf("job %d: its memory is only watched: %v", r.plan.Job, err)
	}
}

func (r *run) liftBound() {
	if r.bound.imposed {
		r.pen.LiftLimit()
		r.bound.imposed = false
	}
}

// boundMemory is the controller's count, if there is one.
func (r *run) boundMemory() (used uint64, known bool) {
	if !r.bound.imposed {
		return 0, false
	}
	return r.pen.Memory()
}

// blameBound ends the run if the kernel has begun to.
func (r *run) blameBound() {
	if !r.bound.imposed || r.phase != working {
		return
	}
	if peak, killed := r.pen.OOMKilled(); killed {
		used := max(peak, r.bound.limit.Value)
		verdict := r.overLimit(r.bound.limit, used)
		verdict.Detail += ", and it wanted more"
		r.meter.peak = max(r.meter.peak, used)
		r.kill(verdict)
	}
}
