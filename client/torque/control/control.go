// Package control is the Torque commands that act on jobs: qdel, qhold, qrls, qsig, qrerun and qrun.
package control

import (
	"fmt"
	"slices"

	"gridiron/client/render"
	"gridiron/client/torque"
	"gridiron/client/torque/pbs"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// settings is what a command line asks for.
type settings struct {
	request *pb.ControlRequest
	// members narrows the arrays that are named as a whole.
	members []*pb.Range
	// takesAll lets the word "all" stand for every job that the caller controls.
	takesAll bool
	// privileged is set for what Torque leaves to operators.
	privileged bool
	// followUps are further actions on the same jobs. Their outcomes are not reported.
	followUps []pb.ControlRequest_Action
}

// session is one call of a command.
type session struct {
	*torque.Call
	settings
	head string
}

func run(c command, defaults settings, args []string) int {
	s := &session{settings: defaults}
	return torque.Run(c, &s.settings, args, s.execute)
}

// fail reports a problem with one job, whose id ends the message.
func (s *session) fail(problem *pbs.Error, job string) {
	s.Fail(&pbs.Error{Code: problem.Code, Detail: problem.Detail + render.If(job != "", " "+job)})
}

func (s *session) execute(call *torque.Call, words []string) error {
	s.Call = call
	caller, err := s.Cluster.Status(s.Ctx, &pb.StatusRequest{})
	if err != nil {
		return err
	}
	s.head = caller.Head
	if s.privileged && !caller.Operator {
		for _, word := range words {
			s.fail(s.needsOperator(), word)
		}
		return nil
	}
	if s.takesAll && slices.ContainsFunc(words, func(word string) bool { return word == "all" || word == "ALL" }) {
		if words, err = s.allJobs(caller.Operator); err != nil {
			return err
		}
	}
	return s.act(s.readIDs(words))
}

func (s *session) allJobs(operator bool) (words []string, err error) {
	request := &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SUMMARY, AllUsers: operator}
	if s.request.Force {
		request.Ended = pb.StatusRequest_ENDED_LATELY
	}
	status, err := s.Cluster.Status(s.Ctx, request)
	for _, job := range status.GetJobs() {
		if job.Array || s.members == nil {
			words = append(words, pbs.IDOf(job, "").String())
		}
	}
	return words, err
}

func (s *session) readIDs(words []string) (ids []pbs.ID) {
	for _, word := range words {
		switch job, ok := pbs.ParseID(word); {
		case !ok:
			s.fail(&pbs.Error{Code: pbs.MalformedID}, word)
		case !job.At(s.head):
			s.fail(pbs.UnknownJob.With("this server is "+s.head+", and cannot locate job"), word)
		case s.members != nil && (!job.Array || job.Member):
			s.fail(pbs.BadArray.With("-t needs a whole array, written with [], and not"), word)
		default:
			ids = append(ids, job)
		}
	}
	return ids
}

func (s *session) act(ids []pbs.ID) error {
	for _, job := range ids {
		selector := job.Selector()
		if s.members != nil {
			selector.Tasks = s.members
		}
		s.request.Selectors = append(s.request.Selectors, selector)
	}
	response, err := s.Cluster.Control(s.Ctx, s.request)
	if err != nil {
		return err
	}
	for _, outcome := range response.Outcomes {
		s.report(ids[outcome.Selector], outcome)
	}
	for _, action := range s.followUps {
		s.request.Action = action
		if _, err := s.Cluster.Control(s.Ctx, s.request); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) needsOperator() *pbs.Error {
	problem := pbs.Unauthorized.With("additional permissions required (ATR_DFLAG_MGWR | ATR_DFLAG_OPWR): only an operator or a manager may do that to")
	if s.request.Action == pb.ControlRequest_ACTION_START {
		problem.Status = 2
	}
	return problem
}

func (s *session) report(typed pbs.ID, outcome *pb.Outcome) {
	job := typed
	job.Server = s.head
	if outcome.Host != "" && len(outcome.Tasks) == 1 {
		job = job.WithMember(outcome.Tasks[0].First)
	}
	if outcome.Result == pb.Outcome_RESULT_NO_SUCH_TASK && s.hadMember(s.request.Selectors[outcome.Selector]) {
		outcome.Result = pb.Outcome_RESULT_ENDED
	}
	switch outcome.Result {
	case pb.Outcome_RESULT_NO_SUCH_JOB, pb.Outcome_RESULT_NO_SUCH_TASK:
		if s.request.Action == pb.ControlRequest_ACTION_DELETE {
			s.fail(&pbs.Error{Code: pbs.Code{Status: pbs.UnknownJob.Status, Text: "nonexistent job id:"}}, typed.String())
		} else {
			s.fail(pbs.UnknownJob.With("cannot locate job"), job.String())
		}
	case pb.Outcome_RESULT_NOT_OWNER:
		s.fail(pbs.Unauthorized.With("operation not permitted"), job.String())
	case pb.Outcome_RESULT_NEEDS_OPERATOR:
		s.fail(s.needsOperator(), job.String())
	case pb.Outcome_RESULT_NEEDS_MANAGER:
		s.fail(pbs.Unauthorized.With("only a manager may do that to"), job.String())
	case pb.Outcome_RESULT_ENDED:
		s.fail(pbs.WrongState.With("invalid state for job - COMPLETE"), job.String())
	case pb.Outcome_RESULT_NOT_RUNNING:
		s.fail(&pbs.Error{Code: pbs.WrongState}, job.String())
	case pb.Outcome_RESULT_NOT_READY:
		s.fail(pbs.WrongState.With("only a job in state Q can be started"), job.String())
	case pb.Outcome_RESULT_NOT_RERUNNABLE:
		s.fail(pbs.NotRerunnable.With(fmt.Sprintf("job %s not rerunnable", job)), job.String())
	case pb.Outcome_RESULT_HOST_UNREACHABLE:
		s.fail(pbs.Unavailable.With("cannot reach "+outcome.Host+", which runs"), job.String())
	case pb.Outcome_RESULT_NO_ROOM:
		s.fail(pbs.Unavailable.With(pbs.Reasons(outcome.Obstacles)), job.String())
	}
}

// hadMember reports whether the array ever had a selected member, which must then have ended.
func (s *session) hadMember(selector *pb.Selector) bool {
	status, err := s.Cluster.Status(s.Ctx, &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SPEC, Jobs: [][]byte{selector.Job}})
	if err != nil || len(status.Jobs) == 0 {
		return false
	}
	members, err := taskset.New(status.Jobs[0].Spec.Tasks)
	if err == nil {
		members, err = members.Select(selector.Tasks)
	}
	return err == nil && !members.Empty()
}
