package submit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"gridiron/client/cli"
	"gridiron/client/dialect"
	"gridiron/client/script"
	"gridiron/client/session"
	"gridiron/client/submission"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// request is what options ask for, and where each of them was given.
type request struct {
	*options.Request
	// applied is every setting that went into the request, the weakest first.
	applied source
}

// newRequest lays sources over a blank request, the weakest first.
func newRequest(command options.Command, sources ...source) (*request, error) {
	r := &request{Request: options.New(command, options.Submitter{Now: time.Now(), Getenv: os.Getenv, Absolute: submission.Absolute})}
	return r, r.apply(sources...)
}

// apply lays more sources over the request.
func (r *request) apply(sources ...source) error {
	for _, source := range sources {
		r.BeginSource()
		for _, given := range source {
			if given.option == nil {
				r.Warn("%v", given.Blame(errors.New(given.value)))
			} else if err := r.Set(given.option, given.value); err != nil {
				return given.Blame(err)
			}
		}
		r.applied = append(r.applied, source...)
	}
	return nil
}

// blame finds the option that a refusal of the cluster is about. A refusal
// quotes the word at fault after a noun, as in: unknown queue "long.q".
// The result is the zero Place for the command line, and for no option at all.
func (r *request) blame(refusal string) script.Place {
	separates := func(c rune) bool { return strings.ContainsRune(",= \t", c) }
	for _, given := range slices.Backward(r.applied) {
		if given.is("-clear") {
			break
		} else if given.option == nil {
			continue
		}
		for word := range strings.FieldsFuncSeq(given.value, separates) {
			if slices.ContainsFunc(given.option.Nouns, func(noun string) bool { return strings.Contains(refusal, fmt.Sprintf("%s %q", noun, word)) }) {
				return given.Place
			}
		}
	}
	return script.Place{}
}

// stack is the sources of a new job or reservation. A script's directives go between the two parts.
type stack struct {
	command options.Command
	// defaults are the request files, and given is what the caller has said. In each the weakest comes first.
	defaults, given []source
	// ineffective are the options that only draw a warning under DRMAA.
	ineffective []string
}

// load reads the request files. The request tells whether there is a script, and what its directives look like.
func (s *stack) load() (_ *request, err error) {
	if s.defaults, err = readDefaults(s.command); err != nil {
		return nil, err
	}
	return s.with(nil)
}

// withScript gives the request once more, with a script's directives.
func (s *stack) withScript(file *script.File, prefix string) (*request, error) {
	directives, err := readDirectives(s.command, file, prefix)
	if err != nil {
		return nil, err
	}
	return s.with(directives)
}

func (s *stack) with(directives source) (*request, error) {
	sources := slices.Concat(s.defaults, []source{directives}, s.given)
	for _, source := range sources {
		source.disable("under DRMAA", s.ineffective...)
	}
	return newRequest(s.command, sources...)
}

// readScript takes "-" for standard input. An optional script may be empty, and is not asked for at a terminal.
func readScript(path string, optional bool) (*script.File, error) {
	const unreadable = "Unable to read script file because of error: "
	if optional && term.IsTerminal(syscall.Stdin) {
		return &script.File{}, nil
	}
	file, err := submission.Read(path)
	switch pathError, unopened := errors.AsType[*fs.PathError](err); {
	case unopened:
		return nil, fail(exitNoFile, unreadable+"error opening %s: %s", pathError.Path, cli.Reason(err))
	case errors.Is(err, script.ErrBinary):
		return nil, fail(exitFailure, "%v; submit a program with -b y", err)
	case err != nil:
		return nil, fail(exitFailure, "%v", err)
	case len(file.Content) > 0 || optional:
		return file, nil
	case path == "-":
		return nil, fail(exitNoInput, unreadable+"no input read from stdin")
	}
	return nil, &exit{exitFailure, []string{"Unable to run job: job rejected: no script in your request: " + file.Name + " is empty", "Exiting."}}
}

// complete fills in what no option says. The first word is the script or the program, or "-" if none was named.
func (r *request) complete(words []string, file *script.File) error {
	spec, name := r.Spec, words[0]
	switch {
	case r.takesClassCommand(words, file):
		name = spec.Class
	case !r.Binary:
		if name == "-" {
			name = submission.StandardInput
		}
		setCommand(spec.Command, pb.Command_KIND_SCRIPT, append([]string{name}, words[1:]...))
		r.Script = file.Content
	case name != "-":
		if !r.NoShell {
			name = strings.TrimLeft(name, " \t\n(")
			name = name[:strings.IndexAny(name+";", "; \t\n")]
		}
		r.setProgram(spec.Command, words)
	case r.Command == options.Qsub:
		return errors.New("command required for a binary job")
	default:
		spec.Command.Kind = pb.Command_KIND_LOGIN
		if r.Command == options.Qsh {
			spec.Command.Arguments = submission.Words(words[1:])
		}
		name = map[options.Command]string{options.Qrsh: "QRLOGIN", options.Qlogin: "QLOGIN", options.Qsh: "INTERACTIVE"}[r.Command]
	}
	origin, err := submission.WorkingFolder()
	spec.Origin = []byte(origin)
	err = cmp.Or(r.Finish(), err)
	if spec.Name == nil {
		spec.Name, spec.DefaultName = options.JobName(name), true
	}
	return err
}

// takesClassCommand reports whether qsub has been given a job class, and neither a script nor a program.
func (r *request) takesClassCommand(words []string, file *script.File) bool {
	return r.Command == options.Qsub && r.Spec.Class != "" && len(words) == 1 && words[0] == "-" && (file == nil || len(file.Content) == 0)
}

func setCommand(command *pb.Command, kind pb.Command_Kind, words []string) {
	command.Kind, command.Path, command.Arguments = kind, []byte(words[0]), submission.Words(words[1:])
}

// setProgram describes a command that is not copied. A wrapper of qrsh takes the shell's place.
func (r *request) setProgram(command *pb.Command, words []string) {
	kind, noShell := pb.Command_KIND_SHELL_LINE, r.NoShell
	if wrapper := os.Getenv("QRSH_WRAPPER"); wrapper != "" && r.Command != options.Qsub {
		words, noShell = append([]string{wrapper}, words...), true
	}
	if noShell {
		kind = pb.Command_KIND_PROGRAM
	}
	setCommand(command, kind, words)
}

// job makes the request a batch job or, for qrsh, qlogin and qsh, an interactive one.
func (r *request) job() *submission.Job {
	spec := r.Spec
	if r.Command == options.Qsub {
		spec.Files.Terminal = r.wantsTerminal(false)
		spec.ExitStatusSteers = !dialect.IsTorque(spec)
	} else {
		spec.Session, spec.Rerunnable = &pb.Session{Xterm: r.Command == options.Qsh}, new(false)
		if !spec.Session.Xterm && r.wantsTerminal(spec.Command.Kind == pb.Command_KIND_LOGIN && term.IsTerminal(syscall.Stdin)) {
			spec.Session.Terminal = session.WindowSize()
		}
	}
	return &submission.Job{Job: r.Job}
}

func (r *request) wantsTerminal(otherwise bool) bool { return *cmp.Or(r.Terminal, &otherwise) }

// exported gives the variables of -V and -v.
func (r *request) exported() []*pb.Variable { return (&submission.Job{Job: r.Job}).Exported() }
