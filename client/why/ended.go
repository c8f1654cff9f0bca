package why

import (
	"gridiron/policy/accounting"
	"gridiron/policy/explain"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

// Ended is how a run ended, or how tasks were taken away while they waited.
type Ended struct {
	*pb.AccountingRecord
	Reason explain.Reason
	// Uses is empty if it never began.
	Uses []Use
}

// OfRecord judges an accounting record.
func OfRecord(ending *pb.AccountingRecord) Finding {
	ended := &Ended{AccountingRecord: ending, Reason: explain.Verdict(ending.Verdict)}
	if ending.Started != nil && ended.Reason != explain.StartFailed {
		ended.Uses = uses(ending.QueueRequest, ending.Asked, ending.Slots, jobattr.Walltime(ending), ending.Usage)
		for i := range ended.Uses {
			ended.Uses[i].heed(ending.Verdict)
		}
	}
	return Finding{Reason: ended.Reason, Ended: ended}
}

func (e *Ended) succeeded() bool {
	return e.Reason == explain.Completed && !explain.FailedAfterwards(e.Verdict)
}

// Hosts lists those that it had, beginning with the script's.
func (e *Ended) Hosts() []string { return hostsOf(jobattr.Allocation(e.AccountingRecord)) }

func (f Finding) culprit() *pb.Crash {
	if f.Ended == nil {
		return accounting.Culprit(f.Crashes(), nil)
	}
	return accounting.Culprit(f.Crashes(), f.Ended.Verdict)
}
