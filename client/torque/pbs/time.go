package pbs

import (
	"errors"
	"strings"
	"time"
)

// ParseTime fills in what is left out so as to give the next such time. With a day, that may be earlier today.
func ParseTime(value string, now time.Time) (time.Time, error) {
	const layout = "200601021504.05"
	digits, seconds, exact := strings.Cut(value, ".")
	if !exact {
		seconds = "00"
	}
	missing := len("CCYYMMDDhhmm") - len(digits)
	year, month, day := now.Date()
	today := time.Date(year, month, day, 0, 0, 0, 0, now.Location())
	// A day may be lacking in the next month, and February the 29th for eight years.
	for ahead := 0; ahead <= 8 && missing >= 0 && missing <= len("CCYYMMDD") && missing%2 == 0; ahead++ {
		base, earliest := today, time.Time{}
		switch missing {
		case len("CCYY"):
			base, earliest = today.AddDate(ahead, 0, 0), today
		case len("CCYYMM"):
			base, earliest = today.AddDate(0, ahead, 1-day), today
		case len("CCYYMMDD"):
			base, earliest = today.AddDate(0, 0, ahead), now.Truncate(time.Minute)
		}
		start, err := time.ParseInLocation(layout, base.Format(layout)[:missing]+digits+"."+seconds, now.Location())
		if err == nil && !start.Before(earliest) {
			return start, nil
		}
	}
	return time.Time{}, errors.New("write a time as [[[[CC]YY]MM]DD]hhmm[.SS]")
}
