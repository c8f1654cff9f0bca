// Package segment packs the few figures of accounting records that histories and reports need.
//
// A record takes some microseconds to decode and to interpret, so ten million of them would take a minute. Its Row takes a
// fiftieth of that. Rows are not sums, so they answer exactly for any period, any filter and any combination of keys.
package segment

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/accounting"
	"gridiron/policy/explain"
	"gridiron/policy/jobattr"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// Row is a run's share of one queue instance, or a launch, or tasks that never started.
type Row struct {
	Sequence, Job, Task               int64
	Flags                             Flags
	Owner, Name, Project, Queue, Host string
	Outcome                           explain.Reason

	// Started equals Ended unless the row has Began.
	Started, Ended Time
	// Waited is 0 unless the row has FirstStart.
	Waited time.Duration

	// These are the share's own. A launch has only CPU.
	Slots, GPUs  int64
	CPU, GPUTime time.Duration

	// These are the whole run's, as in explain.Figures.
	RunSlots                int64
	RunCPU, Wall, TimeAsked time.Duration
	PeakMemory, MemoryAsked int64
}

// Flags say what a Row is.
type Flags int64

const (
	Launch Flags = 1 << iota
	Unstarted
	// Final is on the first row of a record after which its tasks were over.
	Final
	// Further is on the rows of a record after its first.
	Further
	Requeued
	Array
	Namesake
	Began
	FirstStart
	GPUsMeasured
	// Running is never stored.
	Running
)

// Is reports whether the row has any of the flags.
func (r *Row) Is(flags Flags) bool { return r.Flags&flags != 0 }

// Time is in nanoseconds since 1970.
type Time int64

// Never is later than any time in a Row.
const Never Time = 1 << 62

// TimeOf brings a time that is out of range, as an import may have, to 0 or to just before Never.
func TimeOf(stamp *timestamppb.Timestamp) Time {
	const lastSecond = int64(Never)/1e9 - 1
	return Time(min(max(stamp.GetSeconds(), 0), lastSecond)*1e9 + int64(min(max(stamp.GetNanos(), 0), 1e9-1)))
}

func (t Time) Proto() *timestamppb.Timestamp { return timestamppb.New(time.Unix(0, int64(t))) }

func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t - earlier) }

// AppendRows adds a record's rows. An event of the daily log has none.
func AppendRows(rows []Row, record *pb.AccountingRecord) []Row {
	if accounting.IsEvent(record) {
		return rows
	}
	row := Row{
		Sequence: int64(record.Sequence), Job: int64(record.Job), Task: int64(record.Task), Flags: flagsOf(record),
		Owner: record.Owner, Name: string(record.Name), Project: record.Project, Queue: cmp.Or(record.Queue, record.EnteredQueue), Host: record.Host,
		Outcome: explain.Verdict(record.Verdict), Ended: TimeOf(record.Ended),
		CPU: record.Usage.GetUserTime().AsDuration() + record.Usage.GetSystemTime().AsDuration(),
	}
	row.Started = min(TimeOf(cmp.Or(record.Started, record.Ended)), row.Ended) // the clock may have been set back
	if row.Is(Launch | Unstarted) {
		return append(rows, row)
	}
	if row.Is(FirstStart) {
		row.Waited = max(0, row.Started.Sub(TimeOf(cmp.Or(record.EarliestStart, record.Submitted))))
	}
	figures := explain.FiguresOf(record)
	row.RunCPU, row.Wall, row.TimeAsked = figures.CPU, max(figures.Wall, 0), figures.TimeAsked
	row.PeakMemory, row.MemoryAsked = int64(min(figures.PeakMemory, 1<<62)), int64(min(figures.MemoryAsked, 1<<62))
	return appendShares(rows, row, record)
}

func flagsOf(record *pb.AccountingRecord) (flags Flags) {
	set := func(flag Flags, holds bool) {
		if holds {
			flags |= flag
		}
	}
	// An imported record shows only by its task number that it is of an array, and only by its job's starts that it is of a rerun.
	array := record.Array || record.Task > 0
	restarted := record.Restarted || !array && record.Starts > 1
	set(Launch, record.Launch != "")
	set(Unstarted, len(record.Unstarted) > 0)
	set(Final, explain.Final(record))
	set(Requeued, record.Disposition == pb.Disposition_DISPOSITION_REQUEUED)
	set(Array, array)
	set(Namesake, record.Namesake)
	set(Began, record.Started != nil)
	set(FirstStart, record.Started != nil && record.Submitted != nil && record.Launch == "" && !restarted)
	set(GPUsMeasured, record.Usage.GetGpuTime() != nil)
	return flags
}

// appendShares divides what was measured for a whole run among its shares: processor time by their slots, and GPU time by their GPUs.
func appendShares(rows []Row, run Row, record *pb.AccountingRecord) []Row {
	shares := jobattr.Allocation(record).GetShares()
	if len(shares) == 0 {
		shares = []*pb.Share{{Queue: run.Queue, Slots: record.Slots}}
	}
	gpus, allGPUs := gpusOf(record)
	for _, share := range shares {
		run.RunSlots += int64(share.Slots)
	}
	for i, share := range shares {
		row := run
		row.Queue, row.Host, row.Slots, row.GPUs = share.Queue, share.Host, int64(share.Slots), gpus[share.Host]
		delete(gpus, share.Host) // they count at the host's first share
		row.GPUTime = part(record.Usage.GetGpuTime().AsDuration(), row.GPUs, allGPUs)
		if i > 0 {
			row.Flags, row.CPU = row.Flags&^Final|Further, 0
		}
		// If launches have records, those say what the other hosts have used.
		if record.Launched == nil && len(shares) > 1 {
			row.CPU = part(run.CPU, row.Slots, run.RunSlots)
		}
		rows = append(rows, row)
	}
	return rows
}

func part(whole time.Duration, some, all int64) time.Duration {
	return time.Duration(float64(whole) * float64(some) / float64(max(all, 1)))
}

// gpusOf counts a run's GPUs by host. A record that names none, as an imported one, had those that it asked for.
func gpusOf(record *pb.AccountingRecord) (byHost map[string]int64, all int64) {
	add := func(host string, count int64) {
		if byHost == nil {
			byHost = map[string]int64{}
		}
		byHost[host], all = byHost[host]+count, all+count
	}
	for _, devices := range record.Allocation.GetDevices() {
		if devices.Gpus != nil {
			add(devices.Host, int64(len(slices.Compact(slices.Clone(devices.Gpus)))))
		}
	}
	if all == 0 && record.Allocation.GetDevices() == nil {
		if asked, err := strconv.ParseUint(cmp.Or(explain.AskedOf(record).Plain().Value(reslist.GPU), "0"), 10, 16); err == nil && asked > 0 {
			add(record.Host, int64(asked))
		}
	}
	return byHost, all
}
