package jsv

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

// notation is how a type is spelt in a parameter. The zero value is spelt as nothing.
type notation[T any] struct {
	format func(T) string
	parse  func(string) (T, error)
}

func (n notation[T]) read(value string, into *T) (err error) {
	if value == "" {
		*into = *new(T)
		return nil
	}
	*into, err = n.parse(value)
	return err
}

func notA(value, wanted string) error { return fmt.Errorf("%.60q is not %s", value, wanted) }

const timeLayout = "200601021504.05"

var (
	text = notation[string]{func(s string) string { return s }, func(s string) (string, error) { return s, nil }}
	word = notation[[]byte]{func(b []byte) string { return string(b) }, func(s string) ([]byte, error) { return []byte(s), nil }}

	flag   = notation[bool]{func(set bool) string { return when(set, "y") }, parseFlag}
	choice = notation[*bool]{
		func(set *bool) string { return when(set != nil, cmp.Or(when(set != nil && *set, "y"), "n")) },
		func(value string) (*bool, error) {
			set, err := parseFlag(value)
			return &set, err
		},
	}

	dateTime = notation[*timestamppb.Timestamp]{
		func(t *timestamppb.Timestamp) string { return when(t != nil, t.AsTime().Local().Format(timeLayout)) },
		func(value string) (*timestamppb.Timestamp, error) {
			t, err := time.ParseInLocation(timeLayout, value+when(!strings.Contains(value, "."), ".00"), time.Local)
			if err != nil {
				return nil, notA(value, "CCYYMMDDhhmm[.SS]")
			}
			return timestamppb.New(t), nil
		},
	}

	request = notation[*pb.Resource]{
		func(r *pb.Resource) string { return r.Name + "=" + r.Value },
		func(item string) (*pb.Resource, error) {
			name, value, _ := strings.Cut(item, "=")
			return &pb.Resource{Name: name, Value: cmp.Or(value, "TRUE")}, nil
		},
	}
	note = notation[*pb.Variable]{
		func(v *pb.Variable) string { return string(v.Name) + when(len(v.Value) > 0, "=") + string(v.Value) },
		func(item string) (*pb.Variable, error) {
			name, value, _ := strings.Cut(item, "=")
			return &pb.Variable{Name: []byte(name), Value: []byte(value)}, nil
		},
	}

	paths = notation[[]*pb.HostPath]{formatPaths, parsePaths}
)

func parseFlag(value string) (bool, error) {
	switch strings.ToLower(value) {
	case "y", "yes":
		return true, nil
	case "n", "no", "":
		return false, nil
	}
	return false, notA(value, "y or n")
}

func number[T int32 | uint32 | uint64]() notation[T] {
	return notation[T]{
		func(n T) string { return when(n != 0, fmt.Sprint(n)) },
		func(value string) (T, error) {
			n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 32)
			if err != nil || n < 0 && T(n) > 0 {
				return 0, notA(value, "a whole number in range")
			}
			return T(n), nil
		},
	}
}

func list[T any](n notation[T]) notation[[]T] {
	return notation[[]T]{
		func(items []T) string {
			pieces := make([]string, len(items))
			for i, item := range items {
				pieces[i] = n.format(item)
			}
			return strings.Join(pieces, ",")
		},
		func(value string) (items []T, _ error) {
			for piece := range strings.SplitSeq(value, ",") {
				if piece = strings.TrimSpace(piece); piece == "" {
					continue
				}
				item, err := n.parse(piece)
				if err != nil {
					return nil, err
				}
				items = append(items, item)
			}
			return items, nil
		},
	}
}

// cutHost splits [[HOST]:]PATH.
func cutHost(piece string) (host, path string, found bool) {
	host, path, found = strings.Cut(piece, ":")
	if !found || strings.Trim(strings.ToLower(host), "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
		return "", piece, false
	}
	return host, path, true
}

func formatPaths(paths []*pb.HostPath) string {
	pieces := make([]string, len(paths))
	for i, p := range paths {
		_, _, ambiguous := cutHost(string(p.Path))
		pieces[i] = p.Host + when(p.Host != "" || ambiguous, ":") + string(p.Path)
	}
	return strings.Join(pieces, ",")
}

// parsePaths takes a comma between two paths that name no host as part of one, since only one may be such.
func parsePaths(value string) (paths []*pb.HostPath, _ error) {
	for piece := range strings.SplitSeq(value, ",") {
		switch host, path, found := cutHost(piece); {
		case !found && len(paths) > 0 && paths[len(paths)-1].Host == "":
			paths[len(paths)-1].Path = append(paths[len(paths)-1].Path, ","+piece...)
		case path == "":
			return nil, notA(value, "a list of [HOST:]PATH")
		default:
			paths = append(paths, &pb.HostPath{Host: host, Path: []byte(path)})
		}
	}
	return paths, nil
}
