package ledger

import (
	"cmp"
	"slices"
	"time"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

// Intake sorts out the records that an import brings: which the cluster has already, and which bear the number of another job.
type Intake struct {
	Records []*pb.AccountingRecord
	// holders has an entry for each job number in Records, with the jobs that have had that number here.
	holders map[uint64][]holder
}

// A holder is what tells two jobs of one number apart. The record of a run that never began may lack the time of submission.
type holder struct {
	owner     string
	submitted int64
}

func (h holder) mayBe(other holder) bool {
	return h.owner == other.owner && (h.submitted == other.submitted || h.submitted == 0 || other.submitted == 0)
}

func holderOf(record *pb.AccountingRecord) holder {
	return holder{record.Owner, record.Submitted.GetSeconds()}
}

// NewIntake takes the records over.
func NewIntake(records []*pb.AccountingRecord) *Intake {
	in := &Intake{Records: records, holders: map[uint64][]holder{}}
	for _, record := range records {
		in.holders[record.Job] = nil
	}
	return in
}

// SeeJob notes a job of the cluster's that may have no record yet.
func (in *Intake) SeeJob(number uint64, owner string, submitted time.Time) {
	in.see(number, holder{owner, submitted.Unix()})
}

func (in *Intake) see(number uint64, h holder) {
	if known, brought := in.holders[number]; brought && !slices.Contains(known, h) {
		in.holders[number] = append(known, h)
	}
}

// Sift reads the whole ledger, and drops the records that it has. Grid Engine writes the same line again
// when a job fails to start again, so a line that comes more often than the ledger has it stays that many times.
func (in *Intake) Sift(l *Ledger) error {
	if len(in.Records) == 0 {
		return nil
	}
	held := map[recordKey]int{}
	for record, err := range l.Query(&pb.AccountingRequest{Unstarted: true}) {
		if err != nil {
			return err
		}
		if _, brought := in.holders[record.Job]; brought && len(record.Unstarted) == 0 {
			key := keyOf(accounting.RecordOf(record))
			held[key]++
			if record.LogEntry != nil {
				// The import may be of this cluster's own daily log, which has a start for every run, and no page faults.
				key.started, key.minorFaults = cmp.Or(key.started, key.ended), 0
				held[key]++
			}
		}
		if !record.Namesake {
			in.see(record.Job, holderOf(record))
		}
	}
	in.Records = slices.DeleteFunc(in.Records, func(record *pb.AccountingRecord) bool {
		key := keyOf(accounting.RecordOf(record))
		if held[key] == 0 {
			return false
		}
		held[key]--
		return true
	})
	return nil
}

// MarkNamesakes marks the records whose numbers belong to other jobs here.
func (in *Intake) MarkNamesakes() {
	for _, record := range in.Records {
		known := in.holders[record.Job]
		record.Namesake = known != nil && !slices.ContainsFunc(known, holderOf(record).mayBe)
	}
}
