package options

import (
	"errors"
	"os"
	"slices"
	"strings"

	"gridiron/client/sge/syntax"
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
		variables = append(variables, &pb.Variable{Name: []byte(name), Value: []byte(value)})
	}
	return override(nil, variables, variableName), nil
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

func variableName(variable *pb.Variable) string { return string(variable.Name) }

func addVariables(r *Request, value string) error {
	variables, err := parseVariables(value, os.Getenv)
	r.Variables = override(r.Variables, variables, variableName)
	return err
}

func setDisplay(r *Request, value string) error { return addVariables(r, "DISPLAY="+value) }

func parseContext(value string) ([]*pb.Variable, error) {
	return parseVariables(value, func(string) string { return "" })
}

func addContext(r *Request, value string) error {
	notes, err := parseContext(value)
	r.Spec.Context = override(r.Spec.Context, notes, variableName)
	return err
}

func dropContext(r *Request, value string) error {
	names := syntax.List(value)
	r.Spec.Context = slices.DeleteFunc(r.Spec.Context, func(note *pb.Variable) bool { return slices.Contains(names, variableName(note)) })
	return nil
}

// Exported gives the variables for the job: with -V those of this process, and over them those of -v.
func (r *Request) Exported() []*pb.Variable {
	if !r.ExportAll {
		return r.Variables
	}
	var inherited []*pb.Variable
	spool := os.Getenv("SGE_JOB_SPOOL_DIR")
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		// The host file of the job that we run in would mislead the new job's mpirun.
		stale := name == HostFileVariable && spool != "" && strings.HasPrefix(value, spool+"/")
		if name != "" && !stale {
			inherited = append(inherited, &pb.Variable{Name: []byte(name), Value: []byte(value)})
		}
	}
	return override(inherited, r.Variables, variableName)
}

// HostFileVariable points Open MPI 5, which cannot read $PE_HOSTFILE, at the granted hosts.
const HostFileVariable = "PRTE_MCA_prte_default_hostfile"
