package state

import (
	"cmp"

	"gridiron/policy/id"
	"gridiron/policy/upgrade"
	"gridiron/proto/pb"
)

// These functions find the messages that package upgrade converts, in the rows and records that a State is restored from.

func upgradeJob(job *pb.StoredJob) {
	upgradeDefinition(job.GetDefinition(), job.GetHost())
	upgrade.AccountingRecord(job.GetLastRecord())
	for _, run := range job.GetRuns() {
		upgrade.Allocation(run.Allocation)
	}
}

func upgradeDefinition(definition *pb.JobDefinition, submitHost string) {
	if spec := definition.GetSpec(); spec != nil {
		upgrade.Spec(spec)
		if !spec.SingleQueue {
			spec.SubmitHost = cmp.Or(spec.SubmitHost, submitHost)
		}
	}
}

func upgradeReservation(stored *pb.StoredReservation) {
	upgrade.Spec(stored.GetReservation().GetSpec())
	upgrade.Allocation(stored.GetReservation().GetAllocation())
}

func (s *State) upgradeRecord(record *pb.Record) {
	switch d := record.Decision.(type) {
	case *pb.Record_Submitted:
		upgradeDefinition(d.Submitted.Definition, d.Submitted.Host)
	case *pb.Record_Altered:
		upgradeDefinition(d.Altered.Definition, s.submitHost(d.Altered.Job))
	case *pb.Record_Retried:
		upgradeDefinition(d.Retried.Definition, s.submitHost(d.Retried.Job))
	case *pb.Record_Started:
		upgrade.Allocation(d.Started.Allocation)
	case *pb.Record_Reserved:
		upgradeReservation(d.Reserved)
	}
}

func (s *State) submitHost(number uint64) string {
	if job := s.Known(id.Job(number)); job != nil {
		return job.Host
	}
	return ""
}
