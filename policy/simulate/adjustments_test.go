package simulate_test

import (
	"testing"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/policy/simulate"
	"gridiron/proto/pb"
)

func TestAHostThatNewJobsHaveClosedOpensBeforeAnyOfThemEnds(t *testing.T) {
	stored := simulate.Uniform(4)
	scheduler := config.Key{Kind: pb.Kind_KIND_SCHEDULER, Name: config.Global}
	stored[scheduler] = config.Template(scheduler, "job_load_adjustments", "load_avg=2", "load_adjustment_decay_time", "300")
	config.Set(stored[config.Key{Kind: pb.Kind_KIND_QUEUE, Name: "all.q"}], "load_thresholds", "load_avg=1")
	cfg, err := config.Compile(stored)
	if err != nil {
		t.Fatal(err)
	}
	job := simulate.Job{Submitted: time.Unix(1e9, 0), User: &pb.User{Name: "ann"}, Spec: &pb.JobSpec{}, Runs: time.Hour}
	if second := simulate.Run(cfg, []simulate.Job{job, job}, sched.FairShare)[1]; second.Wait != 160*time.Second {
		t.Errorf("the load is below the threshold after 150 s, and is looked at every 10 s; but the second job waits %s", second.Wait)
	}
}
