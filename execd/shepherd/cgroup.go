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
	job uint64
	// folder is nil until the cgroup has been made.
	folder *spawn.Cgroup
	// weight is the run's, as in Weigh. earlierWeight is that of the run that had the cgroup before.
	weight, earlierWeight float64
	// denied are the devices that its members cannot open, as in pb.DeviceAccess. A filter cannot be changed, so it is for runs that are denied the same.
	denied []uint64
	// earlierCPU is the CPU time of the runs that had the cgroup before.
	earlierCPU time.Duration
	// limit is the hard memory limit for the kernel to enforce, or nil where samples alone do that.
	// It is imposed only while the command runs, or an owner could make a hook fail and so close a queue.
	limit   *pb.Limit
	imposed contain.MemoryLimit
	// reusable is set at the run's end if the next run may have the cgroup.
	reusable bool
}

func chooseCgroup(p *plan.Plan, run uint64, spare *spareCgroup) runCgroup {
	host, g := contain.Cgroup(p.Node.Cgroup), runCgroup{job: p.Job, weight: weightOf(p), denied: p.DeviceAccess.GetDenied()}
	if hard := p.Limit(pb.Limit_KIND_MEMORY, true); hard != nil && host.Has(contain.MemoryController) {
		g.Cgroup, g.limit = host.ForLimitedRun(id.Run(run)), hard
	} else if kept := spare.take(g.denied); kept != nil {
		g.Cgroup, g.folder, g.earlierWeight = kept.Cgroup, kept.folder, kept.weight
	} else {
		g.Cgroup = host.ForRun(id.Run(run))
	}
	return g
}

func (g *runCgroup) open() (err error) {
	if g.folder == nil {
		g.folder, err = g.Make()
		if err == nil && g.denied != nil {
			err = g.DenyDevices(g.denied)
		}
		g.earlierCPU, g.earlierWeight = 0, contain.DefaultWeight()
	} else {
		g.earlierCPU = g.CPU()
	}
	if g.weight != g.earlierWeight {
		_ = g.Weigh(g.weight) // without the controller, cpuShare goes by nice values
	}
	return err
}

// restore makes the cgroup again if it has gone. When systemd stops a daemon, it removes those that are empty.
func (g *runCgroup) restore() error {
	if g.Exists() {
		return nil
	}
	wasImposed := g.imposed != nil
	_ = g.remove() // what is left of it, under v1
	if err := g.open(); err != nil {
		return errors.Join(err, g.remove())
	}
	if wasImposed {
		g.imposeLimit()
	}
	return nil
}

func (g *runCgroup) remove() error {
	g.liftLimit()
	if g.folder != nil {
		_ = g.folder.Close() // nothing has been written that could be lost
		g.folder = nil
	}
	return g.Remove()
}

func (g *runCgroup) imposeLimit() {
	if g.limit == nil {
		return
	}
	var err error
	g.imposed, err = g.LimitMemory(g.limit.Value)
	if err != nil {
		log.Printf("job %d: its memory is only watched: %v", g.job, err)
	}
}

func (g *runCgroup) liftLimit() {
	if g.imposed != nil {
		g.imposed.Lift()
		g.imposed = nil
	}
}

// memory is the memory controller's count, while the limit is imposed.
func (g *runCgroup) memory() (used uint64, known bool) {
	if g.imposed == nil {
		return 0, false
	}
	return g.imposed.Used()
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
