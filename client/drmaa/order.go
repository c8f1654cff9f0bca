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

// job makes the job, ready to be submitted.
func (o order) job() (*submission.Job, error) {
	if o.get(remoteCommand) == "" {
		return nil, errors.New(`the job template has no "` + remoteCommand + `"`)
	}
	impersonation.Lock()
	defer impersonation.Unlock()
	os.Clearenv()
	for _, entry := range o.values[environmentKey] {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) // one without a name could reach no job either
	}
	if o.folder == "" {
		return nil, errors.New("cannot tell the current folder")
	} else if err := os.Chdir(o.folder); err != nil {
		return nil, err
	}
	defer func() { _ = os.Chdir("/") }()

	words := append([]string{o.get(remoteCommand)}, o.values[arguments]...)
	category, err := categoryOptions(o.get(jobCategory))
	if err != nil {
		return nil, err
	}
	// The category and the native specification are options of the cluster's qsub.
	compose, seal := o.gridEngineJob, new(gridengine.Qsub).Seal
	if isTorque, _ := submission.InDialect(false, true); isTorque {
		compose, seal = o.torqueJob, new(torque.Qsub).Seal
	}
	job, err := compose(words, category)
	if err != nil {
		return nil, err
	}
	d := &draft{Job: job, limits: map[string]time.Duration{}}
	d.Spec.Tasks, d.Spec.FailedStartEnds = o.tasks, os.Getenv(errorStateVariable) == ""
	for _, a := range attributes {
		if err := a.set(d, o.values[a.name]); err != nil {
			return nil, err
		}
	}
	job.Environment.Placeholders = placeholders()
	if err := seal(job); err != nil {
		return nil, err
	}
	return job, job.RunVerifiers()
}

func (o order) gridEngineJob(words []string, category string) (*submission.Job, error) {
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

// torqueJob drafts a script of nothing but directives, and puts the command in its place.
func (o order) torqueJob(words []string, category string) (*submission.Job, error) {
	options := category + "\n" + o.get(nativeSpecification)
	file, err := optionFile(nativeSpecification, "#PBS "+strings.ReplaceAll(strings.TrimSpace(options), "\n", "\n#PBS "))
	if err != nil {
		return nil, err
	}
	job, err := new(torque.Qsub).Draft(file)
	if err != nil {
		return nil, err
	}
	spec := job.Spec
	if spec.Tasks != nil {
		job.Warn("-t has no effect under DRMAA")
	}
	if string(spec.Name) == nativeSpecification {
		spec.Name = submission.JobName(words[0])
	}
	spec.Command = &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte(words[0]), Arguments: submission.Words(words[1:])}
	spec.Files.TaskSuffix, job.Script = "", nil
	return job, nil
}
