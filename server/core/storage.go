package core

import (
	"fmt"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// The server keeps only so much for each user. What waits or runs is never dropped: more is refused.
// Jobs that have left make way for new ones, since their owner has no way to remove them.

// makeRoom is the last check before a job is submitted, altered or revived, since it may forget jobs that have left.
// The job is blank if it is new.
func (c *Core) makeRoom(job *state.Job, terms *pb.JobDefinition, enclosed Enclosures) error {
	user, pieces := job.Owner.Name, 0
	if job.ID == 0 && len(terms.Spec.Tasks) > 0 {
		tasks, _ := state.TasksOf(terms.Spec) // checkSubmission has refused a bad list
		pieces = 2 * (tasks.Pieces() - 1)     // all of them, and those that wait
	}
	if err := c.checkRecords(terms.Spec); err != nil {
		return err
	}
	growth := c.Growth(job, terms, pieces)
	count := func(digest []byte, size int) {
		if len(digest) > 0 && !c.HoldsBlob(user, digest) {
			growth = growth.Plus(state.BlobStorage(size), +1)
		}
	}
	count(enclosed.Script.digest, len(enclosed.Script.content))
	count(enclosed.Environment.digest, len(enclosed.Environment.content))
	count(job.Script, c.BlobSize(job.Script))
	count(job.Environment, c.BlobSize(job.Environment))
	if err := c.checkStorage(user, growth); err != nil {
		return err
	}
	// A job that is revived only moves from one count to the other.
	if job.LastEnding == nil {
		c.forgetToFit(user, growth)
	}
	return nil
}

// checkStorage refuses only what grows, so a user who is past a bound loses nothing, and can get back under it.
func (c *Core) checkStorage(user string, growth config.Storage) error {
	const advice = "wait for jobs to end, or ask a manager to raise it in qmaster_params"
	live, _ := c.Stored(user)
	most := c.Site().Settings.UserStorage
	passes := func(has, more, bound int64) bool { return more > 0 && bound > 0 && has+more > bound }
	switch {
	case passes(live.Jobs, growth.Jobs, most.Jobs):
		return pastLimit("%s may have at most %d jobs (%s); %s", user, most.Jobs, config.MaxUserJobs, advice)
	case passes(live.Oversize, growth.Oversize, most.Oversize):
		return pastLimit("the unusually large scripts, variables and requests of %s's jobs may take at most %s (%s); %s",
			user, mebibytes(most.Oversize), config.MaxUserOversize, advice)
	case passes(live.Bytes, growth.Bytes, most.Bytes):
		return pastLimit("the scripts, variables and requests of %s's jobs may take at most %s (%s); %s", user, mebibytes(most.Bytes), config.MaxUserBytes, advice)
	}
	return nil
}

// checkRecords refuses an array that would flood the accounting, where each task repeats these parts of its spec.
func (c *Core) checkRecords(spec *pb.JobSpec) error {
	if len(spec.Tasks) == 0 {
		return nil
	}
	tasks, _ := state.TasksOf(spec)
	each := state.DescriptionStorage(&pb.JobSpec{
		Account: spec.Account, Category: spec.Category, QueueRequest: spec.QueueRequest, Files: spec.Files, Hard: &pb.ResourceRequest{Resources: spec.Hard.GetResources()},
	})
	if most := c.Site().Settings.UserStorage.Oversize; most > 0 && each.Oversize*int64(tasks.Len()) > most {
		return pastLimit("each of the array's %d tasks would put %d KiB of requests and paths into the accounting, which is more than %s allows",
			tasks.Len(), each.Bytes>>10, config.MaxUserOversize)
	}
	return nil
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.6g MiB", float64(bytes)/(1<<20)) }

// forgetToFit forgets a user's oldest jobs that have left. For a user who is past a bound already it frees only what is about to be added.
func (c *Core) forgetToFit(user string, growth config.Storage) {
	for _, oversize := range []bool{true, false} {
		part := func(s config.Storage) int64 {
			if oversize {
				return s.Oversize
			}
			return s.Bytes
		}
		held := func() int64 {
			live, remembered := c.Stored(user)
			return part(live) + part(remembered)
		}
		bound := part(c.Site().Settings.UserStorage)
		for room := max(bound, held()); bound > 0 && held()+part(growth) > room; {
			number, found := c.OldestRemembered(user, oversize)
			if !found {
				break
			}
			c.forgetEarly(number)
		}
	}
}

func (c *Core) forgetEarly(number id.Job) {
	c.alarms.Delete(alarm{c.RememberedUntil(c.Known(number)), number})
	c.forget(number)
}

// maxRemembered bounds the jobs that have left and are still kept in memory.
const maxRemembered = 100_000

// forgetSurplus takes from whoever has the most, so that one user's failures do not cost others their retries.
func (c *Core) forgetSurplus() {
	const atOnce = 100
	for c.Gone.Len() > maxRemembered {
		user := c.MostRemembered()
		for range min(c.Gone.Len()-maxRemembered, atOnce) {
			if number, found := c.OldestRemembered(user, false); found {
				c.forgetEarly(number)
			}
		}
	}
}

// checkReservationStorage counts a user's reservations on top of their jobs. There are few enough to add up each time.
func (c *Core) checkReservationStorage(user *pb.User, asked *pb.Reservation) error {
	growth := state.DescriptionStorage(asked)
	for _, stored := range c.Reservations {
		if stored.Reservation.Owner.Name == user.Name {
			growth = growth.Plus(state.DescriptionStorage(stored.Reservation), +1)
		}
	}
	return c.checkStorage(user.Name, growth)
}

// maxPickedPieces bounds the pieces of arrays that one request names, in all of its jobs.
const maxPickedPieces = 10 * taskset.MaxPieces

// picking adds up what a request to control jobs would cost, while its picks are still being made.
type picking struct {
	picks, pieces int
	// holes has, for each job, the pieces that the request may add, and growth has what they come to.
	holes  map[id.Job]int
	growth config.Storage
}

// addPick refuses a request that picks without end, or that would cut more holes into arrays than their owner has room for.
func (c *Core) addPick(sum *picking, caller Caller, request *pb.ControlRequest, p pick) error {
	const repeats = 4
	sum.picks++
	if p.named {
		sum.pieces += max(p.tasks.Pieces()-1, 0)
	}
	switch {
	case sum.picks > len(request.Selectors)+repeats*c.Jobs.Len():
		return pastLimit("the request names every job more than %d times", repeats)
	case sum.pieces > maxPickedPieces:
		return pastLimit("the tasks that the request names break into more than %d separate pieces, which is the limit", maxPickedPieces)
	case !p.named || !caller.owns(p.job):
		return nil
	}
	switch request.Action {
	case pb.ControlRequest_ACTION_DELETE, pb.ControlRequest_ACTION_HOLD, pb.ControlRequest_ACTION_RELEASE:
	default:
		return nil
	}
	before := c.Growth(p.job, nil, sum.holes[p.job.ID])
	if sum.holes == nil {
		sum.holes = map[id.Job]int{}
	}
	sum.holes[p.job.ID] += p.tasks.Pieces()
	sum.growth = sum.growth.Plus(c.Growth(p.job, nil, sum.holes[p.job.ID]), +1).Plus(before, -1)
	return c.checkStorage(caller.User.Name, sum.growth)
}
