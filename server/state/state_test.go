package state_test

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// store is a State with a disk of rows and records.
type store struct {
	*state.State
	t    rapid.TB
	now  time.Time
	rows map[string]*pb.Row
	log  []*pb.Record
}

var environment = state.Digest{1}

func newStore(t rapid.TB) *store {
	s := &store{t: t, now: time.Unix(1e9, 0), rows: map[string]*pb.Row{}}
	s.State = s.restore()
	s.apply(&pb.Record{Decision: &pb.Record_Configured{Configured: &pb.Configured{Changes: config.Initial("head", "root")}}})
	s.apply(&pb.Record{Decision: &pb.Record_Configured{Configured: &pb.Configured{Changes: config.AddHosts(s.Objects, map[string]int{"node1": 100})}}})
	return s
}

func (s *store) apply(record *pb.Record) {
	record.Time = timestamppb.New(s.now)
	s.log = append(s.log, proto.CloneOf(record))
	if _, err := s.Apply(record); err != nil {
		s.t.Fatal(err)
	}
}

func (s *store) checkpoint() *pb.Checkpoint {
	checkpoint := s.Checkpoint()
	for _, keyed := range checkpoint.Rows {
		s.rows[string(keyed.Key)] = keyed.Row
	}
	maps.DeleteFunc(s.rows, func(_ string, row *pb.Row) bool { return row == nil })
	s.log = nil
	return checkpoint
}

func (s *store) restore() *state.State {
	rows := map[bool][]*pb.Row{}
	for _, key := range slices.Sorted(maps.Keys(s.rows)) {
		isJob := s.rows[key].GetJob() != nil
		rows[isJob] = append(rows[isJob], proto.CloneOf(s.rows[key]))
	}
	restored, err := state.Restore(slices.Values(rows[false]), slices.Values(rows[true]), slices.Values(s.log))
	if err != nil {
		s.t.Fatal(err)
	}
	return restored
}

func requestID(job id.Job) []byte { return binary.BigEndian.AppendUint64(make([]byte, 8), uint64(job)) }

func (s *store) submit(owner string, spec *pb.JobSpec) *state.Job {
	s.apply(&pb.Record{Decision: &pb.Record_Submitted{Submitted: &pb.Submitted{
		Job: uint64(s.LastJob + 1), RequestId: requestID(s.LastJob + 1), Owner: &pb.User{Name: owner}, Host: "login1",
		Definition: &pb.JobDefinition{Spec: spec, Environment: environment[:]},
	}}})
	return s.Job(s.LastJob)
}

func (s *store) start(job *state.Job) *state.Run {
	s.apply(&pb.Record{Decision: &pb.Record_Started{Started: &pb.StoredRun{
		Id: uint64(s.LastRun + 1), Job: uint64(job.ID), Task: uint32(job.Waiting.First()), Dispatched: timestamppb.New(s.now), Environment: environment[:],
		Parts: map[string]string{"node1": "boot"}, Allocation: &pb.Allocation{Shares: []*pb.Share{{Queue: "all.q", Host: "node1", Slots: 1}}},
	}}})
	return s.Runs[s.LastRun]
}

func (s *store) end(run *state.Run, status uint32, disposition pb.Disposition) {
	result := &pb.Result{Run: run.Id, Started: run.Dispatched, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: status}}
	s.apply(&pb.Record{Decision: &pb.Record_PartEnded{PartEnded: &pb.PartEnded{Host: "node1", Result: result}}})
	s.apply(&pb.Record{Decision: &pb.Record_RunEnded{RunEnded: &pb.RunEnded{Run: run.Id, Disposition: disposition}}})
}

func (s *store) delete(job *state.Job, verdict *pb.Verdict) {
	verdict.Cause = pb.Cause_CAUSE_DELETED
	s.apply(&pb.Record{Decision: &pb.Record_TasksDeleted{TasksDeleted: &pb.TasksDeleted{Job: uint64(job.ID), Tasks: job.Waiting.Ranges(), Verdict: verdict}}})
}

func TestAnyHistoryIsRestoredAsItWas(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		s := newStore(t)
		for range 30 {
			job := s.Job(id.Job(rapid.IntRange(0, int(s.LastJob)).Draw(t, "job")))
			switch step := rapid.IntRange(0, 7).Draw(t, "step"); {
			case job == nil:
				s.submit(rapid.SampledFrom([]string{"alice", "bob"}).Draw(t, "owner"), &pb.JobSpec{Queue: "all.q", SubmitHost: "login1", Tasks: []*pb.Range{{First: 1, Last: 3, Step: 1}}})
			case step == 0:
				s.checkpoint()
			case step == 1 && !job.Waiting.Empty():
				s.delete(job, &pb.Verdict{})
			case step < 5 && !job.Waiting.Empty():
				s.start(job)
			case len(job.Runs) > 0:
				s.end(job.SortedRuns()[0], uint32(step%2), rapid.SampledFrom([]pb.Disposition{pb.Disposition_DISPOSITION_DONE, pb.Disposition_DISPOSITION_REQUEUED}).Draw(t, "then"))
			}
		}
		restored := &store{State: s.restore(), rows: maps.Clone(s.rows)}
		s.checkpoint()
		restored.checkpoint()
		if err := errors.Join(s.Check(), restored.Check()); err != nil {
			t.Fatal(err)
		}
		if !maps.EqualFunc(s.rows, restored.rows, func(a, b *pb.Row) bool { return proto.Equal(a, b) }) || !maps.Equal(s.Occupancy, restored.Occupancy) {
			t.Fatalf("it was %v, and is %v", s.rows, restored.rows)
		}
	})
}

func TestAFailedJobKeepsItsEnvironmentUntilItIsForgotten(t *testing.T) {
	s := newStore(t)
	s.Blobs.Add(environment[:], 1000)
	s.end(s.start(s.submit("alice", &pb.JobSpec{})), 1, pb.Disposition_DISPOSITION_DONE)
	if live, remembered := s.Storage.Of("alice"); s.checkpoint().Unused != nil || live != (config.Storage{}) || remembered.Bytes != 1000 {
		t.Errorf("alice has %v, and %v of jobs that have left", live, remembered)
	}
	s.apply(&pb.Record{Decision: &pb.Record_Forgotten{Forgotten: 1}})
	if len(s.checkpoint().Unused) != 1 || !s.Blobs.Add(environment[:], 1000) {
		t.Error("the environment is still stored")
	}
}

func TestAReceiptFollowsWhatItsSubmitWasTold(t *testing.T) {
	s := newStore(t)
	for _, verdict := range []*pb.Verdict{{}, {Dropped: true}, {Unacknowledged: true}} {
		s.delete(s.submit("alice", &pb.JobSpec{}), verdict)
	}
	s.checkpoint()
	for job, want := range map[id.Job]state.Receipt{1: {Job: 1}, 2: {Job: 2, Dropped: true}, 3: {}} {
		if got, found := s.restore().Receipts.Find(requestID(job)); got != want || found != (want.Job != 0) {
			t.Errorf("job %d has the receipt %v", job, got)
		}
	}
}

func TestASpecOfTheFirstReleaseIsConvertedInARecordAndInARow(t *testing.T) {
	s, spec := newStore(t), &pb.JobSpec{}
	old, _ := proto.Marshal(&pb.OldJobSpec{QueueRequest: &pb.OldQueueRequest{Queue: "all.q", Resources: reslist.List{{Name: "walltime", Value: "00:01:00"}}}})
	spec.ProtoReflect().SetUnknown(old)
	s.start(s.submit("alice", spec))
	s.submit("alice", &pb.JobSpec{})
	for _, form := range []string{"record", "row"} {
		restored := s.restore()
		if restored.Runs[1].Request().Limit(reslist.RunTime, 1) != 60 || restored.Occupancy[state.Occupant{Queue: "all.q"}].Tasks != 1 || restored.Job(2).Spec().SubmitHost != "login1" {
			t.Errorf("from a %s come %v and %v", form, restored.Job(1).Spec(), restored.Job(2).Spec())
		}
		s.checkpoint()
	}
}

func TestARecordThatDoesNotBelongIsRefused(t *testing.T) {
	for _, record := range []*pb.Record{
		{}, {Decision: &pb.Record_RunEnded{RunEnded: &pb.RunEnded{Run: 9}}}, {Decision: &pb.Record_Retried{Retried: &pb.Retried{Job: 9}}},
		{Decision: &pb.Record_HoldsChanged{HoldsChanged: &pb.HoldsChanged{Job: 9}}},
	} {
		if _, err := newStore(t).Apply(record); err == nil {
			t.Errorf("%v was applied", record)
		}
	}
}

func TestProgressMeetsADependencyOrRulesItOut(t *testing.T) {
	progress := state.Progress{TaskCounts: &pb.TaskCounts{Ran: 2, Succeeded: 1, Failed: 1}, Unfinished: 1, Running: 1}
	for dependency, want := range map[*pb.Dependency][2]bool{
		{Event: pb.Dependency_EVENT_STARTED}:             {true, true},
		{Event: pb.Dependency_EVENT_ENDED}:               {false, true},
		{Event: pb.Dependency_EVENT_SUCCEEDED}:           {false, false},
		{Event: pb.Dependency_EVENT_SUCCEEDED, Count: 2}: {false, true},
		{Event: pb.Dependency_EVENT_FAILED}:              {false, true},
		{Event: pb.Dependency_EVENT_FAILED, Count: 1}:    {true, true},
	} {
		if met, possible := progress.Meets(dependency); [2]bool{met, possible} != want {
			t.Errorf("%v: met %v, possible %v", dependency, met, possible)
		}
	}
}
