package status

import (
	"bufio"
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/remote"
	"gridiron/client/torque/pbs"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// session is one call of a command.
type session struct {
	command string
	ctx     context.Context
	cluster *client.Client
	out     *bufio.Writer
	// snapshot is the status that was last fetched, and now is when that was.
	snapshot *pb.StatusResponse
	now      time.Time
	// exitStatus is that of the last failure.
	exitStatus int
}

// Synopses are the commands' tables, for the manual.
func Synopses() []cli.Synopsis {
	return []cli.Synopsis{qstat.Synopsis(), qselect.Synopsis(), tracejob.Synopsis()}
}

// run reads a command line into settings, calls body with the operands, and returns the exit status.
func run[T any](c pbs.Command[T], settings *T, args []string, body func(*session, []string) error) int {
	return c.Run(settings, args, func(words []string) int {
		v := &session{command: c.Name}
		err := remote.Run(os.Stdout, func(ctx context.Context, cluster *client.Client, out *bufio.Writer) error {
			v.ctx, v.cluster, v.out = ctx, cluster, out
			return body(v, words)
		})
		if err != nil {
			v.fail(err)
		}
		return v.exitStatus
	})
}

// fail reports an error after what has been printed so far.
func (v *session) fail(err error) {
	problem := pbs.Explain(err)
	if v.out != nil {
		v.out.Flush()
	}
	cli.Say(os.Stderr, "%s: %v", v.command, problem)
	v.exitStatus = problem.Status
}

// fetch takes a new snapshot, which includes the jobs that are still listed as complete.
func (v *session) fetch(request *pb.StatusRequest) (err error) {
	request.Ended, request.AllUsers = pb.StatusRequest_ENDED_LATELY, len(request.Users) == 0
	v.snapshot, err = v.cluster.Status(v.ctx, request)
	v.now = time.Now()
	return err
}

// find returns the job, array or member that an id names in the snapshot.
func (v *session) find(name pbs.ID) (entry, error) {
	i, found := slices.BinarySearchFunc(v.snapshot.Jobs, uint64(name.Job), func(job *pb.JobStatus, number uint64) int { return cmp.Compare(job.Id, number) })
	ours := name.At(v.snapshot.Head)
	if ours {
		name.Server = v.snapshot.Head
	}
	unknown := &pbs.Error{Code: pbs.UnknownJob, Detail: " " + name.String()}
	switch {
	case ours && slices.Contains(v.snapshot.HiddenJobs, uint64(name.Job)):
		return entry{}, &pbs.Error{Code: pbs.Unauthorized, Detail: " " + name.String()}
	case !ours || !found || name.Array && !v.snapshot.Jobs[i].Array:
		return entry{}, unknown
	}
	job := entryOf(v.snapshot.Jobs[i], v.snapshot.Head)
	if !name.Member {
		return job, nil
	}
	records, err := v.endedMembers(job.JobStatus, name.Selector().Tasks)
	if err != nil {
		return entry{}, err
	}
	for _, s := range memberRanges(job, records) {
		if taskset.Contains([]*pb.Range{s.tasks}, uint32(name.Task)) {
			s.id = name
			return s.entry, nil
		}
	}
	return entry{}, unknown
}
