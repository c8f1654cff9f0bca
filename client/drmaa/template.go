package drmaa

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"gridiron/client/agent"
	"gridiron/client/script"
	"gridiron/client/sge"
	gridengine "gridiron/client/sge/submit"
	"gridiron/client/submission"
	torque "gridiron/client/torque/submit"
	"gridiron/policy/options"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

const (
	// environmentKey marks the host program's variables among a template's attributes.
	environmentKey = "environ"
	// errorStateVariable leaves a job that cannot start in the error state, as in Grid Engine's library.
	errorStateVariable = "SGE_DRMAA_ALLOW_JOB_ERROR_STATE"
)

// template is a job template, with the folder and variables that the host program had when it asked to run the job.
type template struct {
	// tasks is nil for a single job.
	tasks  []*pb.Range
	folder string
	values map[string][]string
}

// readTemplate takes the first task, the last and the step, which are 0 for a single job; the folder; and names and values in turn.
func readTemplate(args []string) template {
	t := template{folder: args[3], values: map[string][]string{}}
	if first := uint32(agent.Number(args[0])); first > 0 {
		t.tasks = []*pb.Range{{First: first, Last: uint32(agent.Number(args[1])), Step: uint32(agent.Number(args[2]))}}
	}
	for pairs := args[4:]; len(pairs) >= 2; pairs = pairs[2:] {
		t.values[pairs[0]] = append(t.values[pairs[0]], pairs[1])
	}
	return t
}

func (t template) get(name string) string { return strings.Join(t.values[name], "") }

// hostState is held while this process has the host program's folder and variables, since qsub's options read those of the process.
var hostState sync.Mutex

// job makes the job, ready to be submitted.
func (t template) job() (*submission.Job, error) {
	if t.get(remoteCommand) == "" {
		return nil, errors.New(`the job template has no "` + remoteCommand + `"`)
	}
	hostState.Lock()
	defer hostState.Unlock()
	os.Clearenv()
	for _, entry := range t.values[environmentKey] {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) // a variable without a name could reach no job either
	}
	if t.folder == "" {
		return nil, errors.New("cannot tell the current folder")
	} else if err := os.Chdir(t.folder); err != nil {
		return nil, err
	}
	defer func() { _ = os.Chdir("/") }()

	words := append([]string{t.get(remoteCommand)}, t.values[arguments]...)
	category, err := categoryOptions(t.get(jobCategory))
	if err != nil {
		return nil, err
	}
	// The category and the native specification are options of the cluster's qsub.
	compose, seal := t.gridEngineJob, new(gridengine.Qsub).Seal
	if isTorque, _ := submission.InDialect(false, true); isTorque {
		compose, seal = t.torqueJob, new(torque.Qsub).Seal
	}
	job, err := compose(words, category)
	if err != nil {
		return nil, err
	}
	d := &draft{Job: job, limits: map[string]time.Duration{}}
	d.Spec.Tasks, d.Spec.FailedStartEnds = t.tasks, os.Getenv(errorStateVariable) == ""
	for _, a := range attributes {
		if err := a.set(d, t.values[a.name]); err != nil {
			return nil, err
		}
	}
	job.Environment.Placeholders = placeholders()
	if err := seal(job); err != nil {
		return nil, err
	}
	return job, job.RunVerifiers()
}

func (t template) gridEngineJob(words []string, category string) (*submission.Job, error) {
	weaker, categoryErr := optionFile(jobCategory, category)
	stronger, err := optionFile(nativeSpecification, t.get(nativeSpecification))
	if err := cmp.Or(categoryErr, err); err != nil {
		return nil, err
	}
	folder := strings.Replace(t.get(workingDirectory), homeMark, "./", 1)
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(os.Getenv("HOME"), folder)
	}
	return gridengine.Compose(words, folder, weaker, stronger)
}

func optionFile(name, text string) (*script.File, error) {
	return script.Read(name, strings.NewReader(text), wire.MaxSpec)
}

// torqueJob drafts a script of nothing but directives, and puts the command in its place.
func (t template) torqueJob(words []string, category string) (*submission.Job, error) {
	directives := category + "\n" + t.get(nativeSpecification)
	file, err := optionFile(nativeSpecification, "#PBS "+strings.ReplaceAll(strings.TrimSpace(directives), "\n", "\n#PBS "))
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
		spec.Name = options.JobName(words[0])
	}
	spec.Command = &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte(words[0]), Arguments: submission.Words(words[1:])}
	spec.Files.TaskSuffix, job.Script = "", nil
	return job, nil
}

// categoryOptions looks a category up in the qtask files, whose lines are NAME OPTION...
// The user's file beats the cluster's, unless that writes !NAME.
func categoryOptions(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	var paths []string
	if root := os.Getenv("SGE_ROOT"); root != "" {
		paths = append(paths, sge.CommonFile(root, "qtask"))
	}
	paths = append(paths, filepath.Join(os.Getenv("HOME"), ".qtask"))
	text, found := "", false
	for _, path := range paths {
		file, err := script.Open(path, wire.MaxSpec)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return "", err
		}
		for line := range strings.Lines(string(file.Content)) {
			words := strings.Fields(line)
			if len(words) == 0 || strings.TrimPrefix(words[0], "!") != name {
				continue
			}
			text, found = strings.TrimPrefix(strings.TrimSpace(line), words[0]), true
			if words[0] != name {
				return text, nil
			}
		}
	}
	if !found {
		return "", fmt.Errorf("unknown job category %.60q: it is not in %s", name, strings.Join(paths, " or "))
	}
	return text, nil
}
