package shepherd

import (
	"errors"
	"log"
	"slices"
	"sync/atomic"
	"time"

	"gridiron/execd/contain"
	"gridiron/execd/plan"
	"gridiron/execd/spawn"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// spareTimeout is how long an empty cgroup waits for another run. Making and removing one is a twentieth of what a short task costs.
const spareTimeout = time.Second

// runCgroup is the cgroup that a run's processes are born in. Its path is fixed, and control.mu guards the rest.
type runCgroup struct {
	contain.Cgroup
	// folder is nil until the cgroup has been made.
	folder *spawn.Cgroup
	// weight is what the cgroup was last given, as in Weigh.
	weight float64
	// denied are the devices that its members cannot open, as in pb.DeviceAccess. A filter cannot be changed, so it is for runs that are denied the same.
	denied []uint64
	// earlierCPU is the CPU time of the runs that had the cgroup before.
	earlierCPU time.Duration
	// limit is the hard memory limit for the kernel to enforce, or nil where samples alone do that.
	// It is imposed only while the command runs, or an owner could make a hook fail and so close a queue.
	limit   *pb.Limit
	imposed bool
	contain.MemoryLimit
	// reusable is set at the run's end if the next run may have the cgroup.
	reusable bool
}

func chooseCgroup(p *plan.Plan, run uint64, spare *spareCgroup) runCgroup {
	host, denied := contain.Cgroup(p.Node.Cgroup), p.DeviceAccess.GetDenied()
	if hard := p.Limit(pb.Limit_KIND_MEMORY, true); hard != nil && host.Has(contain.MemoryController) {
		return runCgroup{Cgroup: host.ForLimitedRun(id.Run(run)), limit: hard, denied: denied}
	}
	if kept := spare.take(denied); kept != nil {
		return runCgroup{Cgroup: kept.Cgroup, folder: kept.folder, weight: kept.weight, denied: denied}
	}
	return runCgroup{Cgroup: host.ForRun(id.Run(run)), denied: denied}
}

func (g *runCgroup) open(weight float64) (err error) {
	if g.folder == nil {
		g.folder, err = g.Make()
		if err == nil && g.denied != nil {
			err = g.DenyDevices(g.denied)
		}
		g.weight = contain.DefaultWeight()
	} else {
		g.earlierCPU = g.CPU()
	}
	if g.weight != weight {
		g.weight, _ = weight, g.Weigh(weight) // without the controller, cpuShare goes by nice values
	}
	return err
}

func (g *runCgroup) remove() error {
	if g.folder == nil {
		return g.Remove()
	}
	g.liftLimit()
	return errors.Join(g.folder.Close(), g.Remove())
}

// imposeLimit may call exceeded later, without the lock.
func (g *runCgroup) imposeLimit(job uint64, exceeded func()) {
	if g.limit == nil {
		return
	}
	limit, err := g.LimitMemory(g.limit.Value, exceeded)
	g.MemoryLimit, g.imposed = limit, err == nil
	if err != nil {
		log.Printf("job %d: its memory is only watched: %v", job, err)
	}
}

func (g *runCgroup) liftLimit() {
	if g.imposed {
		g.Lift()
		g.imposed = false
	}
}

// memory is the memory controller's count, while the limit is imposed.
func (g *runCgroup) memory() (used uint64, known bool) {
	if !g.imposed {
		return 0, false
	}
	return g.Used()
}

// spareCgroup keeps an empty cgroup between two runs.
type spareCgroup struct {
	kept   atomic.Pointer[runCgroup]
	expiry *time.Timer
}

// keep is called by one run at a time.
func (s *spareCgroup) keep(g runCgroup) {
	s.discard()
	s.kept.Store(&g)
	if s.expiry == nil {
		s.expiry = time.AfterFunc(spareTimeout, s.discard)
	}
	s.expiry.Reset(spareTimeout)
}

// take gives the cgroup that is kept, if its device filter is the one wanted.
func (s *spareCgroup) take(denied []uint64) *runCgroup {
	if kept := s.kept.Load(); kept != nil && !slices.Equal(kept.denied, denied) {
		s.discard()
	}
	return s.kept.Swap(nil)
}

func (s *spareCgroup) discard() {
	if g := s.kept.Swap(nil); g != nil {
		_ = g.remove() // an empty cgroup can always be removed
	}
}
