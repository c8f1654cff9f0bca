package status

import (
	"time"

	"gridiron/client/dialect"
	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/policy/jobattr"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// Row is what qstat knows of a job, or of an array's members that are in the same state. Maui's commands show the same.
type Row struct {
	*pb.JobStatus
	ID pbs.ID
	// Members is nil for a job that is no array.
	Members *pb.Range
	// Exactly one of these three is set.
	Run    *pb.RunStatus
	Wait   *pb.WaitingTasks
	Record *pb.AccountingRecord
	// Throttled members are beyond their array's slot limit.
	Throttled bool

	Queue      string
	Processors uint32
	Allocation *pb.Allocation
	// Walltime is 0 for a job without a limit.
	Walltime time.Duration
}

// Rows lists what waits or runs of a job. The status must have the job's spec.
func Rows(job *pb.JobStatus, head string) []Row {
	return render.Map(memberRanges(entryOf(job, head), nil), memberRange.row)
}

// EndedRows lists the job, or the members, that an accounting record is the end of.
func EndedRows(record *pb.AccountingRecord, head string) []Row {
	job := &pb.JobStatus{
		Id: record.Job, Name: record.Name, Owner: record.Owner, User: &pb.User{Group: record.Group}, Submitted: record.Submitted,
		Array: record.Array, Slots: max(record.Slots, 1), Queue: record.EnteredQueue, Left: record.Ended, LastRecord: record,
		Spec: &pb.JobSpec{Account: record.Account, SingleQueue: dialect.WasTorque(record), Hard: &pb.ResourceRequest{Resources: record.Asked}},
	}
	return render.Map(memberRanges(entryOf(job, head), []*pb.AccountingRecord{record}), memberRange.row)
}

func (s memberRange) row() Row {
	seconds, _ := reslist.Time.Amount(s.resources().Value(reslist.Walltime))
	return Row{
		JobStatus: s.JobStatus, ID: s.id, Members: s.tasks, Run: s.run, Wait: s.waiting, Record: s.record, Throttled: s.throttled,
		Queue: s.queue(), Processors: s.processors(), Allocation: s.allocation(), Walltime: time.Duration(min(seconds, longestWalltime)) * time.Second,
	}
}

// longestWalltime is a century, in seconds. Sums of such times still fit in a time.Duration.
const longestWalltime = 100 * 365 * 24 * 3600

// JobName is Job_Name, in which a member has its number.
func (r Row) JobName() string {
	return jobattr.Subject{Member: r.ID.Member, Task: uint32(r.ID.Task)}.Name(r.Name)
}
