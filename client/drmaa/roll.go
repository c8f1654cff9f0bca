package drmaa

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"gridiron/client"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// A daemon takes 50,000 calls of one user, and a session may have more jobs. Those beyond lastingWatches are watched in turns.
const (
	lastingWatches = 15_000
	briefWatches   = 5_000
	briefWatch     = 5 * time.Second
)

// roll holds a session's tasks until they are reaped. It watches a job only once somebody waits for it.
type roll struct {
	alive   context.Context
	cluster *client.Client
	// lasting and brief hold a token for each watch of their kind.
	lasting, brief chan struct{}

	mu sync.Mutex
	// members holds nil for a task that is not known to have ended.
	members map[taskID]*pb.AccountingRecord
	reaped  map[taskID]bool
	// ended is in the order of hearing, and may hold tasks that have been reaped since.
	ended []taskID
	// unwatched holds the tasks of each job that nobody has waited for yet.
	unwatched map[id.Job][]taskID
	// changed is closed and replaced at each piece of news.
	changed chan struct{}
	// breaks counts the watches that have failed, the last with breakage.
	breaks   int
	breakage error
}

func newRoll(alive context.Context, cluster *client.Client) *roll {
	return &roll{
		alive: alive, cluster: cluster, changed: make(chan struct{}),
		lasting: make(chan struct{}, lastingWatches), brief: make(chan struct{}, briefWatches),
		members: map[taskID]*pb.AccountingRecord{}, reaped: map[taskID]bool{}, unwatched: map[id.Job][]taskID{},
	}
}

// change runs an edit, and wakes those who wait.
func (r *roll) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *roll) add(tasks ...taskID) {
	r.change(func() {
		for _, t := range tasks {
			r.members[t], r.unwatched[t.job] = nil, append(r.unwatched[t.job], t)
		}
	})
}

func (r *roll) addEnded(t taskID, ending *pb.AccountingRecord) {
	r.change(func() {
		if !r.reaped[t] {
			r.members[t], r.ended = ending, append(r.ended, t)
		}
	})
}

func (r *roll) lookUp(t taskID) (ending *pb.AccountingRecord, member bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ending, member = r.members[t]
	return ending, member
}

func (r *roll) hasHad(t taskID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, member := r.members[t]
	return member || r.reaped[t]
}

func (r *roll) all() []taskID {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.members))
}

// await calls done, with the lock, until it says yes or fails.
func (r *roll) await(ctx context.Context, done func() (bool, error)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for breaks := r.breaks; r.breaks == breaks; {
		if over, err := done(); over || err != nil {
			return err
		} else if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		changed := r.changed
		r.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		r.mu.Lock()
	}
	return r.breakage
}

// watch needs the lock.
func (r *roll) watch(job id.Job) {
	if tasks := r.unwatched[job]; tasks != nil {
		delete(r.unwatched, job)
		go r.follow(job, tasks)
	}
}

func (r *roll) follow(job id.Job, tasks []taskID) {
	err := r.takeTurn(job)
	for errors.Is(err, context.DeadlineExceeded) && r.alive.Err() == nil {
		err = r.takeTurn(job)
	}
	if err != nil {
		r.change(func() { r.unwatched[job], r.breaks, r.breakage = tasks, r.breaks+1, err })
		return
	}
	// The job has left, and the accounting no longer has these.
	r.change(func() {
		for _, t := range tasks {
			r.end(t, &pb.AccountingRecord{})
		}
	})
}

// takeTurn watches a job until it has left or, if the turn is a brief one, until context.DeadlineExceeded.
func (r *roll) takeTurn(job id.Job) error {
	ctx, turn := r.alive, r.lasting
	select {
	case r.lasting <- struct{}{}:
	default:
		r.brief <- struct{}{}
		brief, cancel := context.WithTimeout(ctx, briefWatch)
		defer cancel()
		ctx, turn = brief, r.brief
	}
	defer func() { <-turn }()
	for event, err := range r.cluster.Job(job).Watch(ctx) {
		if err != nil {
			return err
		}
		if result := event.Ended; result != nil {
			r.change(func() { r.end(taskID{job, result.Task}, result.Record) })
		}
	}
	return nil
}

// end needs the lock.
func (r *roll) end(t taskID, ending *pb.AccountingRecord) {
	if known, member := r.members[t]; member && known == nil {
		r.members[t], r.ended = ending, append(r.ended, t)
	}
}

// reap needs the lock.
func (r *roll) reap(t taskID) {
	delete(r.members, t)
	r.reaped[t] = true
	for len(r.ended) > 0 && r.reaped[r.ended[0]] {
		r.ended = r.ended[1:]
	}
}
