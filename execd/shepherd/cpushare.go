package shepherd

// While the processors are short, a run gets them in proportion to its slots. The cpu controller does that by a weight.
// Without it the kernel shares them among threads, so a run with more runnable threads than it is entitled to
// has its nice values raised until they weigh no more together. Neither way leaves a processor idle.

import (
	"errors"
	"io/fs"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"gridiron/execd/contain"
	"gridiron/execd/plan"
)

const (
	minNice, maxNice = -20, 19
	// niceStep is the factor by which each step of nice lowers the kernel's weight.
	niceStep = 1.25
	// minSlotSize is the least part of a processor that a slot counts as. Less would use up the range of nice.
	minSlotSize = 0.25
	// threadsPerSample is how many threads a shepherd reads in each samplePeriod, on average, at most.
	threadsPerSample = 250
)

// weightOf is for the cpu controller, under which nice values count only within a cgroup. So the run's own goes into its weight.
func weightOf(p *plan.Plan) float64 {
	return float64(p.SlotsHere()) * math.Pow(niceStep, -float64(p.Nice))
}

// niceSteps gives the rise in nice that divides a weight by ratio.
func niceSteps(ratio float64) int { return int(math.Round(math.Log(ratio) / math.Log(niceStep))) }

// demand has the latest counts of runnable threads.
type demand [5]int

func (d demand) with(count int) demand { return demand(append(d[1:], count)) }

// level is the second highest count. So one chance sighting is ignored, but work that comes in bursts is not.
func (d demand) level() float64 {
	slices.Sort(d[:])
	return float64(d[len(d)-2])
}

// cpuShare holds a run to its share of the processors. control.mu guards it.
type cpuShare struct {
	control *control
	// rest is how many samples to leave out.
	rest   int
	demand demand
	// penalty is what has been added to the threads' own nice values.
	penalty  int
	threads  map[int]threadNice
	sessions map[int]sessionNice
	// origins gives the own value behind each value that a thread may have passed on to a new one since the last sample.
	origins map[int]int
}

type threadNice struct{ own, set int }

type sessionNice struct {
	demand demand
	set    int
}

func (s *cpuShare) sample() {
	c := s.control
	weighed := c.cgroup.Weigh(c.cgroup.weight) == nil // the restart of a daemon takes the controller away, and resets the weight
	if !c.plan.SharesHosts || weighed && s.penalty == 0 {
		return
	} else if s.rest > 0 {
		s.rest--
		return
	}
	threads := contain.Threads(c.cgroup.Cgroup)
	s.rest, s.demand = len(threads)/threadsPerSample, s.demand.with(countRunnable(threads))
	excess := 1.0
	if !weighed {
		excess = s.excess()
	}
	s.reniceThreads(threads, niceSteps(excess))
	s.reniceSessions(threads, excess)
}

func countRunnable(threads []contain.Thread) (count int) {
	for _, thread := range threads {
		if thread.Runnable {
			count++
		}
	}
	return count
}

// excess is how many runnable threads the run has for each processor that is its own when the host is full, and at least 1.
func (s *cpuShare) excess() float64 {
	p := s.control.plan
	slotSize := min(max(minSlotSize, float64(runtime.NumCPU())/float64(max(p.HostSlots, 1))), 1)
	perSlot := s.demand.level() / float64(p.SlotsHere())
	if perSlot > 2 {
		perSlot *= niceStep // the kernel balances its processors only roughly, and the error should fall on the greedy
	}
	return max(1, perSlot/slotSize)
}

func (s *cpuShare) reniceThreads(threads []contain.Thread, penalty int) {
	known, origins := map[int]threadNice{}, map[int]int{}
	for _, thread := range threads {
		nice := threadNice{own: s.ownNice(thread), set: thread.Nice}
		if wanted := min(nice.own+penalty, maxNice); wanted != thread.Nice && thread.SetNice(wanted) == nil {
			nice.set = wanted
		}
		known[thread.ID] = nice
		for _, passedOn := range [...]int{thread.Nice, nice.set} {
			if other, taken := origins[passedOn]; !taken || nice.own < other {
				origins[passedOn] = nice.own
			}
		}
	}
	s.penalty, s.threads, s.origins = penalty, known, origins
}

// ownNice is the value that a thread would have by the queue's and the job's choice alone.
func (s *cpuShare) ownNice(thread contain.Thread) int {
	if nice, known := s.threads[thread.ID]; known && nice.set == thread.Nice {
		return nice.own
	} else if own, inherited := s.origins[thread.Nice]; inherited {
		return own
	} else if thread.Nice == maxNice {
		return maxNice // the job may have asked for any amount more
	}
	// What the shepherd itself has started since the last sample has no penalty yet.
	return max(thread.Nice-s.penalty, min(thread.Nice, int(s.control.plan.Nice)))
}

// reniceSessions gives each session the weight of its runnable threads, and that of one thread if it has none.
func (s *cpuShare) reniceSessions(threads []contain.Thread, excess float64) {
	members := map[int][]contain.Thread{}
	for _, thread := range threads {
		members[thread.Session] = append(members[thread.Session], thread)
	}
	own, _ := unix.Getsid(0)
	delete(members, own) // a child that has not made its session yet
	known := map[int]sessionNice{}
	for session, threads := range members {
		nice := s.sessions[session]
		nice.demand = nice.demand.with(countRunnable(threads))
		wanted := int(s.control.plan.Nice) + niceSteps(excess/max(1, nice.demand.level()))
		nice.change(threads[0], min(max(minNice, wanted), maxNice))
		known[session] = nice
	}
	s.sessions = known
}

// change goes no lower than 0 unless the shepherd is root. After any other failure, the next sample tries again.
func (n *sessionNice) change(member contain.Thread, wanted int) {
	if wanted == n.set {
		return
	}
	if err := member.SetSessionNice(wanted); err == nil {
		n.set = wanted
	} else if wanted < 0 && errors.Is(err, fs.ErrPermission) {
		n.change(member, 0)
	}
}
