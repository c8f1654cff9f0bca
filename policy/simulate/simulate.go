// Package simulate replays jobs through the scheduling policy, on a clock of its own.
package simulate

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/calendar"
	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// Job is one task to replay.
type Job struct {
	Submitted time.Time
	User      *pb.User
	// Spec is all that the policy knows of the job: its time limit, parallelism, project, priority and earliest start.
	Spec *pb.JobSpec
	// Runs is how long the job turns out to take.
	Runs time.Duration
}

func (j *Job) arrives() time.Time {
	if at := j.Spec.NotBefore; at != nil && at.AsTime().After(j.Submitted) {
		return at.AsTime()
	}
	return j.Submitted
}

// Outcome is what became of a job. A job that can never run is not Started.
type Outcome struct {
	// Wait is all the time before the run that got to its end.
	Wait    time.Duration
	Started bool
	// Preemptions counts the runs before that, and LostSlotSeconds is what those had had.
	Preemptions     int
	LostSlotSeconds float64
	// Switches is how many the last run lay on, or 0 if the site lists none.
	Switches int
}

// Uniform is a new cluster with all of its slots on one host.
func Uniform(slots int) config.Objects {
	stored := config.Objects{}.With(config.Initial("head", "root"))
	stored = stored.With(config.AddHost(stored, "all", slots))
	// The cap that a new cluster's environment has must not be what is measured.
	config.Set(stored[config.Key{Kind: pb.Kind_KIND_PARALLEL_ENVIRONMENT, Name: "mpi"}], config.Slots, strconv.Itoa(slots))
	return stored
}

// BoundedSlowdown is a job's time in the system over its run time, where a run counts as at least ten seconds.
func BoundedSlowdown(wait, run time.Duration) float64 {
	return max(1, (wait+run).Seconds()/max(run, 10*time.Second).Seconds())
}

// Site is a cluster to simulate. Its hosts report no load, and none fails.
type Site struct {
	Config *config.Cluster
	Policy sched.Policy
	// BootTime is how long a host that was stopped takes to come up.
	BootTime time.Duration
	// Windows has the maintenance windows of hosts.
	Windows map[string][]*pb.Closure
}

// Result has an Outcome for each job, in their order.
type Result struct {
	Outcomes []Outcome
	// OffHostHours is how long hosts were powered off, added up.
	OffHostHours float64
}

// Run replays jobs on a site whose hosts boot at once, and have no maintenance.
func Run(cfg *config.Cluster, jobs []Job, policy sched.Policy) []Outcome {
	return Site{Config: cfg, Policy: policy}.Replay(jobs).Outcomes
}

// replay is one simulation under way. A job has one run at a time, which has the job's number.
type replay struct {
	Site
	Result
	cluster   *sched.Cluster
	scheduler *sched.Scheduler
	jobs      []Job
	// order has the jobs' indexes by their numbers, from 1. Arrived counts those that have been submitted.
	order           []int
	arrived, starts int
	runs            map[id.Job]runEnd
	ends            *btree.BTreeG[runEnd]
	// booting has when each starting host is up, and nextIdle is as in sched.PowerPlan.
	booting  map[string]time.Time
	nextIdle time.Time
	// lastStart is when a job last arrived or started.
	lastStart time.Time
}

type runEnd struct {
	at time.Time
	sched.Holding
	// number counts the starts.
	number    int
	preempted bool
}

// Replay runs until no job could start any more.
func (s Site) Replay(jobs []Job) Result {
	r := &replay{
		Site: s, Result: Result{Outcomes: make([]Outcome, len(jobs))}, cluster: sched.NewCluster(s.Config), jobs: jobs, order: make([]int, len(jobs)),
		runs: map[id.Job]runEnd{}, booting: map[string]time.Time{},
		ends: btree.NewBTreeG(func(a, b runEnd) bool { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.number, b.number)) < 0 }),
	}
	r.scheduler = sched.New(r.cluster, s.Policy)
	for host := range s.Config.Hosts {
		r.cluster.Hosts[host] = &sched.Condition{Connected: true}
		r.setPower(host, pb.Power_POWER_UNSPECIFIED)
	}
	// Jobs are numbered in the order of their arrival.
	for i := range r.order {
		r.order[i] = i
	}
	slices.SortStableFunc(r.order, func(a, b int) int { return jobs[a].arrives().Compare(jobs[b].arrives()) })
	for next, more := r.nextEvent(); more; next, more = r.nextEvent() {
		r.advanceTo(next)
		// Starts change the order, and a server looks again at a host's next report.
		for before := -1; before != r.starts; {
			before = r.starts
			r.schedule()
		}
		r.planPower()
	}
	return r.Result
}

func (r *replay) job(number id.Job) (*Job, *Outcome) {
	index := r.order[number-1]
	return &r.jobs[index], &r.Outcomes[index]
}

func (r *replay) nextEvent() (next time.Time, found bool) {
	consider := func(at time.Time, exists bool) {
		if exists && (!found || at.Before(next)) {
			next, found = at, true
		}
	}
	first, running := r.ends.Min()
	consider(first.at, running)
	if r.arrived < len(r.jobs) {
		consider(r.jobs[r.order[r.arrived]].arrives(), true)
	}
	for _, up := range r.booting {
		consider(up, true)
	}
	consider(r.nextIdle, found && !r.nextIdle.IsZero())
	if r.scheduler.Backlog.Len() == 0 {
		return next, found
	}
	// A job that can never run would have calendars and standing reservations come round for ever.
	const patience = 366 * 24 * time.Hour
	until, decayed := r.lastStart.Add(patience), r.cluster.NextDecay()
	consider(decayed, !decayed.IsZero())
	change := r.cluster.NextHostReservationChange(r.cluster.Now)
	consider(change, change.Before(until))
	if found {
		until = next
	}
	consider(r.nextCalendarChange(until))
	return next, found
}

// nextCalendarChange is exact to five minutes.
func (r *replay) nextCalendarChange(until time.Time) (at time.Time, found bool) {
	const step = 5 * time.Minute
	now := map[*calendar.Calendar]calendar.State{}
	for _, instance := range r.Config.Instances {
		if _, seen := now[instance.Calendar]; instance.Calendar != nil && !seen {
			now[instance.Calendar] = instance.Calendar.At(r.cluster.Now)
		}
	}
	for at = r.cluster.Now.Truncate(step).Add(step); len(now) > 0 && at.Before(until); at = at.Add(step) {
		for c, state := range now {
			if c.At(at) != state {
				return at, true
			}
		}
	}
	return at, false
}

func (r *replay) advanceTo(now time.Time) {
	c := r.cluster
	for _, host := range r.Config.PowerHosts {
		if c.Power(host.Name) == pb.Power_POWER_OFF {
			r.OffHostHours += now.Sub(c.Now).Hours()
		}
	}
	c.Now = now
	for host, up := range r.booting {
		if !up.After(now) {
			delete(r.booting, host)
			r.setPower(host, pb.Power_POWER_UNSPECIFIED)
		}
	}
	for end, running := r.ends.Min(); running && !end.at.After(now); end, running = r.ends.Min() {
		r.end(end)
	}
	for r.arrived < len(r.jobs) && !r.jobs[r.order[r.arrived]].arrives().After(now) {
		r.arrived++
		r.enqueue(id.Job(r.arrived))
	}
}

func (r *replay) enqueue(number id.Job) {
	job, _ := r.job(number)
	r.scheduler.Backlog.Add(number, job.User, job.Spec, job.Submitted)
	r.lastStart = r.cluster.Now
}

func (r *replay) end(end runEnd) {
	r.ends.Delete(end)
	delete(r.runs, end.Job)
	r.cluster.Refund(id.Run(end.Job))
	if !end.preempted {
		r.cluster.Remember(r.cluster.Consume(end.Holding, end.FullUse(end.at), end.at))
		return
	}
	_, outcome := r.job(end.Job)
	outcome.Started, outcome.Preemptions = false, outcome.Preemptions+1
	outcome.LostSlotSeconds += float64(sched.Slots(end.Allocation)) * end.at.Sub(end.Since).Seconds()
	r.enqueue(end.Job)
}

// schedule takes a victim to use all of its grace time, unless it would have ended sooner.
func (r *replay) schedule() {
	now := r.cluster.Now
	for start := range r.scheduler.ScheduleAll() {
		job, outcome := r.job(start.Job)
		outcome.Wait, outcome.Started, outcome.Switches = now.Sub(job.Submitted), true, sched.SwitchCount(r.Config, start.Allocation)
		start.Preemptable = start.Preemptable && !r.Config.Preemption.Spares(outcome.Preemptions)
		r.cluster.Charge(id.Run(start.Job), start)
		r.scheduler.Backlog.Remove(start.Job)
		r.starts++
		r.setEnd(runEnd{at: now.Add(job.Runs), Holding: start, number: r.starts})
		r.lastStart = now
	}
	for _, victim := range r.scheduler.TakeVictims() {
		end := r.runs[id.Job(victim.Run)]
		r.cluster.Stop(victim.Run)
		r.ends.Delete(end)
		r.setEnd(runEnd{slices.MinFunc([]time.Time{end.at, now.Add(victim.Grace)}, time.Time.Compare), end.Holding, end.number, true})
	}
}

func (r *replay) setEnd(end runEnd) {
	r.runs[end.Job] = end
	r.ends.Set(end)
}

func (r *replay) planPower() {
	if r.Config.PowerHosts == nil {
		return
	}
	plan := r.scheduler.PlanPower()
	for _, host := range plan.Stop {
		r.setPower(host, pb.Power_POWER_OFF)
	}
	for _, host := range plan.Start {
		r.setPower(host, pb.Power_POWER_STARTING)
		r.booting[host] = r.cluster.Now.Add(r.BootTime)
	}
	r.nextIdle = plan.Next
}

func (r *replay) setPower(host string, power pb.Power) {
	r.cluster.Hosts[host].Connected = power == pb.Power_POWER_UNSPECIFIED
	r.cluster.SetHostState(&pb.HostState{Host: host, Power: power, Windows: r.Windows[host]})
}
