package why

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/policy/explain"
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
func (rep *reporter) fact(label string, lines ...string) {
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasSuffix(rep.Headline, line+".") })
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

// Write prints the report for a terminal.
func (r Report) Write(to io.Writer) error {
	out, width := bufio.NewWriter(to), 0
	cli.Say(out, "%s", r.Headline)
	for _, fact := range r.Facts {
		width = max(width, len(fact.Label))
	}
	if len(r.Facts) > 0 {
		out.WriteByte('\n')
	}
	for _, fact := range r.Facts {
		label := fact.Label
		for _, line := range fact.Lines {
			cli.Say(out, "  %-*s  %s", width, label, line)
			label = ""
		}
	}
	if len(r.Advice) > 0 {
		out.WriteByte('\n')
	}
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
		lines = append(lines, rep.when(e.Ended.AsTime())+render.If(e.Host != "", " on "+e.Host)+", it "+e.describe())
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
