package shepherd

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

const (
	// slotPatience lets one mpirun follow straight on another, whose daemons are still ending.
	slotPatience = 2 * time.Second
	// maxItemised bounds a Result. Later launches are counted into the run's own usage.
	maxItemised = 100_000
)

// launches are the processes that the job starts on this host through the scheduler.
type launches struct {
	// slots holds a token for each launch under way.
	slots   chan struct{}
	started atomic.Uint32

	mu sync.Mutex
	// streams keeps nil for one that has ended, so that a late repeat does not run it again.
	streams map[uint64]*stream
	active  int
	idle    *sync.Cond
	ended   bool
	results []*pb.LaunchResult
}

func (l *launches) init(slots int) {
	l.slots, l.streams, l.idle = make(chan struct{}, slots), map[uint64]*stream{}, sync.NewCond(&l.mu)
}

var errLaunchOver = &pb.Problem{Kind: pb.Problem_KIND_NOT_FOUND, Message: "the task has ended"}

// launch finds a launch's stream, or starts the launch. The problem is what to say if the stream is of no use.
func (r *run) launch(request *pb.Launch, onlyFind bool) (*stream, *pb.Problem) {
	l := &r.launches
	l.mu.Lock()
	s, seen := l.streams[request.Id]
	l.mu.Unlock()
	if seen || onlyFind || !r.ready.Load() {
		return s, errLaunchOver
	}
	if !l.takeSlot() && (!l.evictAbandoned() || !l.takeSlot()) {
		return nil, &pb.Problem{Kind: pb.Problem_KIND_LIMIT,
			Message: fmt.Sprintf("the job may run %d tasks at once on %s, and that many are running", cap(l.slots), r.assignment.Node.Host)}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if s, seen = l.streams[request.Id]; seen || l.ended {
		<-l.slots
		return s, errRunOver
	}
	s = newStream()
	l.streams[request.Id] = s
	l.active++
	l.started.Add(1)
	go r.carryOut(request, s, r.plan.ItemiseLaunches && len(l.streams) <= maxItemised)
	return s, errLaunchOver
}

func (l *launches) takeSlot() bool {
	select {
	case l.slots <- struct{}{}:
		return true
	case <-time.After(slotPatience):
		return false
	}
}

// evictAbandoned hangs up on the launches whose commands have not come back,
// as when one was killed while a daemon was away and could not pass that on.
func (l *launches) evictAbandoned() (found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.streams {
		if s != nil && s.unattended() {
			s.hangUp()
			found = true
		}
	}
	return found
}

// watchForAbandoned keeps a launch from blocking on its output while it saves its work. Its command
// had SIGTERM too, and the news of its death is lost if a daemon was away. It needs the lock.
func (r *run) watchForAbandoned() {
	r.after(lastWords, func() {
		if r.phase == working {
			r.launches.evictAbandoned()
			r.watchForAbandoned()
		}
	})
}

func (r *run) carryOut(request *pb.Launch, s *stream, itemise bool) {
	r.mu.Lock()
	process := r.plan.Launch(request)
	r.mu.Unlock()
	started := timestamppb.Now()
	c, _ := r.pipe(s, piped{Process: process, terminal: request.Terminal, apart: itemise, lingers: request.LikeSsh && request.Terminal == nil, began: func(*child) {}})

	l := &r.launches
	l.mu.Lock()
	defer l.mu.Unlock()
	if c != nil && itemise {
		result := &pb.LaunchResult{Started: started, Ended: timestamppb.Now(), Usage: usageOf(&c.usage)}
		result.ExitStatus, result.Signal = c.exit()
		l.results = append(l.results, result)
	}
	l.streams[request.Id] = nil
	l.active--
	l.idle.Broadcast()
	<-l.slots
}

// wait returns once no launch is under way.
func (l *launches) wait() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.active > 0 {
		l.idle.Wait()
	}
}

// end takes no more launches, and gives those whose processes have been killed a moment to say so.
func (l *launches) end() {
	l.mu.Lock()
	l.ended = true
	for _, s := range l.streams {
		if s != nil {
			time.AfterFunc(lastWords, s.hangUp)
		}
	}
	l.mu.Unlock()
	l.wait()
}
