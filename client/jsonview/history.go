package jsonview

import (
	"time"

	"gridiron/client/render"
	"gridiron/policy/explain"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

type History struct {
	Jobs []EndedJob `json:"jobs"`
	// More says that the limit has left earlier jobs out.
	More bool `json:"more"`
}

// EndedJob is a job, a whole array, or a task. An array's outcome, exit status and place are those of one task with the outcome that matters most.
type EndedJob struct {
	Job       uint64      `json:"job"`
	Task      *uint32     `json:"task,omitzero"`
	Unstarted []Range     `json:"unstarted_tasks,omitempty"`
	Array     *EndedArray `json:"array,omitzero"`
	Name      string      `json:"name"`
	Owner     string      `json:"owner"`
	Project   string      `json:"project,omitzero"`
	Queue     string      `json:"queue,omitzero"`
	Hosts     []string    `json:"hosts,omitempty"`
	Slots     uint32      `json:"slots"`

	Outcome    string  `json:"outcome"`
	Summary    string  `json:"summary"`
	ExitStatus *uint32 `json:"exit_status,omitzero"`
	Signal     uint32  `json:"signal,omitzero"`

	Submitted   time.Time `json:"submitted,omitzero"`
	Started     time.Time `json:"started,omitzero"`
	Ended       time.Time `json:"ended"`
	EarlierRuns uint32    `json:"earlier_runs"`
	Preemptions uint32    `json:"preemptions,omitzero"`

	RunSeconds       float64 `json:"run_seconds"`
	TimeAskedSeconds float64 `json:"time_asked_seconds,omitzero"`
	CPUSeconds       float64 `json:"cpu_seconds"`
	PeakMemoryBytes  uint64  `json:"peak_memory_bytes"`
	MemoryAskedBytes uint64  `json:"memory_asked_bytes,omitzero"`
}

// EndedArray counts the tasks that have ended.
type EndedArray struct {
	Tasks      uint32            `json:"tasks"`
	Outcomes   map[string]uint32 `json:"outcomes"`
	Unfinished bool              `json:"unfinished"`
}

func EndedJobOf(j *pb.EndedJob) EndedJob {
	e := j.Record
	outcome := explain.Verdict(e.Verdict)
	job := EndedJob{
		Job: e.Job, Name: string(e.Name), Owner: e.Owner, Project: e.Project, Queue: e.Queue, Slots: e.Slots,
		Hosts:   render.Map(jobattr.Hosts(jobattr.Allocation(e)), func(host jobattr.Host) string { return host.Name }),
		Outcome: string(outcome), Summary: explain.Cause(e), Signal: e.Verdict.GetSignal(),
		ExitStatus: render.If(e.Started != nil && outcome != explain.StartFailed, new(e.Verdict.GetExitStatus())),
		Submitted:  timeOf(e.Submitted), Started: timeOf(j.Started), Ended: timeOf(j.Ended), EarlierRuns: j.EarlierRuns, Preemptions: j.Preemptions,
		RunSeconds: j.RunTime.AsDuration().Seconds(), TimeAskedSeconds: j.TimeAsked.AsDuration().Seconds(),
		CPUSeconds:      float64(j.CpuTime.GetSeconds()) + float64(j.CpuTime.GetNanos())/1e9,
		PeakMemoryBytes: j.PeakMemoryBytes, MemoryAskedBytes: j.MemoryAskedBytes,
	}
	switch {
	case j.Array:
		job.Array = &EndedArray{Outcomes: map[string]uint32{}, Unfinished: j.Unfinished}
		for _, count := range j.Outcomes {
			job.Array.Tasks, job.Array.Outcomes[count.Outcome] = job.Array.Tasks+count.Tasks, count.Tasks
		}
	case e.Array && e.Unstarted != nil:
		job.Unstarted = render.Map(e.Unstarted, rangeOf)
	case e.Array || e.Task > 0:
		job.Task = &e.Task
	}
	return job
}
