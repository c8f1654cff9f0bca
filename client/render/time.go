package render

import (
	"errors"
	"time"
)

// ParseTime reads a date, a date with a time, or a time of day alone, which is the next such. All are in the zone of now, unless they state one.
func ParseTime(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", "2006-01-02T15:04", time.DateTime, "2006-01-02T15:04:05", time.RFC3339} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil && at.Year() > 1 {
			return at, nil
		}
	}
	clock, err := time.Parse("15:04", text)
	if err != nil {
		return clock, errors.New("write 2027-03-01, '2027-03-01 08:00' or 08:00")
	}
	at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, now.Location())
	if !at.After(now) {
		at = at.AddDate(0, 0, 1)
	}
	return at, nil
}
