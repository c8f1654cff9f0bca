package status

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"time"

	"gridiron/client"
	"gridiron/client/jsonview"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/sge/status/detail"
	"gridiron/client/why"
	"gridiron/proto/pb"
)

// describe is qstat -j. Scripts take success to mean that a job is alive, so no
// filter applies to jobs that were named, not even one from a file of defaults.
func (q *qstat) describe(ctx context.Context, cluster *client.Client, out *bufio.Writer) error {
	request := &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_FULL, Jobs: q.jobs, AllUsers: true}
	if len(q.jobs) == 0 {
		return q.explainWaiting(ctx, cluster, out, request)
	}
	request.Advice = len(q.jobs) == 1
	status, err := cluster.Status(ctx, request)
	if err != nil {
		return err
	}
	var answer *why.Answer
	if request.Advice && len(status.Jobs) == 1 {
		if answer, err = why.About(ctx, cluster, status.Jobs[0]); err != nil {
			return err
		}
	}
	switch {
	case q.format == asXML && len(status.Jobs) == 0:
		detail.UnknownXML(out, status.UnknownJobs)
		return nil
	case q.format == asXML:
		resources, err := definitions(ctx, cluster)
		if err == nil {
			detail.XML(out, status.Jobs, resources, !q.NoBinding, answer.Remarks()...)
		}
		return err
	case q.format == asJSON:
		document := jsonview.Listing{Jobs: jsonview.Jobs(status.Jobs), UnknownJobs: render.If(len(status.UnknownJobs) > 0, render.Strings(status.UnknownJobs))}
		if answer != nil {
			document.Jobs[0].Why = jsonview.WhyOf(answer, time.Now())
		}
		err = jsonview.Write(out, document)
	default:
		for _, job := range status.Jobs {
			detail.Text(out, job, !q.NoBinding, answer.Remarks()...)
		}
	}
	if len(status.UnknownJobs) > 0 {
		fmt.Fprintln(os.Stderr, detail.UnknownText(status.UnknownJobs))
	}
	if len(status.Jobs) == 0 {
		return errSilent
	}
	return err
}

func definitions(ctx context.Context, cluster *client.Client) (detail.Definitions, error) {
	snapshot, err := remote.ReadConfig(ctx, cluster, pb.Kind_KIND_RESOURCE)
	return detail.Definitions(snapshot.Config), err
}

// explainWaiting is qstat -j without a job.
func (q *qstat) explainWaiting(ctx context.Context, cluster *client.Client, out *bufio.Writer, request *pb.StatusRequest) error {
	status, err := q.fetch(ctx, cluster, request)
	if err != nil {
		return err
	}
	jobs := pending.filter(status.Jobs)
	return q.format.print(out, detail.Reasons(jobs), func() jsonview.Listing { return jsonview.Listing{Jobs: jsonview.Jobs(jobs)} })
}
