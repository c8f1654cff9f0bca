package core_test

import (
	"slices"
	"testing"
	"time"

	"gridiron/proto/pb"
)

// grants gives the grant that each host has been sent, in the order of the run's shares.
func (r *cluster) grants() (grants []*pb.Grant) {
	byHost := map[string]*pb.Grant{}
	r.commit()
	for range 2 { // the first host is told once the others are ready
		for _, name := range hostNames {
			for _, order := range r.hosts[name].orders {
				if order.Grant != nil {
					byHost[name] = order.Grant
				}
			}
			r.obey(name)
			r.commit()
		}
	}
	for _, grant := range byHost {
		for _, share := range grant.Allocation.Shares {
			grants = append(grants, byHost[share.Host])
		}
		break
	}
	return grants
}

func hasHook(grant *pb.Grant, step pb.Step) bool {
	return slices.ContainsFunc(grant.Hooks, func(hook *pb.Hook) bool { return hook.Step == step })
}

func TestAnEnvironmentSaysHowManyLaunchesEachHostTakes(t *testing.T) {
	for setting, want := range map[string][2]uint32{"job_is_first_task FALSE": {2, 2}, "master_forks_slaves TRUE": {0, 2}, "daemon_forks_slaves TRUE": {1, 1}} {
		r := newCluster(t)
		r.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "mpi", "allocation_rule 2", "per_pe_task_epilog /bin/true", setting)
		r.submit(alice, &pb.JobSpec{Parallelism: slots(4)})
		grants := r.grants()
		if got := [2]uint32{grants[0].GetLaunches(), grants[1].GetLaunches()}; got != want || !hasHook(grants[1], pb.Step_STEP_LAUNCH_EPILOG) {
			t.Errorf("%s: got %v and the hooks %v", setting, got, grants[1].Hooks)
		}
	}
}

func TestAMigrationSparesTheOtherHostsUntilTheJobIsSavedAndThenRestartsIt(t *testing.T) {
	r := newCluster(t)
	r.set(pb.Kind_KIND_CHECKPOINT, "kernel", "interface cpr", "migr_command save", "restart_command restart")
	r.set(pb.Kind_KIND_QUEUE, "all.q", "ckpt_list kernel")
	r.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "mpi", "allocation_rule 1")
	r.submit(alice, &pb.JobSpec{Parallelism: slots(2), Checkpointing: &pb.Checkpointing{Environment: "kernel"}})
	grant := r.grants()[0]
	first, other := grant.Allocation.Shares[0].Host, grant.Allocation.Shares[1].Host
	if hasHook(grant, pb.Step_STEP_RESTART) || !hasHook(grant, pb.Step_STEP_MIGRATE) {
		t.Fatal("the first run has the hooks", grant.Hooks)
	}

	r.set(pb.Kind_KIND_QUEUE, "all.q", "suspend_thresholds load_avg=5")
	r.Hosts.Reported(first, []*pb.Report{{Report: &pb.Report_Health{Health: &pb.Health{Load: map[string]string{"load_avg": "9"}}}}})
	r.pass(time.Second)
	if orders := r.hosts[first].orders; orders[len(orders)-1].Checkpoint != pb.Order_CHECKPOINT_MIGRATE || r.hosts[other].orders != nil {
		t.Fatal("the hosts are told", orders, r.hosts[other].orders)
	}
	r.end(first, 1, &pb.Verdict{Checkpointed: true})
	r.commit()
	r.obey(first)
	r.obey(other)
	r.pass(time.Minute)
	grant = r.grants()[0]
	if !grant.Checkpoint.Saved || !hasHook(grant, pb.Step_STEP_RESTART) {
		t.Error("the second run has", grant.Checkpoint, grant.Hooks)
	}
	r.checkpoint()
	r.restart()
	if r.State.Job(1).Checkpointed.Empty() {
		t.Error("a restart of the server has lost the checkpoint")
	}
}
