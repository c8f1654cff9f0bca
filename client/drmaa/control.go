package drmaa

import (
	"cmp"
	"fmt"
	"slices"

	"gridiron/client/render"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// state is one of the DRMAA_PS values of drmaa.h.
type state int

const (
	undetermined state = 0x00
	queued       state = 0x10
	running      state = 0x20
	done         state = 0x30
	failed       state = 0x40
	// These two are added to queued for a hold, and to running for a suspension.
	bySystem state = 0x01
	byUser   state = 0x02
)

// state answers for any job that qstat lists, and for the session's own jobs until they are reaped.
func (s *session) state(job string) (state, error) {
	t, err := s.find(job)
	if err != nil {
		return undetermined, err
	}
	record, _ := s.tasks.lookUp(t)
	if record == nil {
		listed, err := s.list(t)
		if now := liveState(listed[t.job], t); err != nil || now != undetermined {
			return now, err
		}
		if err := s.awaitGone(t); err != nil {
			return undetermined, err
		}
		record, _ = s.tasks.lookUp(t)
	}
	switch {
	case record == nil:
		return undetermined, fail(invalidJob, "there is no job %s", t)
	case statusOf(record) == aborted:
		return failed, nil
	}
	return done, nil
}

// list gives the jobs of those tasks that are still in the cluster.
func (s *session) list(tasks ...taskID) (map[id.Job]*pb.JobStatus, error) {
	listed, request := map[id.Job]*pb.JobStatus{}, &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SUMMARY}
	for _, t := range tasks {
		if _, asked := listed[t.job]; !asked {
			listed[t.job], request.Jobs = nil, append(request.Jobs, fmt.Append(nil, t.job))
		}
	}
	if len(tasks) == 0 {
		return nil, nil
	}
	status, err := s.cluster.Status(s.alive, request)
	for _, job := range status.GetJobs() {
		listed[id.Job(job.Id)] = job
	}
	return listed, err
}

// liveState is undetermined for a task that has left. A whole array has the state of its first run, or else of its first waiting tasks.
func liveState(job *pb.JobStatus, t taskID) state {
	for _, run := range job.GetRuns() {
		if t.task == 0 || id.Task(run.Task) == t.task {
			return running | render.If(run.Suspended, byUser) | render.If(run.QueueSuspended || run.ThresholdSuspended, bySystem)
		}
	}
	for _, group := range job.GetWaiting() {
		if t.task != 0 && !taskset.Contains(group.Tasks, uint32(t.task)) {
			continue
		} else if group.Failed {
			return failed
		}
		othersHold := slices.ContainsFunc(group.Holds, func(hold pb.Hold) bool { return hold != pb.Hold_HOLD_USER })
		return queued | render.If(slices.Contains(group.Holds, pb.Hold_HOLD_USER), byUser) |
			render.If(othersHold || group.WaitsForJobs || group.WaitsForTasks || group.WaitsForTime, bySystem)
	}
	return undetermined
}

// action is one of the DRMAA_CONTROL values of drmaa.h.
type action int

var actions = []struct {
	action pb.ControlRequest_Action
	holds  []pb.Hold
	// inconsistent is the error code for a job whose state does not allow the action.
	inconsistent code
	// unchanged is the diagnosis for repeating the action, or "" if that is allowed.
	unchanged string
}{
	{pb.ControlRequest_ACTION_SUSPEND, nil, suspendInconsistent, "is suspended already"},
	{pb.ControlRequest_ACTION_RESUME, nil, resumeInconsistent, "is not suspended"},
	{pb.ControlRequest_ACTION_HOLD, []pb.Hold{pb.Hold_HOLD_USER}, holdInconsistent, ""},
	{pb.ControlRequest_ACTION_RELEASE, []pb.Hold{pb.Hold_HOLD_USER}, releaseInconsistent, ""},
	{pb.ControlRequest_ACTION_DELETE, nil, internalError, ""},
}

// control acts on any job by its id, or on each of the session's jobs whose state allows the action.
func (s *session) control(job string, which action) error {
	if which < 0 || int(which) >= len(actions) {
		return fail(invalidArgument, "%d is not an action", which)
	}
	var tasks []taskID
	if job == allJobs {
		tasks = s.tasks.all()
	} else if t, err := parseID(job); err == nil {
		tasks = []taskID{t}
	} else {
		return err
	}
	a := actions[which]
	response, err := s.cluster.Control(s.alive, &pb.ControlRequest{Action: a.action, Holds: a.holds, Selectors: selectors(tasks, job == allJobs)})
	if err != nil || job == allJobs {
		return err
	}
	for _, outcome := range response.Outcomes {
		switch outcome.Result {
		case pb.Outcome_RESULT_DONE, pb.Outcome_RESULT_UNDER_WAY:
		case pb.Outcome_RESULT_UNCHANGED:
			if a.unchanged != "" {
				err = cmp.Or(err, fail(a.inconsistent, "job %s %s", job, a.unchanged))
			}
		case pb.Outcome_RESULT_NO_SUCH_JOB, pb.Outcome_RESULT_NO_SUCH_TASK, pb.Outcome_RESULT_ENDED:
			return fail(invalidJob, "job %s has ended, or never was", job)
		case pb.Outcome_RESULT_NOT_OWNER:
			return fail(authorizationFailure, "job %s is somebody else's", job)
		default:
			return fail(a.inconsistent, "job %s is not running", job)
		}
	}
	return err
}

// selectors picks tasks, or the whole of their jobs.
func selectors(tasks []taskID, whole bool) (picks []*pb.Selector) {
	// Later jobs go first, or deleting one would set free those that wait for it.
	slices.SortFunc(tasks, func(a, b taskID) int { return cmp.Compare(b.job, a.job) })
	for _, t := range slices.CompactFunc(tasks, func(a, b taskID) bool { return a.job == b.job }) {
		pick := &pb.Selector{Job: fmt.Append(nil, t.job)}
		if t.task > 0 && !whole {
			pick.Tasks = []*pb.Range{taskset.Single(uint32(t.task))}
		}
		picks = append(picks, pick)
	}
	return picks
}
