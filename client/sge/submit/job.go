package submit

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/term"

	"gridiron/client/cli"
	"gridiron/client/dialect"
	"gridiron/client/script"
	"gridiron/client/session"
	"gridiron/client/submission"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// readScript takes "-" for standard input.
func readScript(path string) (*script.File, error) {
	const unreadable = "Unable to read script file because of error: "
	file, err := submission.Read(path)
	switch pathError, unopened := errors.AsType[*fs.PathError](err); {
	case unopened:
		return nil, fail(exitNoFile, unreadable+"error opening %s: %s", pathError.Path, cli.Reason(err))
	case errors.Is(err, script.ErrBinary):
		return nil, fail(exitFailure, "%v; submit a program with -b y", err)
	case err != nil:
		return nil, fail(exitFailure, "%v", err)
	case len(file.Content) > 0:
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
		name = map[options.Command]string{options.Qrsh: "QRLOGIN", options.Qlogin: "QLOGIN"}[r.Command]
	}
	if spec.Name == nil {
		spec.Name = submission.JobName(name)
	}
	origin, err := submission.WorkingFolder()
	spec.Origin = []byte(origin)
	return cmp.Or(r.Finish(), err)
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

// job makes the request a batch job or, for qrsh and qlogin, an interactive one.
func (r *request) job() *submission.Job {
	spec := r.Spec
	if r.Command == options.Qsub {
		spec.Files.Terminal = r.wantsTerminal(false)
		spec.ExitStatusSteers = !dialect.IsTorque(spec)
	} else {
		spec.Session, spec.Rerunnable = &pb.Session{}, new(false)
		if r.wantsTerminal(spec.Command.Kind == pb.Command_KIND_LOGIN && term.IsTerminal(syscall.Stdin)) {
			spec.Session.Terminal = session.WindowSize()
		}
	}
	return &submission.Job{
		SubmitRequest: r.SubmitRequest, ExportAll: r.ExportAll, Warnings: r.Warnings, Verifiers: r.Verifiers, Client: r.Command,
		Sync: r.Sync, DryRun: r.Verify, NoInput: r.NoInput,
	}
}

func (r *request) wantsTerminal(otherwise bool) bool { return *cmp.Or(r.Terminal, &otherwise) }

// exported gives the variables of -V and -v.
func (r *request) exported() []*pb.Variable {
	return (&submission.Job{SubmitRequest: r.SubmitRequest, ExportAll: r.ExportAll}).Exported()
}
