package options

import (
	"errors"
	"slices"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// parseVariables reads NAME[=VALUE],... A value in quotes may hold commas, and
// a name alone gets the value that lookup gives it.
func parseVariables(text string, lookup func(name string) string) ([]*pb.Variable, error) {
	var variables []*pb.Variable
	for text = strings.TrimLeft(text, ", \t"); text != ""; text = strings.TrimLeft(text, ", \t") {
		end := strings.IndexAny(text+",", "=,")
		name, value := strings.TrimRight(text[:end], " \t"), ""
		if name == "" {
			return nil, errors.New("a variable has no name")
		}
		if rest, valued := strings.CutPrefix(text[end:], "="); valued {
			value, text = cutValue(rest)
		} else {
			value, text = lookup(name), rest
		}
		variables = append(variables, Variable(name, value))
	}
	return MergeVariables(nil, variables...), nil
}

func cutValue(text string) (value, rest string) {
	if strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		if value, rest, closed := strings.Cut(text[1:], text[:1]); closed && (rest == "" || rest[0] == ',') {
			return value, rest
		}
	}
	value, rest, _ = strings.Cut(text, ",")
	return value, rest
}

// Variable makes a variable of a name and a value.
func Variable(name, value string) *pb.Variable {
	return &pb.Variable{Name: []byte(name), Value: []byte(value)}
}

func variableName(variable *pb.Variable) string { return string(variable.Name) }

// MergeVariables gives a new list, in which later variables replace earlier ones of the same name.
func MergeVariables(variables []*pb.Variable, later ...*pb.Variable) []*pb.Variable {
	return lastOfEach(slices.Concat(variables, later), variableName)
}

// lastOfEach keeps only the last item of each name. It reuses the slice.
func lastOfEach[T any, Name comparable](items []T, name func(T) Name) []T {
	last := make(map[Name]int, len(items))
	for i, item := range items {
		last[name(item)] = i
	}
	kept := items[:0]
	for i, item := range items {
		if last[name(item)] == i {
			kept = append(kept, item)
		}
	}
	return kept
}

// WithoutVariables removes the named variables. It reuses the slice.
func WithoutVariables(variables []*pb.Variable, names ...string) []*pb.Variable {
	return slices.DeleteFunc(variables, func(v *pb.Variable) bool { return slices.Contains(names, string(v.Name)) })
}

// LookupVariable finds the last variable of a name.
func LookupVariable(variables []*pb.Variable, name string) (value string, found bool) {
	for _, v := range slices.Backward(variables) {
		if string(v.Name) == name {
			return string(v.Value), true
		}
	}
	return "", false
}

// Export reads the value of -v.
func (j *Job) Export(list string, getenv func(name string) string) error {
	variables, err := parseVariables(list, getenv)
	j.Environment.Exported = MergeVariables(j.Environment.Exported, variables...)
	return err
}

func readVariables(r *Request, list string) error { return r.Export(list, r.Submitter.Getenv) }

func readDisplay(r *Request, value string) error { return readVariables(r, "DISPLAY="+value) }

func writeDisplay(r *Request) string {
	display, _ := LookupVariable(r.Environment.Exported, "DISPLAY")
	return when(r.Spec.Session != nil, display)
}

func correctDisplay(r *Request, value string) error {
	r.Environment.Exported = WithoutVariables(r.Environment.Exported, "DISPLAY")
	if value != "" {
		r.Environment.Exported = append(r.Environment.Exported, Variable("DISPLAY", value))
	}
	return nil
}

func parseNotes(value string) ([]*pb.Variable, error) {
	return parseVariables(value, func(string) string { return "" })
}

func formatNotes(notes []*pb.Variable) string {
	return joinWith(notes, func(v *pb.Variable) string { return string(v.Name) + when(len(v.Value) > 0, "=") + string(v.Value) })
}

func dropNotes(r *Request, names string) error {
	r.Spec.Context = WithoutVariables(r.Spec.Context, pattern.List(names)...)
	return nil
}
