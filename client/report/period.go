// Package report prints what has run: the ended jobs for `gridiron history`, and a period's sums for `gridiron report`.
package report

import (
	"errors"
	"strconv"
	"time"
)

// Span is a stretch of time that has been named, such as a day. For a moment, Start and End are equal.
type Span struct{ Start, End time.Time }

var errNoTime = errors.New("write 2026-03, 2026-03-31, '2026-03-31 14:30', today, yesterday, or an age such as 30m, 12h, 7d or 4w")

// ParseSpan reads a month, a day, a moment or an age, in the zone of now.
func ParseSpan(text string, now time.Time) (Span, error) {
	switch text {
	case "today":
		text = now.Format(time.DateOnly)
	case "yesterday":
		text = now.AddDate(0, 0, -1).Format(time.DateOnly)
	}
	for _, form := range []struct {
		layout       string
		months, days int
	}{
		{monthLayout, 1, 0}, {time.DateOnly, 0, 1},
		{"2006-01-02 15:04", 0, 0}, {"2006-01-02T15:04", 0, 0}, {time.DateTime, 0, 0}, {"2006-01-02T15:04:05", 0, 0}, {time.RFC3339, 0, 0},
	} {
		if start, err := time.ParseInLocation(form.layout, text, now.Location()); err == nil && start.Year() > 1 {
			return Span{start, start.AddDate(0, form.months, form.days)}, nil
		}
	}
	return parseAge(text, now)
}

var ageUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour}

func parseAge(text string, now time.Time) (Span, error) {
	const oldest = 200 * 365 * 24 * time.Hour
	last := max(len(text)-1, 0)
	count, err := strconv.ParseUint(text[:last], 10, 32)
	unit := ageUnits[text[last:]]
	if err != nil || unit == 0 || time.Duration(count) > oldest/unit {
		return Span{}, errNoTime
	}
	then := now.Add(-time.Duration(count) * unit)
	return Span{then, then}, nil
}

const monthLayout = "2006-01"

// ParseMonth reads a month, or the word this or last.
func ParseMonth(text string, now time.Time) (Span, error) {
	switch text {
	case "this":
		text = now.Format(monthLayout)
	case "last":
		text = now.AddDate(0, 0, -now.Day()).Format(monthLayout)
	}
	if _, err := time.Parse(monthLayout, text); err != nil {
		return Span{}, errors.New("write a month such as 2026-03, this or last")
	}
	return ParseSpan(text, now)
}
