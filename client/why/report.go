package why

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"gridiron/client/cli"
)

// Report is an answer in words. It holds users' text as that came.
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

// teller words one answer.
type teller struct {
	*Answer
	Report
	now time.Time
}

// Report words the answer, with times in the zone of now.
func (a *Answer) Report(now time.Time) Report {
	t := &teller{Answer: a, now: now}
	switch {
	case a.Summary != nil:
		t.tellArray()
	case a.Wait != nil:
		t.tellWait()
	case a.Run != nil:
		t.tellRun()
	default:
		t.tellEnding()
	}
	t.tellAttempts()
	t.tellParcels()
	return t.Report
}

func (t *teller) headline(predicate string) {
	subject := fmt.Sprint("Job ", t.Job)
	if t.Task != nil {
		subject = fmt.Sprintf("Task %d of job %d", *t.Task, t.Job)
	}
	t.Headline = fmt.Sprintf("%s (%s) %s.", subject, t.Name, strings.TrimSuffix(predicate, "."))
}

// fact leaves out lines that are empty or end the headline, and says nothing if all do.
func (t *teller) fact(label string, lines ...string) {
	if lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasSuffix(t.Headline, line+".") }); len(lines) > 0 {
		t.Facts = append(t.Facts, Fact{label, lines})
	}
}

func (t *teller) advise(format string, args ...any) {
	if advice := fmt.Sprintf(format, args...); !slices.Contains(t.Advice, advice) {
		t.Advice = append(t.Advice, advice)
	}
}

// native names the job or task to a gridiron command.
func (t *teller) native() string {
	if t.Task == nil {
		return fmt.Sprint(t.Job)
	}
	return fmt.Sprintf("%d.%d", t.Job, *t.Task)
}

// classic names it to a command of its own dialect.
func (t *teller) classic() string {
	switch {
	case t.Requisitioned && t.Task != nil:
		return fmt.Sprintf("'%d[%d]'", t.Job, *t.Task)
	case t.Requisitioned && t.Summary != nil:
		return fmt.Sprintf("'%d[]'", t.Job)
	}
	return t.native()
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
