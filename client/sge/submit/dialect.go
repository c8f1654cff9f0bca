package submit

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/client/script"
	"gridiron/client/session"
	"gridiron/client/sge/options"
	"gridiron/client/submission"
	"gridiron/policy/requisition"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Dialect is Grid Engine's commands. A plain qsub needs none of its fields, so their packages are not imported here.
type Dialect struct {
	Dial session.Dial
	// Describe prints a job for -verify. It is called only after Dial.
	Describe    func(out *bufio.Writer, job *pb.JobStatus, script []byte)
	Qhold, Qrls func(args []string) int
}

// Qsub submits a batch job.
func (d Dialect) Qsub(args []string, other submission.Dialect) int {
	return finish(options.Qsub, d.qsub(args, other))
}

// Script gives the first word that is no option.
func (Dialect) Script(args []string) (string, error) {
	line, words, err := options.CommandLine(options.Qsub, args)
	request := options.New(options.Qsub)
	if err := cmp.Or(err, request.Apply(line)); err != nil || request.Binary {
		return "", err
	}
	if fromInput(words) || words[0] == "--" {
		return "-", nil
	}
	return words[0], nil
}

// Marks looks for an option after #$, which also begins such remarks as #$Id and #$HOME/bin/old.
func (Dialect) Marks(file *script.File) bool {
	for line := range bytes.Lines(file.Content) {
		if rest, found := bytes.CutPrefix(line, []byte("#$")); found && bytes.HasPrefix(bytes.TrimLeft(rest, " \t"), []byte("-")) {
			return true
		}
	}
	return false
}

// Draft reads a script, and the request files, for Torque's qsub.
func (Dialect) Draft(file *script.File, arguments []string) (*submission.Draft, error) {
	words := append([]string{file.Name}, arguments...)
	j, err := gather(options.Qsub, nil, words, func([]string) (*script.File, error) { return file, nil }, nil)
	if err != nil {
		return nil, err
	}
	if j.Binary || j.Immediate || j.Verify || onlyChecks(j.Check) {
		return nil, errors.New("-b y, -now y, -verify, -w v and -w p are for Grid Engine's qsub: submit the script with GRIDIRON_DIALECT=sge")
	}
	return j.draft(), nil
}

func (j *job) draft() *submission.Draft {
	j.describeBatch()
	return &submission.Draft{Order: j.Order, Seal: func(order submission.Order) (*pb.SubmitRequest, error) {
		j.Order = order
		j.Spec.Category = category(j.Spec)
		request, err := j.request()
		if err != nil {
			return nil, err
		}
		return request, j.consultVerifiers(request)
	}}
}

// adopt lays the command line over a job of the other dialect. Of the request files, only their verifiers count.
func adopt(other submission.Dialect, file *script.File, line options.Source, words, verifiers []string) (*job, error) {
	draft, err := other.Draft(file, words[min(1, len(words)):])
	if err != nil {
		return nil, usage(options.Qsub, err)
	}
	request := options.New(options.Qsub)
	request.Order = draft.Order
	request.Spec.Soft = &pb.ResourceRequest{}
	if err := applyToRequisition(request, line); err != nil {
		return nil, usage(options.Qsub, err)
	}
	request.Verifiers = verifiers
	return &job{Request: request, seal: draft.Seal}, nil
}

// applyToRequisition says in a Torque job's own terms what the options ask for.
func applyToRequisition(request *options.Request, line options.Source) error {
	spec, before := request.Spec, proto.CloneOf(request.Spec)
	spec.Hard, spec.Parallelism = &pb.ResourceRequest{}, nil
	if err := cmp.Or(request.Apply(line), request.Settle()); err != nil {
		return err
	}
	asked, wish := spec.QueueRequest, spec.Hard
	switch {
	case spec.Parallelism != nil:
		return errors.New("the job is in Torque's terms: write -l nodes=N:ppn=M or -l procs=N in place of -pe")
	case len(wish.Queues) > 1:
		return errors.New("the job is in Torque's terms, and so enters one queue")
	case len(wish.Queues) == 1:
		asked.Queue = wish.Queues[0]
	}
	spec.Hard, spec.Parallelism = before.Hard, before.Parallelism
	for _, entry := range wish.Resources {
		if err := ask(asked, entry); err != nil {
			return err
		}
	}
	files := spec.Files
	if line.Has("-j") {
		files.MergeIntoError = false
	}
	if line.Has("-o") {
		files.DeliverOutput = nil
		anchor(files.Output, spec)
	}
	if line.Has("-e") {
		files.DeliverError = nil
		anchor(files.Error, spec)
	}
	spec.Mail.Layout = before.Mail.GetLayout()
	return nil
}

// requisitionNames are what comes closest to Grid Engine's resources.
var requisitionNames = map[string]string{
	"h_rt": requisition.Walltime, "h_cpu": "cput", "h_vmem": "pmem", "h_fsize": "file", "h": "host", "hostname": "host",
}

func ask(asked *pb.QueueRequest, entry *pb.Resource) error {
	name, amount := entry.Name, entry.Value
	if own := requisitionNames[name]; own != "" {
		var err error
		if name = own; own != "host" {
			amount, err = plainAmount(requisition.Lookup(own).Form, amount)
		}
		if err != nil {
			return fmt.Errorf("%s=%.60s: %w", entry.Name, entry.Value, err)
		}
	}
	if slices.Contains(requisition.Shapes, name) {
		asked.Resources = slices.DeleteFunc(asked.Resources, func(other *pb.Resource) bool { return slices.Contains(requisition.Shapes, other.Name) })
	}
	asked.Resources = requisition.List(asked.Resources).With(name, amount)
	return nil
}

// plainAmount gives seconds or bytes, since the two dialects read 1g and 1:30 differently. No limit is 0.
func plainAmount(form requisition.Form, text string) (string, error) {
	kind := resource.Memory
	if form == requisition.Time {
		kind = resource.Time
	}
	value, err := kind.Parse(text)
	if math.IsInf(value.Number, 1) {
		return "0", err
	}
	return strconv.FormatFloat(value.Number, 'f', 0, 64), err
}

// anchor starts relative paths where the job was submitted, as a Torque job's do.
func anchor(paths []*pb.HostPath, spec *pb.JobSpec) {
	for _, path := range paths {
		if len(spec.Files.Directory) == 0 && !strings.ContainsAny(string(path.Path[:1]), "/~$") {
			path.Path = []byte(submission.Join(string(spec.Origin), string(path.Path)))
		}
	}
}
