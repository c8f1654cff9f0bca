package calendar

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
)

func read(t rapid.TB, year, week string) *Calendar {
	t.Helper()
	dates, err := ParseYear(year)
	if err != nil {
		t.Fatal(err)
	}
	days, err := ParseWeek(week)
	if err != nil {
		t.Fatal(err)
	}
	return New(dates, days)
}

func TestStates(t *testing.T) {
	for _, test := range []struct {
		year, week, at string // the 1st is a Monday
		want           State
	}{
		{"NONE", "none", "01 12:00:00", Open},
		{"NONE", "mon-fri=6-20", "01 06:00:00", Closed},
		{"NONE", "mon-fri=6-20", "01 20:00:00", Open},
		{"NONE", "mon-fri=6-20", "06 12:00:00", Open},
		{"NONE", "mon=20-6", "01 05:59:59", Closed},
		{"NONE", "mon=20-6", "02 05:00:00", Open},
		{"NONE", "Sat-Mon=SUSPENDED", "07 23:59:59", Suspended},
		{"NONE", "12-18 tue=13-17=on", "02 13:00:00", Open},
		{"NONE", "12-18 tue=13-17=on", "02 17:00:00", Closed},
		{"NONE", "suspended off", "03 00:00:00", Suspended},
		{"NONE", "1-2,8:30:15-24", "03 08:30:14", Open},
		{"1.1.2029=8-9", "off", "01 12:00:00", Open},
		{"1.1.2029=8-9", "off", "02 12:00:00", Closed},
		{"5.5.2001, 24.dec.2028- 02.01.2029=suspended", "NONE", "02 23:59:59", Suspended},
		{"on", "off", "04 12:00:00", Open},
	} {
		at, _ := time.ParseInLocation("2006-01-02 15:04:05", "2029-01-"+test.at, time.FixedZone("", -7*3600))
		if got := read(t, test.year, test.week).At(at); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}

func TestMistakesAreRefused(t *testing.T) {
	for _, text := range []string{
		"someday=off", "mon-mon", "mon=8", "mon=8-8", "mon=8-25", "8:60-9", "1:1:1:1-9", "mon=shut", "mon=1-2=3-4", "off=mon", "mon=", "=off",
		"31.2.2030", "2.1.2030-1.1.2030", "1.1.1969", "1.1.30", strings.Repeat("1-2 ", maxRanges),
	} {
		_, asYear := ParseYear(text)
		if _, asWeek := ParseWeek(text); asYear == nil || asWeek == nil {
			t.Errorf("%.40q gives %v and %v", text, asYear, asWeek)
		}
	}
}

// rule is an entry of whole hours, with a slow and plain meaning.
type rule struct {
	firstDay, lastDay, from, until int
	state                          State
}

// judge gives the state under the rules that name a day, and whether any does.
func judge(rules []rule, day, hour int) (state State, named bool) {
	within := func(n, first, last int) bool {
		return first <= n && n <= last || first > last && (n >= first || n <= last)
	}
	found := map[State]bool{}
	for _, r := range rules {
		if within(day, r.firstDay, r.lastDay) {
			named = true
			found[r.state] = found[r.state] || within(hour, r.from, r.until-1)
		}
	}
	switch {
	case found[Open]:
	case found[Suspended]:
		state = Suspended
	case found[Closed]:
		state = Closed
	}
	return state, named
}

func drawRules(t *rapid.T, days func() (first, last int, text string)) (rules []rule, text string) {
	for range rapid.IntRange(0, 3).Draw(t, "entries") {
		first, last, written := days()
		from := rapid.IntRange(0, 23).Draw(t, "from")
		r := rule{first, last, from, (from + rapid.IntRange(1, 23).Draw(t, "hours")) % 24, State(rapid.IntRange(0, 2).Draw(t, "state"))}
		rules, text = append(rules, r), text+fmt.Sprintf(" %s=%d-%d=%s", written, r.from, r.until, states[r.state])
	}
	return rules, text
}

// The clocks change on 25 March and 28 October 2040, a leap year.
func TestAgreesWithGoingHourByHour(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	seeded.Check(t, func(t *rapid.T) {
		month := rapid.SampledFrom([]time.Month{time.March, time.October, time.December}).Draw(t, "month")
		dates, year := drawRules(t, func() (int, int, string) {
			first := rapid.IntRange(20, 31).Draw(t, "first")
			last := rapid.IntRange(first, 31).Draw(t, "last")
			return first, last, fmt.Sprintf("%d.%d.2040-%d.%.3s.2040", first, month, last, month)
		})
		days, week := drawRules(t, func() (int, int, string) {
			first := rapid.IntRange(0, 6).Draw(t, "first")
			last := (first + rapid.IntRange(1, 6).Draw(t, "more")) % 7
			return first, last, weekdays[first] + "-" + weekdays[last]
		})
		calendar, open := read(t, year, week), true
		from := time.Date(2040, month, rapid.IntRange(20, 31).Draw(t, "day"), rapid.IntRange(0, 23).Draw(t, "hour"), 0, 0, 0, zone)
		for hour := range 200 {
			at := from.Add(time.Duration(hour) * time.Hour)
			want, named := judge(dates, at.Day(), at.Hour())
			if !named || at.Month() != month {
				want, _ = judge(days, int(at.Weekday()), at.Hour())
			}
			open = open && want == Open
			if calendar.At(at) != want || calendar.OpenThroughout(from, at.Add(time.Hour)) != open {
				t.Fatalf("year %q, week %q: from %v, want %v at %v, and open throughout %v", year, week, from, want, at, open)
			}
		}
	})
}

func TestAnyTextIsReadOrRefused(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`(mon|sun|on|off|1\.1\.2030|24|0|7|[-=,: ]){0,9}`).Draw(t, "text")
		year, _ := ParseYear(text)
		week, _ := ParseWeek(text)
		calendar, at := New(year, week), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		if calendar.At(at) != Open && calendar.OpenThroughout(at, at.AddDate(100, 0, 0)) {
			t.Fatalf("%q is open throughout, but not at the start", text)
		}
	})
}

func TestTheNextOpeningIsTheFirstOpenHourAfterAClosedOne(t *testing.T) {
	berlin, _ := time.LoadLocation("Europe/Berlin")
	for _, lines := range [][2]string{{"NONE", "mon-fri=6-20"}, {"20.3.2029-10.4.2029", "sat-sun=suspended"}, {"NONE", "22-5"}} {
		c := read(t, lines[0], lines[1])
		for at := time.Date(2029, 3, 15, 0, 0, 0, 0, berlin); at.Month() < time.May; at = at.Add(7 * time.Hour) {
			want := at.Add(time.Hour)
			for c.At(want) != Open || c.At(want.Add(-time.Hour)) == Open {
				want = want.Add(time.Hour)
			}
			if got := c.NextOpening(at); !got.Equal(want) {
				t.Fatalf("%v after %v: got %v, want %v", lines, at, got, want)
			}
		}
	}
	for _, week := range []string{"NONE", "off"} {
		if got := read(t, "NONE", week).NextOpening(time.Unix(1e9, 0)); !got.IsZero() {
			t.Errorf("%s opens at %v", week, got)
		}
	}
}
