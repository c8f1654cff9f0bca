package page

import (
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"
	"unicode"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/server/summary"
)

// colours is how many colours the style sheet has for jobs.
const colours = 12

var functions = template.FuncMap{
	"colour":  func(job id.Job) string { return fmt.Sprint("c", job%colours) },
	"words":   func(reason explain.Reason) wording { return wordings[reason] },
	"percent": func(ratio float64) string { return fmt.Sprintf("%.0f%%", 100*ratio) },
	"ratio":   func(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) },
	"ago":     func(t time.Time) string { return span(time.Since(t)) },
	"join":    strings.Join,
	"number":  number, "counted": counted, "span": span, "size": size, "clock": clock, "ahead": ahead, "legible": legible,
}

// wording is a reason for people. Tone is a class of the style sheet.
type wording struct{ Short, Tone, Long string }

var wordings = map[explain.Reason]wording{
	explain.Resources:        {"Resources", "wait", "What it asks for is not free."},
	explain.Priority:         {"Priority", "wait", "The free slots are kept for a job that is ahead of it."},
	explain.Quota:            {"Quota", "wait", "A limit on the job or its owner has been reached."},
	explain.Hold:             {"Held", "idle", "It is on hold."},
	explain.Dependency:       {"Dependency", "idle", "It waits for another job."},
	explain.StartTime:        {"Start time", "idle", "Its start time has not come."},
	explain.Never:            {"Can never run", "bad", "The cluster, as it is configured, could never run it."},
	explain.Error:            {"Error", "bad", "It is in the error state until somebody clears that."},
	explain.DependencyFailed: {"Dependency failed", "bad", "A job that it depends on has failed."},
	summary.Unjudged:         {"Waiting", "idle", "Its own page says why."},
	explain.Running:          {"Running", "good", "It has its slots."},
	explain.Suspended:        {"Suspended", "wait", "It has its slots, and stands still."},
	explain.Completed:        {"Completed", "good", "It ended with status 0."},
	explain.ExitStatus:       {"Failed", "bad", "It ended with a status other than 0."},
	explain.Signal:           {"Signal", "bad", "It died by a signal."},
	explain.TimeLimit:        {"Time limit", "bad", "It ran past its time limit."},
	explain.MemoryLimit:      {"Memory limit", "bad", "It went past its memory limit."},
	explain.CPULimit:         {"CPU limit", "bad", "It went past its limit on CPU time."},
	explain.ScratchLimit:     {"Scratch limit", "bad", "It went past its limit on scratch space."},
	explain.Deleted:          {"Deleted", "idle", "It was deleted."},
	explain.HostLost:         {"Host lost", "bad", "One of its hosts was lost."},
	explain.StartFailed:      {"Start failed", "bad", "It could not be started."},
	explain.SpoolFailed:      {"Spool failed", "bad", "Its node's spool could not hold or keep its files."},
}

// legible replaces what would not show, or would reverse the direction of the text around it. The template escapes the rest.
func legible(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// number writes 6,020.
func number(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

func span(d time.Duration) string {
	d = max(d, 0).Round(time.Second)
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h %02d min", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%d days", d/(24*time.Hour))
}

func size(bytes uint64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%.0f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
}

// clock writes a time in the server's zone, with the day unless that is today.
func clock(t time.Time) string {
	t = t.Local()
	if t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format("15:04")
	}
	return t.Format("2 Jan 15:04")
}

func ahead(t time.Time) string {
	if time.Until(t) < time.Second {
		return "now"
	}
	return "in " + span(time.Until(t))
}
