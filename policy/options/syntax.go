// Package options reads and writes the values of Grid Engine's job options.
package options

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// ParseTasks reads N, N-M and N-M:STEP, separated by commas.
func ParseTasks(text string) ([]*pb.Range, error) {
	var ranges []*pb.Range
	for piece := range strings.SplitSeq(text, ",") {
		bounds, step, stepped := strings.Cut(piece, ":")
		first, last, spans := strings.Cut(bounds, "-")
		if !spans {
			last = first
		}
		if !stepped {
			step = "1"
		}
		var numbers [3]uint32
		for i, word := range []string{first, last, step} {
			number, err := strconv.ParseUint(word, 10, 31)
			if err != nil {
				return nil, fmt.Errorf("%q is not a task range: write N, N-M or N-M:STEP, with numbers below 2147483648", piece)
			}
			numbers[i] = uint32(number)
		}
		r := &pb.Range{First: numbers[0], Last: numbers[1], Step: numbers[2]}
		switch {
		case r.First == 0:
			return nil, errors.New("0 is an invalid task id")
		case r.Step == 0:
			return nil, fmt.Errorf("the step of the task range %s must be at least 1", piece)
		case r.Last < r.First:
			return nil, fmt.Errorf("the task range %s runs backwards", piece)
		}
		ranges = append(ranges, r)
	}
	return ranges, nil
}

// FormatArray writes an array as it was submitted: every range in full, as in 7-7:1.
func FormatArray(ranges []*pb.Range) string {
	pieces := make([]string, len(ranges))
	for i, r := range ranges {
		pieces[i] = fmt.Sprintf("%d-%d:%d", r.First, r.Last, r.Step)
	}
	return strings.Join(pieces, ",")
}

// FormatTasks writes tasks as listings do, where only three or more make a range: 1,3,4,9-17:2.
func FormatTasks(ranges []*pb.Range) string {
	var pieces []string
	for _, r := range ranges {
		switch (r.Last - r.First) / r.Step {
		case 0:
			pieces = append(pieces, fmt.Sprint(r.First))
		case 1:
			pieces = append(pieces, fmt.Sprint(r.First), fmt.Sprint(r.First+r.Step))
		default:
			pieces = append(pieces, FormatArray([]*pb.Range{r}))
		}
	}
	return strings.Join(pieces, ",")
}

// ParseResources reads NAME=VALUE,... A name alone asks for TRUE.
func ParseResources(text string) ([]*pb.Resource, error) {
	var resources []*pb.Resource
	for _, item := range pattern.List(text) {
		name, value, valued := strings.Cut(item, "=")
		if !valued {
			value = "TRUE"
		}
		if name == "" || value == "" || strings.ToValidUTF8(item, "") != item {
			return nil, fmt.Errorf("%q is not a resource request: write NAME=VALUE", item)
		}
		resources = append(resources, &pb.Resource{Name: name, Value: value})
	}
	return resources, nil
}

// FormatResources is the reverse of ParseResources.
func FormatResources(resources []*pb.Resource) string {
	items := make([]string, len(resources))
	for i, r := range resources {
		items[i] = r.Name + "=" + r.Value
	}
	return strings.Join(items, ",")
}

// ParseTime reads [[CC]YY]MMDDhhmm[.SS], in the zone of now and by default in its year.
func ParseTime(text string, now time.Time) (time.Time, error) {
	digits, seconds, hasSeconds := strings.Cut(text, ".")
	if !hasSeconds {
		seconds = "00"
	}
	layout := "200601021504.05"
	switch len(digits) {
	case 8:
		digits = strconv.Itoa(now.Year()) + digits
	case 10:
		layout = layout[2:]
	}
	parsed, err := time.ParseInLocation(layout, digits+"."+seconds, now.Location())
	if err != nil {
		return parsed, fmt.Errorf("wrong date/time format %q: write [[CC]YY]MMDDhhmm[.SS]", text)
	}
	return parsed, nil
}

// ParseDuration reads seconds or HOURS:MINUTES:SECONDS.
func ParseDuration(text string) (*durationpb.Duration, error) {
	const century = 100 * 366 * 24 * time.Hour
	value, err := resource.Time.Parse(text)
	if err != nil || value.Number < 1 || value.Number > century.Seconds() {
		return nil, fmt.Errorf("wrong time format %q: write seconds or H:M:S, from a second to a century", text)
	}
	return &durationpb.Duration{Seconds: int64(value.Number)}, nil
}

// ParseReservation reads the number of an advance reservation.
func ParseReservation(text string) (uint64, error) {
	number, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, errors.New("invalid advance reservation id, must be an unsigned integer")
	}
	return number, nil
}
