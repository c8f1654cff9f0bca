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

// A daemon takes 50,000 calls of one user, and a session may have more jobs. Jobs beyond longWatches are watched in turns.
const (
	longWatches  = 15_000
	briefWatches = 5_000
	briefWatch   = 5 * time.Second
)

// taskTable holds a session's tasks until they are reaped. It watches a job only once somebody waits for it.
type taskTable struct {
	alive   context.Context
	cluster *client.Client
	// long and brief hold a token for each watch of their kind.
	long, brief chan struct{}

	mu sync.Mutex
	// members holds nil for a task that is not known to have ended.
	members map[taskID]*pb.AccountingRecord
	reaped  map[taskID]bool
	// ended lists tasks in the order in which their ends became known, and may hold tasks that have been reaped since.
	ended []taskID
	// unwatched holds the tasks of each job that nobody has waited for yet.
	unwatched map[id.Job][]taskID
	// changed is closed and replaced at each piece of news.
	changed chan struct{}
	// failures counts the watches that have failed, and lastFailure is the last one's error.
	failures    int
	lastFailure error
}

func newTaskTable(alive context.Context, cluster *client.Client) *taskTable {
	return &taskTable{
		alive: alive, cluster: cluster, changed: make(chan struct{}),
		long: make(chan struct{}, longWatches), brief: make(chan struct{}, briefWatches),
		members: map[taskID]*pb.AccountingRecord{}, reaped: map[taskID]bool{}, unwatched: map[id.Job][]taskID{},
	}
}

// change makes an edit under the lock, and wakes the calls that wait.
func (r *taskTable) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *taskTable) add(tasks ...taskID) {
	r.change(func() {
		for _, t := range tasks {
			r.members[t], r.unwatched[t.job] = nil, append(r.unwatched[t.job], t)
		}
	})
}

func (r *taskTable) addEnded(t taskID, record *pb.AccountingRecord) {
	r.change(func() {
		if !r.reaped[t] {
			r.members[t], r.ended = record, append(r.ended, t)
		}
	})
}

func (r *taskTable) lookUp(t taskID) (record *pb.AccountingRecord, member bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	record, member = r.members[t]
	return record, member
}

func (r *taskTable) knows(t taskID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, member := r.members[t]
	return member || r.reaped[t]
}

func (r *taskTable) all() []taskID {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.members))
}

// await calls done under the lock, after each change, until done says yes or fails.
func (r *taskTable) await(ctx context.Context, done func() (bool, error)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for failures := r.failures; r.failures == failures; {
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
	return r.lastFailure
}

// watch starts to follow a job, unless that is being done. The caller holds the lock.
func (r *taskTable) watch(job id.Job) {
	if tasks := r.unwatched[job]; tasks != nil {
		delete(r.unwatched, job)
		go r.follow(job, tasks)
	}
}

func (r *taskTable) follow(job id.Job, tasks []taskID) {
	err := r.takeTurn(job)
	for errors.Is(err, context.DeadlineExceeded) && r.alive.Err() == nil {
		err = r.takeTurn(job)
	}
	if err != nil {
		r.change(func() { r.unwatched[job], r.failures, r.lastFailure = tasks, r.failures+1, err })
		return
	}
	// The job has left. A task that has no record by now is no longer in the accounting.
	r.change(func() {
		for _, t := range tasks {
			r.end(t, &pb.AccountingRecord{})
		}
	})
}

// takeTurn watches a job until it has left or, if the turn is a brief one, until context.DeadlineExceeded.
func (r *taskTable) takeTurn(job id.Job) error {
	ctx, turn := r.alive, r.long
	select {
	case r.long <- struct{}{}:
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

// end notes a task's first final record. The caller holds the lock.
func (r *taskTable) end(t taskID, record *pb.AccountingRecord) {
	if known, member := r.members[t]; member && known == nil {
		r.members[t], r.ended = record, append(r.ended, t)
	}
}

// reap forgets a task that has been waited for. The caller holds the lock.
func (r *taskTable) reap(t taskID) {
	delete(r.members, t)
	r.reaped[t] = true
	for len(r.ended) > 0 && r.reaped[r.ended[0]] {
		r.ended = r.ended[1:]
	}
}

// expect watches a task that must be the session's. The caller holds the lock.
func (r *taskTable) expect(t taskID) error {
	if _, member := r.members[t]; !member {
		return fail(invalidJob, "job %s is not of this session, or has been reaped", t)
	}
	r.watch(t.job)
	return nil
}

// firstEnded watches all jobs, and gives the zero id while no task has ended. The caller holds the lock.
func (r *taskTable) firstEnded() (taskID, error) {
	for job := range r.unwatched {
		r.watch(job)
	}
	switch {
	case len(r.members) == 0:
		return taskID{}, fail(invalidJob, "the session has no job left to wait for")
	case len(r.ended) == 0:
		return taskID{}, nil
	}
	return r.ended[0], nil
}

func (r *taskTable) awaitEnds(ctx context.Context, tasks []taskID) error {
	return r.await(ctx, func() (bool, error) {
		for ; len(tasks) > 0; tasks = tasks[1:] {
			if record, member := r.members[tasks[0]]; member && record == nil {
				r.watch(tasks[0].job)
				return false, nil
			}
		}
		return true, nil
	})
}
