package drmaa

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"gridiron/policy/pattern"
)

var momentForm = pattern.LazyRegexp(`^(?:(?:(?:(\d\d)?(\d\d)/)?(\d\d)/)?(\d\d) +)?(\d\d):(\d\d)(?::(\d\d))?(?: +([-+])(\d\d):(\d\d))?$`)

// parseMoment reads [[[[CC]YY/]MM/]DD] hh:mm[:ss] [{-|+}UU:uu]. The fields that are
// left out are today's. If that time has passed, the result is the next day, month or year that fits.
func parseMoment(text string, now time.Time) (time.Time, error) {
	const century, year, month, day, hour, minute, second, sign, zoneHours, zoneMinutes = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
	bad := fmt.Errorf("%.60q is not a time: write [[[[CC]YY/]MM/]DD] hh:mm[:ss] [{-|+}UU:uu]", text)
	fields := momentForm().FindStringSubmatch(strings.TrimSpace(text))
	if fields == nil {
		return time.Time{}, bad
	}
	or := func(field, otherwise int) int {
		if n, err := strconv.Atoi(fields[field]); err == nil {
			return n
		}
		return otherwise
	}
	if or(hour, 0) > 23 || or(minute, 0) > 59 || or(second, 0) > 61 || or(zoneHours, 0) > 14 || or(zoneMinutes, 0) > 59 {
		return time.Time{}, bad
	}
	if fields[sign] != "" {
		offset := or(zoneHours, 0)*3600 + or(zoneMinutes, 0)*60
		if fields[sign] == "-" {
			offset = -offset
		}
		now = now.In(time.FixedZone("", offset))
	}
	// The 29th of February may be eight years away.
	for step := range 9 {
		y, m, d := or(century, now.Year()/100)*100+or(year, now.Year()%100), time.Month(or(month, int(now.Month()))), or(day, now.Day())
		switch {
		case fields[day] == "":
			y, m, d = time.Date(y, m, d+step, 0, 0, 0, 0, time.UTC).Date()
		case fields[month] == "":
			y, m, _ = time.Date(y, m+time.Month(step), 1, 0, 0, 0, 0, time.UTC).Date()
		case fields[year] == "":
			y += step
		}
		date := time.Date(y, m, d, 0, 0, 0, 0, time.UTC)
		at := time.Date(y, m, d, or(hour, 0), or(minute, 0), or(second, 0), 0, now.Location())
		// A program that writes the present minute does not mean tomorrow.
		if date.Month() == m && date.Day() == d && (fields[year] != "" || at.After(now.Add(-time.Minute))) {
			return at, nil
		}
	}
	return time.Time{}, bad
}

// parseSpan reads [[h:]m:]s.
func parseSpan(text string) (time.Duration, error) {
	const longest = 100 * 365 * 24 * 3600
	pieces := strings.Split(text, ":")
	seconds, valid := uint64(0), len(pieces) <= 3
	for _, piece := range pieces {
		n, err := strconv.ParseUint(piece, 10, 32)
		seconds, valid = seconds*60+n, valid && err == nil
	}
	if !valid || seconds == 0 || seconds > longest {
		return 0, fmt.Errorf("%.60q is not a length of time: write [[h:]m:]s, from a second to a century", text)
	}
	return time.Duration(seconds) * time.Second, nil
}
