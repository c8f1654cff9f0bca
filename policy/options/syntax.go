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

// The notations of options that other commands, such as qstat and qacct, take too.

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
	return joinWith(resources, func(r *pb.Resource) string { return r.Name + "=" + r.Value })
}

const timeLayout = "200601021504.05"

// ParseTime reads [[CC]YY]MMDDhhmm[.SS], in the zone of now and by default in its year.
func ParseTime(text string, now time.Time) (time.Time, error) {
	digits, seconds, hasSeconds := strings.Cut(text, ".")
	if !hasSeconds {
		seconds = "00"
	}
	layout := timeLayout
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
