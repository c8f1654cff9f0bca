package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/mail"
	"gridiron/server/state"
)

// jobNumber reads a word of digits, which always means a number and never a name.
func jobNumber(word []byte) (id.Job, bool) {
	number, _ := strconv.ParseUint(string(word), 10, 64) // one too large to read is no job's either
	return id.Job(number), len(word) > 0 && !slices.ContainsFunc(word, func(b byte) bool { return b < '0' || b > '9' })
}

func matchesAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(p string) bool { return pattern.Glob(p, text) })
}

// find gives the job with a number, whoever owns it; else the users' jobs with a name, or all of them for an empty word.
func (c *Core) find(word []byte, users []string) []*state.Job {
	if number, numeric := jobNumber(word); numeric {
		if job := c.Job(number); job != nil {
			return []*state.Job{job}
		}
		return nil
	}
	var jobs []*state.Job
	for owner, owned := range c.Owned {
		if !matchesAny(users, owner) {
			continue
		}
		owned.Scan(func(_ id.Job, job *state.Job) bool {
			if len(word) == 0 || pattern.Glob(string(word), string(job.Name)) {
				jobs = append(jobs, job)
			}
			return true
		})
	}
	slices.SortFunc(jobs, byNumber)
	return jobs
}

func byNumber(a, b *state.Job) int { return cmp.Compare(a.ID, b.ID) }

// Control acts on the jobs that the request picks, each by itself.
func (c *Core) Control(caller Caller, request *pb.ControlRequest) (*pb.ControlResponse, error) {
	if pb.ControlRequest_Action_name[int32(request.Action)] == "" || request.Action == pb.ControlRequest_ACTION_UNSPECIFIED {
		return nil, invalid("an unknown action")
	}
	if err := checkHolds(request.Holds); err != nil {
		return nil, err
	}
	if request.Action == pb.ControlRequest_ACTION_SIGNAL && (request.Signal == 0 || request.Signal > lastSignal) {
		return nil, invalid("%d is not a signal", request.Signal)
	}
	// An owner who could put off the kill at will would keep the slots past any time limit.
	if request.KillDelay.AsDuration() > maxOwnKillDelay && !caller.Operator {
		return nil, pastLimit("only an operator may put off the kill for more than %s", maxOwnKillDelay)
	}
	if len(request.Remark) > maxRemark {
		return nil, pastLimit("a remark may have at most %d bytes", maxRemark)
	}
	picks, err := c.pick(caller, request)
	if err != nil {
		return nil, err
	}
	response := &pb.ControlResponse{Caller: caller.Caller, Head: c.ClusterName()}
	for _, p := range picks {
		for _, outcome := range c.control(caller, request, p) {
			outcome.Selector = uint32(p.selector)
			response.Outcomes = append(response.Outcomes, outcome)
		}
	}
	return response, nil
}

const (
	lastSignal      = 64
	maxRemark       = 1024
	maxOwnKillDelay = 5 * time.Minute
)

// pick finds everything before anything is done, so that a bad range does nothing at all.
func (c *Core) pick(caller Caller, request *pb.ControlRequest) (picks []pick, err error) {
	users := request.Users
	if len(users) == 0 {
		users = []string{caller.User.Name}
	}
	viewer := c.Viewer(caller)
	var sum picking
	for i, selector := range request.Selectors {
		// A number is anybody's job, unless users were named. A hidden job is never found by its owner or its name.
		jobs := slices.DeleteFunc(c.find(selector.Job, users), func(job *state.Job) bool {
			return len(request.Users) > 0 && (!matchesAny(users, job.Owner.Name) || !viewer.Sees(job.Owner.Name))
		})
		if len(jobs) == 0 {
			picks = append(picks, pick{selector: i, job: c.listedAsEnded(selector.Job)})
		}
		for _, job := range jobs {
			p := pick{selector: i, job: job, tasks: job.Left()}
			if len(selector.Tasks) > 0 && viewer.Sees(job.Owner.Name) {
				if p.tasks, err = job.Left().Select(selector.Tasks); err != nil {
					return nil, invalid("%v", err)
				}
				p.named = job.Array()
			}
			if err := c.addPick(&sum, caller, request, p); err != nil {
				return nil, err
			}
			picks = append(picks, p)
		}
	}
	return picks, nil
}

// listedAsEnded finds a job that has left by its number, while listings still show it.
func (c *Core) listedAsEnded(word []byte) *state.Job {
	number, _ := jobNumber(word)
	if job, gone := c.Gone.Get(number); gone && c.ListedUntil(job).After(c.now()) {
		return job
	}
	return nil
}

// pick is some tasks of a job.
type pick struct {
	selector int
	job      *state.Job
	tasks    taskset.Set
	// named is set if the caller gave the tasks, and so should hear of them.
	named bool
}

func (p pick) outcome(result pb.Outcome_Result, tasks taskset.Set) []*pb.Outcome {
	outcome := &pb.Outcome{Result: result, Job: uint64(p.job.ID)}
	if p.named {
		outcome.Tasks = tasks.Ranges()
	}
	return []*pb.Outcome{outcome}
}

func runOutcome(run *state.Run, result pb.Outcome_Result) *pb.Outcome {
	outcome := &pb.Outcome{Result: result, Job: uint64(run.Job.ID), Host: run.First().Host}
	if run.Job.Array() {
		outcome.Tasks = []*pb.Range{{First: uint32(run.Task), Last: uint32(run.Task), Step: 1}}
	}
	return outcome
}

func runsOf(job *state.Job, tasks taskset.Set) []*state.Run {
	return slices.DeleteFunc(job.SortedRuns(), func(run *state.Run) bool { return !tasks.Has(run.Task) })
}

func (c *Core) control(caller Caller, request *pb.ControlRequest, p pick) []*pb.Outcome {
	if p.job == nil || p.job.Over() && c.listedAsEnded(fmt.Append(nil, p.job.ID)) == nil {
		return []*pb.Outcome{{Result: pb.Outcome_RESULT_NO_SUCH_JOB}}
	}
	switch p.tasks = p.tasks.Intersect(p.job.Left()); {
	case !caller.controls(p.job):
		return p.outcome(pb.Outcome_RESULT_NOT_OWNER, p.tasks)
	case p.job.Over() && request.Action == pb.ControlRequest_ACTION_DELETE && request.Force && caller.Operator:
		c.forget(p.job.ID)
		return p.outcome(pb.Outcome_RESULT_DONE, p.tasks)
	case p.job.Over():
		return p.outcome(pb.Outcome_RESULT_ENDED, p.tasks)
	case p.tasks.Empty():
		return p.outcome(pb.Outcome_RESULT_NO_SUCH_TASK, p.tasks)
	}
	switch request.Action {
	case pb.ControlRequest_ACTION_DELETE:
		return c.deletePick(caller, request, p)
	case pb.ControlRequest_ACTION_START:
		return c.force(caller, p, request.Hosts)
	case pb.ControlRequest_ACTION_HOLD, pb.ControlRequest_ACTION_RELEASE:
		return p.outcome(c.hold(caller, p, request.Holds, request.Action == pb.ControlRequest_ACTION_HOLD), p.tasks)
	case pb.ControlRequest_ACTION_CLEAR_ERROR:
		failed := p.tasks.Intersect(p.job.Failed)
		if failed.Empty() {
			return p.outcome(pb.Outcome_RESULT_UNCHANGED, p.tasks)
		}
		c.record(&pb.Record{Decision: &pb.Record_ErrorsCleared{ErrorsCleared: &pb.ErrorsCleared{Job: uint64(p.job.ID), Tasks: failed.Ranges()}}})
		return p.outcome(pb.Outcome_RESULT_DONE, failed)
	}
	var outcomes []*pb.Outcome
	for _, run := range runsOf(p.job, p.tasks) {
		outcomes = append(outcomes, runOutcome(run, c.controlRun(caller, request, run)))
	}
	if outcomes == nil {
		return p.outcome(pb.Outcome_RESULT_NOT_RUNNING, p.tasks)
	}
	return outcomes
}

func (c *Core) controlRun(caller Caller, request *pb.ControlRequest, run *state.Run) pb.Outcome_Result {
	switch {
	case request.Action == pb.ControlRequest_ACTION_RESCHEDULE:
		return c.reschedule(caller, run, request.Force)
	case request.Action != pb.ControlRequest_ACTION_SIGNAL:
		return c.suspend(run, request.Action == pb.ControlRequest_ACTION_SUSPEND)
	case !c.connected(run.First().Host):
		return pb.Outcome_RESULT_HOST_UNREACHABLE
	}
	// Only the first host sends it. The others must know that it is no crash when a launcher passes it on.
	for _, host := range slices.Sorted(maps.Keys(run.Parts)) {
		c.send(host, &pb.Order{Run: run.Id, Signal: request.Signal})
	}
	return pb.Outcome_RESULT_DONE
}

// force starts the first of the picked tasks that is ready.
func (c *Core) force(caller Caller, p pick, hosts []string) []*pb.Outcome {
	ready := c.startable(p.job).Intersect(p.tasks)
	switch {
	case !caller.Operator:
		return p.outcome(pb.Outcome_RESULT_NEEDS_OPERATOR, p.tasks)
	case ready.Empty():
		return p.outcome(pb.Outcome_RESULT_NOT_READY, p.tasks)
	}
	holding, obstacles := c.Cluster.Query(c.request(p.job)).Force(hosts)
	if obstacles != nil {
		outcomes := p.outcome(pb.Outcome_RESULT_NO_ROOM, p.tasks)
		outcomes[0].Obstacles = obstacles
		return outcomes
	}
	c.start(p.job, ready.First(), holding)
	c.reconsider(c.hostsWithSubordinates(holding.Allocation)...)
	return []*pb.Outcome{runOutcome(p.job.Runs[ready.First()], pb.Outcome_RESULT_DONE)}
}

func (c Caller) mayHold(holds []pb.Hold) pb.Outcome_Result {
	switch {
	case slices.Contains(holds, pb.Hold_HOLD_SYSTEM) && !c.Manager:
		return pb.Outcome_RESULT_NEEDS_MANAGER
	case slices.Contains(holds, pb.Hold_HOLD_OPERATOR) && !c.Operator:
		return pb.Outcome_RESULT_NEEDS_OPERATOR
	}
	return pb.Outcome_RESULT_DONE
}

func (c *Core) hold(caller Caller, p pick, holds []pb.Hold, held bool) pb.Outcome_Result {
	changing := slices.DeleteFunc(slices.Clone(holds), func(hold pb.Hold) bool {
		if held {
			return p.tasks.Minus(p.job.Held[hold]).Empty()
		}
		return p.tasks.Intersect(p.job.Held[hold]).Empty()
	})
	if len(changing) == 0 {
		return pb.Outcome_RESULT_UNCHANGED
	}
	result := caller.mayHold(changing)
	if result == pb.Outcome_RESULT_DONE {
		c.record(&pb.Record{Decision: &pb.Record_HoldsChanged{HoldsChanged: &pb.HoldsChanged{
			Job: uint64(p.job.ID), Tasks: p.tasks.Ranges(), Holds: changing, Held: held,
		}}})
	}
	return result
}

func (c *Core) suspend(run *state.Run, suspended bool) pb.Outcome_Result {
	if run.Suspended == suspended {
		return pb.Outcome_RESULT_UNCHANGED
	}
	c.record(&pb.Record{Decision: &pb.Record_SuspensionChanged{SuspensionChanged: &pb.SuspensionChanged{Run: uint64(run.ID), Suspended: suspended}}})
	c.pauseOrResume(run)
	if event := mail.Resumed; run.Job.Spec().Mail.GetOnSuspend() {
		if suspended {
			event = mail.Suspended
		}
		c.mail(run.Job, event, c.Describe(run))
	}
	return pb.Outcome_RESULT_DONE
}

func (c *Core) reschedule(caller Caller, run *state.Run, force bool) pb.Outcome_Result {
	switch {
	case run.Verdict != nil:
		return pb.Outcome_RESULT_UNCHANGED
	case run.Job.Outline.Session != nil || !c.rerunnable(run) && !force:
		return pb.Outcome_RESULT_NOT_RERUNNABLE
	}
	c.stop(run, byRequest(caller, pb.Cause_CAUSE_RESCHEDULED, "rescheduled"))
	return pb.Outcome_RESULT_UNDER_WAY
}
