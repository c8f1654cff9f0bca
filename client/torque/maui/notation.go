package maui

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/render"
	"gridiron/policy/reslist"
)

const (
	none     = "[NONE]"
	infinity = "INFINITY"
	day      = 24 * time.Hour
)

// span writes 00:28:35 below an hour, 1:58:34 below a day, and then 1:12:00:00.
func span(d time.Duration) string {
	d = d.Truncate(time.Second)
	sign, length := render.If(d < 0, "-"), d.Abs()
	rest := fmt.Sprintf("%02d:%02d", int(length.Minutes())%60, int(length.Seconds())%60)
	switch hours := int(length.Hours()); {
	case length >= day:
		return fmt.Sprintf("%s%d:%02d:%s", sign, hours/24, hours%24, rest)
	case hours > 0:
		return fmt.Sprintf("%s%d:%s", sign, hours, rest)
	}
	return sign + "00:" + rest
}

// limit is span for a length of which 0 means no limit.
func limit(d time.Duration) string { return render.IfElse(d == 0, infinity, span(d)) }

// between writes how long it is from one time to another. A zero time never comes.
func between(from, to time.Time) string {
	return render.IfElse(from.IsZero() || to.IsZero(), infinity, span(to.Sub(from)))
}

// date always has four words, since tools count them.
func date(at time.Time) string {
	return render.IfElse(at.IsZero(), "N/A N/A N/A N/A", at.Local().Format("Mon Jan _2 15:04:05"))
}

// count writes "1 Idle Job" or "2 Idle Jobs".
func count(n int, noun string) string { return fmt.Sprint(n, " ", plural(n, noun)) }

func plural(n int, noun string) string { return noun + render.If(n != 1, "s") }

func percent(part, whole float64) float64 { return render.If(whole > 0, 100*part/whole) }

// brackets writes [a][b].
func brackets(items []string) string {
	return "[" + cmp.Or(strings.Join(items, "]["), "NONE") + "]"
}

// word keeps users' text to one word, in a table that tools split at blanks.
func word(text string) string { return cmp.Or(strings.Join(strings.Fields(text), "_"), "-") }

// splitList reads a list with colons or commas between its items.
func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ':' || r == ',' })
}

const longestSpan = 100 * 365 * day

func parseSpan(text string) (time.Duration, error) {
	seconds, err := reslist.Time.Amount(strings.TrimPrefix(text, "+"))
	if err != nil || float64(seconds) > longestSpan.Seconds() {
		return 0, fmt.Errorf("invalid duration '%s': write [[[DD:]HH:]MM:]SS, of at most 100 years", text)
	}
	return time.Duration(seconds) * time.Second, nil
}

// parseTime reads +DURATION, or [HH[:MM[:SS]]][_MO[/DD[/YY]]]. What is left out of the date is today's.
func parseTime(text string, now time.Time) (time.Time, error) {
	if strings.HasPrefix(text, "+") {
		d, err := parseSpan(text)
		return now.Add(d), err
	}
	now = now.Local()
	clock, calendar, dated := strings.Cut(text, "_")
	clockFields := append(strings.Split(cmp.Or(clock, render.If(dated, "0")), ":"), "0", "0")
	dateFields := render.If(dated, strings.Split(calendar, "/"))
	today := strings.Split(now.Format("1/2/06"), "/")
	if len(clockFields) <= 5 && len(dateFields) <= 3 {
		full := strings.Join(clockFields[:3], ":") + "_" + strings.Join(append(dateFields, today[len(dateFields):]...), "/")
		for _, layout := range []string{"15:4:5_1/2/06", "15:4:5_1/2/2006"} {
			if at, err := time.ParseInLocation(layout, full, now.Location()); err == nil {
				return at, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("invalid time '%s': write HH:MM[:SS][_MO/DD[/YY]], or +[[[DD:]HH:]MM:]SS", text)
}

// timeOf gives the zero time for an absent timestamp.
func timeOf(stamp *timestamppb.Timestamp) time.Time { return render.If(stamp != nil, stamp.AsTime()) }

// compareTimes puts the zero time, which never comes, last.
func compareTimes(a, b time.Time) int {
	if a.IsZero() != b.IsZero() {
		return b.Compare(a)
	}
	return a.Compare(b)
}
