package submit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gridiron/client/script"
	"gridiron/client/submission"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// Qsub is one call of qsub, qrsh or qlogin. Package client/qsub calls its methods in turn, and documents them.
// This file makes the job, and wait.go reports on it.
type Qsub struct {
	command  options.Command
	describe Describe
	// line is the command line's options, and words are the rest of it.
	line  source
	words []string
	// defaults are the request files.
	defaults []source
	// request is what the sources that have been read so far ask for. It is nil before ReadScript.
	request *request
}

// NewQsub begins a call. Describe is needed only for -verify.
func NewQsub(command options.Command, describe Describe) *Qsub {
	return &Qsub{command: command, describe: describe}
}

// Parse takes the first word that is no option for the script.
func (q *Qsub) Parse(args []string) (path string, _ error) {
	line, words, err := commandLine(q.command, args)
	if err != nil {
		return "", err
	}
	if q.command == options.Qlogin && len(words) > 0 {
		return "", usage(q.command, fmt.Errorf("%q is not an option: qrsh runs a command", words[0]))
	}
	if len(words) == 0 || words[0] == "--" {
		words = append([]string{"-"}, words[min(1, len(words)):]...)
	}
	r, err := newRequest(q.command, line)
	if err != nil {
		return "", usage(q.command, err)
	}
	q.line, q.words = line, words
	if r.Binary {
		return "", nil
	}
	return words[0], nil
}

// ReadScript reads the request files first, since they may say that there is no script, or what its directives look like.
func (q *Qsub) ReadScript() (*script.File, error) {
	if err := q.readDefaults(); err != nil || q.request.Binary {
		return nil, err
	}
	return readScript(q.words[0])
}

func (q *Qsub) readDefaults() (err error) {
	if q.defaults, err = readDefaults(q.command); err == nil {
		q.request, err = newRequest(q.command, append(slices.Clone(q.defaults), q.line)...)
	}
	return usage(q.command, err)
}

// Claims looks for an option after #$, which also begins such remarks as #$Id and #$HOME/bin/old. A prefix of -C claims any script.
func (q *Qsub) Claims(file *script.File) bool {
	for line := range bytes.Lines(file.Content) {
		if rest, found := bytes.CutPrefix(line, []byte(options.DefaultPrefix)); found && bytes.HasPrefix(bytes.TrimLeft(rest, " \t"), []byte("-")) {
			return true
		}
	}
	return q.request != nil && q.request.Prefix != options.DefaultPrefix
}

// Job lays the directives over the request files, and the command line over both.
func (q *Qsub) Job(file *script.File) (*submission.Job, error) {
	if !q.request.Binary {
		directives, err := readDirectives(q.command, file, q.request.Prefix)
		if err == nil {
			q.request, err = newRequest(q.command, append(q.defaults, directives, q.line)...)
		}
		if err != nil {
			return nil, usage(q.command, err)
		}
	}
	if err := q.request.complete(q.words, file); err != nil {
		return nil, usage(q.command, err)
	}
	return q.request.job(), nil
}

// Draft reads a script, and the request files, for Torque's qsub.
func (*Qsub) Draft(file *script.File) (*submission.Job, error) {
	q := &Qsub{command: options.Qsub, words: []string{file.Name}}
	if err := q.readDefaults(); err != nil {
		return nil, err
	}
	job, err := q.Job(file)
	if r := q.request; err == nil && (r.Binary || r.Immediate || r.Verify || r.OnlyChecks()) {
		return nil, errors.New("-b y, -now y, -verify, -w v and -w p are for Grid Engine's qsub: submit the script with GRIDIRON_DIALECT=sge")
	}
	return job, err
}

// Adopt lays the command line over a Torque job. Of the request files, only their verifiers count.
func (q *Qsub) Adopt(draft *submission.Job, err error) (*submission.Job, error) {
	if err != nil {
		return nil, usage(q.command, err)
	}
	r, _ := newRequest(q.command) // without a source, nothing can fail
	r.SubmitRequest, r.ExportAll, r.Sync, r.Warnings = draft.SubmitRequest, draft.ExportAll, draft.Sync, draft.Warnings
	r.Spec.Soft = &pb.ResourceRequest{}
	if len(q.words) > 1 {
		r.Spec.Command.Arguments = submission.Words(q.words[1:])
	}
	check := draft.Check
	if err := applyToRequisition(r, q.line); err != nil {
		return nil, usage(q.command, err)
	}
	r.Check, r.Verifiers, r.Environment.Placeholders = cmp.Or(r.Check, check), q.request.Verifiers, submission.GridEnginePlaceholders()
	job := r.job()
	q.request, job.Workdir = r, draft.Workdir
	return job, nil
}

// Seal also spells the job's category.
func (*Qsub) Seal(job *submission.Job) error {
	job.Spec.Category = options.Category(job.Spec)
	return job.Seal(submission.GridEngineEnvironment(job.Spec))
}
