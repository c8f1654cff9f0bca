package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/session"
	"gridiron/client/submission"
	"gridiron/client/torque/pbs"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Commands are the commands that always need the whole client. gridiron-qsub must not link that, so it is passed in.
type Commands struct{ Dial session.Dial }

// Qalter changes what jobs ask for.
func (c Commands) Qalter(args []string) int {
	line, jobs, err := qalter.commandLine(args)
	if err == nil && (len(line) == 0 || len(jobs) == 0) {
		err = misuse{errors.New("give an option that says what to change, and a job")}
	}
	return edit{name: "qalter", usage: qalter.usage(), line: line}.run(c.Dial, jobs, err)
}

const qmoveUsage = "usage: qmove QUEUE[@SERVER] JOB...\n"

// Qmove puts waiting jobs into another queue.
func (c Commands) Qmove(args []string) int {
	if text := pbs.Help(args, func() string { return qmoveUsage }); text != "" {
		fmt.Print(text)
		return 0
	}
	e := edit{name: "qmove", usage: qmoveUsage}
	if len(args) < 2 || strings.HasPrefix(args[0], "-") {
		return e.run(c.Dial, nil, misuse{errors.New("name a queue and a job")})
	}
	var err error
	e.line, _, err = qalter.commandLine([]string{"-q", args[0]})
	return e.run(c.Dial, args[1:], err)
}

// edit is a call of qalter or qmove.
type edit struct {
	name, usage string
	line        source
	cluster     session.Cluster
}

// run reports err, if there is one. Otherwise it goes on after a job that is refused, and exits with the last refusal's status.
func (e edit) run(dial session.Dial, jobs []string, err error) (status int) {
	if err == nil {
		e.cluster, err = dial()
	}
	if err == nil {
		err = e.try()
	}
	if err != nil {
		return complain(e.name, e.usage, err, (*pbs.Error).Error)
	}
	for _, name := range jobs {
		job, ok := pbs.ParseID(name)
		err := error(exit{pbs.MalformedID.Status, pbs.MalformedID.Text + " " + name})
		if ok {
			err = e.alter(&job)
		}
		status = cmp.Or(complain(e.name, e.usage, err, func(known *pbs.Error) string { return fmt.Sprint(known, " ", job) }), status)
		if status == pbs.NoServer.Status {
			break
		}
	}
	return status
}

// try finds the mistakes that do not depend on a job.
func (e edit) try() error {
	r, err := newRequest(qalter, blank(), e.line)
	if err != nil {
		return err
	}
	return CheckServer(e.cluster, r.Server)
}

// alter starts afresh for as long as somebody else changes the job first. It fills in the id's server.
func (e edit) alter(job *pbs.ID) error {
	for {
		found, err := e.find(job)
		if err == nil {
			err = e.change(*job, found)
		}
		if wire.KindOf(err) != pb.Problem_KIND_CONFLICT {
			return err
		}
	}
}

func (e edit) find(job *pbs.ID) (*pb.JobStatus, error) {
	status, err := e.cluster.Status(context.Background(), &pb.StatusRequest{
		Detail: pb.StatusRequest_DETAIL_FULL, Jobs: [][]byte{job.Number()}, Ended: pb.StatusRequest_ENDED_LATELY,
	})
	if err != nil {
		return nil, err
	}
	job.Server = cmp.Or(job.Server, status.Head)
	switch {
	case len(status.HiddenJobs) > 0:
		return nil, &pbs.Error{Code: pbs.Unauthorized}
	case len(status.Jobs) == 0 || job.Array && !status.Jobs[0].Array || !job.At(status.Head):
		return nil, &pbs.Error{Code: pbs.UnknownJob}
	case status.Jobs[0].Left != nil:
		return nil, pbs.WrongState.With("invalid state for job - COMPLETE")
	}
	return status.Jobs[0], nil
}

func (e edit) change(name pbs.ID, job *pb.JobStatus) error {
	spec, oldName := job.Spec, job.Spec.Name
	spec.Files, spec.Mail, spec.Hard = cmp.Or(spec.Files, &pb.Files{}), cmp.Or(spec.Mail, &pb.Mail{}), cmp.Or(spec.Hard, &pb.ResourceRequest{})
	altered := submission.NewJob(spec)
	altered.Environment.Exported = job.Environment.GetExported()
	r, err := newRequest(qalter, altered, e.line)
	if err != nil {
		return err
	}
	if e.line.has('N') {
		keepFileNames(spec.Files, oldName, id.Job(job.Id))
	}
	if slices.ContainsFunc(e.line, func(given setting) bool { return given.letter != 'h' }) {
		if name.Member {
			return pbs.BadArray.With("an array is altered as a whole, so only -h can be for one member")
		}
		if err := e.send(r, job); err != nil {
			return err
		}
	}
	if e.line.has('h') {
		return e.hold(name, job, r.Holds)
	}
	return nil
}

// keepFileNames spells out the default names of the output files. Torque fixes those at the submit, so -N must not change them.
func keepFileNames(files *pb.Files, name []byte, job id.Job) {
	for _, out := range bothStreams(files) {
		if target := *out.delivered; strings.HasSuffix(string(target.GetPath()), "/") {
			target.Path = fmt.Appendf(target.Path, "%s.%s%d", name, out.letter, job)
		}
	}
}

func (e edit) send(r *request, job *pb.JobStatus) error {
	if err := r.finish(); err != nil {
		return err
	}
	if e.line.has('q') && len(job.Runs) > 0 {
		return pbs.WrongState.With("the job runs, so it stays in its queue")
	}
	call := &pb.AlterRequest{Job: job.Id, Revision: job.Revision, Spec: r.Spec}
	if r.resources != nil || r.queue != "" {
		call.Check = pb.Check_CHECK_REFUSE
	}
	if e.line.has('v') {
		if job.Environment == nil {
			return pbs.Unauthorized.With("only its owner or a manager may change a job's variables")
		}
		call.Environment = job.Environment
		call.Environment.Exported = r.Environment.Exported
	}
	response, err := e.cluster.Alter(context.Background(), call)
	if err == nil {
		remark(e.name, append(r.Warnings, response.Warnings...))
	}
	return err
}

// hold sets holds before it releases any, so that the job cannot start between the two.
func (e edit) hold(name pbs.ID, job *pb.JobStatus, wanted []pb.Hold) error {
	var unwanted []pb.Hold
	for _, tasks := range job.Waiting {
		for _, hold := range tasks.Holds {
			if !slices.Contains(wanted, hold) && !slices.Contains(unwanted, hold) {
				unwanted = append(unwanted, hold)
			}
		}
	}
	for _, call := range []*pb.ControlRequest{
		{Action: pb.ControlRequest_ACTION_HOLD, Holds: wanted}, {Action: pb.ControlRequest_ACTION_RELEASE, Holds: unwanted},
	} {
		if len(call.Holds) == 0 {
			continue
		}
		call.Selectors = []*pb.Selector{name.Selector()}
		response, err := e.cluster.Control(context.Background(), call)
		if err != nil {
			return err
		}
		for _, outcome := range response.Outcomes {
			switch outcome.Result {
			case pb.Outcome_RESULT_DONE, pb.Outcome_RESULT_UNCHANGED:
			case pb.Outcome_RESULT_NOT_OWNER, pb.Outcome_RESULT_NEEDS_OPERATOR, pb.Outcome_RESULT_NEEDS_MANAGER:
				return &pbs.Error{Code: pbs.Unauthorized}
			default:
				return &pbs.Error{Code: pbs.UnknownJob}
			}
		}
	}
	return nil
}
