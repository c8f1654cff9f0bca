// Package listing prints the tables of jobs, queues and hosts, as text and as XML.
package listing

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/client/sge/layout"
	"gridiron/client/sge/status/detail"
	"gridiron/policy/options"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Options is the choice of lines and columns.
type Options struct {
	Layout *layout.Layout
	// ByQueue groups running jobs below their queue instances, and SkipIdle leaves out those where nothing runs.
	ByQueue, SkipIdle bool
	// EachTask unfolds arrays, and EachSlot parallel jobs. SlotUsage adds usage to the latter.
	EachTask, EachSlot, SlotUsage bool
	// Tickets, Urgency and Priorities add columns. Requests adds lines.
	Tickets, Urgency, Priorities, Requests bool
	// NoBinding leaves out what concerns sockets and cores.
	NoBinding bool
	// Resources lists what places offer: those in ResourceNames, or else all.
	Resources     bool
	ResourceNames []string
	// Explain holds the letters of the queue states to give reasons for.
	Explain string
	// QueueWidth is the room for the name of a queue instance.
	QueueWidth int
	// LoadName is a load value to show in place of load_avg.
	LoadName string
	// Definitions are needed with Requests.
	Definitions detail.Definitions
}

// row is one line about a job.
type row struct {
	job *pb.JobStatus
	// run is nil unless the line is of a task that has started.
	run   *pb.RunStatus
	state string
	// priority is nil for tasks that neither run nor are free to start.
	priority *pb.JobPriority
	slots    uint32
	queue    string
	// tasks are those of an array that the line stands for.
	tasks []*pb.Range
	// role is MASTER or SLAVE when each slot has a line. A line that continues another leaves the job's columns blank.
	role      string
	continues bool
}

const master, slave = "MASTER", "SLAVE"

func (r *row) time() *timestamppb.Timestamp { return cmp.Or(r.run.GetStarted(), r.job.Submitted) }

// usage returns that of the whole run, but only on the line of the run's script.
func (r *row) usage() (detail.Usage, bool) {
	if r.run.GetUsage() == nil || r.role == slave || r.queue != jobinfo.Instance(r.run.Allocation.Shares[0]) {
		return detail.Usage{}, false
	}
	return detail.UsageOf(r.run.Usage), true
}

// rank is the order of waiting tasks. Those that are not free to start come last.
func (r *row) rank() uint32 { return cmp.Or(r.priority.GetPlace(), math.MaxUint32) }

func (r *row) taskList() string {
	if len(r.tasks) == 1 && r.tasks[0].First == r.tasks[0].Last {
		return number(r.tasks[0].First)
	}
	return options.FormatTasks(r.tasks)
}

func number[N uint32 | uint64 | int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func decimal(x float64, places int) string { return strconv.FormatFloat(x, 'f', places, 64) }

// runRows has a row for each run, at its first queue instance and with all its slots.
func runRows(jobs []*pb.JobStatus) []row {
	var rows []row
	for _, job := range jobs {
		for _, run := range job.Runs {
			r := row{job: job, run: run, state: detail.RunState(run), priority: job.Priorities, slots: jobinfo.Slots(run.Allocation), queue: jobinfo.Instance(run.Allocation.Shares[0])}
			if job.Array {
				r.tasks = []*pb.Range{taskset.Single(run.Task)}
			}
			rows = append(rows, r)
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(b.priority.GetScore(), a.priority.GetScore()) })
	return rows
}

// rowsByInstance has the rows of what runs in each queue instance.
func rowsByInstance(jobs []*pb.JobStatus, eachSlot bool) map[string][]row {
	rows := map[string][]row{}
	for _, r := range runRows(jobs) {
		for i, share := range r.run.Allocation.Shares {
			r.queue, r.slots = jobinfo.Instance(share), share.Slots
			if eachSlot {
				rows[r.queue] = append(rows[r.queue], slotRows(r, i == 0)...)
			} else {
				rows[r.queue] = append(rows[r.queue], r)
			}
		}
	}
	return rows
}

// slotRows unfolds a share: a line for the script, and one for each slot that the script does not take.
func slotRows(r row, first bool) []row {
	var rows []row
	slaves := int(r.slots)
	r.slots = 1
	if first {
		r.role = master
		rows = append(rows, r)
		if r.run.ScriptTakesSlot || r.run.Allocation.ParallelEnvironment == "" {
			slaves--
		}
	}
	for range slaves {
		r.role, r.continues = slave, len(rows) > 0
		rows = append(rows, r)
	}
	return rows
}

// pendingRows has a row for the tasks of each job that show the same state.
func pendingRows(jobs []*pb.JobStatus) []row {
	rows := make([]row, 0, len(jobs))
	for _, job := range jobs {
		start := len(rows)
		for _, w := range job.Waiting {
			held := jobinfo.Held(w)
			r := row{job: job, slots: job.Slots, state: render.If(w.Failed, "E") + render.If(held, "h") + cmp.Or(render.If(w.Restarted && !w.Failed, "Rq"), "qw")}
			r.priority, r.tasks = render.If(!held && !w.WaitsForTime, job.Priorities), render.If(job.Array, w.Tasks)
			if i := slices.IndexFunc(rows[start:], func(other row) bool { return other.state == r.state }); i >= 0 {
				rows[start+i].tasks = joinRanges(slices.Concat(rows[start+i].tasks, r.tasks))
			} else {
				rows = append(rows, r)
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.rank(), b.rank()) })
	return rows
}

// finishedRows has a row for each job with tasks that have ended.
func finishedRows(records []*pb.AccountingRecord) []row {
	var rows []row
	index := map[uint64]int{}
	for _, e := range records {
		i, seen := index[e.Job]
		if !seen {
			i, index[e.Job] = len(rows), len(rows)
			rows = append(rows, row{state: "z", slots: max(e.Slots, 1), job: &pb.JobStatus{
				Id: e.Job, Name: e.Name, Owner: e.Owner, Submitted: e.Submitted, Priority: e.Priority, Project: e.Project, Department: e.Department, Class: e.Class,
			}})
		}
		if e.Unstarted == nil && (e.Array || e.Task > 0) {
			rows[i].tasks = append(rows[i].tasks, taskset.Single(e.Task))
		}
		// The deletion of a job that is no array is recorded as that of task 1.
		if e.Array || slices.ContainsFunc(e.Unstarted, func(r *pb.Range) bool { return r.Last > 1 }) {
			rows[i].tasks = append(rows[i].tasks, e.Unstarted...)
		}
	}
	for i := range rows {
		rows[i].tasks = joinRanges(rows[i].tasks)
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.job.Id, b.job.Id) })
	return rows
}

// joinRanges sorts ranges and joins neighbours. If there are too many for a set, it returns them as they are.
func joinRanges(tasks []*pb.Range) []*pb.Range {
	set, err := taskset.New(tasks)
	if err != nil {
		return tasks
	}
	return set.Ranges()
}

// lines unfolds arrays if that was asked for, without holding their tasks in memory.
// Each row that it yields is valid only until the next.
func (opt Options) lines(rows []row) iter.Seq[*row] {
	return func(yield func(*row) bool) {
		task := []*pb.Range{taskset.Single(0)}
		for _, r := range rows {
			ranges := r.tasks
			if !opt.EachTask || len(ranges) == 0 {
				if !yield(&r) {
					return
				}
				continue
			}
			r.tasks = task
			for _, span := range ranges {
				for n := span.First; n <= span.Last; n += span.Step {
					task[0].First, task[0].Last = n, n
					if !yield(&r) {
						return
					}
				}
			}
		}
	}
}
