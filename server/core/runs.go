package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/state"
	"gridiron/server/summary"
)

// Runs takes each run from its dispatch to its end, by orders to its hosts.
type Runs struct {
	*Journal
	deliveries *Deliveries
	hooks      *hookFailures
	exclusions *exclusions
	requests   requestCache
	live       map[id.Run]*Live
}

// Live is what is known of a run that needs no record, since its hosts say it again after a restart.
type Live struct {
	// ready has the hosts that have the run.
	ready map[string]bool
	usage map[string]*pb.Usage
	// Health is by host. PID is the command's.
	Health map[string]*pb.RunHealth
	PID    uint32
	// paused is whether its hosts were last told to suspend it. Throttled is whether a suspend threshold wants that.
	paused, Throttled bool
	// calledLost is set once the audit log has said that the run is lost.
	calledLost bool
	// deleted is when this server first saw that somebody had deleted the run.
	deleted time.Time
}

// Usage sums what the run's hosts last reported.
func (l Live) Usage() (sum *pb.Usage) {
	for _, usage := range l.usage {
		sum = state.AddUsage(sum, usage)
	}
	return sum
}

func newRuns(j *Journal, deliveries *Deliveries) *Runs {
	r := &Runs{Journal: j, deliveries: deliveries, exclusions: newExclusions(j), live: map[id.Run]*Live{}}
	r.hooks = newHookFailures(j, r.hasBegun)
	return r
}

// Live gives the zero value for a run of which nothing has been heard.
func (r *Runs) Live(run *state.Run) Live {
	if live := r.live[run.ID]; live != nil {
		return *live
	}
	return Live{}
}

func (r *Runs) changeLive(run *state.Run) *Live {
	if r.live[run.ID] == nil {
		r.live[run.ID] = &Live{ready: map[string]bool{}, usage: map[string]*pb.Usage{}, Health: map[string]*pb.RunHealth{}}
	}
	return r.live[run.ID]
}

// hasBegun reports whether the command of any of a job's tasks has started.
func (r *Runs) hasBegun(job *state.Job) bool {
	for _, run := range job.Runs {
		if r.Live(run).PID != 0 {
			return true
		}
	}
	return job.Counts.GetRan() > 0
}

// Request reads what a job that has not left asks for.
func (r *Runs) Request(job *state.Job) *sched.Request { return r.requests.read(r.config(), job) }

func (r *Runs) start(job *state.Job, task id.Task, start sched.Holding) {
	run := &pb.StoredRun{
		Id: uint64(r.State.LastRun + 1), Job: uint64(job.ID), Task: uint32(task),
		Allocation: start.Allocation, Dispatched: r.stamp(), Environment: job.Environment, Parts: map[string]string{},
		Project: start.Project, Reservation: uint64(start.Reservation), Group: start.Group, Account: start.Account, Qos: start.QOS,
		Priority: start.Priority, Rerunnable: start.Rerunnable, Preemptable: start.Preemptable && !r.config().Preemption.Spares(int(job.Preemptions[uint32(task)])),
	}
	own := reslist.Of(job.SchedSpec)
	if start.RunTime > 0 {
		walltime, _ := reslist.Translate(reslist.Walltime, reslist.Clock(uint64(start.RunTime.Seconds()))) // Clock has written it
		own = own.Scoped().Set(walltime)
		run.Limits = &pb.ResourceRequest{Resources: own}
	}
	run.InForce = r.Request(job).InForce(own, start.Allocation)
	if !start.Until.IsZero() {
		run.Deadline = timestamppb.New(start.Until)
	}
	for _, share := range start.Allocation.Shares {
		run.Parts[share.Host] = r.State.Hosts[share.Host].Boot
	}
	if !job.Restarted.Has(task) {
		r.out.Starts = append(r.out.Starts, summary.Start{Queue: start.Allocation.Shares[0].Queue, Waited: r.State.Waited(job)})
	}
	r.record(&pb.Record{Decision: &pb.Record_Started{Started: run}})
	r.instruct(r.State.Runs[id.Run(run.Id)])
}

// instruct tells every host of a run whether to run, suspend or stop it.
func (r *Runs) instruct(run *state.Run) {
	if live := r.live[run.ID]; live != nil {
		live.paused = false
	}
	for host := range run.Parts {
		r.instructHost(run, host)
	}
}

func (r *Runs) instructHost(run *state.Run, host string) {
	if host == run.First().Host && r.State.Connected(host) {
		r.setClock(run, run.Verdict == nil && stopsClock(run, r.Suspended(run)))
	}
	order := &pb.Order{Run: run.Id, RunTime: run.RunTime}
	switch {
	case host != run.First().Host && beingSaved(r.config(), run):
		return
	case run.Verdict != nil:
		order.Want, order.KillDelay, order.Checkpoint = pb.Order_WANT_STOP, run.Verdict.KillDelay, checkpointFate(r.config(), run)
		if run.Verdict.Limit != nil {
			order.Verdict = run.Verdict
		}
	case r.Suspended(run):
		order.Want, order.ClockRuns, r.changeLive(run).paused = pb.Order_WANT_SUSPEND, run.SuspendedByOwner, true
	case host == run.First().Host && !r.scriptMayRun(run):
		return
	default:
		order.Want, order.Grant = pb.Order_WANT_RUN, grant(r.State, r.Request(run.Job), run, host)
	}
	r.send(host, order)
}

// scriptMayRun holds the script back until the other hosts can take its launches.
func (r *Runs) scriptMayRun(run *state.Run) bool {
	ready := r.Live(run).ready
	return len(run.Parts) == 1 || ready[run.First().Host] || len(ready) == len(run.Parts)-1
}

func (r *Runs) hostIsReady(run *state.Run, host string) {
	if run.Verdict == nil && !r.Live(run).ready[host] {
		r.changeLive(run).ready[host] = true
		r.instructHost(run, run.First().Host)
	}
}

// takeUsage notes what one of a run's hosts has measured.
func (r *Runs) takeUsage(run *state.Run, host string, health *pb.Health) {
	live := r.changeLive(run)
	live.usage[host], live.Health[host] = health.Usage[run.Id], health.Runs[run.Id]
	if host != run.First().Host {
		return
	}
	live.PID = health.Pids[run.Id]
	if live.PID != 0 {
		r.hooks.commandBegan(run.Job)
	}
	// Each host holds its own part to a limit of the whole job. Only the server sees the sum.
	if run.Verdict == nil && len(run.Parts) > 1 {
		if verdict := pastTotal(run, live.Usage()); verdict != nil {
			r.stop(run, verdict)
		}
	}
}

func (r *Runs) changeRunTime(run *state.Run, limit time.Duration) {
	r.record(&pb.Record{Decision: &pb.Record_RunTimeChanged{RunTimeChanged: &pb.RunTimeChanged{Run: run.Id, RunTime: durationpb.New(limit)}}})
	r.instruct(run)
}

func (r *Runs) setVerdict(run *state.Run, verdict *pb.Verdict) {
	r.record(&pb.Record{Decision: &pb.Record_Stopping{Stopping: &pb.Stopping{Run: run.Id, Verdict: verdict}}})
}

func (r *Runs) stop(run *state.Run, verdict *pb.Verdict) {
	r.setVerdict(run, verdict)
	r.instruct(run)
}

// preempt has a run end within its grace time, and its task wait again. A checkpoint environment that moves jobs saves it first.
func (r *Runs) preempt(victim sched.Victim) {
	run := r.State.Runs[victim.Run]
	r.stop(run, &pb.Verdict{
		Cause: pb.Cause_CAUSE_RESCHEDULED, Preempted: true, KillDelay: durationpb.New(victim.Grace), Migrates: checkpointsOn(r.config(), run.Job, "x"),
		Detail: "it was preempted" + when(!r.config().Server.PrivateJobs, fmt.Sprint(" by job ", victim.For)),
	})
}

// lose gives up a run's part on a host that has not reported its end.
func (r *Runs) lose(run *state.Run, host, why string) {
	r.endPart(run, host, &pb.Result{Run: run.Id, Verdict: &pb.Verdict{
		Cause: pb.Cause_CAUSE_HOST_LOST, Host: host, Detail: fmt.Sprintf("host %s was lost: %s", host, why), ExitStatus: wire.StatusKilled,
	}})
}

// forceOverdueDeletions is for each tick. It gives up the runs that have outlasted their deletion by job_force_cancel_time.
func (r *Runs) forceOverdueDeletions() {
	limit := time.Duration(r.config().Server.ForceCancelSeconds) * time.Second
	if limit == 0 {
		return
	}
	var overdue []id.Run
	for number, run := range r.State.Runs {
		if run.Verdict.GetCause() != pb.Cause_CAUSE_DELETED || run.Verdict.Requester == "" {
			continue
		}
		if live := r.changeLive(run); live.deleted.IsZero() {
			live.deleted = r.now()
		} else if r.now().Sub(live.deleted) >= limit {
			overdue = append(overdue, number)
		}
	}
	slices.Sort(overdue)
	for _, number := range overdue {
		run := r.State.Runs[number]
		for _, host := range slices.Sorted(maps.Keys(run.Parts)) {
			r.lose(run, host, fmt.Sprintf("it had not ended the job %s after its deletion (job_force_cancel_time)", limit))
		}
	}
}

// endPart ends a run on one host. The first part to end stops the rest, and the last frees the slots.
func (r *Runs) endPart(run *state.Run, host string, result *pb.Result) {
	first := run.Verdict == nil
	if host == run.First().Host {
		r.setClock(run, false)
		if endedBeforeVerdict(run, result) {
			r.setVerdict(run, result.Verdict)
		}
	}
	r.record(&pb.Record{Decision: &pb.Record_PartEnded{PartEnded: &pb.PartEnded{Host: host, Result: result}}})
	if len(run.Parts) > 0 {
		if first || run.Verdict.Migrates {
			r.instruct(run)
		}
		return
	}
	if run.Verdict.Cause == pb.Cause_CAUSE_EXITED && forbidden(&r.config().Settings, run.Verdict.ExitStatus) {
		verdict := proto.CloneOf(run.Verdict)
		verdict.PlainStatus = true
		r.setVerdict(run, verdict)
	}
	disposition := dispositionOf(r.config(), run)
	if blamesHost(r.config(), run.Verdict) && r.exclusions.tryElsewhere(run, r.Request(run.Job)) {
		disposition = pb.Disposition_DISPOSITION_REQUEUED
	}
	disposition = r.limitReruns(run, r.hooks.judge(run, disposition))
	if disposition == pb.Disposition_DISPOSITION_DONE {
		r.deliveries.expectOutput(run)
	}
	delete(r.live, run.ID)
	r.record(&pb.Record{Decision: &pb.Record_RunEnded{RunEnded: &pb.RunEnded{Run: run.Id, Disposition: disposition}}})
	r.reviewSuspensions(hostsWithSubordinates(r.config(), run.Allocation)...)
}

// limitReruns keeps a task from being requeued more often than its queue allows, and then adds the reason to the verdict.
func (r *Runs) limitReruns(run *state.Run, disposition pb.Disposition) pb.Disposition {
	if disposition != pb.Disposition_DISPOSITION_REQUEUED || !run.CountsAsRerun(r.config()) {
		return disposition
	}
	queue := r.config().Instance(sched.InstanceOf(run.First()))
	if int(run.Job.Reruns[uint32(run.Task)]) < queue.RerunLimit {
		return disposition
	}
	verdict := proto.CloneOf(run.Verdict)
	verdict.Detail += when(verdict.Detail != "", "; ") + fmt.Sprintf("it is not started again, since queue %s has the rerun_limit %d", queue.Queue, queue.RerunLimit)
	r.setVerdict(run, verdict)
	if queue.ParkAtRerunLimit {
		return pb.Disposition_DISPOSITION_PARKED
	}
	return pb.Disposition_DISPOSITION_DONE
}
