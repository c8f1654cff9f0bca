package options

import (
	"os"
	"slices"

	"gridiron/client/submission"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

func addVariables(r *Request, value string) error {
	variables, err := submission.ParseVariables(value, os.Getenv)
	r.Variables = submission.Override(r.Variables, variables, submission.VariableName)
	return err
}

func setDisplay(r *Request, value string) error { return addVariables(r, "DISPLAY="+value) }

func parseContext(value string) ([]*pb.Variable, error) {
	return submission.ParseVariables(value, func(string) string { return "" })
}

func addContext(r *Request, value string) error {
	notes, err := parseContext(value)
	r.Spec.Context = submission.Override(r.Spec.Context, notes, submission.VariableName)
	return err
}

func dropContext(r *Request, value string) error {
	names := pattern.List(value)
	r.Spec.Context = slices.DeleteFunc(r.Spec.Context, func(note *pb.Variable) bool { return slices.Contains(names, submission.VariableName(note)) })
	return nil
}
