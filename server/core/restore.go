package core

import (
	"cmp"
	"time"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// The numbers that a restored cluster skips, since they may have been given out after the copy was made.
const (
	skippedJobs = 100_000
	// An older copy skips more, so a second restore of one backup goes past the numbers that the first has used.
	moreSkippedJobs = 1000
	moreSkippedEach = 10 * time.Minute
	skippedRuns     = 1 << 20
)

// Restoration says where a State has come from that was not this server's own.
type Restoration struct {
	// Name is the cluster's.
	Name, Source string
	// Exact is the administrator's word that nothing has happened since.
	Exact bool
	// Age is how old the copy is, if that is known.
	Age time.Duration
	// The accounting may show that numbers up to these have been used.
	LastJob      id.Job
	LastSequence uint64
}

// Restored makes sure that no task runs again by itself which may have run since. It gives how many jobs it has held.
func (s *Servers) Restored(r Restoration) (held int) {
	s.audit("start again from %s", r.Source)
	s.setClusterName(cmp.Or(r.Name, s.State.ClusterName()))
	s.listAsHead(s.State.Head.Name)
	if r.LastSequence > s.State.LastSequence {
		s.record(&pb.Record{Decision: &pb.Record_Imported{Imported: &pb.Counters{Job: uint64(s.State.LastJob), Sequence: r.LastSequence}}})
	}
	// Runs go on from the clock, which is past those of every earlier restore.
	numbers := &pb.Counters{Job: uint64(max(s.State.LastJob, r.LastJob)), Run: max(uint64(s.State.LastRun)+skippedRuns, uint64(s.now().UnixMicro()))}
	if !r.Exact {
		numbers.Job += skippedJobs + moreSkippedJobs*uint64(max(r.Age, 0)/moreSkippedEach)
		for _, job := range s.State.Jobs.Values() {
			held++
			s.record(&pb.Record{Decision: &pb.Record_HoldsChanged{HoldsChanged: &pb.HoldsChanged{
				Job: uint64(job.ID), Tasks: job.Unfinished().Ranges(), Holds: []pb.Hold{pb.Hold_HOLD_SYSTEM}, Held: true,
			}}})
		}
	}
	s.record(&pb.Record{Decision: &pb.Record_Restored{Restored: numbers}})
	return held
}
