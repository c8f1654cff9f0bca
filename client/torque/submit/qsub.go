// Package submit holds the Torque commands that make and change jobs: qalter, qmove, and this
// dialect's part of qsub, whose course is in client/qsub. Their options are one table, in options.go.
package submit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"gridiron/client/cli"
	"gridiron/client/script"
	"gridiron/client/session"
	"gridiron/client/submission"
	"gridiron/client/torque/pbs"
	"gridiron/client/torque/torquecfg"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// Qsub is one call of qsub or msub. Package client/qsub calls its methods in turn, and documents them.
// This file makes the job, and report.go reports on it.
type Qsub struct {
	// Moab makes the command msub.
	Moab bool

	// args is the whole command line, which is line and operands.
	args     []string
	line     source
	operands []string
	path     string
	site     torquecfg.Config
	// file is the script before the site's filter.
	file *script.File

	request *request
	// id is set once the job is submitted.
	id pbs.ID
}

func (q *Qsub) command() command {
	if q.Moab {
		return msub
	}
	return qsub
}

// Parse tries the options on a job of their own, since getopt makes letters of any word.
func (q *Qsub) Parse(args []string) (path string, _ error) {
	line, operands, err := q.command().commandLine(args)
	if err != nil {
		return "", err
	}
	if q.site, err = torquecfg.Load(); err != nil {
		return "", exit{exitFailure, err.Error()}
	}
	r, err := newRequest(q.command(), blank(), q.command().defaults(q.site), line)
	if err == nil {
		path, err = r.scriptAmong(operands)
	}
	if err == nil {
		q.args, q.line, q.operands, q.path = args, line, operands, path
	}
	return path, err
}

// scriptAmong gives "" where there is none to read. With -I -x the operands are a command.
func (r *request) scriptAmong(operands []string) (string, error) {
	switch {
	case r.interactive && (len(operands) == 0 || r.execute):
		return "", nil
	case len(operands) == 0:
		return "-", nil
	case len(operands) > 1:
		return "", misuse{fmt.Errorf("%.60q follows the script; give a script its arguments with -F", operands[1])}
	case operands[0] == "":
		return "", exit{exitFailure, "script file '' cannot be loaded - its name is empty"}
	}
	return operands[0], nil
}

// ReadScript gives nil for an interactive job without a script.
func (q *Qsub) ReadScript() (*script.File, error) {
	if q.path == "" {
		return nil, nil
	}
	file, err := submission.Read(q.path)
	switch _, unopened := errors.AsType[*fs.PathError](err); {
	case unopened:
		return nil, exit{exitFailure, fmt.Sprintf("script file '%s' cannot be loaded - %s", q.path, cli.Reason(err))}
	case errors.Is(err, script.ErrBinary):
		return nil, exit{exitFailure, fmt.Sprintf(" file must be an ascii script (%v)", err)}
	case err != nil:
		return nil, exit{exitFailure, err.Error()}
	}
	q.file = file
	return file, nil
}

// HasDirectives looks for #PBS before the first command.
func (*Qsub) HasDirectives(file *script.File) bool {
	leading, err := file.LeadingDirectives(usualPrefix)
	return len(leading.Lines) > 0 || err != nil
}

// read passes a script through the site's filter. It gives the job's options, the weakest first, and the script to run.
func (q *Qsub) read(file *script.File) (sources []source, content []byte, err error) {
	filtered, err := q.filter(file)
	if err != nil || filtered == nil {
		return []source{q.line}, nil, err
	}
	given, content, err := q.command().directives(filtered, q.line)
	if file == nil { // the filter has rewritten the command line
		return []source{q.line, given}, nil, err
	}
	return []source{given, q.line}, content, err
}

// Job lays the command line over the directives of a script, which an interactive job may lack.
func (q *Qsub) Job(file *script.File) (*submission.Job, error) {
	sources, content, err := q.read(file)
	if err != nil {
		return nil, err
	}
	name := submission.StandardInput
	if file != nil {
		name = file.Name
	}
	job := blank()
	job.Spec.Name, job.Spec.DefaultName, job.Check = options.JobName(name), true, pb.Check_CHECK_REFUSE
	r, err := newRequest(q.command(), job, append([]source{q.command().defaults(q.site)}, sources...)...)
	if err != nil {
		return nil, err
	}
	r.Spec.Origin, r.Workdir = []byte(r.origin), cmp.Or(r.workdir, r.origin)
	if r.resolved != r.origin {
		r.Spec.ResolvedOrigin = []byte(r.resolved)
	}
	if r.interactive {
		err = r.describeSession(q.operands)
	} else {
		r.describeBatch(name, content)
	}
	return job, cmp.Or(err, q.complete(r))
}

// Draft reads a script for Grid Engine's qsub, or for DRMAA.
func (*Qsub) Draft(file *script.File) (*submission.Job, error) {
	job, err := new(Qsub).Job(file)
	if err != nil {
		return nil, err
	}
	if job.Spec.Session != nil {
		return nil, fmt.Errorf("%s asks for an interactive job: submit it with GRIDIRON_DIALECT=torque", file.Name)
	}
	return job, nil
}

// MayAdopt is false after -C, which names the directives, and after -I, which only a Torque job can have.
func (q *Qsub) MayAdopt() bool { return !q.line.has('C') && !q.line.has('I') }

// Adopt lays the command line over a Grid Engine job, as qalter would, and so it does any directives that the site's filter adds.
func (q *Qsub) Adopt(draft *submission.Job, err error) (*submission.Job, error) {
	if err != nil {
		return nil, exit{exitUsage, err.Error()}
	}
	sources, content, err := q.read(q.file)
	if err != nil {
		return nil, err
	}
	if q.site.Filter != "" && draft.Script != nil {
		draft.Script = content
	}
	r, err := newRequest(q.command(), draft, sources...)
	if err != nil {
		return nil, err
	}
	if r.interactive {
		return nil, exit{exitUsage, "a Grid Engine script cannot describe an interactive job"}
	}
	return draft, q.complete(r)
}

// complete adds what comes from this call and not from an option.
func (q *Qsub) complete(r *request) error {
	q.request, r.Server = r, cmp.Or(r.Server, os.Getenv("PBS_DEFAULT"))
	r.Environment.Arguments = []byte(strings.Join(q.args, " "))
	return r.finish()
}

// Seal gives the job Torque's variables, and for msub Moab's too. It is the last step before the submit, so the site's pause is here.
func (q *Qsub) Seal(job *submission.Job) error {
	time.Sleep(q.site.Sleep)
	e := environment(job.Spec, job.Workdir)
	if q.Moab {
		addMoabVariables(e, job.Spec)
	}
	return job.Seal(e)
}

func (r *request) describeBatch(name string, content []byte) {
	r.Spec.Command.Kind, r.Spec.Command.Path, r.Script = pb.Command_KIND_SCRIPT, []byte(name), content
	if len(r.Script) == 0 {
		r.Script = []byte("\n")
	}
	if r.execute {
		r.warn("-x has no effect without -I")
	}
	if r.forwardX11 {
		r.warn("-X has no effect without -I")
	}
}

// describeSession makes the job an interactive one: a login shell, or with -x the operands as a command.
func (r *request) describeSession(operands []string) error {
	spec := r.Spec
	spec.Session, spec.Rerunnable, spec.Command.Kind = &pb.Session{}, new(false), pb.Command_KIND_LOGIN
	if term.IsTerminal(syscall.Stdin) {
		spec.Session.Terminal = session.WindowSize()
	}
	if r.forwardX11 {
		if err := r.ForwardDisplay(os.Getenv("DISPLAY")); err != nil {
			return exit{exitFailure, err.Error()}
		}
	}
	if !r.execute {
		return nil
	}
	if len(operands) == 0 || operands[0] == "" {
		return misuse{errors.New("-x needs a command")}
	}
	// The job starts at home, where a file of this folder would not be found.
	program := operands[0]
	if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && (info.Mode()&0o111 != 0 || strings.Contains(program, "/")) {
		if program[0] != '/' {
			program = r.origin + "/" + program
		}
		program = quote(program)
	}
	spec.Command.Kind, spec.Command.Path = pb.Command_KIND_SHELL_LINE, []byte(program)
	spec.Command.Arguments = append(submission.Words(operands[1:]), spec.Command.Arguments...)
	return nil
}
