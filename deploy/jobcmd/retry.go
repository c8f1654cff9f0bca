package jobcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/dialect"
	"gridiron/client/torque/pbs"
	"gridiron/client/why"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// RetryOptions change what a job asks for.
type RetryOptions struct {
	// Resources are lists such as h_vmem=8G,h_rt=600, in the words of either dialect.
	Resources []string
	Queue     string
}

// Retry queues a job's failed tasks again.
func Retry(ctx context.Context, cluster *client.Client, out, remarks io.Writer, target Target, options RetryOptions) error {
	response, err := retryOnce(ctx, cluster, target, options)
	for wire.KindOf(err) == pb.Problem_KIND_CONFLICT {
		response, err = retryOnce(ctx, cluster, target, options)
	}
	for _, warning := range response.GetWarnings() {
		cli.Say(remarks, "gridiron: warning: %s", warning)
	}
	switch {
	case err != nil:
	case response.Tasks == nil:
		err = fmt.Errorf("nothing of %s has failed, so there is nothing to retry", cli.Printable(target.text))
	case response.Array:
		_, err = fmt.Fprintf(out, "Job %d is queued again, for %s.\n", target.Job, why.Tasks(response.Tasks))
	default:
		_, err = fmt.Fprintf(out, "Job %d is queued again.\n", target.Job)
	}
	return err
}

func retryOnce(ctx context.Context, cluster *client.Client, target Target, options RetryOptions) (*pb.RetryResponse, error) {
	request := &pb.RetryRequest{Job: target.Job, Task: target.Task}
	if options.Resources == nil && options.Queue == "" {
		return cluster.Retry(ctx, request)
	}
	status, err := cluster.Status(ctx, &pb.StatusRequest{
		Detail: pb.StatusRequest_DETAIL_SPEC, Jobs: [][]byte{fmt.Append(nil, target.Job)}, Ended: pb.StatusRequest_ENDED_REMEMBERED,
	})
	if err != nil {
		return nil, err
	}
	if len(status.Jobs) == 0 {
		// The server says why it cannot retry the job. Should the job be there after all, no revision matches, and the retry starts afresh.
		request.Hard, request.Revision = new(pb.ResourceRequest), ^uint64(0)
		return cluster.Retry(ctx, request)
	}
	job := status.Jobs[0]
	if err := options.apply(job.Spec); err != nil {
		return nil, err
	}
	request.Hard, request.Queue, request.Revision = job.Spec.Hard, job.Spec.Queue, job.Revision
	response, err := cluster.Retry(ctx, request)
	if refusal, refused := errors.AsType[*wire.Refusal](err); refused && refusal.Obstacles != nil {
		return nil, fmt.Errorf("job %d could never run with that request, so it is left as it was: %s", job.Id, dialect.InOwnWords(job.Spec, pbs.Reasons(refusal.Obstacles)))
	}
	return response, err
}

func (o RetryOptions) apply(spec *pb.JobSpec) error {
	for _, list := range o.Resources {
		for item := range strings.SplitSeq(list, ",") {
			name, value, hasValue := strings.Cut(strings.TrimSpace(item), "=")
			if name == "" {
				return fmt.Errorf("-l %q: write NAME=VALUE, with commas between", list)
			} else if !hasValue {
				value = "true"
			}
			if err := dialect.Ask(spec, name, value); err != nil {
				return fmt.Errorf("-l %q: %w", item, err)
			}
		}
	}
	if o.Queue != "" {
		dialect.SetQueue(spec, o.Queue)
	}
	if spec.Hard == nil {
		spec.Hard = new(pb.ResourceRequest)
	}
	return nil
}
