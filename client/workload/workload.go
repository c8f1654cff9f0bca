// Package workload reads what a cluster has run as jobs to simulate, and sums up how they fared.
package workload

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"gridiron/client/cli"
	"gridiron/client/history"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/policy/simulate"
	"gridiron/proto/pb"
)

const timeLimit, anyEnvironment = "h_rt", "*"

type Workload struct {
	jobs []simulate.Job
	// leftOut counts the records that tell too little to be replayed.
	leftOut int
}

// Jobs returns the jobs in the order of their submission.
func (w *Workload) Jobs() []simulate.Job {
	slices.SortStableFunc(w.jobs, func(a, b simulate.Job) int { return a.Submitted.Compare(b.Submitted) })
	return w.jobs
}

// Flatten keeps of each request what means something on simulate.Uniform: slots, time limit and priority.
func (w *Workload) Flatten() {
	for i, job := range w.jobs {
		flat := &pb.JobSpec{Priority: job.Spec.Priority, Hard: &pb.ResourceRequest{}}
		flat.Hard.Resources = slices.DeleteFunc(job.Spec.Hard.Resources, func(r *pb.Resource) bool { return r.Name != timeLimit })
		if asked := job.Spec.Parallelism; asked != nil {
			flat.Parallelism = parallel("mpi", asked.Slots[0].First)
		}
		w.jobs[i].Spec = flat
	}
}

func parallel(environment string, slots uint32) *pb.Parallelism {
	return &pb.Parallelism{Environment: environment, Slots: []*pb.Range{{First: slots, Last: slots, Step: 1}}}
}

// ReadAccounting adds the runs in an accounting file, or in a folder of daily files.
func (w *Workload) ReadAccounting(path string) error {
	past := history.History{Limit: math.MaxInt}
	err := past.Read(path)
	for _, record := range past.Records {
		w.Add(record)
	}
	return err
}

// Add makes a job of a run, with the slots that the run had. It skips the record of a remote launch.
func (w *Workload) Add(e *pb.AccountingRecord) {
	if e.Launch != "" {
		return
	}
	spec, environment, err := readCategory(e.Category)
	runs := e.Ended.AsTime().Sub(e.Started.AsTime())
	if err != nil || e.Submitted == nil || e.Started == nil || runs < 0 || e.Slots == 0 {
		w.leftOut++
		return
	}
	spec.Project, spec.Priority = e.Project, e.Priority
	if e.ParallelEnvironment != "" || e.Slots > 1 {
		spec.Parallelism = parallel(cmp.Or(environment, e.ParallelEnvironment, anyEnvironment), e.Slots)
	}
	user := &pb.User{Name: e.Owner, Group: e.Group, Groups: []string{e.Group}}
	w.jobs = append(w.jobs, simulate.Job{Submitted: e.Submitted.AsTime(), User: user, Spec: spec, Runs: runs})
}

// readCategory recovers a job's request from its category. A category looks like qsub's options,
// but also has some of its own, such as -U, which do not affect where the job runs.
func readCategory(category string) (spec *pb.JobSpec, environment string, err error) {
	spec = &pb.JobSpec{Hard: &pb.ResourceRequest{}, Soft: &pb.ResourceRequest{}}
	request, words := spec.Hard, strings.Fields(category)
	for i := 0; i+1 < len(words) && err == nil; i++ {
		switch value := words[i+1]; words[i] {
		case "-scope":
			// Open Cluster Scheduler lists what only the master or the slaves ask for last.
			if value != "global" {
				request = &pb.ResourceRequest{}
			}
		case "-soft":
			request = spec.Soft
		case "-l":
			request.Resources, err = options.ParseResources(value)
		case "-q":
			request.Queues = pattern.List(value)
		case "-masterq":
			spec.MasterQueues = pattern.List(value)
		case "-pe":
			environment = value
		}
	}
	return spec, environment, err
}

// The fields of the Standard Workload Format, counted from 1. An unknown value is -1.
const (
	swfSubmitted     = 2
	swfRunTime       = 4
	swfProcessors    = 5
	swfAskedFor      = 8
	swfRequestedTime = 9
	swfUser          = 12
	swfGroup         = 13
	swfFields        = 18
)

// ReadSWF adds the jobs of a trace in the Standard Workload Format.
func (w *Workload) ReadSWF(path string) error {
	var start int64
	return cli.EachLine(path, func(line string) error {
		data, comment, _ := strings.Cut(line, ";")
		if data == "" {
			// The trace's real date matters to calendars. Any other comment leaves start as it is.
			_, _ = fmt.Sscanf(comment, " UnixStartTime: %d", &start)
			return nil
		}
		words := strings.Fields(data)
		if len(words) != swfFields {
			return fmt.Errorf("a job has %d fields with blanks between, and this line has %d", swfFields, len(words))
		}
		var field [swfFields + 1]int64
		for _, i := range []int{swfSubmitted, swfRunTime, swfProcessors, swfAskedFor, swfRequestedTime, swfUser, swfGroup} {
			number, err := strconv.ParseFloat(words[i-1], 64)
			if err != nil || !(math.Abs(number) <= math.MaxInt32) {
				return fmt.Errorf("field %d is %.40q, which is not a number up to %d", i, words[i-1], math.MaxInt32)
			}
			field[i] = int64(number)
		}
		slots := field[swfAskedFor]
		if slots <= 0 {
			slots = field[swfProcessors]
		}
		if min(slots, field[swfRunTime], field[swfRequestedTime]) <= 0 || field[swfSubmitted] < 0 {
			w.leftOut++
			return nil
		}
		limit, group := time.Duration(field[swfRequestedTime])*time.Second, fmt.Sprint("group", field[swfGroup])
		request := &pb.ResourceRequest{Resources: []*pb.Resource{{Name: timeLimit, Value: fmt.Sprint(field[swfRequestedTime])}}}
		job := simulate.Job{
			Submitted: time.Unix(start+field[swfSubmitted], 0),
			User:      &pb.User{Name: fmt.Sprint("user", field[swfUser]), Group: group, Groups: []string{group}},
			Spec:      &pb.JobSpec{Hard: request},
			Runs:      min(time.Duration(field[swfRunTime])*time.Second, limit),
		}
		if slots > 1 {
			job.Spec.Parallelism = parallel(anyEnvironment, uint32(slots))
		}
		w.jobs = append(w.jobs, job)
		return nil
	})
}

// Figures sum up the jobs that started, and count the others.
type Figures struct {
	Jobs         int     `json:"jobs"`
	MeanSlowdown float64 `json:"mean_bounded_slowdown"`
	MeanWait     float64 `json:"mean_wait_seconds"`
	MaxWait      float64 `json:"max_wait_seconds"`
	NeverStarted int     `json:"never_started"`
}

func (f *Figures) add(job simulate.Job, outcome simulate.Outcome) {
	if !outcome.Started {
		f.NeverStarted++
		return
	}
	f.Jobs++
	f.MeanSlowdown += (simulate.BoundedSlowdown(outcome.Wait, job.Runs) - f.MeanSlowdown) / float64(f.Jobs)
	f.MeanWait += (outcome.Wait.Seconds() - f.MeanWait) / float64(f.Jobs)
	f.MaxWait = max(f.MaxWait, outcome.Wait.Seconds())
}

// Report says how a workload fared, as a whole and for each user.
type Report struct {
	Figures
	LeftOut int                 `json:"left_out"`
	Users   map[string]*Figures `json:"users"`
	// The rest are 0 unless the site preempts, lists switches, or stops idle hosts.
	Preemptions   int     `json:"preemptions"`
	LostSlotHours float64 `json:"lost_slot_hours"`
	MeanSwitches  float64 `json:"mean_switches"`
	OffHostHours  float64 `json:"off_host_hours"`
}

// Report sums up the outcomes of Jobs.
func (w *Workload) Report(result simulate.Result) *Report {
	r, outcomes, parallel := &Report{LeftOut: w.leftOut, Users: map[string]*Figures{}, OffHostHours: result.OffHostHours}, result.Outcomes, 0
	for i, job := range w.jobs {
		user := cmp.Or(r.Users[job.User.Name], &Figures{})
		r.Users[job.User.Name] = user
		user.add(job, outcomes[i])
		r.add(job, outcomes[i])
		r.Preemptions, r.LostSlotHours = r.Preemptions+outcomes[i].Preemptions, r.LostSlotHours+outcomes[i].LostSlotSeconds/3600
		if job.Spec.Parallelism != nil && outcomes[i].Started {
			parallel++
			r.MeanSwitches += (float64(outcomes[i].Switches) - r.MeanSwitches) / float64(parallel)
		}
	}
	return r
}

// Write prints a table whose last row is the whole.
func (r *Report) Write(to io.Writer) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(name string, f *Figures) {
		fmt.Fprintf(table, "%s\t%d\t%.2f\t%.0f\t%.0f\t%d\t\n", cli.Printable(name), f.Jobs, f.MeanSlowdown, f.MeanWait, f.MaxWait, f.NeverStarted)
	}
	fmt.Fprint(table, "user\tjobs\tmean bounded slowdown\tmean wait, s\tlongest wait, s\tnever started\t\n")
	for _, name := range slices.Sorted(maps.Keys(r.Users)) {
		row(name, r.Users[name])
	}
	row("all users", &r.Figures)
	if r.Preemptions > 0 {
		fmt.Fprintf(table, "\nRuns preempted: %d, which lost %.1f slot-hours\n", r.Preemptions, r.LostSlotHours)
	}
	if r.MeanSwitches > 0 {
		fmt.Fprintf(table, "\nSwitches of a parallel job, on average: %.2f\n", r.MeanSwitches)
	}
	if r.OffHostHours > 0 {
		fmt.Fprintf(table, "\nHours that hosts were powered off, added up: %.1f\n", r.OffHostHours)
	}
	if r.LeftOut > 0 {
		fmt.Fprintf(table, "\nRecords left out, as they tell too little of a run: %d\n", r.LeftOut)
	}
	return table.Flush()
}
