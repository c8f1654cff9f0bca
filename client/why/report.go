package why

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"gridiron/client/cli"
	"gridiron/client/dialect"
	"gridiron/client/render"
	"gridiron/policy/explain"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Report is an answer in words. Users' text in it is not yet escaped; Write does that.
type Report struct {
	// Headline is the answer in one sentence.
	Headline string
	Facts    []Fact
	// Advice is what to do next, as sentences.
	Advice []string
}

// Fact is one or more lines under a label.
type Fact struct {
	Label string
	Lines []string
}

// reporter builds the Report for an Answer. Wait, Run, Ended and Summary each add their part to it.
type reporter struct {
	*Answer
	Report
	now time.Time
}

// Report puts the answer into words, with times in the zone of now.
func (a *Answer) Report(now time.Time) Report {
	rep := &reporter{Answer: a, now: now}
	switch {
	case a.Summary != nil:
		a.Summary.report(rep)
	case a.Wait != nil:
		rep.headline(a.Describe(now))
		rep.fact("Submitted", rep.when(a.Wait.Submitted)+" by "+a.Owner)
		a.Wait.report(rep)
	case a.Run != nil:
		a.Run.report(rep)
	default:
		a.Ended.report(rep)
	}
	reportAttempts(rep)
	reportDeliveries(rep)
	return rep.Report
}

// Describe completes the sentence "The task ...".
func (f Finding) Describe(now time.Time) string {
	switch {
	case f.Wait != nil:
		return describeWait(f, now)
	case f.Run != nil:
		return f.Run.describe()
	}
	return f.Ended.describe()
}

func (rep *reporter) when(at time.Time) string { return formatTime(at, rep.now) }

func (rep *reporter) headline(predicate string) {
	subject := fmt.Sprint("Job ", rep.Job)
	if rep.Task != nil {
		subject = fmt.Sprintf("Task %d of job %d", *rep.Task, rep.Job)
	}
	rep.Headline = fmt.Sprintf("%s (%s) %s.", subject, rep.Name, strings.TrimSuffix(predicate, "."))
}

// fact adds lines under a label. It skips lines that are empty or that repeat the end of the headline, and the label if none is left.
// A figure is kept, since it may equal the headline's by chance.
func (rep *reporter) fact(label string, lines ...string) {
	lines = slices.DeleteFunc(lines, func(line string) bool {
		return strings.IndexFunc(line, unicode.IsDigit) != 0 && strings.HasSuffix(rep.Headline, line+".")
	})
	if len(lines) > 0 {
		rep.Facts = append(rep.Facts, Fact{label, lines})
	}
}

func (rep *reporter) advise(format string, args ...any) {
	if advice := fmt.Sprintf(format, args...); !slices.Contains(rep.Advice, advice) {
		rep.Advice = append(rep.Advice, advice)
	}
}

// nativeID names the job or task as the gridiron command takes it.
func (rep *reporter) nativeID() string {
	if rep.Task == nil {
		return fmt.Sprint(rep.Job)
	}
	return fmt.Sprintf("%d.%d", rep.Job, *rep.Task)
}

// dialectID names the job or task as the commands of the job's own dialect take it.
func (rep *reporter) dialectID() string {
	switch {
	case rep.Torque && rep.Task != nil:
		return fmt.Sprintf("'%d[%d]'", rep.Job, *rep.Task)
	case rep.Torque && rep.Summary != nil:
		return fmt.Sprintf("'%d[]'", rep.Job)
	}
	return rep.nativeID()
}

func (r Report) Write(to io.Writer) error {
	out := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	cli.Say(out, "%s", r.Headline)
	fmt.Fprint(out, render.If(len(r.Facts) > 0, "\n"))
	for _, fact := range r.Facts {
		for i, line := range fact.Lines {
			fmt.Fprintf(out, "  %s\t%s\n", render.If(i == 0, fact.Label), cli.Printable(line))
		}
	}
	fmt.Fprint(out, render.If(len(r.Advice) > 0, "\n"))
	for _, advice := range r.Advice {
		cli.Say(out, "%s", advice)
	}
	return out.Flush()
}

func reportAttempts(rep *reporter) {
	attempts := rep.Attempts
	if rep.Reason == explain.Error && len(attempts) > 0 {
		attempts = attempts[:len(attempts)-1] // the last attempt is the error itself, which the headline has
	}
	var lines []string
	for _, e := range slices.Backward(attempts) {
		// Grid Engine notes no time for a start that has failed.
		when := render.IfElse(e.Ended.GetSeconds() > 0, rep.when(e.Ended.AsTime()), "at an unknown time")
		lines = append(lines, when+render.If(e.Host != "", " on "+e.Host)+", it "+e.describe())
	}
	rep.fact("Earlier", firstLines(lines)...)
}

func reportDeliveries(rep *reporter) {
	var lines, lost []string
	for _, delivery := range rep.Deliveries {
		for _, output := range delivery.Outputs {
			if output.Missing {
				lost = append(lost, fmt.Sprintf("%s:%s: %s", output.Host, output.Path, output.Problem))
			} else {
				lines = append(lines, fmt.Sprintf("%s:%s waits on %s: %s", output.Host, output.Path, delivery.Source, output.Problem))
			}
		}
	}
	rep.fact("Missing", firstLines(lost)...)
	if lost != nil && rep.Reason == explain.Completed {
		rep.Headline = strings.TrimSuffix(rep.Headline, ".") + "; some of its output may be lost."
	}
	rep.fact("Undelivered", firstLines(lines)...)
	if lines == nil {
		return
	}
	if rep.Reason == explain.Completed {
		rep.Headline = strings.TrimSuffix(rep.Headline, ".") + "; some of its output is not yet delivered."
	}
	job := rep.nativeID() + render.If(rep.Summary != nil, fmt.Sprint(".", rep.Deliveries[0].Task))
	rep.advise("Delivery is tried again by itself, so it is enough to mend the cause. Meanwhile `gridiron logs %s` shows the output.", job)
}

// Remarks returns what qstat adds to its own account of holds, obstacles and verdicts.
func (f Finding) Remarks() (remarks []string) {
	if crash := f.culprit(); crash != nil {
		remarks = append(remarks, explain.DescribeCrash(crash))
	}
	if r := f.Run; r != nil {
		remarks = append(remarks, r.silence(), r.idleness(), render.If(r.problem() == hostUnused, "nothing has been started on "+names(r.UnusedHosts)))
	}
	if w := f.Wait; w != nil {
		remarks = append(remarks, w.remarks()...)
	}
	return slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" })
}

func (w *Wait) remarks() []string {
	remarks := firstLines(w.closures())
	// If nothing is known of the other jobs, qstat has already said all that there is.
	if slices.ContainsFunc(w.After, func(p Predecessor) bool { return p.Reason != "" }) {
		for _, line := range w.predecessorLines() {
			remarks = append(remarks, "it waits for "+line)
		}
	}
	for _, remedy := range w.Remedies {
		remarks = append(remarks, "to make it fit, "+dialect.InOwnWords(w.Spec, remedy))
	}
	if w.Estimate == nil {
		return remarks
	}
	remarks = append(remarks, render.If(w.Estimate.AheadCount > 0, "it is queued behind "+jobsAhead(w.Estimate)))
	if start := w.Estimate.Start; start != nil {
		return append(remarks, render.IfElse(w.Several, "its next task", "it")+" should start by "+start.AsTime().Local().Format(time.ANSIC))
	}
	return append(remarks, "its start cannot be foreseen: "+w.whyNoEstimate())
}

// Remarks is Finding.Remarks or, for an array, the remarks of every group. A nil answer has none.
func (a *Answer) Remarks() (remarks []string) {
	if a == nil {
		return nil
	} else if a.Summary == nil {
		return a.Finding.Remarks()
	}
	for _, group := range a.Summary.Groups {
		for _, remark := range group.Remarks() {
			remarks = append(remarks, render.If(group.Run != nil, Tasks([]*pb.Range{taskset.Single(group.Sample)})+": ")+remark)
		}
	}
	return remarks
}
