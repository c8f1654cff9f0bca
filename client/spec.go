package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gridiron/client/submission"
	"gridiron/policy/id"
	"gridiron/policy/options"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Spec describes a job. Only Command is needed.
type Spec struct {
	// Command is a program on the node, and its arguments. No shell reads them.
	Command []string
	// Name is for listings; by default the program's.
	Name string
	// Dir is where the job runs; by default the current folder, where a relative path also starts.
	Dir string
	// Stdin, Stdout and Stderr are paths from Dir, and may use $JOB_ID and $TASK_ID.
	// Output goes to NAME.oJOB and NAME.eJOB by default.
	Stdin, Stdout, Stderr string
	// Env holds variables as NAME=VALUE, as [os.Environ] gives them. The job also gets Grid Engine's, such as JOB_ID.
	Env []string

	// Tasks makes the job an array, numbered from 1. A task finds its number in SGE_TASK_ID.
	Tasks int
	// Slots is how many slots the job needs: on one host, or as ParallelEnvironment places them.
	Slots               int
	ParallelEnvironment string
	// RunTime is how long a task may run. A job that says so can start sooner.
	RunTime time.Duration
	// Resources are as for qsub -l, such as "h_vmem": "4G".
	Resources      map[string]string
	Queue, Project string

	// After lists jobs that must have ended, by whatever cause.
	After []id.Job
	// Held makes the job wait for [Job.Release].
	Held bool
}

// Enqueue submits a job. It refuses one that the cluster could never run.
func (c *Client) Enqueue(ctx context.Context, spec Spec) (*Job, error) {
	request, err := spec.Request()
	if err != nil {
		return nil, err
	}
	response, err := c.Submit(ctx, request)
	if err != nil {
		return nil, err
	}
	job := c.Job(id.Job(response.Job))
	job.Warnings = response.Warnings
	return job, nil
}

// Request is what Enqueue sends. For what a Spec cannot say, change it and call [Client.Submit].
func (s Spec) Request() (*pb.SubmitRequest, error) {
	switch {
	case len(s.Command) == 0:
		return nil, errors.New("the job has no command")
	case min(s.Tasks, s.Slots) < 0 || max(s.Tasks, s.Slots) > taskset.MaxTask || s.RunTime < 0:
		return nil, fmt.Errorf("tasks and slots lie from 0 to %d, and a run time is not negative", taskset.MaxTask)
	}
	origin, err := submission.WorkingFolder()
	if err == nil && !filepath.IsAbs(s.Dir) {
		s.Dir, err = submission.Absolute(s.Dir)
	}
	if err != nil {
		return nil, err
	}
	spec := &pb.JobSpec{
		Name: []byte(cmp.Or(s.Name, string(options.JobName(s.Command[0])))), DefaultName: s.Name == "",
		Origin: []byte(origin), Account: options.DefaultAccount, Project: s.Project,
		Command: &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte(s.Command[0]), Arguments: submission.Words(s.Command[1:])},
		Files:   &pb.Files{Directory: []byte(s.Dir), Input: anywhere(s.Stdin), Output: anywhere(s.Stdout), Error: anywhere(s.Stderr)},
		Hard:    s.resources(), Parallelism: s.parallelism(), FailedStartEnds: true,
	}
	if s.Tasks > 0 {
		spec.Tasks = []*pb.Range{{First: 1, Last: uint32(s.Tasks), Step: 1}}
	}
	for _, job := range s.After {
		spec.Dependencies = append(spec.Dependencies, &pb.Dependency{Event: pb.Dependency_EVENT_ENDED, Jobs: fmt.Append(nil, job)})
	}
	exported, err := submission.Assignments(s.Env)
	if err != nil {
		return nil, err
	}
	request := &pb.SubmitRequest{Spec: spec, Environment: submission.GridEngineEnvironment(spec), Check: pb.Check_CHECK_REFUSE}
	request.Environment.Exported = exported
	if s.Held {
		request.Holds = []pb.Hold{pb.Hold_HOLD_USER}
	}
	return request, nil
}

func anywhere(path string) []*pb.HostPath {
	if path == "" {
		return nil
	}
	return []*pb.HostPath{{Path: []byte(path)}}
}

func (s Spec) resources() *pb.ResourceRequest {
	request := &pb.ResourceRequest{Queues: strings.Fields(s.Queue)}
	for _, name := range slices.Sorted(maps.Keys(s.Resources)) {
		request.Resources = append(request.Resources, &pb.Resource{Name: name, Value: s.Resources[name]})
	}
	if s.RunTime > 0 {
		request.Resources = append(request.Resources, &pb.Resource{Name: "h_rt", Value: fmt.Sprint(int64(math.Ceil(s.RunTime.Seconds())))})
	}
	return request
}

func (s Spec) parallelism() *pb.Parallelism {
	slots := uint32(max(s.Slots, 1))
	switch {
	case s.ParallelEnvironment != "":
		return &pb.Parallelism{Environment: s.ParallelEnvironment, Slots: []*pb.Range{{First: slots, Last: slots, Step: 1}}}
	case slots > 1:
		return &pb.Parallelism{Chunks: []*pb.Chunk{{Hosts: 1, SlotsPerHost: slots}}}
	}
	return nil
}
