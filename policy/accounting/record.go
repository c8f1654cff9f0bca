// Package accounting picks endings, and turns them into the lines of the
// classic accounting file and back.
package accounting

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

// None stands for an empty text in a record.
const None = "NONE"

// The units of a record's memory and I/O figures, in bytes.
const (
	Gigabyte = 1 << 30
	kilobyte = 1 << 10
	block    = 512
)

// Record is one line of the classic file. It has room for all that Grid Engine
// writes there, which is both more and less than an ending holds.
type Record struct {
	Queue, Host, Group, Owner, Name, Account, Category string
	Project, Department, ParallelEnvironment, Launch   string

	Job, Task, Slots, Priority int64
	// Seconds since 1970, or 0 for never.
	Submitted, Started, Ended int64

	Failed     Failure
	ExitStatus int64

	// Seconds.
	Wallclock                         int64
	UserTime, SystemTime, CPU, IOWait float64
	// Gigabyte-seconds, gigabytes and bytes.
	Memory, IO, PeakMemory float64

	// The rest of getrusage(2). MaxRSS is in kilobytes.
	MaxRSS, BlocksIn                                  float64
	SharedText, SharedMemory, UnsharedData, Stack     int64
	MinorFaults, MajorFaults, Swaps, BlocksOut        int64
	MessagesSent, MessagesReceived, Signals           int64
	VoluntarySwitches, InvoluntarySwitches            int64
	AdvanceReservation, AdvanceReservationSubmittedAt int64
}

// RecordOf gives the classic view of an ending.
func RecordOf(e *pb.AccountingRecord) *Record {
	usage := e.GetUsage()
	r := &Record{
		Queue: e.Queue, Host: e.Host, Group: e.Group, Owner: e.Owner, Name: string(e.Name), Account: e.Account,
		Category: cmp.Or(e.Category, None), Project: cmp.Or(e.Project, None), Department: cmp.Or(e.Department, None),
		ParallelEnvironment: cmp.Or(e.ParallelEnvironment, None), Launch: cmp.Or(e.Launch, None),

		Job: int64(e.Job), Task: int64(e.Task), Slots: int64(e.Slots), Priority: int64(e.Priority),
		Submitted: e.Submitted.GetSeconds(), Started: e.Started.GetSeconds(), Ended: e.Ended.GetSeconds(),
		AdvanceReservation: int64(e.Reservation), Failed: FailureOf(e), ExitStatus: int64(e.Verdict.GetExitStatus()),

		UserTime: usage.GetUserTime().AsDuration().Seconds(), SystemTime: usage.GetSystemTime().AsDuration().Seconds(),
		Memory: usage.GetMemoryByteSeconds() / Gigabyte, PeakMemory: float64(usage.GetPeakMemoryBytes()),
		IO:     float64(usage.GetBlocksIn()+usage.GetBlocksOut()) * block / Gigabyte,
		MaxRSS: float64(usage.GetMaxRssBytes()) / kilobyte,

		MinorFaults: int64(usage.GetMinorFaults()), MajorFaults: int64(usage.GetMajorFaults()),
		BlocksIn: float64(usage.GetBlocksIn()), BlocksOut: int64(usage.GetBlocksOut()),
		VoluntarySwitches: int64(usage.GetVoluntarySwitches()), InvoluntarySwitches: int64(usage.GetInvoluntarySwitches()),
	}
	r.CPU = r.UserTime + r.SystemTime
	if r.Started != 0 {
		r.Wallclock = max(0, r.Ended-r.Started)
	}
	return r
}

// Proto gives as much of the ending as the record tells.
func (r *Record) Proto() *pb.AccountingRecord {
	verdict, sequel := r.Failed.verdict(uint32(r.ExitStatus))
	return &pb.AccountingRecord{
		Queue: r.Queue, Host: r.Host, Group: r.Group, Owner: r.Owner, Name: []byte(r.Name), Account: r.Account,
		Category: given(r.Category), Project: given(r.Project), Department: given(r.Department),
		ParallelEnvironment: given(r.ParallelEnvironment), Launch: given(r.Launch),

		Job: uint64(r.Job), Task: uint32(r.Task), Slots: uint32(r.Slots), Priority: int32(r.Priority),
		Submitted: moment(r.Submitted), Started: moment(r.Started), Ended: moment(r.Ended),
		Verdict: verdict, Disposition: sequel, Reservation: uint64(r.AdvanceReservation),

		Usage: &pb.Usage{
			UserTime: span(r.UserTime), SystemTime: span(r.SystemTime),
			MemoryByteSeconds: r.Memory * Gigabyte, PeakMemoryBytes: uint64(r.PeakMemory), MaxRssBytes: uint64(r.MaxRSS * kilobyte),
			MinorFaults: uint64(r.MinorFaults), MajorFaults: uint64(r.MajorFaults),
			BlocksIn: uint64(r.BlocksIn), BlocksOut: uint64(r.BlocksOut),
			VoluntarySwitches: uint64(r.VoluntarySwitches), InvoluntarySwitches: uint64(r.InvoluntarySwitches),
		},
	}
}

func given(text string) string {
	if text == None {
		return ""
	}
	return text
}

func moment(seconds int64) *timestamppb.Timestamp {
	if seconds == 0 {
		return nil
	}
	return &timestamppb.Timestamp{Seconds: seconds}
}

func span(seconds float64) *durationpb.Duration {
	return durationpb.New(time.Duration(seconds * float64(time.Second)).Round(time.Microsecond))
}
