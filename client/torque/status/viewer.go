package status

import (
	"bufio"
	"cmp"
	"context"
	"iter"
	"os"
	"slices"
	"time"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/torque/pbs"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// viewer is one call of a command.
type viewer struct {
	command string
	ctx     context.Context
	cluster *client.Client
	out     *bufio.Writer
	now     time.Time
	// picture is the last that was fetched.
	picture *pb.StatusResponse
	// status is that of the last failure.
	status int
}

// view runs a command's body, and gives its exit status.
func view(command string, body func(*viewer) error) int {
	v := &viewer{command: command, ctx: context.Background(), out: bufio.NewWriter(os.Stdout)}
	var err error
	if v.cluster, err = client.Dial(); err == nil {
		defer v.cluster.Close()
		err = body(v)
	}
	if err == nil {
		err = v.out.Flush()
	}
	if err != nil {
		v.fail(err)
	}
	return v.status
}

// fail reports an error after what has been printed so far.
func (v *viewer) fail(err error) {
	problem := pbs.Explain(err)
	v.out.Flush()
	cli.Say(os.Stderr, "%s: %v", v.command, problem)
	v.status = problem.Status
}

// fetch takes a picture, with the jobs that are still listed as complete.
func (v *viewer) fetch(request *pb.StatusRequest) (err error) {
	request.Ended, request.AllUsers = pb.StatusRequest_ENDED_LATELY, len(request.Users) == 0
	v.picture, err = v.cluster.Status(v.ctx, request)
	v.now = time.Now()
	return err
}

// endings gives the last of each member that the picture shows to be over. Those that have ended since stay as it has them.
func (v *viewer) endings(array *pb.JobStatus, tasks []*pb.Range) (endings []*pb.AccountingRecord, err error) {
	if !array.Array || array.Counts.GetSucceeded()+array.Counts.GetFailed() == 0 {
		return nil, nil
	}
	var ranges []*pb.Range
	for _, run := range array.Runs {
		ranges = append(ranges, taskset.Single(run.Task))
	}
	for _, w := range array.Waiting {
		ranges = append(ranges, w.Tasks...)
	}
	all, err := taskset.New(array.Spec.Tasks)
	if err != nil {
		return nil, err
	}
	live, err := all.Select(ranges)
	if err != nil {
		return nil, err
	}
	for ending, err := range v.cluster.Accounting(v.ctx, &pb.AccountingRequest{Job: array.Id, Tasks: tasks, Unstarted: true}) {
		if err != nil {
			return nil, err
		}
		sample := ending.Task
		if ending.Unstarted != nil {
			sample = ending.Unstarted[0].First
		}
		if ending.Launch == "" && ending.Disposition == pb.Disposition_DISPOSITION_DONE && !live.Has(id.Task(sample)) {
			endings = append(endings, ending)
		}
	}
	return endings, nil
}

// members yields those of an array that pass, or the job itself if it is no array. A stretch passes as one, so that ten million cost no more than one.
func (v *viewer) members(job entry, withEnded bool, passes func(entry) bool) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		var endings []*pb.AccountingRecord
		if withEnded {
			var err error
			if endings, err = v.endings(job.JobStatus, nil); err != nil {
				v.fail(err)
			}
		}
		for _, s := range slices.DeleteFunc(stretches(job, endings), func(s stretch) bool { return !passes(s.entry) }) {
			for member := range s.entries() {
				if !yield(member) {
					return
				}
			}
		}
	}
}

// find gives what an id names in the picture.
func (v *viewer) find(name pbs.ID) (entry, error) {
	i, found := slices.BinarySearchFunc(v.picture.Jobs, uint64(name.Job), func(job *pb.JobStatus, number uint64) int { return cmp.Compare(job.Id, number) })
	ours := name.At(v.picture.Head)
	if ours {
		name.Server = v.picture.Head
	}
	unknown := &pbs.Error{Code: pbs.UnknownJob, Detail: " " + name.String()}
	switch {
	case ours && slices.Contains(v.picture.HiddenJobs, uint64(name.Job)):
		return entry{}, &pbs.Error{Code: pbs.Unauthorized, Detail: " " + name.String()}
	case !ours || !found || name.Array && !v.picture.Jobs[i].Array:
		return entry{}, unknown
	}
	job := whole(v.picture.Jobs[i], v.picture.Head)
	if !name.Member {
		return job, nil
	}
	endings, err := v.endings(job.JobStatus, name.Selector().Tasks)
	if err != nil {
		return entry{}, err
	}
	for _, s := range stretches(job, endings) {
		if taskset.Contains([]*pb.Range{s.tasks}, uint32(name.Task)) {
			s.id = name
			return s.entry, nil
		}
	}
	return entry{}, unknown
}
