package jsonview

import (
	"time"

	"gridiron/client/render"
	"gridiron/proto/pb"
)

const blockBytes = 512

type Record struct {
	Sequence            uint64    `json:"sequence"`
	Job                 uint64    `json:"job"`
	Task                *uint32   `json:"task,omitzero"`
	Launch              string    `json:"launch,omitzero"`
	Unstarted           []Range   `json:"unstarted_tasks,omitempty"`
	Name                string    `json:"name"`
	Owner               string    `json:"owner"`
	Group               string    `json:"group"`
	Project             string    `json:"project,omitzero"`
	Department          string    `json:"department,omitzero"`
	Account             string    `json:"account,omitzero"`
	Category            string    `json:"category,omitzero"`
	Priority            int32     `json:"priority"`
	Queue               string    `json:"queue,omitzero"`
	Host                string    `json:"host,omitzero"`
	ParallelEnvironment string    `json:"parallel_environment,omitzero"`
	Slots               uint32    `json:"slots"`
	Reservation         uint64    `json:"reservation,omitzero"`
	Submitted           time.Time `json:"submitted,omitzero"`
	Started             time.Time `json:"started,omitzero"`
	Ended               time.Time `json:"ended,omitzero"`
	WallclockSeconds    float64   `json:"wallclock_seconds"`
	Verdict
	Disposition string `json:"sequel"`
	Usage       Usage  `json:"usage"`
}

type Verdict struct {
	Cause      string `json:"cause"`
	FailedStep string `json:"failed_step,omitzero"`
	ExitStatus uint32 `json:"exit_status"`
	Signal     uint32 `json:"signal,omitzero"`
	Detail     string `json:"detail,omitzero"`
	CauseHost  string `json:"cause_host,omitzero"`
}

type Usage struct {
	UserSeconds         float64 `json:"user_seconds"`
	SystemSeconds       float64 `json:"system_seconds"`
	CPUSeconds          float64 `json:"cpu_seconds"`
	MemoryBytes         uint64  `json:"memory_bytes"`
	PeakMemoryBytes     uint64  `json:"peak_memory_bytes"`
	MemoryByteSeconds   float64 `json:"memory_byte_seconds"`
	MaxRSSBytes         uint64  `json:"max_rss_bytes"`
	PeakScratchBytes    uint64  `json:"peak_scratch_bytes,omitzero"`
	IOBytes             uint64  `json:"io_bytes"`
	MinorFaults         uint64  `json:"minor_faults"`
	MajorFaults         uint64  `json:"major_faults"`
	VoluntarySwitches   uint64  `json:"voluntary_switches"`
	InvoluntarySwitches uint64  `json:"involuntary_switches"`
	GPUUsage
}

// GPUUsage leaves out what was not measured.
type GPUUsage struct {
	GPUSeconds         *float64 `json:"gpu_seconds,omitzero"`
	PeakGPUMemoryBytes uint64   `json:"peak_gpu_memory_bytes,omitzero"`
}

func gpuUsageOf(u *pb.Usage) GPUUsage {
	return GPUUsage{render.If(u.GetGpuTime() != nil, new(u.GetGpuTime().AsDuration().Seconds())), u.GetPeakGpuMemoryBytes()}
}

// Total is the usage of the records that agree in the keys they were grouped by. The other keys are nil.
type Total struct {
	Host                *string `json:"host,omitzero"`
	Queue               *string `json:"queue,omitzero"`
	Group               *string `json:"group,omitzero"`
	Owner               *string `json:"owner,omitzero"`
	Project             *string `json:"project,omitzero"`
	Department          *string `json:"department,omitzero"`
	ParallelEnvironment *string `json:"parallel_environment,omitzero"`
	Slots               *uint32 `json:"slots,omitzero"`

	WallclockSeconds  float64 `json:"wallclock_seconds"`
	UserSeconds       float64 `json:"user_seconds"`
	SystemSeconds     float64 `json:"system_seconds"`
	CPUSeconds        float64 `json:"cpu_seconds"`
	MemoryByteSeconds float64 `json:"memory_byte_seconds"`
	IOBytes           uint64  `json:"io_bytes"`
}

// Range is the numbers First, First + Step, and so on up to Last.
type Range struct {
	First uint32 `json:"first"`
	Last  uint32 `json:"last"`
	Step  uint32 `json:"step"`
}

func RecordOf(e *pb.AccountingRecord) Record {
	record := Record{
		Sequence: e.Sequence, Job: e.Job, Launch: e.Launch, Unstarted: render.Map(e.Unstarted, rangeOf),
		Name: string(e.Name), Owner: e.Owner, Group: e.Group, Project: e.Project, Department: e.Department,
		Account: e.Account, Category: e.Category, Priority: e.Priority,
		Queue: e.Queue, Host: e.Host, ParallelEnvironment: e.ParallelEnvironment, Slots: e.Slots, Reservation: e.Reservation,
		Submitted: timeOf(e.Submitted), Started: timeOf(e.Started), Ended: timeOf(e.Ended),
		Verdict: verdictOf(e.Verdict), Disposition: enumWord(e.Disposition), Usage: UsageOf(e.Usage),
	}
	record.Task = render.If(e.Task > 0 || e.Array && e.Unstarted == nil, &e.Task)
	record.WallclockSeconds = render.If(e.Started != nil && e.Ended != nil, record.Ended.Sub(record.Started).Seconds())
	return record
}

func verdictOf(v *pb.Verdict) Verdict {
	return Verdict{enumWord(v.GetCause()), enumWord(v.GetStep()), v.GetExitStatus(), v.GetSignal(), v.GetDetail(), v.GetHost()}
}

// UsageOf gives usage in seconds and bytes. Absent usage is all zero.
func UsageOf(u *pb.Usage) Usage {
	user, system := u.GetUserTime().AsDuration(), u.GetSystemTime().AsDuration()
	return Usage{
		UserSeconds: user.Seconds(), SystemSeconds: system.Seconds(), CPUSeconds: (user + system).Seconds(),
		MemoryBytes: u.GetMemoryBytes(), PeakMemoryBytes: u.GetPeakMemoryBytes(),
		MemoryByteSeconds: u.GetMemoryByteSeconds(), MaxRSSBytes: u.GetMaxRssBytes(), PeakScratchBytes: u.GetPeakScratchBytes(),
		IOBytes:     (u.GetBlocksIn() + u.GetBlocksOut()) * blockBytes,
		MinorFaults: u.GetMinorFaults(), MajorFaults: u.GetMajorFaults(),
		VoluntarySwitches: u.GetVoluntarySwitches(), InvoluntarySwitches: u.GetInvoluntarySwitches(), GPUUsage: gpuUsageOf(u),
	}
}

func rangeOf(r *pb.Range) Range { return Range{r.First, r.Last, r.Step} }
