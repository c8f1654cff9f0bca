package core

import (
	"gridiron/policy/config"
	"gridiron/policy/id"
)

// retention forgets the jobs that have left: when their time is up, or when there are too many.
type retention struct {
	*Journal
	timers timers
}

// maxRemembered bounds the jobs that have left and are still kept in memory.
const maxRemembered = 100_000

func (r *retention) reviewJob(number id.Job) {
	if job, left := r.State.Remembered.Get(number); left {
		r.timers.Set(timer{r.State.RememberedUntil(job), number})
	}
}

func (r *retention) expire() {
	for number := range r.timers.due(r.now()) {
		if job, left := r.State.Remembered.Get(number); left && !r.State.RememberedUntil(job).After(r.now()) {
			r.forget(number)
		} else {
			r.reviewJob(number)
		}
	}
	// The surplus is taken from whoever has the most, so that one user's failures do not cost others their retries.
	const atOnce = 100
	for r.State.Remembered.Len() > maxRemembered {
		user := r.State.Storage.MostRemembered()
		for range min(r.State.Remembered.Len()-maxRemembered, atOnce) {
			r.forgetOldest(user, false)
		}
	}
}

// forgetOldest reports whether the user had a remembered job, or with oversize one that has something oversize.
func (r *retention) forgetOldest(user string, oversize bool) bool {
	number, found := r.State.Storage.OldestRemembered(user, oversize)
	if found {
		r.timers.Delete(timer{r.State.RememberedUntil(r.State.Known(number)), number})
		r.forget(number)
	}
	return found
}

// makeRoom forgets a user's oldest jobs that have left, since their owner has no way to remove them.
// For a user who is past a bound already, it frees only what is about to be added.
func (r *retention) makeRoom(user string, growth config.Storage) {
	for _, oversize := range []bool{true, false} {
		part := func(s config.Storage) int64 {
			if oversize {
				return s.Oversize
			}
			return s.Bytes
		}
		held := func() int64 {
			live, remembered := r.State.Storage.Of(user)
			return part(live) + part(remembered)
		}
		bound := part(r.config().Settings.UserStorage)
		for room := max(bound, held()); bound > 0 && held()+part(growth) > room; {
			if !r.forgetOldest(user, oversize) {
				break
			}
		}
	}
}
