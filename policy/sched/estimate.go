package sched

import (
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// cachedEstimate serves for all jobs, since tools ask about each of theirs over and over.
// Only an estimate that cost more than cheapWork is cached. It stands, whatever changes, for keepFor that work.
type cachedEstimate struct {
	*StartEstimator
	lease
}

// namedJobs is how many of the jobs in a job's way are given by number.
const namedJobs = 5

// EstimateStart says when a task of a job will start, and what it waits behind. So many of the job's other tasks go first.
// It gives nil for a job that waits for something other than room, its time, or the end of its own runs.
func (s *Scheduler) EstimateStart(number id.Job, tasksBefore int, waiting WaitingJobs) *pb.StartEstimate {
	c, job := s.cluster, waiting.Waiting(number)
	if job.Tasks <= tasksBefore {
		return nil
	}
	request, err := NewRequest(c.Config, job.User, job.Spec)
	if err != nil {
		return nil
	}
	e := s.estimator(number, tasksBefore, waiting)
	estimate, before := &pb.StartEstimate{OwnTasksAhead: uint32(tasksBefore)}, e.indexOf(number, tasksBefore)
	if before >= 0 && !e.starts[before].Since.After(c.Now) {
		estimate.BootingHosts = c.asleep(e.starts[before].Allocation)
	}
	switch {
	case estimate.BootingHosts != nil:
		estimate.Unforeseen = pb.StartEstimate_UNFORESEEN_BOOT
		return estimate
	case before < 0:
		estimate.Unforeseen = e.Unforeseen(number)
	default:
		estimate.Start = timestamppb.New(e.starts[before].Since)
	}
	if before >= 0 && !e.starts[before].Since.After(job.NotBefore) {
		return estimate // nothing but the clock is in its way
	}
	rivals := c.Query(request).rivals()
	lastsLongEnough := func(h Holding) bool { return h.Until.IsZero() || h.Until.After(job.NotBefore) }
	// A job that is out of the backlog though its time has come is at its own limit.
	atLimit := !s.Backlog.Has(number) && !job.NotBefore.After(c.Now)
	someEnd := c.Runs.addInTheWay(estimate, func(h Holding) bool {
		return atLimit && h.Job == number || !atLimit && lastsLongEnough(h) && rivals.holdsUp(h)
	})
	if estimate.Unforeseen == pb.StartEstimate_UNFORESEEN_TOO_FAR && estimate.Unlimited > 0 && !someEnd {
		estimate.Unforeseen = pb.StartEstimate_UNFORESEEN_RUN_WITHOUT_LIMIT
	}
	var ahead []id.Job
	switch own := s.Backlog.find(number); {
	case atLimit:
	case before >= 0:
		ahead = e.ahead(before, func(h Holding) bool { return h.Job != number && lastsLongEnough(h) && rivals.goesFirst(h) })
	case own != nil:
		ahead = slices.DeleteFunc(s.order.cursor().ahead(number, own), func(other id.Job) bool {
			cl := s.Backlog.find(other)
			return cl != own && !rivals.mayGoFirst(cl)
		})
	}
	for _, other := range ahead[:min(len(ahead), namedJobs)] {
		estimate.Ahead = append(estimate.Ahead, uint64(other))
	}
	estimate.AheadCount = uint32(min(len(ahead), explain.MaxAhead))
	return estimate
}

// asleep lists the hosts of an allocation that have yet to boot.
func (c *Cluster) asleep(allocation *pb.Allocation) (hosts []string) {
	for _, share := range allocation.Shares {
		if c.Config.Hosts[share.Host] != nil && c.canWake(share.Host) {
			hosts = append(hosts, share.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// estimator has run ahead as far as a task, or as far as it can.
func (s *Scheduler) estimator(job id.Job, tasksBefore int, waiting WaitingJobs) *StartEstimator {
	if s.estimate.covers(s.cluster.Now) {
		return s.estimate.StartEstimator
	}
	e := s.NewStartEstimator(waiting)
	e.tasksBefore, s.estimate = tasksBefore, cachedEstimate{}
	if e.Advance(cheapWork, job) {
		e.Advance(backgroundBudget, 0)
		s.estimate = cachedEstimate{e, lease{s.cluster.Now, keepFor(e.clone.Work)}}
	}
	return e
}

// indexOf finds the start of a task that so many of its job's go before, or gives -1.
func (e *StartEstimator) indexOf(job id.Job, tasksBefore int) int {
	for i, h := range e.starts {
		if h.Job == job && tasksBefore == 0 {
			return i
		} else if h.Job == job {
			tasksBefore--
		}
	}
	return -1
}

// ahead lists the jobs of the first so many starts that count, and that still wait.
func (e *StartEstimator) ahead(starts int, counts func(Holding) bool) (jobs []id.Job) {
	for _, h := range e.starts[:starts] {
		if len(jobs) < explain.MaxAhead && !slices.Contains(jobs, h.Job) && counts(h) && e.waiting.Waiting(h.Job).Tasks > 0 {
			jobs = append(jobs, h.Job)
		}
	}
	return jobs
}

// addInTheWay tells of the runs that hold a job up. It reports whether one of them has a limit.
func (r *Runs) addInTheWay(estimate *pb.StartEstimate, holdsUp func(Holding) bool) (someEnd bool) {
	r.byEnd.Scan(func(end runEnd) bool {
		if h := r.holdings[end.run]; holdsUp(h) {
			if len(estimate.Running) < namedJobs && !slices.Contains(estimate.Running, uint64(h.Job)) {
				estimate.Running = append(estimate.Running, uint64(h.Job))
			}
			estimate.RunningCount++
			someEnd = someEnd || !h.Until.IsZero()
		}
		return estimate.RunningCount < explain.MaxInTheWay
	})
	// Runs without a limit come last, so the count above may not have reached them.
	r.byEnd.Ascend(runEnd{}, func(end runEnd) bool {
		if holdsUp(r.holdings[end.run]) {
			estimate.Unlimited++
		}
		return estimate.Unlimited < explain.MaxInTheWay
	})
	return someEnd
}

// ahead lists the jobs that are certain to be tried first: the next of each group in front, and the older jobs of its own class.
func (c *cursor) ahead(job id.Job, own *class) (jobs []id.Job) {
	for _, other := range c.reservedFor {
		if cl := c.backlog.find(other); cl != nil && cl != own && !slices.Contains(c.reservedFor, job) {
			jobs = append(jobs, other)
		}
	}
	for t := range c.byRank.Scan {
		if (t.class.group != own.group || t.class != own && t.job < job) && !slices.Contains(c.reservedFor, t.job) {
			jobs = append(jobs, t.job)
		}
		if t.class.group == own.group || len(jobs) >= explain.MaxAhead {
			break
		}
	}
	for other := range own.jobs.all {
		if other >= job || len(jobs) >= explain.MaxAhead {
			break
		}
		jobs = append(jobs, other)
	}
	return jobs
}
