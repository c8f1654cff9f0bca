// Package submit holds the Torque commands that make and change jobs: qsub, qalter and qmove.
package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/client/reach"
	"gridiron/client/script"
	"gridiron/client/session"
	"gridiron/client/submission"
	"gridiron/client/torque/pbs"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// Dialect is Torque's commands. A plain qsub does not Dial.
type Dialect struct{ Dial session.Dial }

// Qsub submits a job.
func (d Dialect) Qsub(args []string, other submission.Dialect) int {
	if answered(args, qsub.usage) {
		return 0
	}
	j, err := gather(args, other)
	if err == nil {
		err = j.submit(d.Dial, args)
	}
	if err == nil {
		return 0
	}
	return complain("qsub", qsub.usage(), err, func(known *pbs.Error) string { return fmt.Sprintf("submit error (%v)", known) })
}

// Script tries the options on a job of their own, since getopt makes letters of any word.
func (Dialect) Script(args []string) (string, error) {
	line, operands, err := qsub.commandLine(args)
	if err != nil {
		return "", err
	}
	r, err := newRequest(qsub, submission.Order{Spec: blank()})
	if err == nil {
		err = r.apply(line)
	}
	if err != nil {
		return "", err
	}
	return r.scriptAmong(operands)
}

// Marks looks for #PBS before the first command.
func (Dialect) Marks(file *script.File) bool {
	lines, _, err := file.LeadingDirectives(usualPrefix)
	return len(lines) > 0 || err != nil
}

// Draft reads a script for Grid Engine's qsub.
func (Dialect) Draft(file *script.File, arguments []string) (*submission.Draft, error) {
	j, err := newJob(file, nil, nil)
	if err != nil {
		return nil, err
	}
	if j.interactive {
		return nil, fmt.Errorf("%s asks for an interactive job: submit it with GRIDIRON_DIALECT=torque", file.Name)
	}
	if len(arguments) > 0 {
		j.Spec.Command.Arguments = submission.Words(arguments)
	}
	return &submission.Draft{Order: j.Order, Seal: j.seal}, nil
}

// job is a new job, as its script and the command line together ask for it.
type job struct {
	*request
	seal func(submission.Order) (*pb.SubmitRequest, error)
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

func gather(args []string, other submission.Dialect) (*job, error) {
	line, operands, err := qsub.commandLine(args)
	if err != nil {
		return nil, err
	}
	path, err := Dialect{}.Script(args)
	if err != nil {
		return nil, err
	}
	if path == "" {
		return newJob(nil, line, operands)
	}
	file, err := readScript(path)
	if err != nil {
		return nil, err
	}
	if !line.has('C') && !line.has('I') && submission.WrittenFor(other, Dialect{}, file) {
		return adopt(other, file, line)
	}
	return newJob(file, line, operands)
}

func readScript(path string) (*script.File, error) {
	file, err := submission.Read(path)
	if _, unopened := errors.AsType[*fs.PathError](err); unopened {
		return nil, exit{exitFailure, fmt.Sprintf("script file '%s' cannot be loaded - %s", path, cli.Reason(err))}
	} else if errors.Is(err, script.ErrBinary) {
		return nil, exit{exitFailure, fmt.Sprintf(" file must be an ascii script (%v)", err)}
	} else if err != nil {
		return nil, exit{exitFailure, err.Error()}
	}
	return file, nil
}

// newJob lays the command line over the directives of a script, which an interactive job may lack.
func newJob(file *script.File, line source, operands []string) (*job, error) {
	r, err := newRequest(qsub, submission.Order{Spec: blank()})
	if err != nil {
		return nil, err
	}
	var given source
	name := submission.StandardInput
	if file != nil {
		name = file.Name
		given, err = directives(file, line.prefix())
	}
	r.Spec.Name, r.Spec.Origin = submission.JobName(name), []byte(r.origin)
	if r.resolved != r.origin {
		r.Spec.ResolvedOrigin = []byte(r.resolved)
	}
	if err := cmp.Or(err, r.apply(given, line)); err != nil {
		return nil, err
	}
	var content []byte
	if r.interactive {
		err = r.describeSession(operands)
	} else {
		r.Spec.Command.Kind, r.Spec.Command.Path, content = pb.Command_KIND_SCRIPT, []byte(name), file.Content
		if len(content) == 0 {
			content = []byte("\n")
		}
		if r.execute {
			r.warn("-x has no effect without -I")
		}
	}
	return &job{r, func(order submission.Order) (*pb.SubmitRequest, error) {
		exported := order.Exported()
		if r.interactive {
			exported = submission.WithTerminalType(exported)
		}
		return &pb.SubmitRequest{
			Spec: order.Spec, Script: content, Holds: order.Holds, Check: pb.Check_CHECK_REFUSE,
			Environment: environment(order.Spec, cmp.Or(r.workdir, r.origin), exported),
		}, submission.CheckWords(order.Spec.Command, exported)
	}}, cmp.Or(err, r.settle())
}

func (s source) prefix() string {
	prefix := usualPrefix
	for _, given := range s {
		if given.letter == 'C' {
			prefix = given.value
		}
	}
	return prefix
}

// adopt lays the command line over a job of the other dialect, as qalter would.
func adopt(other submission.Dialect, file *script.File, line source) (*job, error) {
	draft, err := other.Draft(file, nil)
	if err != nil {
		return nil, exit{exitUsage, err.Error()}
	}
	r, err := newRequest(qsub, draft.Order)
	if err != nil {
		return nil, err
	}
	if err := r.apply(line); err != nil {
		return nil, err
	}
	if r.interactive {
		return nil, exit{exitUsage, "a Grid Engine script cannot describe an interactive job"}
	}
	return &job{r, draft.Seal}, r.settle()
}

// connect gives nil if there is nothing to do but submit.
func (j *job) connect(dial session.Dial, patience time.Duration) (session.Cluster, error) {
	server := cmp.Or(j.server, os.Getenv("PBS_DEFAULT"))
	if !j.interactive && !j.Sync && server == "" {
		return nil, nil
	}
	cluster, err := dial()
	if err != nil {
		return nil, err
	}
	cluster.SetPatience(patience)
	return cluster, checkServer(cluster, server)
}

func (j *job) submit(dial session.Dial, args []string) error {
	patience, err := reach.Timeout()
	if err != nil {
		return err
	} else if j.patience != nil {
		patience = *j.patience
	}
	cluster, err := j.connect(dial, patience)
	if err != nil {
		return err
	}
	call, err := j.seal(j.Order)
	if err != nil {
		return err
	}
	call.Environment.Arguments = []byte(strings.Join(args, " "))
	ctx := context.Background()
	if j.interactive || j.Sync {
		ctx = session.Context()
	}
	response, err := reach.Submit(ctx, call, patience)
	if err != nil {
		return j.blame(err)
	}
	if response.Never != nil {
		j.Warn("no host could run the job: %s", pbs.Reasons(response.Never))
	}
	remark("qsub", append(j.Warnings, response.Warnings...))
	queued := queuedJob{pbs.ID{Job: id.Job(response.Job), Array: len(j.Spec.Tasks) > 0, Server: response.Head}, cluster}
	if j.interactive {
		return queued.interact(ctx, j.Spec.Session.Terminal != nil)
	}
	if !j.quiet {
		fmt.Println(queued.id)
	}
	if j.Sync {
		return queued.block(ctx)
	}
	return nil
}
