package core_test

import (
	"slices"
	"testing"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/core"
)

func TestAJobOfMoreSlotsThanCanBeCountedIsExplained(t *testing.T) {
	r := newCluster(t)
	for _, spec := range []*pb.JobSpec{
		asking("", "nodes=1048576:ppn=1048576"),
		{Parallelism: &pb.Parallelism{Environment: "mpi", Slots: []*pb.Range{{First: 1<<32 - 1, Last: 1<<32 - 1, Step: 1}}}},
	} {
		job := r.State.Job(id.Job(r.submit(alice, spec)))
		request, err := sched.NewRequest(r.State.Config(), job.Owner, job.SchedSpec)
		r.must(err)
		if len(r.State.Cluster.Query(request).Never()) == 0 {
			t.Errorf("nothing stands in the way of %v", spec.Parallelism)
		}
	}
}

func TestAQueuesMaximumHoldsForZeroAndForMemoryByAnotherName(t *testing.T) {
	r := newCluster(t)
	r.openQueue("small", "resources_max", "mem=1kb,cput=60", "resources_default", "mem=512b,cput=30")
	for asked, want := range map[string]uint64{"mem=0": 1024, "vmem=1gb": 1024, "pmem=1gb": 1024, "pmem=0": 1024, "cput=0": 60, "pmem=100b": 100} {
		limits := reslist.Of(r.State.Job(id.Job(r.submit(alice, asking("small", asked)))).SchedSpec).Limits(1)
		if !slices.ContainsFunc(limits, func(limit *pb.Limit) bool { return limit.Value == want }) {
			t.Errorf("%s gives %v, want a limit of %d", asked, limits, want)
		}
	}
}

func TestAJobCannotUntieItselfFromItsQueuesNodes(t *testing.T) {
	r := newCluster(t)
	r.openQueue("tied", "resources_default", "neednodes=node2")
	r.wantPlace(r.submit(alice, asking("tied")), "tied@node2*1")
	_, err := r.trySubmit(r.as(alice), asking("tied", "neednodes=node1"))
	wantRule(t, err, pb.Problem_RULE_BAD_VALUE)
}

func TestAHostListKeepsOutAHostWithAMinus(t *testing.T) {
	list := config.AccessList{Enforced: true, Entries: []string{"login*", "-login2", "+head"}}
	for host, want := range map[string]bool{"login1": true, "login2": false, "head": true, "node1": false} {
		if list.AllowsHost(host) != want {
			t.Errorf("%s is admitted: %v", host, !want)
		}
	}
}

func TestARetryCountsTowardsTheClustersBounds(t *testing.T) {
	r := newCluster(t)
	r.apply(r.revise(pb.Kind_KIND_SERVER, config.Global, "max_user_queuable", "1"))
	failed := r.submit(alice, asking(""))
	r.exit(failed, 1)
	r.submit(alice, asking(""))
	var failures core.Failures
	failures.Add(r.State.Known(id.Job(failed)).LastRecord)
	_, err := r.Jobs.Retry(r.as(alice), &pb.RetryRequest{Job: failed}, &failures, nil)
	wantRule(t, err, pb.Problem_RULE_QUEUE_FULL_FOR_USER)
}
