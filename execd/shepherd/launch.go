package shepherd

import (
	"log"
	"sync/atomic"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/plan"
	"gridiron/proto/pb"
	"gridiron/proto/streams"
)

// maxItemised bounds a Result. Later launches are counted into the run's own usage.
const maxItemised = 100_000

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
	started   atomic.Uint32
	// owed counts the launches whose epilog has still to run to its end.
	owed atomic.Int32

	// The table's lock also guards results.
	launchTable
	results []*pb.LaunchResult
}

// streamOf finds a launch's stream, or starts the launch. The problem is what to answer if the stream is nil or closed.
func (l *launches) streamOf(request *pb.Launch, onlyFind bool) (*stream, *pb.Problem) {
	<-l.prepared // a launch from outside the job can come as soon as the run has
	if s, seen := l.find(request.Id); seen || onlyFind || !l.accepting.Load() {
		return s, errLaunchOver
	}
	if cap(l.slots) == 0 {
		return nil, problem(pb.Problem_KIND_LIMIT, "the job may start no tasks on %s: its parallel environment gives its slots there to the script", l.plan.Node.Host)
	}
	if !l.claimSlot() {
		return nil, problem(pb.Problem_KIND_LIMIT,
			"the job may run %d tasks at once on %s, and that many are running", cap(l.slots), l.plan.Node.Host)
	}
	return l.start(request.Id, func(s *stream) {
		number := l.started.Add(1)
		l.run(request, s, l.plan.ItemiseLaunches && number <= maxItemised)
	})
}

func (l *launches) run(request *pb.Launch, s *stream, itemised bool) {
	started := timestamppb.Now()
	c := l.runWithHooks(request, s, itemised)
	if c == nil || !itemised {
		return
	}
	result := &pb.LaunchResult{Started: started, Ended: timestamppb.Now(), Usage: l.consoles.meter.usageOfChild(c)}
	result.ExitStatus, result.Signal = c.exit()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.results = append(l.results, result)
}

// runWithHooks runs a launch between the parallel environment's hooks. It gives nil if the process did not start.
func (l *launches) runWithHooks(request *pb.Launch, s *stream, itemised bool) *child {
	if verdict := l.hooks.aroundLaunch(pb.Step_STEP_LAUNCH_PROLOG); verdict != nil {
		s.complain(l.plan.Node.Host, verdict)
		s.finish(streams.ExitFrame(1))
		return nil
	}
	l.owed.Add(+1)
	as := ownProcess
	if itemised {
		as = itemisedProcess
	}
	c, _ := l.consoles.run(s, remoteProcess{
		Process: l.plan.Launch(request), terminal: request.Terminal, role: as, lingers: request.LikeSsh && request.Terminal == nil,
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
