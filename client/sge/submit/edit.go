package submit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gridiron/client/cli"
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
	// The caller, as the cluster sees it; known after find.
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
	// With -u, a variable that was never set must not come to mean every job.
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

// each visits the jobs that were named, and goes on after a refusal.
func (e *edit) each(detail pb.StatusRequest_Detail, visit func(job *pb.JobStatus, tasks []*pb.Range) error) error {
	result := &exit{}
	carryOn := func(err error) bool {
		if reach.IsOutage(err) {
			return false
		}
		if err != nil {
			e.complain(result, err)
		}
		return true
	}
	for _, selector := range e.selectors {
		jobs, err := e.find(detail, selector.Job)
		if !carryOn(err) {
			return err
		}
		for _, job := range jobs {
			if err := visit(job, selector.Tasks); !carryOn(err) {
				return err
			}
		}
	}
	return result
}

// complain uses standard output, where scripts look for what these commands refuse.
func (e *edit) complain(result *exit, err error) {
	if !errors.Is(err, errReported) {
		for _, line := range refusalLines(err, e.OnlyChecks()) {
			cli.Say(os.Stdout, "%s", line)
		}
	}
	result.status = exitFailure
	if e.Command == options.Qresub {
		result.status = exitNoCopy
	}
}
