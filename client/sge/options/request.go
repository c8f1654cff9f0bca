package options

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/submission"
	"gridiron/proto/pb"
)

// Request is what the options ask for: a job, and how to treat it.
type Request struct {
	submission.Order
	// Releases are the holds to take off.
	Releases []pb.Hold
	Check    pb.Check
	// Unchecked asks for no word about a job that can never run.
	Unchecked bool
	// Users picks the jobs of these users or, for qrsub, admits them.
	Users []string
	// The time that qrsub reserves.
	Start, End *timestamppb.Timestamp
	Duration   *durationpb.Duration
	// Verifiers are those of -jsv, from every source.
	Verifiers []string
	// Prefix begins a directive; empty for none.
	Prefix string
	// Terminal is nil if the command is to decide.
	Terminal *bool

	Binary, NoShell, NoInput, Immediate bool
	Terse, Verbose, Verify              bool

	// Changes names, for qalter, the attributes that were given.
	Changes []string

	command Command
	// soft says which wish the option at hand adds to.
	soft bool
	// applied is every setting that went into the request, the weakest first.
	applied Source
}

// New makes the request of a command that has no options.
func New(command Command) *Request {
	interactive := command&(Qrsh|Qlogin) != 0
	return &Request{
		command: command, Prefix: "#$", Binary: interactive, Immediate: interactive,
		Order: submission.Order{Spec: &pb.JobSpec{
			Account: "sge",
			Command: &pb.Command{}, Files: &pb.Files{}, Hard: &pb.ResourceRequest{}, Soft: &pb.ResourceRequest{}, Mail: &pb.Mail{},
		}},
	}
}

// Command is the command whose request it is.
func (r *Request) Command() Command { return r.command }

// Apply lays sources over the request, the weakest first.
func (r *Request) Apply(sources ...Source) error {
	type list struct {
		option *Option
		soft   bool
	}
	for _, source := range sources {
		r.soft = false
		begun := map[list]bool{}
		for _, setting := range source {
			option := setting.option
			key := list{option, r.soft && option.wish}
			if option.reset != nil && !begun[key] && (option.replaces || r.command == Qalter) {
				option.reset(r)
			}
			begun[key] = true
			if err := r.set(setting); err != nil {
				return setting.Blame(err)
			}
			r.applied = append(r.applied, setting)
		}
	}
	return nil
}

func (r *Request) set(setting setting) error {
	option := setting.option
	if option.For&r.command == 0 {
		r.Warn("%s has no effect on %s", option.Name, r.command)
		return nil
	}
	if change := option.changes; change != "" {
		if option.wish {
			change = map[bool]string{false: "hard ", true: "soft "}[r.soft] + change
		}
		if !slices.Contains(r.Changes, change) {
			r.Changes = append(r.Changes, change)
		}
	}
	if err := option.apply(r, setting.value); err != nil {
		return &ValueError{option.Name, setting.value, err}
	}
	return nil
}

func (r *Request) wish() *pb.ResourceRequest {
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
	typed := e.Option
	if e.Value != "" {
		typed += fmt.Sprintf(" %.60s", e.Value)
	}
	return fmt.Sprintf("invalid option argument %q: %v", typed, e.Cause)
}
