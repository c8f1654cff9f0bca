// Package control is the Torque commands that act on jobs: qdel, qhold, qrls, qsig, qrerun and qrun.
package control

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/torque/pbs"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// order is what a command line asks for.
type order struct {
	request *pb.ControlRequest
	// members narrows the arrays that are named as a whole.
	members []*pb.Range
	// privileged is set for what Torque leaves to operators.
	privileged bool
	// then are further actions on the same jobs, of whose outcomes nobody needs to hear.
	then []pb.ControlRequest_Action
}

// command is one of the package's.
type command struct {
	name, operands string
	options        pbs.Options[order]
	// takesAll lets the word "all" stand for every job that the caller controls.
	takesAll bool
}

var asynchronous = pbs.Option[order]{Letter: 'a', Help: "Do not wait for the job's hosts, which is always so.", Set: func(*order, string) error { return nil }}

// session is one call of a command.
type session struct {
	command
	order
	cluster *client.Client
	head    string
	// status is that of the last failure.
	status int
}

func (c command) run(o order, args []string) int {
	words, status, ok := c.options.Read(c.name, c.operands, &o, args)
	if !ok {
		return status
	} else if len(words) == 0 {
		return c.options.Misused(c.name, c.operands, errors.New("name a job"))
	}
	s := session{command: c, order: o}
	if err := s.perform(context.Background(), words); err != nil {
		s.fail(pbs.Explain(err), "")
	}
	return s.status
}

func (s *session) fail(problem *pbs.Error, job string) {
	if job != "" {
		job = " " + job
	}
	cli.Say(os.Stderr, "%s: %v%s", s.name, problem, job)
	s.status = problem.Status
}

func (s *session) perform(ctx context.Context, words []string) (err error) {
	if s.cluster, err = client.Dial(); err != nil {
		return err
	}
	defer s.cluster.Close()
	caller, err := s.cluster.Status(ctx, &pb.StatusRequest{})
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
		if words, err = s.everyJob(ctx, caller.Operator); err != nil {
			return err
		}
	}
	return s.act(ctx, s.readIDs(words))
}

func (s *session) everyJob(ctx context.Context, operator bool) (words []string, err error) {
	request := &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SUMMARY, AllUsers: operator}
	if s.request.Force {
		request.Ended = pb.StatusRequest_ENDED_LATELY
	}
	picture, err := s.cluster.Status(ctx, request)
	for _, job := range picture.GetJobs() {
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

func (s *session) act(ctx context.Context, ids []pbs.ID) error {
	for _, job := range ids {
		selector := job.Selector()
		if s.members != nil {
			selector.Tasks = s.members
		}
		s.request.Selectors = append(s.request.Selectors, selector)
	}
	response, err := s.cluster.Control(ctx, s.request)
	if err != nil {
		return err
	}
	for _, outcome := range response.Outcomes {
		s.report(ctx, ids[outcome.Selector], outcome)
	}
	for _, s.request.Action = range s.then {
		if _, err := s.cluster.Control(ctx, s.request); err != nil {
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

func (s *session) report(ctx context.Context, typed pbs.ID, outcome *pb.Outcome) {
	job := typed
	if job.Server = s.head; outcome.Host != "" && len(outcome.Tasks) == 1 {
		job = job.WithMember(outcome.Tasks[0].First)
	}
	result := outcome.Result
	if result == pb.Outcome_RESULT_NO_SUCH_TASK && s.hadMember(ctx, s.request.Selectors[outcome.Selector]) {
		result = pb.Outcome_RESULT_ENDED
	}
	switch result {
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

// hadMember tells members that have ended from ones that their array never had.
func (s *session) hadMember(ctx context.Context, selector *pb.Selector) bool {
	picture, err := s.cluster.Status(ctx, &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SPEC, Jobs: [][]byte{selector.Job}})
	if err != nil || len(picture.Jobs) == 0 {
		return false
	}
	members, err := taskset.New(picture.Jobs[0].Spec.Tasks)
	if err == nil {
		members, err = members.Select(selector.Tasks)
	}
	return err == nil && !members.Empty()
}
