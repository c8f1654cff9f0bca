package state

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// queueBefore gives the queue that a job is in before a record alters it.
func (s *State) queueBefore(record *pb.Record) string {
	if altered := record.GetAltered(); altered != nil && s.Job(id.Job(altered.Job)) != nil {
		return s.Job(id.Job(altered.Job)).SchedSpec.Queue
	}
	return ""
}

// log gives the daily log what a record has just done to a logged job.
func (s *State) log(job *Job, record *pb.Record, queueBefore string) {
	switch d := record.Decision.(type) {
	case *pb.Record_Submitted:
		s.logQueued(job, job.Waiting.Ranges(), record.Time).FirstQueue = job.Spec().FirstQueue
	case *pb.Record_Retried:
		s.logQueued(job, d.Retried.Tasks, record.Time)
	case *pb.Record_Altered:
		if job.SchedSpec.Queue != queueBefore && !job.Waiting.Empty() {
			s.logQueued(job, job.Waiting.Ranges(), record.Time)
		}
	case *pb.Record_Started:
		e := s.Describe(s.Runs[id.Run(d.Started.Id)])
		e.Run, e.Category, e.Directory = 0, "", nil
		s.logEvent(job, e, pb.LogEntry_EVENT_STARTED, record.Time)
	case *pb.Record_RunEnded, *pb.Record_TasksDeleted:
		// The job may keep this record as its last. A LogEntry must not become part of the State, since it depends on the server.
		e := s.effects.Accounting[0].CloneVT()
		e.LogEntry, s.effects.Accounting[0] = s.logEntry(job, record.Time), e
	}
}

func (s *State) logQueued(job *Job, tasks []*pb.Range, at *timestamppb.Timestamp) *pb.AccountingRecord {
	e := &pb.AccountingRecord{Job: uint64(job.ID), Owner: job.Owner.Name, Array: job.Array(), EnteredQueue: job.SchedSpec.Queue}
	s.logEvent(job, e, pb.LogEntry_EVENT_QUEUED, at)
	if e.Array {
		e.LogEntry.Tasks = tasks
	}
	return e
}

// logEvent gives the record an end, since that is what records expire by.
func (s *State) logEvent(job *Job, e *pb.AccountingRecord, event pb.LogEntry_Event, at *timestamppb.Timestamp) {
	e.Ended, e.LogEntry = at, s.logEntry(job, at)
	e.LogEntry.Event = event
	s.account(e)
}

func (s *State) logEntry(job *Job, at *timestamppb.Timestamp) *pb.LogEntry {
	_, offset := at.AsTime().Local().Zone()
	return &pb.LogEntry{Time: at, UtcOffset: int32(offset), Cluster: s.ClusterName(), NotBefore: job.Spec().NotBefore}
}
