package submit

import (
	"context"
	"errors"
	"fmt"

	"gridiron/policy/options"
	"gridiron/proto/pb"
)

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
	return e.each(pb.StatusRequest_DETAIL_SCRIPT, func(job *pb.JobStatus, _ []*pb.Range) error {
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
