package status

import (
	"cmp"
	"slices"
	"time"

	"gridiron/client/cli"
	"gridiron/client/torque"
	"gridiron/client/torque/pbs"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// session is one call of a command, and what it has fetched.
type session struct {
	*torque.Call
	// snapshot is the status that was last fetched, and now is when that was.
	snapshot *pb.StatusResponse
	now      time.Time
}

// Synopses are the commands' tables, for the manual.
func Synopses() []cli.Synopsis {
	return []cli.Synopsis{qstat.Synopsis(), qselect.Synopsis(), tracejob.Synopsis()}
}

// fetch takes a new snapshot, which includes the jobs that are still listed as complete.
func (sess *session) fetch(request *pb.StatusRequest) (err error) {
	request.Ended, request.AllUsers = pb.StatusRequest_ENDED_LATELY, len(request.Users) == 0
	sess.snapshot, err = sess.Cluster.Status(sess.Ctx, request)
	sess.now = time.Now()
	return err
}

// find returns the job, array or member that an id names in the snapshot.
func (sess *session) find(name pbs.ID) (entry, error) {
	i, found := slices.BinarySearchFunc(sess.snapshot.Jobs, uint64(name.Job), func(job *pb.JobStatus, number uint64) int { return cmp.Compare(job.Id, number) })
	ours := name.At(sess.snapshot.Head)
	if ours {
		name.Server = sess.snapshot.Head
	}
	unknown := &pbs.Error{Code: pbs.UnknownJob, Detail: " " + name.String()}
	switch {
	case ours && slices.Contains(sess.snapshot.HiddenJobs, uint64(name.Job)):
		return entry{}, &pbs.Error{Code: pbs.Unauthorized, Detail: " " + name.String()}
	case !ours || !found || name.Array && !sess.snapshot.Jobs[i].Array:
		return entry{}, unknown
	}
	job := entryOf(sess.snapshot.Jobs[i], sess.snapshot.Head)
	if !name.Member {
		return job, nil
	}
	records, err := sess.endedMembers(job.JobStatus, name.Selector().Tasks)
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
