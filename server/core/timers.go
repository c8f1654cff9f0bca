package core

import (
	"cmp"
	"iter"
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/id"
)

// timers holds the times at which jobs must be looked at again.
type timers struct{ *btree.BTreeG[timer] }

type timer struct {
	at  time.Time
	job id.Job
}

func newTimers() timers {
	return timers{btree.NewBTreeG(func(a, b timer) bool { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.job, b.job)) < 0 })}
}

// due takes out each job whose time has come.
func (t timers) due(now time.Time) iter.Seq[id.Job] {
	return func(yield func(id.Job) bool) {
		for next, found := t.Min(); found && !next.at.After(now); next, found = t.Min() {
			t.Delete(next)
			if !yield(next.job) {
				return
			}
		}
	}
}
