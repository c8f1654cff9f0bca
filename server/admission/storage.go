package admission

import (
	"fmt"

	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// The server keeps only so much for each user. What waits or runs is never dropped: more is refused.

// checkStorage is the last check before a job is recorded. A job that is only routed adds nothing of its owner's.
func (c *Candidate) checkStorage() error {
	if c.reason == Routed {
		return nil
	}
	s, user, pieces := c.state, c.job.Owner.Name, 0
	if len(c.spec.Tasks) > 0 {
		tasks, _ := state.TasksOf(c.spec) // checkSubmitter has refused a bad list
		if err := c.checkAccountingSize(tasks.Len()); err != nil {
			return err
		}
		if c.reason == Submitted {
			pieces = 2 * (tasks.Pieces() - 1) // all of the tasks, and those that wait
		}
	}
	growth := c.job.Growth(c.result.Definition, pieces)
	count := func(digest []byte, size int) {
		if len(digest) > 0 && !s.Storage.HoldsBlob(user, digest) {
			growth = growth.Plus(state.BlobStorage(size), +1)
		}
	}
	count(c.inputs.Script.Digest, len(c.inputs.Script.Content))
	count(c.inputs.Environment.Digest, len(c.inputs.Environment.Content))
	count(c.job.Script, s.Blobs.Size(c.job.Script))
	count(c.job.Environment, s.Blobs.Size(c.job.Environment))
	c.result.Growth = growth
	return CheckGrowth(s, user, growth)
}

// checkAccountingSize refuses an array that would flood the accounting, where each task repeats these parts of its spec.
func (c *Candidate) checkAccountingSize(tasks int) error {
	spec := c.spec
	each := state.DescriptionStorage(&pb.JobSpec{Account: spec.Account, Category: spec.Category, Files: spec.Files, Hard: &pb.ResourceRequest{Resources: reslist.Of(spec)}})
	if most := c.state.Config().Settings.UserStorage.Oversize; most > 0 && each.Oversize*int64(tasks) > most {
		return wire.PastLimit("each of the array's %d tasks would put %d KiB of requests and paths into the accounting, which is more than %s allows",
			tasks, each.Bytes>>10, config.MaxUserOversize)
	}
	return nil
}

// CheckGrowth refuses only what grows, so a user who is past a bound loses nothing, and can get back under it.
func CheckGrowth(s *state.State, user string, growth config.Storage) error {
	const advice = "wait for jobs to end, or ask a manager to raise it in qmaster_params"
	live, _ := s.Storage.Of(user)
	most := s.Config().Settings.UserStorage
	passes := func(has, more, bound int64) bool { return more > 0 && bound > 0 && has+more > bound }
	switch {
	case passes(live.Jobs, growth.Jobs, most.Jobs):
		return wire.PastLimit("%s may have at most %d jobs (%s); %s", user, most.Jobs, config.MaxUserJobs, advice)
	case passes(live.Oversize, growth.Oversize, most.Oversize):
		return wire.PastLimit("the unusually large scripts, variables and requests of %s's jobs may take at most %s (%s); %s",
			user, mebibytes(most.Oversize), config.MaxUserOversize, advice)
	case passes(live.Bytes, growth.Bytes, most.Bytes):
		return wire.PastLimit("the scripts, variables and requests of %s's jobs may take at most %s (%s); %s", user, mebibytes(most.Bytes), config.MaxUserBytes, advice)
	}
	return nil
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.6g MiB", float64(bytes)/(1<<20)) }
