package drmaa

import (
	"context"
	"maps"
	"slices"
	"sync"

	"gridiron/client"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// roll holds a session's tasks until they are reaped. It watches a job only once somebody waits for it.
type roll struct {
	alive   context.Context
	cluster *client.Client

	mu sync.Mutex
	// members holds nil for a task that is not known to have ended.
	members map[taskID]*pb.Ending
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
		members: map[taskID]*pb.Ending{}, reaped: map[taskID]bool{}, unwatched: map[id.Job][]taskID{},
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

func (r *roll) addEnded(t taskID, ending *pb.Ending) {
	r.change(func() {
		if !r.reaped[t] {
			r.members[t], r.ended = ending, append(r.ended, t)
		}
	})
}

func (r *roll) lookUp(t taskID) (ending *pb.Ending, member bool) {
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
	for event, err := range r.cluster.Job(job).Watch(r.alive) {
		if err != nil {
			r.change(func() { r.unwatched[job], r.breaks, r.breakage = tasks, r.breaks+1, err })
			return
		}
		if result := event.Ended; result != nil {
			r.change(func() { r.end(taskID{job, result.Task}, result.Record) })
		}
	}
	// The job has left, and the accounting no longer has these.
	r.change(func() {
		for _, t := range tasks {
			r.end(t, &pb.Ending{})
		}
	})
}

// end needs the lock.
func (r *roll) end(t taskID, ending *pb.Ending) {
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
