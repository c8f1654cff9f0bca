package history

import (
	"cmp"
	"log/slog"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/auth"
	"gridiron/server/ledger"
	"gridiron/server/state"
)

// live stands in for the core.
type live struct {
	unfinished map[uint64]taskset.Set
	running    []*pb.AccountingRecord
	after      uint64
	cluster    *config.Cluster
}

func (l *live) Unfinished([]uint64) (map[uint64]taskset.Set, error) { return l.unfinished, nil }
func (l *live) Running() ([]*pb.AccountingRecord, uint64, error)    { return l.running, l.after, nil }
func (l *live) Config() (*config.Cluster, error) {
	return cmp.Or(l.cluster, new(config.Cluster)), nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sourceOf numbers the records, and gives a ledger in which every full segment is stored.
func sourceOf(t *testing.T, records ...*pb.AccountingRecord) (Source, *live) {
	for i, record := range records {
		record.Sequence = uint64(i + 1)
	}
	return sourceIn(t, t.TempDir(), records...)
}

// sourceIn adds numbered records to those that a folder has.
func sourceIn(t *testing.T, dir string, records ...*pb.AccountingRecord) (Source, *live) {
	quiet := slog.New(slog.DiscardHandler)
	l := must(ledger.Open(dir, ledger.Stored{Records: records}, quiet))
	must(0, l.Close())
	l = must(ledger.Open(dir, ledger.Stored{}, quiet))
	t.Cleanup(func() { must(0, l.Close()) })
	for missing := 2; missing > 1; time.Sleep(time.Millisecond) {
		missing = 0
		for _, header := range must(l.Segments()).Headers() {
			if header == nil {
				missing++
			}
		}
	}
	core := &live{after: l.Last()}
	return Source{Ledger: l, Live: core, Viewer: viewer("root", true)}, core
}

// viewer is that of a user on a cluster that keeps jobs private.
func viewer(name string, manager bool) auth.Viewer {
	cluster := &config.Cluster{}
	cluster.Server.PrivateJobs = true
	caller := auth.Caller{Caller: &pb.Caller{User: &pb.User{Name: name}, Manager: manager, Operator: manager}, Trusted: true}
	return caller.Viewer(&state.State{Cluster: &sched.Cluster{Config: cluster}})
}

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// at gives the time so many seconds after the epoch.
func at(seconds int) *timestamppb.Timestamp {
	return timestamppb.New(epoch.Add(time.Duration(seconds) * time.Second))
}

func cpu(seconds int) *pb.Usage {
	return &pb.Usage{UserTime: durationpb.New(time.Duration(seconds) * time.Second)}
}

// run is a completed run of ann's with one slot, changed by the options.
func run(job uint64, started, ended int, options ...func(*pb.AccountingRecord)) *pb.AccountingRecord {
	record := &pb.AccountingRecord{
		Job: job, Name: []byte("sample"), Owner: "ann", Queue: "all.q", Host: "node1", Slots: 1, Submitted: at(started), Started: at(started), Ended: at(ended),
		Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED}, Disposition: pb.Disposition_DISPOSITION_DONE, Usage: cpu(0),
	}
	for _, option := range options {
		option(record)
	}
	return record
}

func task(number uint32) func(*pb.AccountingRecord) {
	return func(e *pb.AccountingRecord) { e.Array, e.Task = true, number }
}

func owner(name string) func(*pb.AccountingRecord) {
	return func(e *pb.AccountingRecord) { e.Owner = name }
}

func using(seconds int, peak uint64) func(*pb.AccountingRecord) {
	return func(e *pb.AccountingRecord) { e.Usage = cpu(seconds); e.Usage.PeakMemoryBytes = peak }
}

func asking(name, value string) func(*pb.AccountingRecord) {
	return func(e *pb.AccountingRecord) { e.Asked = append(e.Asked, &pb.Resource{Name: name, Value: value}) }
}

func fails(e *pb.AccountingRecord)    { e.Verdict.ExitStatus = 1 }
func requeued(e *pb.AccountingRecord) { e.Disposition = pb.Disposition_DISPOSITION_REQUEUED }

// deleted makes the record that of an array's tasks which were deleted while they waited.
func deleted(first, last uint32) func(*pb.AccountingRecord) {
	return func(e *pb.AccountingRecord) {
		e.Array, e.Unstarted, e.Verdict.Cause = true, []*pb.Range{{First: first, Last: last, Step: 1}}, pb.Cause_CAUSE_DELETED
		e.Started, e.Queue, e.Host, e.Slots, e.Usage = nil, "", "", 0, nil
	}
}

func preempted(e *pb.AccountingRecord) {
	e.Verdict, e.Disposition = &pb.Verdict{Cause: pb.Cause_CAUSE_RESCHEDULED, Preempted: true, ExitStatus: 143}, pb.Disposition_DISPOSITION_REQUEUED
}
