package drmaa

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"gridiron/client/script"
	gridengine "gridiron/client/sge/submit"
	"gridiron/client/submission"
	torque "gridiron/client/torque/submit"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

const (
	// environmentKey marks the host program's variables among a template's attributes.
	environmentKey = "environ"
	// errorStateVariable leaves a job that cannot start in the error state, as in Grid Engine's library.
	errorStateVariable = "SGE_DRMAA_ALLOW_JOB_ERROR_STATE"
)

// order is a template, and the host program as it stood when it asked to run that.
type order struct {
	// tasks is nil for a single job.
	tasks  []*pb.Range
	folder string
	values map[string][]string
}

// readOrder takes the first task, the last and the step, which are 0 for a single job; the folder; and names and values in turn.
func readOrder(args []string) order {
	o := order{folder: args[3], values: map[string][]string{}}
	if first := uint32(number(args[0])); first > 0 {
		o.tasks = []*pb.Range{{First: first, Last: uint32(number(args[1])), Step: uint32(number(args[2]))}}
	}
	for pairs := args[4:]; len(pairs) >= 2; pairs = pairs[2:] {
		o.values[pairs[0]] = append(o.values[pairs[0]], pairs[1])
	}
	return o
}

func (o order) get(name string) string { return strings.Join(o.values[name], "") }

// impersonation is held while this process has the host's folder and variables, which is where qsub's options look for them.
var impersonation sync.Mutex

// request gives the call that submits the job, and warnings.
func (o order) request() (*pb.SubmitRequest, []string, error) {
	if o.get(remoteCommand) == "" {
		return nil, nil, errors.New(`the job template has no "` + remoteCommand + `"`)
	}
	impersonation.Lock()
	defer impersonation.Unlock()
	os.Clearenv()
	for _, entry := range o.values[environmentKey] {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) // one without a name could reach no job either
	}
	if o.folder == "" {
		return nil, nil, errors.New("cannot tell the current folder")
	} else if err := os.Chdir(o.folder); err != nil {
		return nil, nil, err
	}
	defer func() { _ = os.Chdir("/") }()

	base, err := o.draft()
	if err != nil {
		return nil, nil, err
	}
	d := &draft{Order: base.Order, limits: map[string]time.Duration{}}
	d.Spec.Tasks, d.Spec.FailedStartEnds = o.tasks, os.Getenv(errorStateVariable) == ""
	for _, a := range attributes {
		if err := a.set(d, o.values[a.name]); err != nil {
			return nil, nil, err
		}
	}
	request, err := base.Seal(d.Order)
	if err != nil {
		return nil, nil, err
	}
	request.Environment.Placeholders = append(request.Environment.Placeholders, placeholders()...)
	return request, d.Warnings, nil
}

// draft reads the category and the native specification as options of the cluster's qsub.
func (o order) draft() (*submission.Draft, error) {
	words := append([]string{o.get(remoteCommand)}, o.values[arguments]...)
	category, err := categoryOptions(o.get(jobCategory))
	if err != nil {
		return nil, err
	}
	if strings.EqualFold(cmp.Or(os.Getenv(hostfs.DialectVariable), hostfs.Dialect()), "torque") {
		return torqueDraft(words, category+"\n"+o.get(nativeSpecification))
	}
	weaker, categoryErr := optionFile(jobCategory, category)
	stronger, err := optionFile(nativeSpecification, o.get(nativeSpecification))
	if err := cmp.Or(categoryErr, err); err != nil {
		return nil, err
	}
	folder := strings.Replace(o.get(workingDirectory), homeMark, "./", 1)
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(os.Getenv("HOME"), folder)
	}
	return gridengine.Compose(words, folder, weaker, stronger)
}

func optionFile(name, text string) (*script.File, error) {
	return script.Read(name, strings.NewReader(text), wire.MaxSpec)
}

// torqueDraft drafts a script of nothing but directives, and puts the command in its place.
func torqueDraft(words []string, options string) (*submission.Draft, error) {
	file, err := optionFile(nativeSpecification, "#PBS "+strings.ReplaceAll(strings.TrimSpace(options), "\n", "\n#PBS "))
	if err != nil {
		return nil, err
	}
	base, err := torque.Dialect{}.Draft(file, nil)
	if err != nil {
		return nil, err
	}
	spec := base.Spec
	if spec.Tasks != nil {
		base.Warn("-t has no effect under DRMAA")
	}
	if string(spec.Name) == nativeSpecification {
		spec.Name = submission.JobName(words[0])
	}
	spec.Command = &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte(words[0]), Arguments: submission.Words(words[1:])}
	spec.Files.TaskSuffix = ""
	return &submission.Draft{Order: base.Order, Seal: func(order submission.Order) (*pb.SubmitRequest, error) {
		request, err := base.Seal(order)
		request.Script = nil
		return request, err
	}}, nil
}
