package sched

// Of two users, the one whose jobs have lately been short may go first though they have used more. That costs the other little, and spares
// short jobs long waits. A prediction only orders jobs: backfill goes by time limits, and no run is ended for outlasting one.

import (
	"math"
	"time"

	"gridiron/proto/pb"
)

const (
	// shortRun is the run time below which all users count alike.
	shortRun = time.Minute
	// A prediction counts for less as its user waits, and for nothing after so many times its length. Under a lasting backlog, use alone decides.
	predictionFades = 4
)

// typicalRun is the seconds that a user's runs have lately taken, or 0.
func (h History) typicalRun(user string) float64 {
	var latest *pb.Consumption
	for _, past := range h[user] {
		if order := past.GetTime().AsTime().Compare(latest.GetTime().AsTime()); latest == nil || order > 0 || order == 0 && past.Project > latest.Project {
			latest = past
		}
	}
	return latest.GetTypicalRunSeconds()
}

// typicalRunAfter is typicalRun once another run has ended. The mean is geometric, so that one long run does not hide many short ones.
func (h History) typicalRunAfter(user string, ran time.Duration) float64 {
	seconds, before := max(ran.Seconds(), 1), h.typicalRun(user)
	if before == 0 {
		return seconds
	}
	return math.Sqrt(before * seconds)
}

// predicts reports whether a user's weight depends on their waiting jobs.
func (c *cursor) predicts(user string) bool {
	return c.ranking.cluster.History.typicalRun(user) > shortRun.Seconds()
}

// weight is what a user's occupancy is multiplied by: the run time that is predicted for them, less a part of their longest wait.
// It is in whole seconds, and holds until the user's next start.
func (c *cursor) weight(user string) float64 {
	if !c.predicts(user) {
		return shortRun.Seconds()
	}
	if known, found := c.weights[user]; found {
		return known
	}
	var longest time.Duration
	for _, g := range c.backlog.groupsOf[user] {
		if _, oldest, found := g.classes.Min(); found {
			longest = max(longest, c.ranking.at.Sub(oldest.since()))
		}
	}
	if c.weights == nil {
		c.weights = map[string]float64{}
	}
	c.weights[user] = max(math.Round(c.ranking.cluster.History.typicalRun(user)-longest.Seconds()/predictionFades), shortRun.Seconds())
	return c.weights[user]
}
