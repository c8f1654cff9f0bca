package workload

import (
	"cmp"
	"strings"

	"gridiron/client/cli"
	"gridiron/policy/accounting"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/policy/simulate"
	"gridiron/proto/pb"
)

// ReadAccounting adds the runs in a classic accounting file.
func (w *Workload) ReadAccounting(path string) error {
	return cli.EachLine(path, func(line string) error {
		record, err := accounting.ParseLine(line)
		if record != nil {
			w.Add(record.Proto())
		}
		return err
	})
}

// Add makes a job of a run, with the slots that the run had. It skips the record of a remote launch.
func (w *Workload) Add(e *pb.AccountingRecord) {
	if e.Launch != "" {
		return
	}
	spec, environment, err := readCategory(e.Category)
	runs := e.Ended.AsTime().Sub(e.Started.AsTime())
	if err != nil || e.Submitted == nil || e.Started == nil || runs < 0 || e.Slots == 0 {
		w.leftOut++
		return
	}
	spec.Project, spec.Priority = e.Project, e.Priority
	if e.ParallelEnvironment != "" || e.Slots > 1 {
		spec.Parallelism = parallel(cmp.Or(environment, e.ParallelEnvironment, anyEnvironment), e.Slots)
	}
	user := &pb.User{Name: e.Owner, Group: e.Group, Groups: []string{e.Group}}
	w.jobs = append(w.jobs, simulate.Job{Submitted: e.Submitted.AsTime(), User: user, Spec: spec, Runs: runs})
}

// readCategory recovers a job's request from its category. A category looks like qsub's options,
// but also has some of its own, such as -U, which do not affect where the job runs.
func readCategory(category string) (spec *pb.JobSpec, environment string, err error) {
	spec = &pb.JobSpec{Hard: &pb.ResourceRequest{}, Soft: &pb.ResourceRequest{}}
	request, words := spec.Hard, strings.Fields(category)
	for i := 0; i+1 < len(words) && err == nil; i++ {
		switch value := words[i+1]; words[i] {
		case "-soft":
			request = spec.Soft
		case "-l":
			request.Resources, err = options.ParseResources(value)
		case "-q":
			request.Queues = pattern.List(value)
		case "-masterq":
			spec.MasterQueues = pattern.List(value)
		case "-pe":
			environment = value
		}
	}
	return spec, environment, err
}
