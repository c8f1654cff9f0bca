package sched

import (
	"iter"
	"maps"
	"slices"
	"time"

	"gridiron/policy/calendar"
	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// WaitingJobs tells a start estimate what the backlog does not.
type WaitingJobs interface {
	// Waiting gives a job without tasks for one that has left.
	Waiting(job id.Job) WaitingJob
	// Deferred yields the jobs whose earliest start is still to come, the soonest first.
	Deferred() iter.Seq[id.Job]
}

// WaitingJob is a job that may be in the backlog, or enter it once its time has come or one of its runs has ended.
type WaitingJob struct {
	User                 *pb.User
	Spec                 *pb.JobSpec
	Submitted, NotBefore time.Time
	// Tasks counts those that wait for nothing else. AtOnce is how many may run at a time, where 0 is any number.
	Tasks, AtOnce int
}

// atLimit reports whether the job may start nothing beside so many runs of its own.
func (j *WaitingJob) atLimit(running int) bool {
	starting := 1
	if j.Spec.GetTasksStartTogether() {
		starting = j.Tasks
	}
	return j.AtOnce > 0 && running+starting > j.AtOnce
}

// Ready is how many more tasks the job could start beside so many runs of its own.
func (j *WaitingJob) Ready(running int) int {
	if j.AtOnce > 0 {
		return min(j.Tasks, j.AtOnce-running)
	}
	return j.Tasks
}

// StartEstimator runs the scheduler ahead on a clone, with every run lasting as long as it may and no new job arriving.
// It spends the backgroundBudget at most.
type StartEstimator struct {
	// Starts has when each job's next task starts.
	Starts map[id.Job]time.Time
	// starts has those of all tasks, in their order.
	starts []Holding

	source, clone *Cluster
	scheduler     *Scheduler
	waiting       WaitingJobs
	// jobs has those that have been asked about, with the tasks that they have left in the clone.
	jobs             map[id.Job]*WaitingJob
	running, started map[id.Job]int
	// deferred are the jobs that are still to enter the backlog. With moreDeferred, others follow them.
	deferred     []id.Job
	moreDeferred bool
	calendars    []*calendar.Calendar
	// lastChange is when a run last started or ended, or a job entered the backlog.
	lastChange time.Time
	// tasksBefore is how many tasks of the job that Advance waits for come before the one that counts.
	tasksBefore int
	// over is set once there is no more to see, and complete if that is because nothing more would ever start.
	over, complete bool
	// endless is the clone with only the runs that are real and have no limit. It is made when it is first needed.
	endless *Cluster
}

// firstEstimatedRun is beyond the numbers of real runs. The runs of a clone begin there.
const firstEstimatedRun id.Run = 1 << 63

// NewStartEstimator estimates nothing in a cluster too large to clone.
func (s *Scheduler) NewStartEstimator(waiting WaitingJobs) *StartEstimator {
	c := s.cluster
	if len(s.Backlog.classes)+len(c.Runs.holdings)+len(c.Config.Hosts) > backgroundBudget/4 {
		return &StartEstimator{over: true}
	}
	e := &StartEstimator{
		Starts: map[id.Job]time.Time{}, source: c, clone: c.clone(), waiting: waiting, lastChange: c.Now,
		jobs: map[id.Job]*WaitingJob{}, running: map[id.Job]int{}, started: map[id.Job]int{},
	}
	e.clone.supposesPower = true
	e.scheduler = s.cloneOn(e.clone, func(number id.Job) int { return e.job(number).Ready(e.running[number]) })
	for _, h := range c.Runs.holdings {
		e.running[h.Job]++
	}
	for job := range waiting.Deferred() {
		e.moreDeferred = len(e.deferred) == cheapWork
		if e.moreDeferred {
			break
		}
		e.deferred = append(e.deferred, job)
	}
	for _, instance := range c.Config.Instances {
		if instance.Calendar != nil && !slices.Contains(e.calendars, instance.Calendar) {
			e.calendars = append(e.calendars, instance.Calendar)
		}
	}
	return e
}

func (e *StartEstimator) job(number id.Job) *WaitingJob {
	if e.jobs[number] == nil {
		e.jobs[number] = new(e.waiting.Waiting(number))
	}
	return e.jobs[number]
}

// Advance spends about so much work, stops for good once the job until has started, if that is not 0, and reports whether there may be more to see.
// The real cluster may move on between two calls.
func (e *StartEstimator) Advance(work int, until id.Job) bool {
	c := e.clone
	if e.over || e.source.Config != c.Config {
		return false
	}
	for limit := min(c.Work+work, backgroundBudget); !e.over && c.Work < limit; c.Work += 1 + len(e.scheduler.Backlog.groups) {
		before := len(e.starts)
		for next := range e.scheduler.Schedule() {
			e.over = !e.start(next) || e.started[until] > e.tasksBefore
			if e.over || c.Work > limit && !next.More {
				return !e.over && c.Work < backgroundBudget
			}
		}
		e.scheduler.limitLeaving()
		// Starts change the order, so the next pass may find more without any run ending.
		if len(e.starts) == before {
			e.moveOn()
		}
	}
	return !e.over && c.Work < backgroundBudget
}

// start reports false if the job has meanwhile really started, or has changed, so that the clone is out of date.
func (e *StartEstimator) start(next Holding) bool {
	if cl := e.scheduler.Backlog.find(next.Job); cl == nil || cl.oldest() != next.Job {
		return false
	}
	e.clone.Charge(firstEstimatedRun+id.Run(len(e.starts)), next)
	if e.started[next.Job] == 0 {
		e.Starts[next.Job] = e.clone.Now
	}
	e.starts, e.lastChange = append(e.starts, next), e.clone.Now
	e.job(next.Job).Tasks--
	e.started[next.Job]++
	e.running[next.Job]++
	e.review(next.Job)
	return true
}

func (e *StartEstimator) inBacklog(job id.Job) bool {
	cl := e.scheduler.Backlog.find(job)
	return cl != nil && cl.jobs.has(job)
}

// review puts a job into the clone's backlog, or takes it out, as the server would.
func (e *StartEstimator) review(number id.Job) {
	job, backlog := e.job(number), e.scheduler.Backlog
	switch ready := job.Tasks > 0 && !job.NotBefore.After(e.clone.Now) && !job.atLimit(e.running[number]); {
	case ready == e.inBacklog(number):
	case ready:
		backlog.Add(number, job.User, job.Spec, job.Submitted)
	default:
		backlog.Remove(number)
	}
}

// moveOn goes to the next time at which a job might start.
func (e *StartEstimator) moveOn() {
	c, next := e.clone, e.nextChange()
	if gapInJobs := e.moreDeferred && len(e.deferred) == 0; gapInJobs || next.Equal(config.EndOfTime) {
		e.over, e.complete = true, !gapInJobs && !e.scheduler.Unfinished()
		return
	}
	if next.After(c.Now) {
		c.Now = next
	}
	for first, _ := c.Runs.byEnd.Min(); !first.until.IsZero() && !first.until.After(c.Now); first, _ = c.Runs.byEnd.Min() {
		h := c.Runs.holdings[first.run]
		c.Refund(first.run)
		c.History[h.User.Name] = maps.Clone(c.History[h.User.Name]) // the real cluster shares it
		c.Remember(c.Consume(h, h.FullUse(c.Now), c.Now))
		e.running[h.Job]--
		e.lastChange = c.Now
		if e.job(h.Job).AtOnce > 0 {
			e.review(h.Job)
		}
	}
	for ; len(e.deferred) > 0 && !e.job(e.deferred[0]).NotBefore.After(c.Now); e.deferred = e.deferred[1:] {
		e.review(e.deferred[0])
		e.lastChange = c.Now
	}
}

// nextChange is when a limit is up, a job's time comes, a reservation ends or a place opens. It is EndOfTime if none of those will happen.
func (e *StartEstimator) nextChange() time.Time {
	c, next := e.clone, config.EndOfTime
	consider := func(at time.Time) {
		if !at.IsZero() {
			next = earlier(next, at)
		}
	}
	first, _ := c.Runs.byEnd.Min()
	consider(first.until)
	if len(e.deferred) > 0 {
		next = earlier(next, e.job(e.deferred[0]).NotBefore)
	}
	if len(e.scheduler.Backlog.classes) == 0 {
		return next
	}
	for _, r := range c.Reservations.ByID {
		if end := r.End.AsTime(); end.After(c.Now) {
			consider(end)
		}
	}
	for _, maintenance := range c.maintenanceWindows() {
		if _, end := SpanOf(maintenance.window); end.After(c.Now) {
			consider(end)
		}
	}
	consider(c.NextDecay())
	// Calendars and standing reservations come round for ever, so they are followed only for so long in vain.
	const horizon = 15 * 24 * time.Hour
	if c.Now.Sub(e.lastChange) < horizon {
		consider(c.NextHostReservationChange(c.Now))
		for _, calendar := range e.calendars {
			consider(calendar.NextOpening(c.Now))
		}
	}
	return next
}

// Unforeseen says why a job's tasks that the estimator has not started have no start. Call it once Advance has reported false.
func (e *StartEstimator) Unforeseen(number id.Job) pb.StartEstimate_Unforeseen {
	if !e.complete {
		return pb.StartEstimate_UNFORESEEN_TOO_FAR
	}
	c, job := e.clone, e.job(number)
	if job.Tasks == 0 || !e.inBacklog(number) && !job.atLimit(e.running[number]) { // it came after the clone was made
		return pb.StartEstimate_UNFORESEEN_TOO_FAR
	}
	r, err := NewRequest(c.Config, job.User, job.Spec)
	if err != nil {
		return pb.StartEstimate_UNFORESEEN_NO_END_HELPS
	}
	idle, s := &scenario{cluster: c, views: reservedViews(c, r)}, &search{request: r}
	switch fitsIdle := s.fit(idle) != nil; {
	case !fitsIdle && slices.ContainsFunc(s.explain(idle), func(o *pb.Obstacle) bool { return o.Kind == pb.Obstacle_KIND_UNAVAILABLE }):
		return pb.StartEstimate_UNFORESEEN_CLOSED
	case !fitsIdle:
		return pb.StartEstimate_UNFORESEEN_NO_END_HELPS
	case e.withEndlessRuns().keepsWaiting(number, job, r):
		return pb.StartEstimate_UNFORESEEN_RUN_WITHOUT_LIMIT
	case c.keepsWaiting(number, job, r):
		return pb.StartEstimate_UNFORESEEN_AHEAD_WITHOUT_LIMIT
	}
	return pb.StartEstimate_UNFORESEEN_KEPT
}

func (e *StartEstimator) withEndlessRuns() *Cluster {
	if e.endless == nil {
		e.endless = e.clone.clone()
		for run := range e.clone.Runs.holdings {
			if run >= firstEstimatedRun {
				e.endless.Refund(run)
			}
		}
	}
	return e.endless
}

// keepsWaiting reports whether the runs leave a job no room, or leave it or its owner at a limit.
func (c *Cluster) keepsWaiting(number id.Job, job *WaitingJob, r *Request) bool {
	running := 0
	if job.AtOnce > 0 {
		for _, h := range c.Runs.holdings {
			if h.Job == number {
				running++
			}
		}
	}
	return job.atLimit(running) || c.Runs.atUserLimit(job.User) || (&search{request: r}).fitNow(c, nil) == nil
}
