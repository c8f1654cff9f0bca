package jobcmd_test

import (
	"strings"
	"testing"

	"gridiron/client"
	"gridiron/deploy/jobcmd"
	"gridiron/deploy/private/privatetest"
	"gridiron/proto/pb"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func submitHeld(t *testing.T, cluster *client.Client, name string) {
	spec := &pb.JobSpec{Name: []byte(name), Command: &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte("/bin/true")}}
	must(cluster.Submit(t.Context(), &pb.SubmitRequest{Spec: spec, Holds: []pb.Hold{pb.Hold_HOLD_USER}}))
}

func remove(t *testing.T, cluster *client.Client, job string) {
	must(cluster.Control(t.Context(), &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Selectors: []*pb.Selector{{Job: []byte(job)}}}))
}

func TestAJobThatNeverRanIsExplainedAndNotRetried(t *testing.T) {
	privatetest.Run(t, func(cluster *client.Client, _ string) {
		ctx, out, target := t.Context(), new(strings.Builder), must(jobcmd.ParseTarget("1.head"))
		submitHeld(t, cluster, "job")
		privatetest.Want(t, out, jobcmd.Why(ctx, cluster, out, target, true), `"hold"`)
		privatetest.Want(t, out, jobcmd.Retry(ctx, cluster, out, out, target, jobcmd.RetryOptions{}), "error: nothing of 1.head has failed")
		privatetest.Want(t, out, jobcmd.Processes(ctx, cluster, out, target, false), "error: job 1")
		remove(t, cluster, "1")
		privatetest.Want(t, out, jobcmd.Why(ctx, cluster, out, target, false), "deleted")
		privatetest.Want(t, out, jobcmd.Retry(ctx, cluster, out, out, target, jobcmd.RetryOptions{Queue: "all.q"}), "error: job 1 cannot be retried")
	})
}

func TestANameMeansTheJobThatWasSubmittedLastWhicheverEndedLast(t *testing.T) {
	privatetest.Run(t, func(cluster *client.Client, _ string) {
		for _, name := range []string{"fit", "fit", "fit.2", "fitter"} {
			submitHeld(t, cluster, name)
		}
		for _, ending := range []string{"4", "2", "1"} {
			remove(t, cluster, ending)
			for text, want := range map[string]uint64{"fit": 2, "fit.2": 3, "fit.7": 2, "fit[2]": 2, "fi": 0, "fit*": 0} {
				target, err := jobcmd.FindTarget(t.Context(), cluster, text)
				if target.Job != want || (err != nil) != (want == 0) || (target.Task != nil) != (want == 2 && text != "fit") {
					t.Errorf("after job %s has ended, %s is %+v (%v), want job %d", ending, text, target, err, want)
				}
			}
		}
	})
}
