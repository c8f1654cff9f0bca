package submit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/reach"
	"gridiron/client/session"
	"gridiron/client/sge"
	"gridiron/client/submission"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// edit is a call of qalter or qresub, which work on jobs that exist.
type edit struct {
	// request is the command line, laid over no job.
	*request
	line      source
	selectors []*pb.Selector
	// arguments are the words after --; nil without it.
	arguments [][]byte

	describe Describe
	cluster  session.Cluster
	// user and host are the caller, as the cluster sees it. They are set by find.
	user, host string
}

// newEdit takes options and jobs in any order.
func (c Commands) newEdit(command options.Command, args []string) (*edit, error) {
	e := &edit{describe: c.Describe}
	var operands []string
	for len(args) > 0 {
		line, rest, err := commandLine(command, args)
		if err != nil {
			return nil, err
		}
		e.line, args = append(e.line, line...), nil
		if len(rest) > 0 && rest[0] == "--" {
			e.arguments = submission.Words(rest[1:])
		} else if len(rest) > 0 {
			operands, args = append(operands, rest[0]), rest[1:]
		}
	}
	var err error
	if e.request, err = newRequest(command, e.line); err == nil {
		err = e.pick(operands)
	}
	if err != nil {
		return nil, usage(command, err)
	}
	e.cluster, err = c.Dial()
	return e, err
}

func (e *edit) pick(operands []string) error {
	jobs := pattern.List(strings.Join(operands, ","))
	// With -u, an empty "$job" in a script must not come to mean every job.
	if len(jobs) == 0 && (len(e.Users) == 0 || len(operands) > 0) {
		return errors.New("name a job")
	}
	if len(jobs) == 0 {
		jobs = []string{""}
	}
	for _, job := range jobs {
		selector, err := sge.ParseSelector(job)
		if err != nil {
			return err
		}
		if selector.Tasks == nil {
			selector.Tasks = e.Spec.Tasks
		}
		e.selectors = append(e.selectors, selector)
	}
	return nil
}

func (e *edit) picksTasks() bool {
	return slices.ContainsFunc(e.selectors, func(selector *pb.Selector) bool { return selector.Tasks != nil })
}

// find gives at least one job, or a refusal. An empty name stands for all jobs of the users.
func (e *edit) find(detail pb.StatusRequest_Detail, name []byte) ([]*pb.JobStatus, error) {
	request := &pb.StatusRequest{Detail: detail, Users: e.Users}
	missing := "there is no job registered for the following users: " + strings.Join(e.Users, ", ")
	if len(name) > 0 {
		request.Jobs = [][]byte{name}
		missing = fmt.Sprintf(`denied: job "%s" does not exist`, name)
	}
	status, err := e.cluster.Status(context.Background(), request)
	if err != nil {
		return nil, err
	}
	e.user, e.host = status.User, status.Host
	if len(status.Jobs) == 0 {
		return nil, wire.Refuse(pb.Problem_KIND_NOT_FOUND, "%s", missing)
	}
	return status.Jobs, nil
}

// each visits the jobs that were named. It goes on after a refusal, and then exits with the status failure.
func (e *edit) each(detail pb.StatusRequest_Detail, failure int, visit func(job *pb.JobStatus, tasks []*pb.Range) error) error {
	result := &exit{}
	// goesOn reports a refusal, if there is one. Only an outage ends the command.
	goesOn := func(err error) bool {
		if err == nil || reach.IsOutage(err) {
			return err == nil
		}
		if !errors.Is(err, errReported) {
			_ = declined(RefusalLines(err, e.OnlyChecks())...)
		}
		result.status = failure
		return true
	}
	for _, selector := range e.selectors {
		jobs, err := e.find(detail, selector.Job)
		if !goesOn(err) {
			return err
		}
		for _, job := range jobs {
			if err := visit(job, selector.Tasks); !goesOn(err) {
				return err
			}
		}
	}
	return result
}

// Qresub submits copies of queued or running jobs.
func (c Commands) Qresub(args []string) int { return finish(options.Qresub, c.qresub(args)) }

func (c Commands) qresub(args []string) error {
	e, err := c.newEdit(options.Qresub, args)
	if err != nil {
		return err
	}
	if e.arguments != nil || e.picksTasks() {
		return usage(options.Qresub, errors.New("a job is copied whole: submit the copy with -h u, then use qalter or qdel"))
	}
	return e.each(pb.StatusRequest_DETAIL_SCRIPT, exitNoCopy, func(job *pb.JobStatus, _ []*pb.Range) error {
		switch {
		case job.Owner != e.user:
			return fmt.Errorf("job rejected: %s@%s is not allowed to resubmit jobs of user %s", e.user, e.host, job.Owner)
		case job.Spec.Session != nil:
			return fmt.Errorf("job rejected: job %d is interactive", job.Id)
		}
		response, err := e.cluster.Submit(context.Background(),
			&pb.SubmitRequest{Spec: job.Spec, Script: job.Script, Environment: job.Environment, Holds: e.Holds})
		if err != nil {
			return err
		}
		e.warn(response)
		announce(response.Job, job.Spec, false)
		return nil
	})
}
