package pbs

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// ParseTime reads [[[[CC]YY]MM]DD]hhmm[.SS], and fills in what is left out so as to give the next such time.
// If the day is given, the result may be earlier today.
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

// ParseRanges reads the members of an array, such as 1-5,9.
func ParseRanges(text string) (ranges []*pb.Range, err error) {
	for item := range strings.SplitSeq(text, ",") {
		from, to, spans := strings.Cut(item, "-")
		if !spans {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || first > last || last > taskset.MaxTask {
			return nil, BadArray.With(fmt.Sprintf("%.100q is not a member or a rising range of them, such as 1-5", item))
		}
		ranges = append(ranges, &pb.Range{First: uint32(first), Last: uint32(last), Step: 1})
	}
	return ranges, nil
}

// HoldLetters are the letters of Hold_Types, indexed by pb.Hold.
const HoldLetters = "nuos"

// ParseHolds reads any of u, o and s, or n alone for none.
func ParseHolds(text string) (holds []pb.Hold, err error) {
	if text == "n" {
		return nil, nil
	} else if text == "" || strings.Trim(text, HoldLetters[1:]) != "" {
		return nil, fmt.Errorf("illegal -h value %q: write any of u, o and s, or n", text)
	}
	for _, hold := range []pb.Hold{pb.Hold_HOLD_USER, pb.Hold_HOLD_OPERATOR, pb.Hold_HOLD_SYSTEM} {
		if strings.IndexByte(text, HoldLetters[hold]) >= 0 {
			holds = append(holds, hold)
		}
	}
	return holds, nil
}
