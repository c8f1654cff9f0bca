package submission

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gridiron/proto/pb"
)

// ParseVariables reads NAME[=VALUE],... A value in quotes may hold commas, and
// a name alone gets the value that lookup gives it.
func ParseVariables(text string, lookup func(name string) string) ([]*pb.Variable, error) {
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
		variables = append(variables, &pb.Variable{Name: []byte(name), Value: []byte(value)})
	}
	return Override(nil, variables, VariableName), nil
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

// VariableName is the key by which variables Override each other.
func VariableName(variable *pb.Variable) string { return string(variable.Name) }

// WithTerminalType exports TERM, unless the user has.
func WithTerminalType(exported []*pb.Variable) []*pb.Variable {
	kind := os.Getenv("TERM")
	if kind == "" || slices.ContainsFunc(exported, func(v *pb.Variable) bool { return string(v.Name) == "TERM" }) {
		return exported
	}
	return append(exported, &pb.Variable{Name: []byte("TERM"), Value: []byte(kind)})
}

// Assignments reads entries of the form NAME=VALUE. The last of a name counts.
func Assignments(entries []string) ([]*pb.Variable, error) {
	variables := make([]*pb.Variable, len(entries))
	for i, entry := range entries {
		name, value, valued := strings.Cut(entry, "=")
		if !valued || name == "" {
			return nil, fmt.Errorf("%.60q sets no variable: write NAME=VALUE", entry)
		}
		variables[i] = &pb.Variable{Name: []byte(name), Value: []byte(value)}
	}
	return Override(nil, variables, VariableName), nil
}
