// Package submission holds what both dialects, DRMAA and the Go library need in order to describe a new job:
// the submit host's folder, variables and scripts, and the verifiers that run there.
package submission

import (
	"errors"
	"fmt"
	"time"

	"gridiron/policy/options"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Job is a job that options are being laid over, and how its command is to treat it.
type Job struct {
	options.Job
	// Workdir is the folder that a Torque script is told it was submitted from.
	Workdir string
	// Display is the X display that is forwarded to an interactive job, if any.
	Display string
	// Server is the server that the user has named, if any.
	Server string
	// Timeout is how long to wait for a cluster that is away; nil for the usual time.
	Timeout *time.Duration
}

func NewJob(spec *pb.JobSpec) *Job {
	return &Job{Job: options.Job{SubmitRequest: &pb.SubmitRequest{Spec: spec, Environment: &pb.Environment{}}}}
}

// Waits reports whether the command stays with the job after submitting it.
func (j *Job) Waits() bool { return j.Sync || j.SyncStart || j.Spec.Session != nil }

// Exported gives the variables for the job: with -V those of this process, and over them those of -v.
func (j *Job) Exported() []*pb.Variable {
	if !j.ExportAll {
		return j.Environment.Exported
	}
	variables := inherited()
	if j.Command != options.Inherit { // a launch stays in the same job
		variables = withoutNodeDefaults(variables)
	}
	return options.MergeVariables(variables, j.Environment.Exported...)
}

// Seal gives the job its dialect's environment, joined with what its options have put into the old one.
func (j *Job) Seal(environment *pb.Environment) error {
	environment.Exported, environment.Arguments = j.Exported(), j.Environment.Arguments
	environment.Placeholders = append(environment.Placeholders, j.Environment.Placeholders...)
	if j.Spec.Session != nil {
		environment.Exported = WithTerminalType(environment.Exported)
	}
	j.Environment = environment
	return CheckWords(j.Spec.Command, environment.Exported)
}

// Help is the answer to a command line that asks for help or the version. It goes to standard output, and the command succeeds.
type Help string

func (h Help) Error() string { return string(h) }

// Succeeded reports whether a command's error is none, or only Help, which it prints.
func Succeeded(err error) bool {
	help, asked := errors.AsType[Help](err)
	if asked {
		fmt.Print(help)
	}
	return asked || err == nil
}

// Words gives arguments as a request holds them.
func Words(words []string) [][]byte {
	converted := make([][]byte, len(words))
	for i, word := range words {
		converted[i] = []byte(word)
	}
	return converted
}

// CheckWords refuses at once the arguments and variables that the kernel would refuse when the job starts.
func CheckWords(command *pb.Command, exported []*pb.Variable) error {
	tooLong := func(what string) error {
		return fmt.Errorf("%s is longer than the limit of %d bytes", what, wire.MaxWord)
	}
	line := len(command.Path)
	for i, argument := range command.Arguments {
		if len(argument) > wire.MaxWord {
			return tooLong(fmt.Sprint("argument ", i+1))
		}
		line += len(" ") + len(argument)
	}
	if command.Kind == pb.Command_KIND_SHELL_LINE && line > wire.MaxWord {
		return tooLong("the command line, which a shell takes as one argument,")
	}
	for _, variable := range exported {
		if len(variable.Name)+len("=")+len(variable.Value) > wire.MaxWord {
			return tooLong(fmt.Sprintf("the variable %.60s", variable.Name))
		}
	}
	return nil
}
