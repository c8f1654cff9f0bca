// Package accounting filters accounting records, and converts them to and from the lines of Grid Engine's accounting file.
package accounting

import (
	"cmp"
	"fmt"
	"math"
	"strings"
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

	Submitted, Started, Ended Time

	Failed     Failure
	ExitStatus int64

	// Seconds.
	Wallclock                         int64
	UserTime, SystemTime, CPU, IOWait float64
	// Gigabyte-seconds, gigabytes and bytes.
	Memory, IO, PeakMemory float64

	// The rest of getrusage(2). MaxRSS is in kilobytes.
	MaxRSS, BlocksIn                              float64
	SharedText, SharedMemory, UnsharedData, Stack int64
	MinorFaults, MajorFaults, Swaps, BlocksOut    int64
	MessagesSent, MessagesReceived, Signals       int64
	VoluntarySwitches, InvoluntarySwitches        int64

	AdvanceReservation          int64
	AdvanceReservationSubmitted Time

	// Only the lines of Univa and Open Cluster Scheduler have the rest. Elapsed is in seconds, and the two peaks are in bytes.
	Class, DeletedBy, SubmitHost, Directory, SubmitCommand, BoundCores string
	Elapsed, PeakRSS, PeakPSS                                          float64
	IOOperations                                                       int64
}

// Time is a moment in a record. The zero Time stands for never.
type Time struct{ micros int64 }

func timeOf(t *timestamppb.Timestamp) Time { return Time{t.AsTime().UnixMicro()} }

func (t Time) IsZero() bool { return t.micros == 0 }

// Unix gives whole seconds since 1970, or 0 for never.
func (t Time) Unix() int64 { return t.micros / 1e6 }

func (t Time) Local() time.Time { return time.UnixMicro(t.micros) }

func (t Time) proto() *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t.Local())
}

// RunTime is the seconds from the start to the end, with their fraction.
func (r *Record) RunTime() float64 {
	if r.Started.IsZero() {
		return 0
	}
	return max(0, r.Ended.Local().Sub(r.Started.Local()).Seconds())
}

func RecordOf(e *pb.AccountingRecord) *Record {
	usage := e.GetUsage()
	r := &Record{
		Queue: e.Queue, Host: e.Host, Group: e.Group, Owner: e.Owner, Name: string(e.Name), Account: e.Account,
		Category: cmp.Or(e.Category, None), Project: cmp.Or(e.Project, None), Department: cmp.Or(e.Department, None),
		ParallelEnvironment: cmp.Or(e.ParallelEnvironment, None), Launch: cmp.Or(e.Launch, None),

		Job: int64(e.Job), Task: int64(e.Task), Slots: int64(e.Slots), Priority: int64(e.Priority),
		Submitted: timeOf(e.Submitted), Started: timeOf(e.Started), Ended: timeOf(e.Ended),
		AdvanceReservation: int64(e.Reservation), Failed: FailureOf(e), ExitStatus: int64(e.Verdict.GetExitStatus()),

		UserTime: usage.GetUserTime().AsDuration().Seconds(), SystemTime: usage.GetSystemTime().AsDuration().Seconds(),
		Memory: usage.GetMemoryByteSeconds() / Gigabyte, PeakMemory: float64(usage.GetPeakMemoryBytes()),
		IO:     float64(usage.GetBlocksIn()+usage.GetBlocksOut()) * block / Gigabyte,
		MaxRSS: float64(usage.GetMaxRssBytes()) / kilobyte,

		MinorFaults: int64(usage.GetMinorFaults()), MajorFaults: int64(usage.GetMajorFaults()),
		BlocksIn: float64(usage.GetBlocksIn()), BlocksOut: int64(usage.GetBlocksOut()),
		VoluntarySwitches: int64(usage.GetVoluntarySwitches()), InvoluntarySwitches: int64(usage.GetInvoluntarySwitches()),

		Class: e.Class, SubmitHost: e.SubmitHost, Directory: string(e.Directory), BoundCores: e.BoundCores, PeakRSS: float64(usage.GetPeakMemoryBytes()),
	}
	r.CPU, r.Elapsed, r.PeakPSS = r.UserTime+r.SystemTime, r.RunTime(), r.PeakRSS
	if held := e.ReservedUsage; held != nil {
		r.CPU, r.Memory, r.PeakMemory = held.UserTime.AsDuration().Seconds(), held.MemoryByteSeconds/Gigabyte, float64(held.PeakMemoryBytes)
	}
	if !r.Started.IsZero() {
		r.Wallclock = max(0, r.Ended.Unix()-r.Started.Unix())
	}
	if e.Verdict.GetCause() == pb.Cause_CAUSE_DELETED {
		r.DeletedBy = e.Verdict.Requester
	}
	if line := e.Line; line != nil {
		r.Wallclock, r.Elapsed, r.SubmitCommand = line.Wallclock, cmp.Or(line.Elapsed, r.Elapsed), string(line.SubmitCommand)
		r.IO, r.IOWait, r.IOOperations, r.PeakRSS, r.PeakPSS = line.Io, line.IoWait, line.IoOperations, line.PeakRss, line.PeakPss
	}
	return r
}

// Proto is the reverse of RecordOf, as far as a line has the facts.
func (r *Record) Proto() *pb.AccountingRecord {
	verdict, disposition := r.Failed.verdict(uint32(r.ExitStatus))
	if deleter := unlessNone(r.DeletedBy); deleter != "" {
		verdict.Cause, verdict.Requester, verdict.Detail = pb.Cause_CAUSE_DELETED, deleter, "deleted by "+deleter
	}
	return &pb.AccountingRecord{
		Queue: r.Queue, Host: r.Host, Group: r.Group, Owner: r.Owner, Name: []byte(r.Name), Account: r.Account,
		Category: unlessNone(r.Category), Project: unlessNone(r.Project), Department: unlessNone(r.Department),
		ParallelEnvironment: unlessNone(r.ParallelEnvironment), Launch: unlessNone(r.Launch),

		Job: uint64(r.Job), Task: uint32(r.Task), Slots: uint32(r.Slots), Priority: int32(r.Priority),
		Submitted: r.Submitted.proto(), Started: r.Started.proto(), Ended: r.Ended.proto(),
		Verdict: verdict, Disposition: disposition, Reservation: uint64(r.AdvanceReservation),
		Class: unlessNone(r.Class), SubmitHost: unlessNone(r.SubmitHost), Directory: []byte(unlessNone(r.Directory)), BoundCores: unlessNone(r.BoundCores),

		Line: &pb.AccountingLine{
			Failed: int64(r.Failed), Wallclock: r.Wallclock, Elapsed: r.Elapsed, SubmitCommand: []byte(unlessNone(r.SubmitCommand)),
			Io: r.IO, IoWait: r.IOWait, IoOperations: r.IOOperations, PeakRss: r.PeakRSS, PeakPss: r.PeakPSS,
		},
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

func durationOf(seconds float64) *durationpb.Duration {
	return durationpb.New(time.Duration(seconds * float64(time.Second)).Round(time.Microsecond))
}

// Cores writes the cores that a run has on a host, each as SOCKET,CORE.
func Cores(d *pb.Devices) string {
	perSocket, cores := cmp.Or(d.CoresPerSocket, math.MaxUint32), make([]string, len(d.Cores))
	for i, core := range d.Cores {
		cores[i] = fmt.Sprint(core/perSocket, ",", core%perSocket)
	}
	return strings.Join(cores, ":")
}
