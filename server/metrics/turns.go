package metrics

import "time"

// Turn is a kind of work that the server's loop does at a stretch.
type Turn string

const (
	// RequestTurn decides on a command's request or a host's report, or makes one page of a listing.
	RequestTurn    Turn = "request"
	SchedulingTurn Turn = "scheduling"
	// TickTurn does what is due by the clock.
	TickTurn Turn = "tick"
	// CommitTurn puts a commit together, or does what has waited for one. The write itself takes no turn.
	CommitTurn Turn = "commit"
)

// Turned counts one turn.
func (e *Events) Turned(kind Turn, took time.Duration) {
	e.turns.WithLabelValues(string(kind)).Observe(took.Seconds())
}
