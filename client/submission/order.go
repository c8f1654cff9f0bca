// Package submission holds what the submitting commands of both dialects
// share, and lets each of them take a script that is written for the other.
package submission

import (
	"fmt"

	"gridiron/proto/pb"
)

// Order is what options ask for, as far as both dialects have words for it.
type Order struct {
	Spec *pb.JobSpec
	// Variables are those named with -v, which beat those of ExportAll.
	Variables []*pb.Variable
	ExportAll bool
	Holds     []pb.Hold
	// Sync makes the command wait for the job's end.
	Sync     bool
	Warnings []string
}

// Warn keeps a remark for the user.
func (o *Order) Warn(format string, args ...any) {
	o.Warnings = append(o.Warnings, fmt.Sprintf(format, args...))
}

// Exported gives the variables for the job: with -V those of this process, and over them those of -v.
func (o *Order) Exported() []*pb.Variable {
	if !o.ExportAll {
		return o.Variables
	}
	return Override(inherited(), o.Variables, VariableName)
}
