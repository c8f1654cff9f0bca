package core_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// runHooks ends every run for a while: with a failed hook if it is one that fails, and else well.
func (r *cluster) runHooks(step pb.Step, fails func(*state.Run) bool) {
	for range 12 {
		r.settle()
		for _, number := range slices.Sorted(maps.Keys(r.State.Runs)) {
			verdict := &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED}
			if fails(r.State.Runs[number]) {
				verdict = &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: step, HookStatus: 1}
			}
			r.end(r.State.Runs[number].First().Host, uint64(number), verdict)
		}
		r.wait(2 * time.Second)
	}
}

func (r *cluster) wantInError(hosts string) {
	r.t.Helper()
	var closed []string
	for name, queue := range r.State.Cluster.Queues {
		if queue.Error != "" {
			closed = append(closed, name.Host)
		}
	}
	slices.Sort(closed)
	if got := strings.Join(closed, " "); got != hosts {
		r.t.Fatalf("in the error state: %q, want %q", got, hosts)
	}
}

func ownedByAlice(run *state.Run) bool { return run.Job.Owner.Name == alice.Name }
func everyJob(*state.Run) bool         { return true }

func TestAJobThatFailsItsPrologOnASecondHostTakesTheBlameEvenAfterARestart(t *testing.T) {
	r := newCluster(t)
	job := r.submit(alice, &pb.JobSpec{FailedStartEnds: true})
	r.settle()
	r.end("node1", 1, &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_PROLOG, HookStatus: 1})
	r.settle()
	r.wantInError("node1")
	r.checkpoint()
	r.restart()
	for _, name := range hostNames {
		r.connect(name)
	}
	r.runHooks(pb.Step_STEP_PROLOG, everyJob)
	r.wantInError("")
	if r.State.Job(id.Job(job)).Failed.Empty() || len(r.records) != 2 {
		t.Errorf("the job is %v after %s", r.jobs(), r.history())
	}
}

func TestAnArrayWhoseEpilogFailsRunsToItsEndAndClosesNothing(t *testing.T) {
	r := newCluster(t)
	r.submit(alice, &pb.JobSpec{Tasks: []*pb.Range{{First: 1, Last: 20, Step: 1}}})
	r.runHooks(pb.Step_STEP_EPILOG, everyJob)
	r.wantInError("")
	if len(r.records) != 20 {
		t.Errorf("the records are %s", r.history())
	}
}

func TestOneUsersManyJobsCloseNoHostToAnother(t *testing.T) {
	r := newCluster(t)
	for range 20 {
		r.submit(alice, &pb.JobSpec{})
	}
	r.runHooks(pb.Step_STEP_PROLOG, ownedByAlice)
	r.wantInError("node1 node2 node3")
	wide := r.submit(bob, &pb.JobSpec{Parallelism: slots(6)})
	r.runHooks(pb.Step_STEP_PROLOG, ownedByAlice)
	if r.State.Job(id.Job(wide)) != nil {
		t.Errorf("the other user's job has not run: %v", r.jobs())
	}
}

func TestAHookThatFailsForEveryJobClosesTheQueueAndCostsNoJob(t *testing.T) {
	for _, users := range [][]*pb.User{{alice, bob, alice}, {alice, alice, alice}} {
		r := newCluster(t)
		for _, user := range users {
			r.submit(user, &pb.JobSpec{})
			r.runHooks(pb.Step_STEP_PROLOG, everyJob)
		}
		r.wantInError("node1 node2 node3")
		tries := len(r.records)
		r.runHooks(pb.Step_STEP_PROLOG, everyJob)
		if len(r.records) != tries {
			t.Errorf("jobs go on failing: %s", r.history())
		}
		_, err := r.Control.Queues(r.as(root), &pb.ControlQueuesRequest{Action: pb.ControlQueuesRequest_ACTION_CLEAR_ERROR, Patterns: []string{"*"}})
		r.must(err)
		r.runHooks(pb.Step_STEP_PROLOG, func(*state.Run) bool { return false })
		if r.State.Jobs.Len() > 0 {
			t.Errorf("once the hook is errorCleared, these are left: %v", r.jobs())
		}
	}
}

func TestAUserWhoTriesAnAwkwardJobTwiceClosesNothing(t *testing.T) {
	r := newCluster(t)
	for range 2 {
		r.submit(alice, &pb.JobSpec{})
		r.runHooks(pb.Step_STEP_PROLOG, everyJob)
		r.wantInError("")
	}
}

func TestAnArrayRunsToItsEndOnTheOneHostWhosePrologWorks(t *testing.T) {
	r := newCluster(t)
	r.submit(alice, &pb.JobSpec{Tasks: []*pb.Range{{First: 1, Last: 12, Step: 1}}})
	r.runHooks(pb.Step_STEP_PROLOG, func(run *state.Run) bool { return run.First().Host != "node3" })
	r.wantInError("node1 node2")
	if r.State.Jobs.Len() > 0 {
		t.Errorf("left: %v after %s", r.jobs(), r.history())
	}
}
