// Package accounting filters accounting records, and converts them to and from the lines of Grid Engine's accounting file.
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

// Record is one line of the accounting file. It has all the fields that Grid Engine
// writes there, which are both more and fewer than a pb.AccountingRecord has.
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

// RecordOf gives the line for an accounting record.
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

// Proto is the reverse of RecordOf, as far as a line has the facts.
func (r *Record) Proto() *pb.AccountingRecord {
	verdict, disposition := r.Failed.verdict(uint32(r.ExitStatus))
	return &pb.AccountingRecord{
		Queue: r.Queue, Host: r.Host, Group: r.Group, Owner: r.Owner, Name: []byte(r.Name), Account: r.Account,
		Category: unlessNone(r.Category), Project: unlessNone(r.Project), Department: unlessNone(r.Department),
		ParallelEnvironment: unlessNone(r.ParallelEnvironment), Launch: unlessNone(r.Launch),

		Job: uint64(r.Job), Task: uint32(r.Task), Slots: uint32(r.Slots), Priority: int32(r.Priority),
		Submitted: timestampOf(r.Submitted), Started: timestampOf(r.Started), Ended: timestampOf(r.Ended),
		Verdict: verdict, Disposition: disposition, Reservation: uint64(r.AdvanceReservation),

		Usage: &pb.Usage{
			UserTime: durationOf(r.UserTime), SystemTime: durationOf(r.SystemTime),
			MemoryByteSeconds: r.Memory * Gigabyte, PeakMemoryBytes: uint64(r.PeakMemory), MaxRssBytes: uint64(r.MaxRSS * kilobyte),
			MinorFaults: uint64(r.MinorFaults), MajorFaults: uint64(r.MajorFaults),
			BlocksIn: uint64(r.BlocksIn), BlocksOut: uint64(r.BlocksOut),
			VoluntarySwitches: uint64(r.VoluntarySwitches), InvoluntarySwitches: uint64(r.InvoluntarySwitches),
		},
	}
}

func unlessNone(text string) string {
	if text == None {
		return ""
	}
	return text
}

func timestampOf(seconds int64) *timestamppb.Timestamp {
	if seconds == 0 {
		return nil
	}
	return &timestamppb.Timestamp{Seconds: seconds}
}

func durationOf(seconds float64) *durationpb.Duration {
	return durationpb.New(time.Duration(seconds * float64(time.Second)).Round(time.Microsecond))
}
