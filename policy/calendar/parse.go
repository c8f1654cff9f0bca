package calendar

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridiron/policy/pattern"
)

// Entry is one word of a line: [DAYS][=HOURS][=STATE].
type Entry struct {
	days, hours []span
	state       State
}

const maxRanges = 1000

var (
	allDays = span{0, 1 << 40}

	states   = []string{Open: "on", Closed: "off", Suspended: "suspended"}
	weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"}

	// padding matches the blanks that a continuation line leaves inside an entry.
	padding = pattern.LazyRegexp(` *([,=.:-]) *`)
)

// ParseYear reads entries whose days are dates, such as 24.12.2030-1.jan.2031=8-18=off.
func ParseYear(text string) ([]Entry, error) { return parse(text, dates) }

// ParseWeek reads entries whose days are those of the week, such as mon-fri=20-6=suspended.
func ParseWeek(text string) ([]Entry, error) { return parse(text, daysOfWeek) }

// rangeReader reads FIRST-LAST. For FIRST alone, last is the same and isRange is false.
type rangeReader func(first, last string, isRange bool) ([]span, error)

func parse(text string, days rangeReader) (entries []Entry, err error) {
	if strings.EqualFold(text, "none") {
		return nil, nil
	}
	ranges := 0
	for word := range strings.FieldsSeq(padding().ReplaceAllString(strings.ToLower(text), "$1")) {
		entry, err := parseEntry(word, days)
		if err != nil {
			return nil, err
		}
		ranges += len(entry.days) + len(entry.hours)
		if ranges > maxRanges {
			return nil, fmt.Errorf("a line may have at most %d ranges of days and hours", maxRanges)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func parseEntry(word string, days rangeReader) (entry Entry, err error) {
	entry = Entry{[]span{allDays}, []span{{0, secondsPerDay}}, Closed}
	parts := strings.Split(word, "=")
	if state := slices.Index(states, parts[len(parts)-1]); state >= 0 {
		entry.state, parts = State(state), parts[:len(parts)-1]
	}
	if len(parts) > 0 && strings.Trim(parts[0], "0123456789:,-") != "" {
		entry.days, err = parseList(parts[0], days)
		parts = parts[1:]
	}
	switch {
	case err != nil:
	case len(parts) > 1:
		err = fmt.Errorf("%q is not DAYS=HOURS=STATE, where the state is on, off or suspended", word)
	case len(parts) == 1:
		entry.hours, err = parseList(parts[0], hours)
	}
	return entry, err
}

func parseList(text string, read rangeReader) (all []span, err error) {
	for item := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		spans, err := read(first, last, isRange)
		if err != nil {
			return nil, fmt.Errorf("%q %w", item, err)
		}
		all = append(all, spans...)
	}
	return all, nil
}

// cyclic gives a range within a week or a day, in two parts if it wraps around the end.
func cyclic(from, until, length int64) []span {
	if from < until {
		return []span{{from, until}}
	}
	return []span{{from, length}, {0, until}}
}

func daysOfWeek(first, last string, isRange bool) ([]span, error) {
	from, to := slices.Index(weekdays, first), slices.Index(weekdays, last)
	if from < 0 || to < 0 || isRange && from == to {
		return nil, errors.New("is not a day from mon to sun, or a range of two different ones")
	}
	return cyclic(int64(from), int64(to)+1, 7), nil
}

func dates(first, last string, _ bool) ([]span, error) {
	from, to := date(first), date(last)
	if from < 0 || to < from {
		return nil, errors.New("is not a date, DAY.MONTH.YEAR, or a range from one to a later one")
	}
	return []span{{from, to + 1}}, nil
}

// date counts the days since 1970. It is negative for a bad date.
func date(text string) int64 {
	for _, layout := range []string{"2.1.2006", "2.Jan.2006"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Unix() / secondsPerDay
		}
	}
	return -1
}

func hours(first, last string, _ bool) ([]span, error) {
	from, until := timeOfDay(first), timeOfDay(last)
	if from < 0 || until < 0 || from == until {
		return nil, errors.New("is not a state (on, off, suspended) or a range of two different times, HOUR[:MINUTE[:SECOND]]")
	}
	return cyclic(from, until, secondsPerDay), nil
}

// timeOfDay counts the seconds since midnight. It is negative for a bad time.
func timeOfDay(text string) (seconds int64) {
	unit := int64(60 * 60)
	for field := range strings.SplitSeq(text, ":") {
		number, err := strconv.ParseUint(field, 10, 8)
		seconds += int64(number) * unit
		if err != nil || number >= 60 || unit == 0 || seconds > secondsPerDay {
			return -1
		}
		unit /= 60
	}
	return seconds
}
