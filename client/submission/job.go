// Package submission holds what both dialects, DRMAA and the Go library need in order to describe a new job:
// the submit host's folder, variables and scripts, and the verifiers that run there.
package submission

import (
	"errors"
	"fmt"
	"os"
	"time"

	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// Job is a job that options are being laid over, and how its command is to treat it.
type Job struct {
	// SubmitRequest is sent as it is, after Seal. Until then its environment exports only the variables of -v.
	*pb.SubmitRequest
	// ExportAll also exports this process's variables, which those of -v beat.
	ExportAll bool
	// Workdir is the folder that a Torque script is told it was submitted from.
	Workdir  string
	Warnings []string
	// Verifiers are the programs of -jsv, and Client is the command that they are told of.
	Verifiers []string
	Client    options.Command

	// Sync makes the command wait for the job's end, and DryRun keeps it from submitting.
	Sync, DryRun bool
	// NoInput keeps the command's input from an interactive job.
	NoInput bool
	// Server is the server that the user has named, if any.
	Server string
	// Timeout is how long to wait for a cluster that is away; nil for the usual time.
	Timeout *time.Duration
}

// NewJob begins a job with a spec.
func NewJob(spec *pb.JobSpec) *Job {
	return &Job{SubmitRequest: &pb.SubmitRequest{Spec: spec, Environment: &pb.Environment{}}}
}

// Waits reports whether the command stays with the job after submitting it.
func (j *Job) Waits() bool { return j.Sync || j.Spec.Session != nil }

// Warn keeps a warning for the user.
func (j *Job) Warn(format string, args ...any) {
	j.Warnings = append(j.Warnings, fmt.Sprintf(format, args...))
}

// Export reads the value of -v.
func (j *Job) Export(list string) error {
	variables, err := options.ParseVariables(list, os.Getenv)
	j.Environment.Exported = options.MergeVariables(j.Environment.Exported, variables...)
	return err
}

// Exported gives the variables for the job: with -V those of this process, and over them those of -v.
func (j *Job) Exported() []*pb.Variable {
	if !j.ExportAll {
		return j.Environment.Exported
	}
	return options.MergeVariables(inherited(), j.Environment.Exported...)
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
