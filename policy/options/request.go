package options

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

// Job is the part of a request that the course of a submit reads. Torque's options set it too.
type Job struct {
	// SubmitRequest is what is sent. Options export only the variables of -v in its environment.
	*pb.SubmitRequest
	// Command is the command that verifiers are told of. It is 0 in the server.
	Command Command
	// Verifiers are the programs of -jsv, from every source.
	Verifiers []string
	Warnings  []string
	// ExportAll also exports the submitter's variables, which those of -v beat.
	ExportAll bool
	// Sync makes the command wait for the job's end, and SyncStart for its start. DryRun keeps it from submitting.
	Sync, SyncStart, DryRun bool
	// NoInput keeps the command's input from an interactive job.
	NoInput bool
}

// Request is what the options ask for: a job, and how to treat it.
type Request struct {
	Job
	Submitter Submitter

	// Releases are the holds to take off.
	Releases []pb.Hold
	// Unchecked asks for no warning about a job that can never run.
	Unchecked bool
	// Users picks the jobs of these users or, for qrsub, admits them.
	Users []string
	// Start, End and Duration are the time that qrsub reserves.
	Start, End *timestamppb.Timestamp
	Duration   *durationpb.Duration
	// Prefix begins a directive; empty for none.
	Prefix string
	// Terminal is nil if the command is to decide.
	Terminal *bool

	Binary, NoShell, Terse, Verbose bool

	// Changes are the attributes that were given, for qalter to report.
	Changes []Change

	// soft is set from -soft to -hard.
	soft bool
	// tasks is the word of the last -scope, and empty for global.
	tasks string
	// edits wait for Finish.
	edits []edit
	// begun holds the lists that the source at hand has added to.
	begun []Change
}

// Submitter is what options need to know of the user and the submit host. The server knows only User and Host.
type Submitter struct {
	User, Host string
	Now        time.Time
	Getenv     func(name string) string
	// Absolute takes a relative path from the current folder.
	Absolute func(path string) (string, error)
}

// Change is an attribute of a job that an option has set.
type Change struct {
	*Option
	soft bool
}

// String names the attribute as qalter does.
func (c Change) String() string {
	return when(c.scoped, cmp.Or(when(c.soft, "soft "), "hard ")) + c.Changes
}

// Echo gives the attribute's new value, for the numbers that qalter repeats.
func (c Change) Echo(r *Request) (value string, repeated bool) {
	if !c.echo {
		return "", false
	}
	return cmp.Or(c.is.write(r), "0"), true
}

// Changed reports whether an option has set the attribute of that name.
func (r *Request) Changed(attribute string) bool {
	return slices.ContainsFunc(r.Changes, func(c Change) bool { return c.String() == attribute })
}

const (
	// DefaultPrefix begins a directive unless -C says otherwise.
	DefaultPrefix = "#$"
	// DefaultAccount is the account of a job without -A.
	DefaultAccount = "sge"
)

// New makes the request of a command that has no options.
func New(command Command, submitter Submitter) *Request {
	interactive := command&sessions != 0
	job := &pb.SubmitRequest{Spec: &pb.JobSpec{Account: DefaultAccount}, Immediate: interactive}
	FillIn(job)
	return &Request{Job: Job{SubmitRequest: job, Command: command}, Submitter: submitter, Prefix: DefaultPrefix, Binary: interactive}
}

// FillIn gives a job the parts that options take for granted, where it lacks them.
func FillIn(job *pb.SubmitRequest) {
	job.Spec, job.Environment = cmp.Or(job.Spec, &pb.JobSpec{}), cmp.Or(job.Environment, &pb.Environment{})
	spec := job.Spec
	spec.Command, spec.Files, spec.Mail = cmp.Or(spec.Command, &pb.Command{}), cmp.Or(spec.Files, &pb.Files{}), cmp.Or(spec.Mail, &pb.Mail{})
	spec.Hard, spec.Soft = cmp.Or(spec.Hard, &pb.ResourceRequest{}), cmp.Or(spec.Soft, &pb.ResourceRequest{})
}

// BeginSource comes before the options of each request file, script and command line. The weakest source goes first.
func (r *Request) BeginSource() { r.soft, r.tasks, r.begun = false, "", nil }

// Set reads one option. Its value is its words, joined by a blank.
func (r *Request) Set(option *Option, value string) error {
	if option.For&r.Command == 0 {
		r.Warn("%s has no effect on %s", option.Name, r.Command)
		return nil
	}
	given := option.Name
	option, err := r.inScope(option)
	if err != nil {
		return &ValueError{given, value, err}
	}
	change := Change{option, r.soft && option.scoped}
	if option.is.reset != nil && (option.replaces || r.Command == Qalter && !option.adds) && !slices.Contains(r.begun, change) {
		option.is.reset(r)
		r.begun = append(r.begun, change)
	}
	r.noteChange(change)
	if err := option.is.read(r, value); err != nil {
		return &ValueError{given, value, err}
	}
	// An option such as "-j n" leaves no trace in the job, so its class would undo it.
	if option.Value == yesNo && option.parameter != "" && option.Name != "-b" && option.Name != "-shell" && option.is.write(r) == "" {
		r.omit(option.parameter, "")
	}
	return nil
}

func (r *Request) noteChange(change Change) {
	if r.Command == Qalter && change.Changes != "" && !r.Changed(change.String()) {
		r.Changes = append(r.Changes, change)
	}
}

func (j *Job) Warn(format string, args ...any) {
	j.Warnings = append(j.Warnings, fmt.Sprintf(format, args...))
}

// scope is the hard or the soft request, whichever the option at hand is for.
func (r *Request) scope() *pb.ResourceRequest {
	if r.soft {
		return r.Spec.Soft
	}
	return r.Spec.Hard
}

// ValueError says that an option cannot take the value that it was given.
type ValueError struct {
	Option, Value string
	Cause         error
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("invalid option argument %q: %v", e.Option+when(e.Value != "", fmt.Sprintf(" %.60s", e.Value)), e.Cause)
}
