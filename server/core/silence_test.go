package core_test

import (
	"fmt"
	"testing"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// shortTimeoutCluster has a max_unheard of 30 seconds.
func shortTimeoutCluster(t *testing.T, rescheduleUnknown string) *cluster {
	r := newCluster(t)
	r.set(pb.Kind_KIND_SETTINGS, config.Global, "max_unheard 00:00:30", "reschedule_unknown "+rescheduleUnknown)
	return r
}

// history gives each record's run, cause and disposition.
func (r *cluster) history() (text string) {
	for _, e := range r.records {
		text += fmt.Sprintf("[%d %s %s]", e.Run, e.Verdict.Cause, e.Disposition)
	}
	return text
}

func (r *cluster) wantHistory(want string) {
	r.t.Helper()
	r.settle()
	if got := r.history(); got != want {
		r.t.Fatalf("the records are %q, want %q", got, want)
	}
}

func (r *cluster) qdel(user *pb.User, job uint64) pb.Outcome_Result {
	response, err := r.Control.Jobs(r.as(user), &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Selectors: []*pb.Selector{{Job: fmt.Append(nil, job)}}})
	r.must(err)
	return response.Outcomes[0].Result
}

func TestWhatRanOnASilentHostCountsWhenItReturns(t *testing.T) {
	r := shortTimeoutCluster(t, "0")
	r.submit(alice, &pb.JobSpec{Rerunnable: new(true)})
	r.settle()
	r.cut("node1")
	r.end("node1", 1, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED})
	r.wait(10 * time.Minute)
	r.wantHistory("")
	r.connect("node1")
	r.wantHistory("[1 CAUSE_EXITED DISPOSITION_DONE]")
}

func TestTheOwnersPlainDeletionEndsAJobOnAnUnreachableHostWhichKillsItLater(t *testing.T) {
	r := shortTimeoutCluster(t, "0")
	early, late := r.submit(alice, onNode1()), r.submit(alice, onNode1())
	r.settle()
	r.cut("node1")
	if result := r.qdel(alice, early); result != pb.Outcome_RESULT_UNDER_WAY {
		t.Errorf("while the host may be right back: %s", result)
	}
	r.wait(time.Minute)
	r.wantHistory("[1 CAUSE_DELETED DISPOSITION_DONE]")
	if result := r.qdel(alice, late); result != pb.Outcome_RESULT_DONE {
		t.Errorf("once it is unreachable: %s", result)
	}
	r.connect("node1")
	r.wantHistory("[1 CAUSE_DELETED DISPOSITION_DONE][2 CAUSE_DELETED DISPOSITION_DONE]")
	if left := r.hosts["node1"].runs; len(left) > 0 {
		t.Errorf("the host keeps %v", left)
	}
}

func TestARevokedHostsRunsAreLostAtOnce(t *testing.T) {
	r := newCluster(t)
	r.submit(alice, onNode1())
	r.settle()
	r.must(r.Enrolment.Revoke(r.as(root), "node1"))
	r.wantHistory("[1 CAUSE_HOST_LOST DISPOSITION_DONE]")
}

func TestAParallelJobWaitsForASilentHostOnlyWhileItsScriptRuns(t *testing.T) {
	r := shortTimeoutCluster(t, "0")
	r.submit(alice, &pb.JobSpec{Parallelism: slots(4)})
	r.cut("node2") // before it is ready
	r.wait(time.Minute)
	r.wantHistory("[1 CAUSE_HOST_LOST DISPOSITION_REQUEUED]")
	r.wait(2 * time.Second)
	r.settle()
	r.cut("node3")
	r.wait(time.Minute)
	r.wantHistory("[1 CAUSE_HOST_LOST DISPOSITION_REQUEUED]")
	r.end("node1", 2, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED})
	r.wait(time.Second)
	r.wantHistory("[1 CAUSE_HOST_LOST DISPOSITION_REQUEUED][2 CAUSE_EXITED DISPOSITION_DONE]")
}

func TestRescheduleUnknownCountsOnlyTimeInWhichTheServerHeardOthers(t *testing.T) {
	for name, trouble := range map[string]func(*cluster){
		"restarted": func(r *cluster) { r.now = r.now.Add(time.Hour); r.restart() },
		"paused":    func(r *cluster) { r.pass(time.Hour) },
		"cut off":   func(r *cluster) { r.cut("node2"); r.cut("node3"); r.wait(5 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			r := shortTimeoutCluster(t, "00:01:00")
			job := r.submit(alice, &pb.JobSpec{Rerunnable: new(true)})
			r.settle()
			r.cut("node1")
			trouble(r)
			r.connect("node2")
			r.wait(time.Minute)
			r.wantHistory("")
			r.wait(20 * time.Second)
			r.wantHistory("[1 CAUSE_HOST_LOST DISPOSITION_REQUEUED]")

			r.end("node1", 1, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED})
			r.connect("node1")
			r.wantHistory("[1 CAUSE_HOST_LOST DISPOSITION_REQUEUED]")
			if len(r.State.Job(id.Job(job)).Runs) != 1 || len(r.hosts["node1"].runs) != 0 {
				t.Errorf("the second attempt is %v, and the first host keeps %v", r.jobs(), r.hosts["node1"].runs)
			}
		})
	}
}

func TestAScriptThatEndedInTimeCountsThoughItsOtherHostMetTheTimeLimit(t *testing.T) {
	for ranFor, want := range map[time.Duration]string{time.Second: "CAUSE_EXITED", 61 * time.Second: "CAUSE_TIME_LIMIT"} {
		r := shortTimeoutCluster(t, "0")
		r.submit(alice, with(plainly("h_rt=60"), fourSlots))
		r.settle()
		r.cut("node1")
		r.wait(ranFor)
		r.end("node1", 1, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED})
		r.wait(time.Minute)
		r.end("node2", 1, &pb.Verdict{Cause: pb.Cause_CAUSE_TIME_LIMIT})
		r.wait(time.Minute)
		r.connect("node1")
		r.wantHistory("[1 " + want + " DISPOSITION_DONE]")
	}
}

func TestRescheduleUnknownMayBeShorterThanMaxUnheard(t *testing.T) {
	r := shortTimeoutCluster(t, "00:00:05")
	r.submit(alice, onNode1())
	r.wait(15 * time.Second)
	r.settle()
	r.cut("node1")
	r.wait(10 * time.Second)
	r.wantHistory("[1 CAUSE_HOST_LOST DISPOSITION_DONE]")
}
