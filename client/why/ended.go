package why

import (
	"gridiron/policy/accounting"
	"gridiron/policy/explain"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

// Ended is how a run ended, or how tasks were deleted while they waited.
type Ended struct {
	*pb.AccountingRecord
	Reason explain.Reason
	// Uses is empty if the run never started.
	Uses []Use
}

// OfRecord explains an accounting record.
func OfRecord(record *pb.AccountingRecord) Finding {
	ended := &Ended{AccountingRecord: record, Reason: explain.Verdict(record.Verdict)}
	if record.Started != nil && ended.Reason != explain.StartFailed {
		ended.Uses = uses(record.QueueRequest, record.Asked, record.Slots, jobattr.Walltime(record), record.Usage)
		for i := range ended.Uses {
			ended.Uses[i].applyVerdict(record.Verdict)
		}
	}
	return Finding{Reason: ended.Reason, Ended: ended}
}

func (e *Ended) succeeded() bool {
	return e.Reason == explain.Completed && !explain.FailedAfterwards(e.Verdict)
}

// Hosts lists the run's hosts, beginning with the script's.
func (e *Ended) Hosts() []string { return hostsOf(jobattr.Allocation(e.AccountingRecord)) }

func (f Finding) culprit() *pb.Crash {
	if f.Ended == nil {
		return accounting.Culprit(f.Crashes(), nil)
	}
	return accounting.Culprit(f.Crashes(), f.Ended.Verdict)
}
