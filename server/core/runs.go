package core

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/state"
	"gridiron/server/summary"
)

// The exit statuses with which a script or a hook steers its job.
const (
	statusRequeue = 99
	statusPark    = 100
)

// progress is what the hosts have said of a run that needs no record.
type progress struct {
	// ready holds the hosts that have the run.
	ready  map[string]bool
	usage  map[string]*pb.Usage
	vitals map[string]*pb.RunHealth
	// paused is whether its hosts were last told to suspend it, and throttled whether a suspend threshold wants that.
	paused, throttled bool
	pid               uint32
}

func (c *Core) progressOf(run *state.Run) *progress {
	if c.progress[run.ID] == nil {
		c.progress[run.ID] = &progress{ready: map[string]bool{}, usage: map[string]*pb.Usage{}, vitals: map[string]*pb.RunHealth{}}
	}
	return c.progress[run.ID]
}

func (c *Core) start(job *state.Job, task id.Task, start sched.Holding) {
	run := &pb.StoredRun{
		Id: uint64(c.LastRun + 1), Job: uint64(job.ID), Task: uint32(task),
		Allocation: start.Allocation, Dispatched: timestamppb.New(c.now()), Environment: job.Environment, Parts: map[string]string{},
		Project: start.Project, Reservation: uint64(start.Reservation),
	}
	if !start.Until.IsZero() {
		run.Deadline = timestamppb.New(start.Until)
	}
	for _, share := range start.Allocation.Shares {
		run.Parts[share.Host] = c.Hosts[share.Host].Boot
	}
	if !job.Restarted.Has(task) {
		c.out.Starts = append(c.out.Starts, summary.Start{Queue: start.Allocation.Shares[0].Queue, Waited: max(0, c.now().Sub(c.eligibleSince(job)))})
	}
	c.record(&pb.Record{Decision: &pb.Record_Started{Started: run}})
	c.instruct(c.Runs[id.Run(run.Id)])
	c.announce(job, job.All.Only(task), standing{left: 1, running: 1})
}

// instruct tells every host of a run what should now be so.
func (c *Core) instruct(run *state.Run) {
	if progress := c.progress[run.ID]; progress != nil {
		progress.paused = false
	}
	for host := range run.Parts {
		c.instructHost(run, host)
	}
}

func (c *Core) instructHost(run *state.Run, host string) {
	order := &pb.Order{Run: uint64(run.ID), RunTime: run.RunTime}
	switch {
	case run.Verdict != nil:
		order.Want, order.KillDelay = pb.Order_WANT_STOP, run.Verdict.KillDelay
		if run.Verdict.Limit != nil {
			order.Verdict = run.Verdict
		}
	case c.mustPause(run):
		order.Want, c.progressOf(run).paused = pb.Order_WANT_SUSPEND, true
	case host == run.First().Host && !c.scriptMayRun(run):
		return
	default:
		order.Want, order.Grant = pb.Order_WANT_RUN, c.grant(run, host)
	}
	c.send(host, order)
}

// scriptMayRun holds the script back until the other hosts can take its launches.
func (c *Core) scriptMayRun(run *state.Run) bool {
	if len(run.Parts) == 1 {
		return true
	}
	ready := c.progressOf(run).ready
	return ready[run.First().Host] || len(ready) == len(run.Parts)-1
}

// send drops an order for a host that is away, which is told everything when it returns.
func (c *Core) send(host string, order *pb.Order) {
	if !c.connected(host) {
		return
	}
	if c.out.Orders == nil {
		c.out.Orders = map[string][]*pb.Order{}
	}
	c.out.Orders[host] = append(c.out.Orders[host], order)
	c.out.pressing = c.out.pressing || order.Want != pb.Order_WANT_FORGET
}

func (c *Core) rerunnable(run *state.Run) bool {
	if strings.Contains(c.occasions(run.Job), "r") {
		return true
	}
	if own := run.Job.Outline.Rerunnable; own != nil {
		return *own
	}
	return c.Site().Instance(sched.InstanceOf(run.First())).Rerun
}

func (c *Core) stop(run *state.Run, verdict *pb.Verdict) {
	c.record(&pb.Record{Decision: &pb.Record_Stopping{Stopping: &pb.Stopping{Run: uint64(run.ID), Verdict: verdict}}})
	c.instruct(run)
}

func (c *Core) lose(run *state.Run, host, why string) {
	c.endPart(run, host, &pb.Result{Run: uint64(run.ID), Verdict: &pb.Verdict{
		Cause: pb.Cause_CAUSE_HOST_LOST, Host: host, Detail: fmt.Sprintf("host %s was lost: %s", host, why),
		ExitStatus: wire.StatusKilled,
	}})
}

// endPart ends a run on one host. The first to end stops the rest, and the last frees the slots.
func (c *Core) endPart(run *state.Run, host string, result *pb.Result) {
	first := run.Verdict == nil
	if host == run.First().Host && endedBeforeVerdict(run, result) {
		c.record(&pb.Record{Decision: &pb.Record_Stopping{Stopping: &pb.Stopping{Run: uint64(run.ID), Verdict: result.Verdict}}})
	}
	c.record(&pb.Record{Decision: &pb.Record_PartEnded{PartEnded: &pb.PartEnded{Host: host, Result: result}}})
	if len(run.Parts) > 0 {
		if first {
			c.instruct(run)
		}
		return
	}

	sequel := c.sequel(run)
	if c.tryElsewhere(run) {
		sequel = pb.Disposition_DISPOSITION_REQUEUED
	}
	sequel = c.judgeHooks(run, sequel)
	if sequel == pb.Disposition_DISPOSITION_REQUEUED {
		c.cool(run)
	}
	if sequel == pb.Disposition_DISPOSITION_DONE {
		c.expectOutput(run)
	}
	delete(c.progress, run.ID)
	c.unsettled = true
	task := run.Job.All.Only(run.Task)
	effects := c.record(&pb.Record{Decision: &pb.Record_RunEnded{RunEnded: &pb.RunEnded{Run: uint64(run.ID), Disposition: sequel}}})
	if c.mailEnding(run.Job, effects.Endings[0]); sequel == pb.Disposition_DISPOSITION_DONE {
		c.announceEnding(run.Job, task, effects.Endings[0])
	}
	c.reconsider(c.hostsWithSubordinates(run.Allocation)...)
}

// endedBeforeVerdict reports whether a script had ended by itself, unheard, before its time ran out or it was to be moved.
func endedBeforeVerdict(run *state.Run, result *pb.Result) bool {
	if run.Verdict == nil || run.Verdict.Requester != "" || result.Verdict.Cause != pb.Cause_CAUSE_EXITED {
		return false
	}
	if sched.HostCount(run.Allocation) == 1 {
		return true
	}
	// A script also ends by itself when its other hosts are stopped, so the time decides.
	timeIsUp := run.Verdict.Cause == pb.Cause_CAUSE_TIME_LIMIT || run.Verdict.Cause == pb.Cause_CAUSE_DELETED
	return timeIsUp && run.Deadline != nil && result.Ended.AsTime().Before(run.Deadline.AsTime())
}

// sequel decides what becomes of a task whose run has a verdict.
func (c *Core) sequel(run *state.Run) pb.Disposition {
	sequel := c.usualSequel(run)
	if sequel == pb.Disposition_DISPOSITION_PARKED && run.Job.Spec().FailedStartEnds && run.Verdict.Step != pb.Step_STEP_STAGE_IN {
		return pb.Disposition_DISPOSITION_DONE
	}
	return sequel
}

func (c *Core) usualSequel(run *state.Run) pb.Disposition {
	verdict, spec := run.Verdict, run.Job.Spec()
	switch {
	case spec.Session != nil:
		return pb.Disposition_DISPOSITION_DONE
	case verdict.Cause == pb.Cause_CAUSE_EXITED && spec.ExitStatusSteers:
		return steered(verdict.ExitStatus, pb.Disposition_DISPOSITION_DONE)
	case verdict.Cause == pb.Cause_CAUSE_RESCHEDULED, verdict.Cause == pb.Cause_CAUSE_HOST_LOST && (c.rerunnable(run) || run.NeverBegan()):
		return pb.Disposition_DISPOSITION_REQUEUED
	case verdict.Cause != pb.Cause_CAUSE_STEP_FAILED:
		return pb.Disposition_DISPOSITION_DONE
	}
	switch verdict.Step {
	case pb.Step_STEP_HOST:
		return pb.Disposition_DISPOSITION_REQUEUED
	case pb.Step_STEP_PROLOG, pb.Step_STEP_PARALLEL_START:
		return steered(verdict.HookStatus, pb.Disposition_DISPOSITION_REQUEUED)
	case pb.Step_STEP_PARALLEL_STOP, pb.Step_STEP_EPILOG:
		return steered(verdict.HookStatus, pb.Disposition_DISPOSITION_DONE)
	case pb.Step_STEP_OWN_EPILOGUE:
		return pb.Disposition_DISPOSITION_DONE
	}
	return pb.Disposition_DISPOSITION_PARKED
}

func steered(status uint32, otherwise pb.Disposition) pb.Disposition {
	switch status {
	case statusRequeue:
		return pb.Disposition_DISPOSITION_REQUEUED
	case statusPark:
		return pb.Disposition_DISPOSITION_PARKED
	}
	return otherwise
}

// enforceTotals stops a run whose hosts together have gone past a limit of the whole job. Each holds its own part to it.
func (c *Core) enforceTotals(run *state.Run) {
	usage := c.usageOf(run)
	for _, limit := range run.Job.Outline.Limits {
		verdict := &pb.Verdict{Cause: pb.Cause_CAUSE_MEMORY_LIMIT, Limit: limit, Used: usage.GetMemoryBytes()}
		what, unit := "memory", resource.Memory
		if limit.Kind == pb.Limit_KIND_CPU_TIME {
			verdict.Cause, verdict.Used = pb.Cause_CAUSE_CPU_LIMIT, uint64((usage.GetUserTime().AsDuration() + usage.GetSystemTime().AsDuration()).Seconds())
			what, unit = "CPU time", resource.Time
		} else if limit.Kind != pb.Limit_KIND_MEMORY || limit.PerSlot {
			continue
		}
		if run.Verdict == nil && len(run.Parts) > 1 && verdict.Used > limit.Value {
			verdict.Detail = fmt.Sprintf("it used %s of %s on all of its hosts together, where its limit (%s) is %s",
				unit.Format(float64(verdict.Used)), what, limit.Name, unit.Format(float64(limit.Value)))
			c.stop(run, verdict)
		}
	}
}

// usageOf sums what a run's hosts last reported.
func (c *Core) usageOf(run *state.Run) (sum *pb.Usage) {
	if progress := c.progress[run.ID]; progress != nil {
		for _, usage := range progress.usage {
			sum = state.AddUsage(sum, usage)
		}
	}
	return sum
}
