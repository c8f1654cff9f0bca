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
	"health":  func(health summary.Health) wording { return healthWordings[health] },
	"percent": func(ratio float64) string { return fmt.Sprintf("%.0f%%", 100*ratio) },
	"ago":     func(t time.Time) string { return span(time.Since(t)) },
	"number":  number, "counted": counted, "span": span, "size": size, "clock": clock, "ahead": ahead, "legible": legible,
	"ratio": ratio, "spans": spans, "queueStates": queueStates,
}

func ratio(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

// textSpan is a piece of a sentence.
type textSpan struct {
	Text string
	Code bool
}

// spans takes a sentence apart at its backquotes.
func spans(sentence string) (pieces []textSpan) {
	for i, text := range strings.Split(sentence, "`") {
		pieces = append(pieces, textSpan{text, i%2 == 1})
	}
	return pieces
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
