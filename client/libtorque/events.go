package libtorque

import (
	"context"
	"strconv"
	"sync"
)

// eventQueue holds the answers that tm_poll is to deliver, in the order in which they became ready.
type eventQueue struct {
	// alive ends at tm_finalize.
	alive context.Context

	mu      sync.Mutex
	changed sync.Cond
	// pending counts the events that are not ready yet.
	pending int
	ready   [][]string
}

func newEventQueue(alive context.Context) *eventQueue {
	q := &eventQueue{alive: alive}
	q.changed.L = &q.mu
	context.AfterFunc(alive, func() { q.change(func() {}) })
	return q
}

func (q *eventQueue) change(edit func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	edit()
	q.changed.Broadcast()
}

// post returns at once. The event is ready when outcome has returned.
func (q *eventQueue) post(event string, outcome func() (values []string, err error)) {
	q.change(func() { q.pending++ })
	go func() {
		values, err := outcome()
		answer := append([]string{event, strconv.Itoa(int(taskErrnoOf(err)))}, values...)
		q.change(func() { q.pending, q.ready = q.pending-1, append(q.ready, answer) })
	}()
}

// poll gives an event's number, its error and its values. Without wait, the number is 0 if none is ready.
func (q *eventQueue) poll(wait bool) (answer []string, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for wait && len(q.ready) == 0 && q.pending > 0 && q.alive.Err() == nil {
		q.changed.Wait()
	}
	switch {
	case len(q.ready) > 0:
		answer, q.ready = q.ready[0], q.ready[1:]
		return answer, nil
	case q.pending == 0:
		return nil, errNotFound
	case q.alive.Err() != nil:
		return nil, errNotConnected
	}
	return []string{"0", "0"}, nil
}
