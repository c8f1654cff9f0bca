package jsonview

import (
	"cmp"
	"time"

	"gridiron/client/dialect"
	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// Job is a job that has not ended.
type Job struct {
	ID         uint64      `json:"job"`
	Name       string      `json:"name"`
	Owner      string      `json:"owner"`
	Project    string      `json:"project,omitzero"`
	Department string      `json:"department,omitzero"`
	Priority   int32       `json:"priority"`
	Submitted  time.Time   `json:"submitted"`
	SubmitHost string      `json:"submit_host,omitzero"`
	Array      bool        `json:"array"`
	Slots      uint32      `json:"slots"`
	Runs       []Run       `json:"runs"`
	Waiting    []Waiting   `json:"waiting"`
	Priorities *Priorities `json:"standing,omitzero"`
	Request    *Request    `json:"request,omitzero"`

	After       []uint64          `json:"after,omitempty"`
	AfterTasks  []uint64          `json:"after_tasks,omitempty"`
	Before      []uint64          `json:"before,omitempty"`
	BeforeTasks []uint64          `json:"before_tasks,omitempty"`
	Never       bool              `json:"never,omitzero"`
	Obstacles   []Obstacle        `json:"obstacles,omitempty"`
	Errors      []TaskError       `json:"errors,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	Why         *Why              `json:"why,omitzero"`
}

// Run is a task that has started.
type Run struct {
	Task                uint32    `json:"task"`
	State               string    `json:"state"`
	Started             time.Time `json:"started,omitzero"`
	Restarted           bool      `json:"restarted"`
	Holds               []string  `json:"holds"`
	ParallelEnvironment string    `json:"parallel_environment,omitzero"`
	Shares              []Share   `json:"shares"`
	Devices             []Devices `json:"devices,omitempty"`
	Usage               *Usage    `json:"usage,omitzero"`
}

// Share is a run's slots in one queue instance.
type Share struct {
	Queue string `json:"queue"`
	Host  string `json:"host"`
	Slots uint32 `json:"slots"`
}

// Devices are what a run has to itself on one host.
type Devices struct {
	Host  string   `json:"host"`
	GPUs  []uint32 `json:"gpus,omitempty"`
	Cores []uint32 `json:"cores,omitempty"`
	Slots []uint32 `json:"slots,omitempty"`
	// IDs has what the run has of each resource map.
	IDs map[string][]string `json:"ids,omitempty"`
}

func devicesOf(d *pb.Devices) Devices {
	ids := map[string][]string{}
	for _, m := range d.Maps {
		ids[m.Resource] = m.Ids
	}
	return Devices{cmp.Or(d.Host, config.Global), d.Gpus, d.Cores, d.Slots, ids}
}

// Waiting is tasks that wait for the same reasons.
type Waiting struct {
	Tasks         []Range  `json:"tasks"`
	State         string   `json:"state"`
	Restarted     bool     `json:"restarted"`
	Holds         []string `json:"holds"`
	WaitsForJobs  bool     `json:"waits_for_jobs"`
	WaitsForTasks bool     `json:"waits_for_tasks"`
	WaitsForTime  bool     `json:"waits_for_time"`
}

// Request is what a job asks for.
type Request struct {
	Command             string            `json:"command"`
	Arguments           []string          `json:"arguments"`
	Directory           string            `json:"directory,omitzero"`
	Input               []HostPath        `json:"input,omitempty"`
	Output              []HostPath        `json:"output,omitempty"`
	Error               []HostPath        `json:"error,omitempty"`
	Merge               bool              `json:"merge"`
	Tasks               []Range           `json:"tasks,omitempty"`
	TaskConcurrency     uint32            `json:"task_concurrency,omitzero"`
	Hard                ResourceRequest   `json:"hard"`
	Soft                ResourceRequest   `json:"soft"`
	MasterQueues        []string          `json:"master_queues,omitempty"`
	MasterResources     map[string]string `json:"master_resources,omitempty"`
	Slave               ResourceRequest   `json:"slave,omitzero"`
	AllocationRule      string            `json:"allocation_rule,omitzero"`
	Class               string            `json:"class,omitzero"`
	ParallelEnvironment string            `json:"parallel_environment,omitzero"`
	Slots               []Range           `json:"slots,omitempty"`
	NotBefore           time.Time         `json:"not_before,omitzero"`
	Account             string            `json:"account,omitzero"`
	Context             map[string]string `json:"context,omitempty"`
	Rerunnable          *bool             `json:"rerunnable,omitzero"`
	Reservation         uint64            `json:"reservation,omitzero"`
	Checkpoint          string            `json:"checkpoint_environment,omitzero"`
	Share               uint32            `json:"share,omitzero"`
	OverrideTickets     uint32            `json:"override_tickets,omitzero"`
	Deadline            time.Time         `json:"deadline,omitzero"`
	QueueRequest        *QueueRequest     `json:"requisition,omitzero"`
}

// QueueRequest is the queue that a Torque job is in, and the resources that the job has asked for or been given by default.
type QueueRequest struct {
	Queue     string            `json:"queue"`
	Resources map[string]string `json:"resources"`
}

// HostPath is a path for one host. Without a host, it is the path for all the others.
type HostPath struct {
	Host string `json:"host,omitzero"`
	Path string `json:"path"`
}

// ResourceRequest is what a job needs of a place or, if it is soft, prefers.
type ResourceRequest struct {
	Resources map[string]string `json:"resources"`
	Queues    []string          `json:"queues,omitempty"`
}

// Obstacle is one reason why a job does not start.
type Obstacle struct {
	Kind       string   `json:"kind"`
	Reason     string   `json:"reason"`
	Places     []string `json:"places,omitempty"`
	PlaceCount uint32   `json:"place_count"`
	Binds      bool     `json:"binds,omitzero"`
}

// TaskError is why a task is in the error state.
type TaskError struct {
	Task uint32    `json:"task"`
	Time time.Time `json:"time"`
	Verdict
}

// Jobs converts jobs in as much detail as they came with.
func Jobs(jobs []*pb.JobStatus) []Job { return render.Map(jobs, jobOf) }

func jobOf(j *pb.JobStatus) Job {
	return Job{
		ID: j.Id, Name: string(j.Name), Owner: j.Owner, Project: j.Project, Department: j.Department,
		Priority: j.Priority, Submitted: timeOf(j.Submitted), SubmitHost: j.SubmitHost, Array: j.Array, Slots: j.Slots,
		Runs: render.Map(j.Runs, runOf), Waiting: render.Map(j.Waiting, waitingOf), Priorities: prioritiesOf(j.Priorities), Request: requestOf(j.Spec),
		After: jobinfo.Predecessors(j), AfterTasks: j.AfterTasks, Before: jobinfo.Successors(j), BeforeTasks: j.BeforeTasks, Never: j.Never,
		Obstacles: render.Map(j.Obstacles, obstacleOf),
		Errors: render.Map(j.Errors, func(e *pb.TaskError) TaskError {
			return TaskError{e.Task, timeOf(e.Time), verdictOf(e.Verdict)}
		}),
		Environment: variables(j.Environment.GetExported()),
	}
}

func obstacleOf(o *pb.Obstacle) Obstacle {
	return Obstacle{enumWord(o.Kind), o.Reason, o.Places, o.PlaceCount, o.Effect == pb.Obstacle_EFFECT_BINDS}
}

func runOf(r *pb.RunStatus) Run {
	run := Run{
		Task: r.Task, State: "running", Started: timeOf(r.Started), Restarted: r.Restarted, Holds: render.Map(r.Holds, enumWord),
		ParallelEnvironment: r.Allocation.GetParallelEnvironment(),
		Shares:              sharesOf(r.Allocation),
		Devices:             render.Map(r.Allocation.GetDevices(), devicesOf),
	}
	switch {
	case r.Deleted:
		run.State = "deleting"
	case jobinfo.Suspended(r):
		run.State = "suspended"
	}
	if r.Usage != nil {
		run.Usage = new(UsageOf(r.Usage))
	}
	return run
}

func sharesOf(a *pb.Allocation) []Share {
	return render.Map(a.GetShares(), func(s *pb.Share) Share { return Share{s.Queue, s.Host, s.Slots} })
}

func waitingOf(w *pb.WaitingTasks) Waiting {
	state := "ready"
	switch {
	case w.Failed:
		state = "error"
	case jobinfo.Held(w) || w.WaitsForTime:
		state = "held"
	}
	return Waiting{render.Map(w.Tasks, rangeOf), state, w.Restarted, render.Map(w.Holds, enumWord), w.WaitsForJobs, w.WaitsForTasks, w.WaitsForTime}
}

func requestOf(s *pb.JobSpec) *Request {
	if s == nil {
		return nil
	}
	path := func(p *pb.HostPath) HostPath { return HostPath{p.Host, string(p.Path)} }
	return &Request{
		Command: string(s.Command.GetPath()), Arguments: render.Strings(s.Command.GetArguments()),
		Directory: string(s.Files.GetDirectory()), Merge: s.Files.GetMerge(),
		Input: render.Map(s.Files.GetInput(), path), Output: render.Map(jobinfo.Stdout(s.Files), path), Error: render.Map(jobinfo.Stderr(s.Files), path),
		Tasks: render.Map(s.Tasks, rangeOf), TaskConcurrency: s.TaskConcurrency,
		Hard: hardRequestOf(s), Soft: ResourceRequest{valuesOf(s.Soft.GetResources()), s.Soft.GetQueues()}, MasterQueues: s.MasterQueues,
		MasterResources: valuesOf(s.MasterResources), Slave: slaveRequestOf(s), AllocationRule: s.AllocationRule, Class: s.Class,
		ParallelEnvironment: s.Parallelism.GetEnvironment(), Slots: render.Map(s.Parallelism.GetSlots(), rangeOf),
		NotBefore: timeOf(s.NotBefore), Account: s.Account, Context: variables(s.Context), Rerunnable: s.Rerunnable,
		Reservation: s.Reservation, Checkpoint: s.Checkpointing.GetEnvironment(), Share: s.Share, OverrideTickets: s.OverrideTickets, Deadline: timeOf(s.Deadline),
		QueueRequest: queueRequestOf(s),
	}
}

func queueRequestOf(s *pb.JobSpec) *QueueRequest {
	if !dialect.IsTorque(s) {
		return nil
	}
	return &QueueRequest{s.Queue, valuesOf(reslist.Of(s).Shown())}
}

func hardRequestOf(s *pb.JobSpec) ResourceRequest {
	return ResourceRequest{valuesOf(reslist.PerSlot(s)), s.GetHard().GetQueues()}
}

func valuesOf(list reslist.List) map[string]string {
	values := map[string]string{}
	for _, r := range list {
		values[r.Name] = r.Value
	}
	return values
}

func variables(list []*pb.Variable) map[string]string {
	values := make(map[string]string, len(list))
	for _, v := range list {
		values[string(v.Name)] = string(v.Value)
	}
	return values
}

// Priorities is a job's place in the order of waiting jobs, and the parts of its priority.
type Priorities struct {
	Place             uint32  `json:"place,omitzero"`
	Score             float64 `json:"score"`
	RelativePriority  float64 `json:"relative_priority"`
	RelativeUrgency   float64 `json:"relative_urgency"`
	RelativeTickets   float64 `json:"relative_tickets"`
	ResourceUrgency   float64 `json:"resource_urgency"`
	WaitingUrgency    float64 `json:"waiting_urgency"`
	DeadlineUrgency   float64 `json:"deadline_urgency"`
	OverrideTickets   float64 `json:"override_tickets"`
	FunctionalTickets float64 `json:"functional_tickets"`
	ShareTreeTickets  float64 `json:"share_tree_tickets"`
}

func prioritiesOf(s *pb.JobPriority) *Priorities {
	if s == nil {
		return nil
	}
	return &Priorities{
		s.Place, s.Score, s.RelativePriority, s.RelativeUrgency, s.RelativeTickets,
		s.ResourceUrgency, s.WaitingUrgency, s.DeadlineUrgency, s.OverrideTickets, s.FunctionalTickets, s.ShareTreeTickets,
	}
}

func slaveRequestOf(s *pb.JobSpec) ResourceRequest {
	if len(s.SlaveResources)+len(s.SlaveQueues) == 0 {
		return ResourceRequest{}
	}
	return ResourceRequest{valuesOf(s.SlaveResources), s.SlaveQueues}
}
