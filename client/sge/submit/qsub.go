package submit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/client/dialect"
	"gridiron/client/script"
	"gridiron/client/submission"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// Qsub is one call of qsub, qrsh, qlogin or qsh. Package client/qsub calls its methods in turn, and documents them.
// This file makes the job, and wait.go reports on it.
type Qsub struct {
	stack
	describe Describe
	// words are what follows the options on the command line.
	words []string
	// request is what the sources that have been read so far ask for. It is nil before ReadScript.
	request *request
}

// NewQsub begins a call. Describe is needed only for -verify.
func NewQsub(command options.Command, describe Describe) *Qsub {
	return &Qsub{stack: stack{command: command}, describe: describe}
}

// Parse takes the first word that is no option for the script.
func (q *Qsub) Parse(args []string) (path string, _ error) {
	line, words, err := commandLine(q.command, args)
	if err != nil {
		return "", err
	}
	if len(words) > 0 && (q.command == options.Qlogin || q.command == options.Qsh && words[0] != "--") {
		return "", usage(q.command, fmt.Errorf("%q is not an option: qrsh runs a command", words[0]))
	}
	if len(words) == 0 || words[0] == "--" {
		words = append([]string{"-"}, words[min(1, len(words)):]...)
	}
	r, err := newRequest(q.command, line)
	if err != nil {
		return "", usage(q.command, err)
	}
	q.given, q.words = []source{line}, words
	if r.Binary {
		return "", nil
	}
	return words[0], nil
}

// ReadScript reads the request files first, since they may say that there is no script, or what its directives look like.
func (q *Qsub) ReadScript() (_ *script.File, err error) {
	q.request, err = q.load()
	if err != nil || q.request.Binary {
		return nil, usage(q.command, err)
	}
	return readScript(q.words[0], q.request.takesClassCommand(q.words, nil))
}

// HasDirectives looks for an option after #$, which also begins such remarks as #$Id and #$HOME/bin/old.
func (*Qsub) HasDirectives(file *script.File) bool {
	for line := range bytes.Lines(file.Content) {
		if rest, found := bytes.CutPrefix(line, []byte(options.DefaultPrefix)); found && bytes.HasPrefix(bytes.TrimLeft(rest, " \t"), []byte("-")) {
			return true
		}
	}
	return false
}

// Job lays the directives over the request files, and the command line over both.
func (q *Qsub) Job(file *script.File) (_ *submission.Job, err error) {
	if !q.request.Binary {
		q.request, err = q.withScript(file, q.request.Prefix)
	}
	if err != nil {
		return nil, usage(q.command, err)
	}
	err = q.request.complete(q.words, file)
	return q.request.job(), usage(q.command, err)
}

// Draft reads a script, and the request files, for Torque's qsub.
func (*Qsub) Draft(file *script.File) (_ *submission.Job, err error) {
	q := &Qsub{stack: stack{command: options.Qsub}, words: []string{file.Name}}
	if q.request, err = q.load(); err != nil {
		return nil, usage(q.command, err)
	}
	job, err := q.Job(file)
	if r := q.request; err == nil && (r.Binary || r.Immediate || r.DryRun || r.OnlyChecks()) {
		return nil, errors.New("-b y, -now y, -verify, -w v and -w p are for Grid Engine's qsub: submit the script with GRIDIRON_DIALECT=sge")
	}
	return job, err
}

// MayAdopt is false after -C, which names the directives, and after -clear, which forgets them.
func (q *Qsub) MayAdopt() bool {
	return q.request.Prefix == options.DefaultPrefix && !q.given[0].has("-clear")
}

// Adopt lays the command line over a Torque job. Of the request files, only their verifiers count.
func (q *Qsub) Adopt(draft *submission.Job, err error) (*submission.Job, error) {
	if err != nil {
		return nil, usage(q.command, err)
	}
	r, _ := newRequest(q.command) // without a source, nothing can fail
	r.Job = draft.Job
	r.Command, r.Spec.Soft = q.command, &pb.ResourceRequest{}
	if len(q.words) > 1 {
		r.Spec.Command.Arguments = submission.Words(q.words[1:])
	}
	check := draft.Check
	if err := applyToTorqueJob(r, q.given[0]); err != nil {
		return nil, usage(q.command, err)
	}
	r.Check, r.Verifiers, r.Environment.Placeholders = cmp.Or(r.Check, check), q.request.Verifiers, submission.GridEnginePlaceholders()
	job := r.job()
	q.request, job.Workdir = r, draft.Workdir
	return job, nil
}

func (*Qsub) Seal(job *submission.Job) (err error) {
	environment := submission.GridEngineEnvironment(job.Spec)
	environment.PathAliases, err = readAliases()
	return cmp.Or(err, job.Seal(environment))
}

// applyToTorqueJob lays Grid Engine's options over a Torque job, in that job's own terms.
func applyToTorqueJob(request *request, line source) error {
	spec, before := request.Spec, proto.CloneOf(request.Spec)
	spec.Hard, spec.Parallelism = &pb.ResourceRequest{}, nil
	if err := cmp.Or(request.apply(line), request.Finish()); err != nil {
		return err
	}
	asked := spec.Hard
	switch {
	case spec.Parallelism != nil:
		return errors.New("the job is in Torque's terms: write -l nodes=N:ppn=M or -l procs=N in place of -pe")
	case line.has("-clears") || line.has("-clearp"):
		return errors.New("the job is in Torque's terms, and has no lists to clear")
	case len(asked.Queues) > 1:
		return errors.New("the job is in Torque's terms, and so enters one queue")
	case len(asked.Queues) == 1:
		spec.Queue = asked.Queues[0]
	}
	spec.Hard, spec.Parallelism = before.Hard, before.Parallelism
	for _, entry := range asked.Resources {
		if err := dialect.AskAsGridEngine(spec, entry.Name, entry.Value); err != nil {
			return err
		}
	}
	files := spec.Files
	if line.has("-j") {
		files.MergeIntoError = false
	}
	if line.has("-o") {
		files.DeliverOutput = nil
		anchor(files.Output, spec)
	}
	if line.has("-e") {
		files.DeliverError = nil
		anchor(files.Error, spec)
	}
	spec.Mail.Layout = before.Mail.GetLayout()
	return nil
}

// anchor starts relative paths where the job was submitted, as a Torque job's do.
func anchor(paths []*pb.HostPath, spec *pb.JobSpec) {
	for _, path := range paths {
		if len(spec.Files.Directory) == 0 && !strings.ContainsAny(string(path.Path[:1]), "/~$") {
			path.Path = []byte(submission.Join(string(spec.Origin), string(path.Path)))
		}
	}
}
