package shepherd

import (
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/plan"
	"gridiron/proto/pb"
	"gridiron/proto/streams"
)

const (
	// slotTimeout is how long a launch waits for a free slot. One mpirun may follow straight on another, whose daemons are still ending.
	slotTimeout = 2 * time.Second
	// maxItemised bounds a Result. Later launches are counted into the run's own usage.
	maxItemised = 100_000
)

var (
	errRunOver    = &pb.Problem{Kind: pb.Problem_KIND_NOT_FOUND, Message: "the job has ended"}
	errLaunchOver = &pb.Problem{Kind: pb.Problem_KIND_NOT_FOUND, Message: "the task has ended"}
)

// launches are the processes that the job starts on this host through the scheduler, as with qrsh -inherit.
type launches struct {
	plan     *plan.Plan
	consoles consoleRunner
	hooks    hooks
	// accepting is set once the run is prepared. prepared is closed then, or once that has failed.
	accepting atomic.Bool
	prepared  chan struct{}
	// slots holds a token for each launch under way.
	slots   chan struct{}
	started atomic.Uint32
	// owed counts the launches whose epilog has still to run to its end.
	owed atomic.Int32

	mu sync.Mutex
	// streams keeps nil for a launch that has ended, so that a late repeat does not run it again.
	streams map[uint64]*stream
	active  int
	idle    sync.Cond
	ended   bool
	results []*pb.LaunchResult
}

// streamOf finds a launch's stream, or starts the launch. The problem is what to answer if the stream is nil or closed.
func (l *launches) streamOf(request *pb.Launch, onlyFind bool) (*stream, *pb.Problem) {
	<-l.prepared // a launch from outside the job can come as soon as the run has
	l.mu.Lock()
	s, seen := l.streams[request.Id]
	l.mu.Unlock()
	if seen || onlyFind || !l.accepting.Load() {
		return s, errLaunchOver
	}
	if cap(l.slots) == 0 {
		return nil, &pb.Problem{Kind: pb.Problem_KIND_LIMIT, Message: fmt.Sprintf("the job may start no tasks on %s: its parallel environment gives its slots there to the script", l.plan.Node.Host)}
	}
	if !l.takeSlot() && (!l.hangUpAbandoned() || !l.takeSlot()) {
		return nil, &pb.Problem{Kind: pb.Problem_KIND_LIMIT,
			Message: fmt.Sprintf("the job may run %d tasks at once on %s, and that many are running", cap(l.slots), l.plan.Node.Host)}
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if s, seen := l.streams[request.Id]; seen || l.ended {
		<-l.slots
		return s, errRunOver
	}
	s = newStream()
	l.streams[request.Id] = s
	l.active++
	l.started.Add(1)
	go l.run(request, s, l.plan.ItemiseLaunches && len(l.streams) <= maxItemised)
	return s, errLaunchOver
}

func (l *launches) takeSlot() bool {
	select {
	case l.slots <- struct{}{}:
		return true
	case <-time.After(slotTimeout):
		return false
	}
}

// hangUpAbandoned hangs up on the launches whose commands have not come back,
// as when one was killed while a daemon was down and could not pass that on.
func (l *launches) hangUpAbandoned() (found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.streams {
		if s != nil && s.abandoned() {
			s.hangUp()
			found = true
		}
	}
	return found
}

func (l *launches) run(request *pb.Launch, s *stream, itemised bool) {
	started := timestamppb.Now()
	c := l.runWithHooks(request, s, itemised)
	var result *pb.LaunchResult
	if c != nil && itemised {
		result = &pb.LaunchResult{Started: started, Ended: timestamppb.Now(), Usage: l.consoles.meter.usageOfChild(c)}
		result.ExitStatus, result.Signal = c.exit()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if result != nil {
		l.results = append(l.results, result)
	}
	l.streams[request.Id] = nil
	l.active--
	l.idle.Broadcast()
	<-l.slots
}

// runWithHooks runs a launch between the parallel environment's hooks. It gives nil if the process did not start.
func (l *launches) runWithHooks(request *pb.Launch, s *stream, itemised bool) *child {
	if verdict := l.hooks.aroundLaunch(pb.Step_STEP_LAUNCH_PROLOG); verdict != nil {
		s.complain(l.plan.Node.Host, verdict)
		s.finish(streams.ExitFrame(1))
		return nil
	}
	l.owed.Add(+1)
	c, _ := l.consoles.run(s, remoteProcess{
		Process: l.plan.Launch(request), terminal: request.Terminal, itemised: itemised, lingers: request.LikeSsh && request.Terminal == nil,
		reportsSignal: request.ReportsSignal, started: func(*child) {}, ended: func() { l.epilog(s) },
	})
	if c == nil {
		l.epilog(s)
	}
	return c
}

// epilog runs a launch's epilog. One that the end of the job prevents, or kills, stays owed.
func (l *launches) epilog(s *stream) {
	c := l.consoles.control
	if l.plan.HookFor(pb.Step_STEP_LAUNCH_EPILOG) == nil || c.ending() {
		return
	}
	verdict := l.hooks.aroundLaunch(pb.Step_STEP_LAUNCH_EPILOG)
	if verdict != nil && c.ending() {
		return
	}
	l.owed.Add(-1)
	if verdict != nil {
		s.complain(l.plan.Node.Host, verdict)
	}
}

// payEpilogs runs the epilogs that are owed, once no launch is under way.
func (l *launches) payEpilogs() {
	for range l.owed.Load() {
		if verdict := l.hooks.aroundLaunch(pb.Step_STEP_LAUNCH_EPILOG); verdict != nil {
			log.Printf("job %d: %s", l.plan.Job, verdict.Detail)
		}
	}
}

// wait returns once no launch is under way.
func (l *launches) wait() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.active > 0 {
		l.idle.Wait()
	}
}

// end takes no more launches, and gives those whose processes have been killed a moment to send their exit status.
func (l *launches) end() {
	l.mu.Lock()
	l.ended = true
	for _, s := range l.streams {
		if s != nil {
			time.AfterFunc(hangupTimeout, s.hangUp)
		}
	}
	l.mu.Unlock()
	l.wait()
}
