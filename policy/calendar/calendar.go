// Package calendar says when a queue is open, from the year and week lines of a Grid Engine calendar.
package calendar

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// State is what a calendar does to its queues.
type State uint8

// The states that are written on, off and suspended.
const (
	Open State = iota
	Closed
	Suspended
)

// precedence says which state holds where entries overlap: the first.
var precedence = []State{Open, Suspended, Closed}

const secondsPerDay = 24 * 60 * 60

// span is a range of days or seconds, without its end.
type span struct{ from, until int64 }

// dayPlan holds the parts of a day, in seconds, that are not open.
type dayPlan []period

type period struct {
	span
	state State
}

// dateRange is a run of days, counted from 1970, that the year line gives one plan.
type dateRange struct {
	span
	plan dayPlan
}

// Calendar follows the wall clock, in the time zone of the times that it is given.
type Calendar struct {
	dates []dateRange // in order
	week  [7]dayPlan
	// weekOpen holds if the week line closes nothing.
	weekOpen bool
}

// New makes a calendar. On a day that the year line names, the week line is ignored.
func New(year, week []Entry) *Calendar {
	c := &Calendar{weekOpen: true}
	for day := range c.week {
		c.week[day], _ = planFor(week, int64(day))
		c.weekOpen = c.weekOpen && len(c.week[day]) == 0
	}
	var cuts []int64
	for _, entry := range year {
		for _, days := range entry.days {
			cuts = append(cuts, days.from, days.until)
		}
	}
	cuts = slices.Compact(slices.Sorted(slices.Values(cuts)))
	for i := 1; i < len(cuts); i++ {
		if plan, named := planFor(year, cuts[i-1]); named {
			c.dates = append(c.dates, dateRange{span{cuts[i-1], cuts[i]}, plan})
		}
	}
	return c
}

// planFor merges the entries that name a day.
func planFor(entries []Entry, day int64) (merged dayPlan, named bool) {
	type edge struct {
		at    int64
		state State
		step  int
	}
	var edges []edge
	for _, entry := range entries {
		if slices.ContainsFunc(entry.days, func(days span) bool { return days.from <= day && day < days.until }) {
			for _, hours := range entry.hours {
				edges = append(edges, edge{hours.from, entry.state, 1}, edge{hours.until, entry.state, -1})
			}
		}
	}
	slices.SortFunc(edges, func(a, b edge) int { return cmp.Compare(a.at, b.at) })
	var depth [Suspended + 1]int
	for i := 1; i < len(edges); i++ {
		begin, end := edges[i-1], edges[i]
		depth[begin.state] += begin.step
		winner := slices.IndexFunc(precedence, func(state State) bool { return depth[state] > 0 })
		if begin.at < end.at && winner >= 0 && precedence[winner] != Open {
			merged = append(merged, period{span{begin.at, end.at}, precedence[winner]})
		}
	}
	return merged, len(edges) > 0
}

// planOn gives a day's plan, and the next day on which the queue may not be open.
func (c *Calendar) planOn(day int64) (today dayPlan, next int64) {
	i := sort.Search(len(c.dates), func(i int) bool { return c.dates[i].until > day })
	switch {
	case i == len(c.dates) && c.weekOpen:
		return nil, allDays.until
	case i < len(c.dates) && c.dates[i].from <= day:
		if len(c.dates[i].plan) == 0 {
			return nil, c.dates[i].until
		}
		return c.dates[i].plan, day + 1
	case c.weekOpen:
		return nil, c.dates[i].from
	}
	return c.week[(day+int64(time.Thursday))%7], day + 1
}

// firstNotOpen gives the first state other than Open within a span of wall-clock seconds, or Open if there is none.
func (c *Calendar) firstNotOpen(wall span) State {
	for day := max(wall.from, 0) / secondsPerDay; day*secondsPerDay < wall.until; {
		today, next := c.planOn(day)
		midnight := day * secondsPerDay
		for _, period := range today {
			if midnight+period.from < wall.until && wall.from < midnight+period.until {
				return period.state
			}
		}
		day = next
	}
	return Open
}

// wallClock gives the seconds that a wall clock shows between two times. The zone's offset must not change between them.
func wallClock(from, until time.Time) span {
	_, offset := from.Zone()
	last := until.Add(-time.Nanosecond)
	return span{from.Unix() + int64(offset), last.Unix() + 1 + int64(offset)}
}

// At gives the state at a time.
func (c *Calendar) At(t time.Time) State { return c.firstNotOpen(wallClock(t, t.Add(time.Nanosecond))) }

// OpenThroughout reports whether the calendar is Open all the time from one moment until another.
func (c *Calendar) OpenThroughout(from, until time.Time) bool {
	for from.Before(until) {
		_, end := from.ZoneBounds()
		switch {
		case end.IsZero() || end.After(until):
			end = until
		case !end.After(from): // ZoneBounds can end a leap year a day early
			end = from.Add(min(time.Hour, until.Sub(from)))
		}
		if c.firstNotOpen(wallClock(from, end)) != Open {
			return false
		}
		from = end
	}
	return true
}

// NextOpening is when the calendar next turns Open after a time, or zero if it does not within about a year.
func (c *Calendar) NextOpening(after time.Time) time.Time {
	const daysAhead = 400
	first := wallClock(after, after).from / secondsPerDay
	for day := first; day < first+daysAhead; {
		today, next := c.planOn(day)
		for _, period := range today {
			end := time.Date(1970, time.January, 1+int(day), 0, 0, int(period.until), 0, after.Location())
			if end.After(after) && c.At(end) == Open {
				return end
			}
		}
		day = next
	}
	return time.Time{}
}
