package workload

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"gridiron/client/cli"
	"gridiron/policy/simulate"
)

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
}

// Report sums up the outcomes of Jobs.
func (w *Workload) Report(outcomes []simulate.Outcome) *Report {
	r := &Report{LeftOut: w.leftOut, Users: map[string]*Figures{}}
	for i, job := range w.jobs {
		user := cmp.Or(r.Users[job.User.Name], &Figures{})
		r.Users[job.User.Name] = user
		user.add(job, outcomes[i])
		r.add(job, outcomes[i])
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
	if r.LeftOut > 0 {
		fmt.Fprintf(table, "\nRecords left out, as they tell too little of a run: %d\n", r.LeftOut)
	}
	return table.Flush()
}
