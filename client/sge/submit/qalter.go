package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/client/cli"
	"gridiron/client/dialect"
	"gridiron/client/render"
	"gridiron/client/submission"
	"gridiron/policy/options"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Qalter changes what queued jobs ask for.
func (c Commands) Qalter(args []string) int { return finish(options.Qalter, c.qalter(args)) }

func (c Commands) qalter(args []string) error {
	e, err := c.newEdit(options.Qalter, args)
	if err != nil {
		return err
	}
	alters := len(e.Changes) > 0 || e.arguments != nil || e.DryRun || e.Check != pb.Check_CHECK_UNSPECIFIED
	holds := len(e.Holds)+len(e.Releases) > 0
	switch {
	case !alters && !holds && len(e.Warnings) == 0:
		return usage(options.Qalter, errors.New("no option says what to change"))
	case alters && e.picksTasks():
		return usage(options.Qalter, errors.New("only -h can be for some of a job's tasks"))
	}
	e.warn(noAdvice)
	return e.each(pb.StatusRequest_DETAIL_FULL, exitFailure, func(job *pb.JobStatus, tasks []*pb.Range) error {
		if alters {
			if err := e.alter(job); err != nil || e.DryRun || e.OnlyChecks() {
				return err
			}
		}
		// Holds are set before any are released, so that the job cannot start in between.
		if err := hold(c.Qhold, e.Holds, job.Id, tasks); err != nil {
			return err
		}
		return hold(c.Qrls, e.Releases, job.Id, tasks)
	})
}

// alter starts afresh for as long as somebody else changes the job first.
func (e *edit) alter(job *pb.JobStatus) error {
	for {
		err := e.alterOnce(job)
		if wire.KindOf(err) != pb.Problem_KIND_CONFLICT {
			return err
		}
		found, err := e.find(pb.StatusRequest_DETAIL_FULL, fmt.Append(nil, job.Id))
		if err != nil {
			return err
		}
		job = found[0]
	}
}

func (e *edit) alterOnce(job *pb.JobStatus) error {
	request, _ := newRequest(options.Qalter) // without a source, nothing can fail
	request.Spec.Account = ""
	proto.Merge(request.Spec, job.Spec)
	spec := request.Spec
	// -v and -V replace the job's variables, while an edit or a new class starts from them.
	keepsVariables := (e.EditsVariables() || e.Changed(options.ChangesClass)) && !e.line.has("-v") && !e.line.has("-V")
	if keepsVariables {
		request.Environment.Exported = job.Environment.GetExported()
	}
	var err error
	if dialect.IsTorque(spec) {
		err = applyToTorqueJob(request, e.line)
	} else {
		err = cmp.Or(request.apply(e.line), request.Finish())
	}
	if err != nil {
		return err
	}
	if e.arguments != nil {
		spec.Command.Arguments = e.arguments
	}
	call := &pb.AlterRequest{Job: job.Id, Revision: job.Revision, Spec: spec, Check: e.Check}
	call.AfterGiven, call.AfterTasksGiven = request.Changed(options.ChangesAfter), request.Changed(options.ChangesAfterTasks)
	if keepsVariables || request.Changed(options.ChangesEnvironment) {
		if job.Environment == nil {
			return fmt.Errorf("denied: %q must be at least owner of job %d to change job attributes", e.user, job.Id)
		}
		call.Environment = job.Environment
		call.Environment.Exported = request.exported()
	}
	if err := submission.CheckWords(spec.Command, call.Environment.GetExported()); err != nil {
		return err
	}
	if e.DryRun {
		return e.describe.print(job, spec, cmp.Or(call.Environment, job.Environment), nil)
	}
	response, err := e.cluster.Alter(context.Background(), call)
	if err != nil {
		return err
	}
	request.Warnings = nil // they were given once, before the first job
	request.warn(response)
	if e.OnlyChecks() {
		fmt.Println(verified)
		return nil
	}
	for _, change := range request.Changes {
		if value, repeated := change.Echo(request.Request); repeated {
			cli.Say(os.Stdout, "%s@%s sets %s of job %d to %s", e.user, e.host, change, job.Id, value)
		} else {
			reportChange(change.String(), call, response)
		}
	}
	if e.arguments != nil {
		reportChange("script arguments", call, response)
	}
	return nil
}

func reportChange(change string, call *pb.AlterRequest, response *pb.AlterResponse) {
	cli.Say(os.Stdout, "modified %s of job %d", change, call.Job)
	switch change {
	case options.ChangesParallelism:
		cli.Say(os.Stdout, "modified slot range of job %d", call.Job)
	case options.ChangesAfter:
		reportPredecessors(wire.NamedJobs(call.Spec, false), response.After)
	case options.ChangesAfterTasks:
		reportPredecessors(wire.NamedJobs(call.Spec, true), response.AfterTasks)
	}
}

func reportPredecessors(asked []string, live []uint64) {
	blocking := render.Map(live, func(number uint64) string { return fmt.Sprint(number) })
	exited := render.Filter(asked, func(word string) bool {
		return strings.Trim(word, "0123456789") == "" && !slices.Contains(blocking, word)
	})
	fmt.Printf("   blocking jobs: %s\n   exited jobs:   %s\n",
		cmp.Or(strings.Join(blocking, ","), "NONE"), cmp.Or(strings.Join(exited, ","), "NONE"))
}

// hold leaves the work, and the words for it, to qhold or qrls.
func hold(command func(args []string) int, holds []pb.Hold, number uint64, tasks []*pb.Range) error {
	if len(holds) == 0 {
		return nil
	}
	args := []string{"-h", options.FormatHolds(holds), fmt.Sprint(number)}
	if tasks != nil {
		args = append(args, "-t", options.FormatArray(tasks))
	}
	if command(args) != 0 {
		return errReported
	}
	return nil
}
