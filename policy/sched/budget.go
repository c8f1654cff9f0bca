package sched

import (
	"math"
	"time"
)

// workBudget is the work that a pass may spend on jobs that do not start. It is the one number that trades exactness for speed.
//
// Work stands in for time, which a decision must not depend on. One unit is a look at one host, run or class, and takes about a microsecond.
const workBudget = 10_000

// The other allowances are shares of the budget.
const (
	// cheapWork is spent without a second thought. A result that cost more is kept for a while: see keepFor.
	cheapWork = workBudget / 5
	// quickBudget replaces workBudget where the last pass showed that there is little to find.
	quickBudget = workBudget / 50
	// hostSample is how many hosts stand for all, where looking at more would seldom change the answer.
	hostSample = workBudget / 300
	// backgroundBudget is for one step of a sweep and for a start estimate, which no start waits for.
	backgroundBudget = 3 * workBudget
	// planningBudget is for the backfill reservations of one pass.
	planningBudget = 20 * workBudget
)

const unlimited = math.MaxInt32

// keepFor is how long a result that cost so much may be reused, so that working it out again takes a small part of the time.
func keepFor(work int) time.Duration {
	return min(time.Duration(work-cheapWork)*time.Millisecond, 5*time.Second)
}

// lease is the time during which a cached result may be reused. The zero value has run out.
type lease struct {
	from   time.Time
	length time.Duration
}

// covers allows for a clock that has been set back.
func (l lease) covers(now time.Time) bool { return now.Sub(l.from).Abs() < l.length }
