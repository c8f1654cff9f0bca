package options

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// notation is how the values of a type are spelt. The zero value is spelt as nothing.
type notation[T any] struct {
	parse  func(string) (T, error)
	format func(T) string
	// wanted describes a good value to a verifier that has given a bad one.
	wanted string
	// parseParameter takes the place of parse where verifiers spell values differently from users.
	parseParameter func(string) (T, error)
}

func (n *notation[T]) fromVerifier(value string) (zero T, _ error) {
	if value == "" {
		return zero, nil
	}
	parse := n.parse
	if n.parseParameter != nil {
		parse = n.parseParameter
	}
	v, err := parse(value)
	if err != nil {
		return zero, notA(value, n.wanted)
	}
	return v, nil
}

func notA(value, wanted string) error { return fmt.Errorf("%.60q is not %s", value, wanted) }

func when(condition bool, value string) string {
	if condition {
		return value
	}
	return ""
}

var (
	text        = &notation[string]{parse: parseText, format: func(s string) string { return s }, wanted: "UTF-8 text"}
	word        = &notation[[]byte]{parse: parseWord, format: func(b []byte) string { return string(b) }}
	flag        = &notation[bool]{parse: parseYesNo, format: func(yes bool) string { return when(yes, "y") }, wanted: "y or n"}
	choice      = &notation[*bool]{parse: parseChoice, format: formatChoice, wanted: "y or n"}
	timestamp   = &notation[*timestamppb.Timestamp]{parse: parseTimestamp, format: formatTimestamp, wanted: "CCYYMMDDhhmm[.SS]"}
	paths       = &notation[[]*pb.HostPath]{parse: parsePaths, format: formatPaths, wanted: "a list of [HOST:]PATH"}
	parallelism = &notation[*pb.Parallelism]{parse: parseParallelism, format: formatParallelism}

	// A verifier parts the items of a list by commas alone, and quotes nothing.
	names = &notation[[]string]{
		parse: parseNames, format: func(names []string) string { return strings.Join(names, ",") },
		parseParameter: commaList(func(name string) string { return name }),
	}
	jobNames  = &notation[[]string]{parse: parseJobs, format: names.format, parseParameter: names.parseParameter}
	resources = &notation[[]*pb.Resource]{
		parse: ParseResources, format: FormatResources,
		parseParameter: commaList(func(item string) *pb.Resource {
			name, value, _ := strings.Cut(item, "=")
			return &pb.Resource{Name: name, Value: cmp.Or(value, "TRUE")}
		}),
	}
	notes = &notation[[]*pb.Variable]{
		parse: parseNotes, format: formatNotes,
		parseParameter: commaList(func(item string) *pb.Variable {
			name, value, _ := strings.Cut(item, "=")
			return Variable(name, value)
		}),
	}
)

func commaList[T any](item func(string) T) func(string) ([]T, error) {
	return func(value string) (items []T, _ error) {
		for piece := range strings.SplitSeq(value, ",") {
			if piece := strings.TrimSpace(piece); piece != "" {
				items = append(items, item(piece))
			}
		}
		return items, nil
	}
}

func joinWith[T any](items []T, format func(T) string) string {
	pieces := make([]string, len(items))
	for i, item := range items {
		pieces[i] = format(item)
	}
	return strings.Join(pieces, ",")
}

type integer interface{ int32 | uint32 | uint64 }

// number holds users to the range of parse. A verifier may give any 32-bit number, which the server then judges.
func number[T integer](parse func(string) (T, error)) *notation[T] {
	return &notation[T]{parse, formatNumber[T], "a whole number in range", func(value string) (T, error) {
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32)
		if n < 0 && T(n) > 0 {
			return 0, strconv.ErrRange
		}
		return T(n), err
	}}
}

func formatNumber[T integer](n T) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprint(n)
}

func formatChoice(yes *bool) string {
	if yes == nil {
		return ""
	}
	return cmp.Or(when(*yes, "y"), "n")
}

// parseTimestamp is for verifiers, which write the whole year.
func parseTimestamp(value string) (*timestamppb.Timestamp, error) {
	t, err := time.ParseInLocation(timeLayout, value+when(!strings.Contains(value, "."), ".00"), time.Local)
	return timestamppb.New(t), err
}

func formatTimestamp(t *timestamppb.Timestamp) string {
	return when(t != nil, t.AsTime().Local().Format(timeLayout))
}

var errEmpty = errors.New("the value is empty")

func parseYesNo(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "y", "yes":
		return true, nil
	case "n", "no":
		return false, nil
	}
	return false, errors.New("write y or n")
}

func parseChoice(value string) (*bool, error) {
	yes, err := parseYesNo(value)
	return &yes, err
}

func parseText(value string) (string, error) {
	if !utf8.ValidString(value) {
		return "", errors.New("it is not UTF-8 text")
	}
	return value, nil
}

func parseNames(value string) ([]string, error) {
	text, err := parseText(value)
	return pattern.List(text), err
}

func parseWord(value string) ([]byte, error) {
	if value == "" {
		return nil, errEmpty
	}
	return []byte(value), nil
}

func parseJobs(value string) ([]string, error) {
	return slices.DeleteFunc(pattern.List(value), func(job string) bool { return strings.EqualFold(job, "NONE") }), nil
}

// parseCount takes a number in any form that a program may print.
func parseCount(value string) (uint32, error) {
	count, err := resource.Int.ParseLoosely(value)
	if err != nil || count.Number < 0 || count.Number > math.MaxInt32 {
		return 0, fmt.Errorf("write a whole number from 0 to %d", math.MaxInt32)
	}
	return uint32(count.Number), nil
}

func parsePriority(value string) (int32, error) {
	priority, err := strconv.ParseInt(value, 10, 32)
	if err != nil || priority < -1023 || priority > 1024 {
		return 0, errors.New("invalid priority: write a whole number from -1023 to 1024")
	}
	return int32(priority), nil
}

// cutHost splits [[HOST]:]PATH.
func cutHost(piece string) (host, path string, found bool) {
	host, path, found = strings.Cut(piece, ":")
	if !found || strings.Trim(host, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_") != "" {
		return "", piece, false
	}
	return host, path, true
}

// parsePaths reads [[HOST]:]PATH,... Only one path may lack a host,
// so a comma between two pieces without a host is part of that path.
func parsePaths(value string) ([]*pb.HostPath, error) {
	var paths []*pb.HostPath
	for piece := range strings.SplitSeq(strings.TrimSuffix(value, ","), ",") {
		host, path, found := cutHost(piece)
		if n := len(paths); n > 0 && !found && paths[n-1].Host == "" {
			paths[n-1].Path = append(paths[n-1].Path, ","+piece...)
			continue
		}
		if path == "" {
			return nil, errEmpty
		}
		if slices.ContainsFunc(paths, func(other *pb.HostPath) bool { return other.Host == host }) {
			return nil, errors.New("two paths are for the same host")
		}
		paths = append(paths, &pb.HostPath{Host: host, Path: []byte(path)})
	}
	return paths, nil
}

func formatPaths(paths []*pb.HostPath) string {
	return joinWith(paths, func(p *pb.HostPath) string {
		_, _, ambiguous := cutHost(string(p.Path))
		return p.Host + when(p.Host != "" || ambiguous, ":") + string(p.Path)
	})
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

func ParseReservation(text string) (uint64, error) {
	number, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, errors.New("invalid advance reservation id, must be an unsigned integer")
	}
	return number, nil
}
