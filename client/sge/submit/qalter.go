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
	"gridiron/client/sge/options"
	"gridiron/client/submission"
	syntax "gridiron/policy/options"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Qalter changes what queued jobs ask for.
func (d Dialect) Qalter(args []string) int { return finish(options.Qalter, d.qalter(args)) }

func (d Dialect) qalter(args []string) error {
	e, err := d.newEdit(options.Qalter, args)
	if err != nil {
		return err
	}
	alters := len(e.Changes) > 0 || e.arguments != nil || e.Verify || e.Check != pb.Check_CHECK_UNSPECIFIED
	holds := len(e.Holds)+len(e.Releases) > 0
	switch {
	case !alters && !holds && len(e.Warnings) == 0:
		return usage(options.Qalter, errors.New("no option says what to change"))
	case alters && e.picksTasks():
		return usage(options.Qalter, errors.New("only -h can be for some of a job's tasks"))
	}
	warn(e.Request, new(pb.AlterResponse))
	return e.each(pb.StatusRequest_DETAIL_FULL, func(job *pb.JobStatus, tasks []*pb.Range) error {
		if alters {
			if err := e.alter(job); err != nil || e.Verify || onlyChecks(e.Check) {
				return err
			}
		}
		// Holds come first, so that the job cannot start between the two.
		if err := hold(d.Qhold, e.Holds, job.Id, tasks); err != nil {
			return err
		}
		return hold(d.Qrls, e.Releases, job.Id, tasks)
	})
}

// alter starts afresh for as long as somebody else changes the job first.
func (e *edit) alter(job *pb.JobStatus) error {
	for {
		err := e.alterOnce(job)
		if refusal, ok := errors.AsType[*wire.Refusal](err); !ok || refusal.Kind != pb.Problem_KIND_CONFLICT {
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
	request := options.New(options.Qalter)
	request.Spec.Account = ""
	proto.Merge(request.Spec, job.Spec)
	spec := request.Spec
	var err error
	if spec.QueueRequest != nil {
		err = applyToRequisition(request, e.line)
	} else {
		err = cmp.Or(request.Apply(e.line), request.Settle())
		spec.Category = category(spec)
	}
	if err != nil {
		return err
	}
	if e.arguments != nil {
		spec.Command.Arguments = e.arguments
		request.Changes = append(request.Changes, "script arguments")
	}
	call := &pb.AlterRequest{Job: job.Id, Revision: job.Revision, Spec: spec, Check: e.Check}
	call.AfterGiven, call.AfterTasksGiven = slices.Contains(request.Changes, options.ChangesAfter), slices.Contains(request.Changes, options.ChangesAfterTasks)
	if slices.Contains(request.Changes, options.ChangesEnvironment) {
		if job.Environment == nil {
			return fmt.Errorf("denied: %q must be at least owner of job %d to change job attributes", e.user, job.Id)
		}
		call.Environment = job.Environment
		call.Environment.Exported = request.Exported()
	}
	if err := submission.CheckWords(spec.Command, call.Environment.GetExported()); err != nil {
		return err
	}
	if e.Verify {
		return e.dialect.verify(job, spec, cmp.Or(call.Environment, job.Environment), nil)
	}
	response, err := e.cluster.Alter(context.Background(), call)
	if err != nil {
		return err
	}
	request.Warnings = nil // given once, before the first job
	warn(request, response)
	if onlyChecks(e.Check) {
		fmt.Println(verified)
		return nil
	}
	for _, change := range request.Changes {
		e.report(change, call, response)
	}
	return nil
}

func (e *edit) report(change string, call *pb.AlterRequest, response *pb.AlterResponse) {
	numbers := map[string]int64{
		options.ChangesPriority: int64(call.Spec.Priority), options.ChangesReservation: int64(call.Spec.Reservation),
		options.ChangesShare: int64(call.Spec.Share), options.ChangesTickets: int64(call.Spec.OverrideTickets),
	}
	if number, numeric := numbers[change]; numeric {
		cli.Say(os.Stdout, "%s@%s sets %s of job %d to %d", e.user, e.host, change, call.Job, number)
		return
	}
	cli.Say(os.Stdout, "modified %s of job %d", change, call.Job)
	switch change {
	case options.ChangesParallelism:
		cli.Say(os.Stdout, "modified slot range of job %d", call.Job)
	case options.ChangesAfter:
		reportPredecessors(call.Spec.After, response.After)
	case options.ChangesAfterTasks:
		reportPredecessors(call.Spec.AfterTasks, response.AfterTasks)
	}
}

func reportPredecessors(asked [][]byte, live []uint64) {
	var blocking, exited []string
	for _, number := range live {
		blocking = append(blocking, fmt.Sprint(number))
	}
	for _, job := range asked {
		if word := string(job); strings.Trim(word, "0123456789") == "" && !slices.Contains(blocking, word) {
			exited = append(exited, word)
		}
	}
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
		args = append(args, "-t", syntax.FormatArray(tasks))
	}
	if command(args) != 0 {
		return errReported
	}
	return nil
}
