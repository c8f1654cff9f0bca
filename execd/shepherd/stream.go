package shepherd

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"gridiron/execd/contain"
	"gridiron/execd/spawn"
	"gridiron/proto/pb"
	"gridiron/proto/streams"
)

const (
	// firstPatience is how long a session waits for its command to come.
	firstPatience = time.Minute
	// lastWords is how long a process has after a hangup, and its output after a kill.
	lastWords = 2 * time.Second
	// headStart is for a verdict that goes by way of the server.
	headStart = time.Second
)

// stream joins a process to a command on some host.
type stream struct {
	end     *streams.End
	console atomic.Pointer[console]
	size    atomic.Pointer[streams.Size]
	// attached is closed at the first connection.
	attached chan struct{}
	// gone ends when the command has, or when nothing more is owed to it.
	gone   context.Context
	hangUp context.CancelFunc
	// killDelay is the time.Duration that came with the hangup.
	killDelay atomic.Int64

	mu          sync.Mutex
	connections int
}

func newStream() *stream {
	s := &stream{attached: make(chan struct{})}
	s.gone, s.hangUp = context.WithCancel(context.Background())
	s.end = streams.New(func(size streams.Size) {
		s.size.Store(&size)
		if c := s.console.Load(); c != nil {
			c.resize(size)
		}
	})
	context.AfterFunc(s.gone, s.end.Close)
	return s
}

// serve uses a connection until it breaks.
func (s *stream) serve(conn *Conn) {
	s.count(+1)
	defer s.count(-1)
	if conn.Send(&pb.Problem{}) == nil {
		_ = s.end.Serve(conn) // the command connects again, or is hung up on
	}
}

func (s *stream) count(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !closed(s.attached) {
		close(s.attached)
	}
	s.connections += change
}

func (s *stream) unattended() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connections == 0 && closed(s.attached)
}

// piped is a process to run on a stream.
type piped struct {
	spawn.Process
	terminal *pb.Terminal
	apart    bool
	// lingers keeps the stream open for as long as the process's children keep its output open.
	lingers bool
	began   func(*child)
}

// pipe runs a process to its end, passes on its output and its exit status, and closes the stream.
func (r *run) pipe(s *stream, p piped) (*child, *pb.Verdict) {
	c, console, err := r.startOnConsole(s, p)
	if err != nil {
		verdict := r.explain(p.Process, err)
		status := uint8(1)
		if verdict.Step == pb.Step_STEP_EXEC {
			status = statusNotFound
		}
		_, _ = fmt.Fprintf(s.end.Writer(streams.Error), "gridiron: on %s: %s\n", r.assignment.Node.Host, verdict.Detail)
		s.finish(status)
		return nil, verdict
	}
	p.began(c)
	copied, drain := console.connect(s.end)

	var verdict *pb.Verdict
	select {
	case <-c.done:
		if p.lingers {
			select {
			case <-copied:
			case <-s.gone.Done():
			}
		}
	case <-s.gone.Done():
		verdict = &pb.Verdict{Cause: pb.Cause_CAUSE_HANGUP, Detail: "the command that it was started from went away"}
		r.hangUpOn(c, p.terminal != nil, time.Duration(s.killDelay.Load()))
	}
	r.blameLimits(c)
	drain()
	if status, _ := c.exit(); r.verdictMustTravel() {
		time.AfterFunc(headStart, func() { s.finish(uint8(status)) })
	} else {
		s.finish(uint8(status))
	}
	return c, verdict
}

// hangUpOn ends a process whose command has gone, and waits for it. When a job is stopped, the death of that
// command and the server's order reach this host in either order. Both ways, the process gets one SIGTERM,
// since a second would end whatever is saving its work, and it gets the whole of the delay.
func (r *run) hangUpOn(c *child, terminal bool, delay time.Duration) {
	r.mu.Lock()
	delay = max(delay, lastWords, r.plan.KillDelay.AsDuration())
	switch {
	case terminal:
		r.family.census.Expect(syscall.SIGHUP)
		c.signal(syscall.SIGHUP)
	case !r.dismissed:
		r.family.census.Expect(syscall.SIGTERM)
		c.signal(syscall.SIGTERM)
		r.hungUp[c.PID] = true
		r.after(delay, func() { delete(r.hungUp, c.PID) })
	}
	r.mu.Unlock()

	select {
	case <-c.done:
		return
	case <-time.After(delay):
	}
	contain.AwaitDumps(r.pen.Cgroup)
	r.mu.Lock()
	killComes := r.dismissed && r.phase == working
	r.mu.Unlock()
	if !killComes && !closed(c.done) {
		r.family.census.Expect(syscall.SIGKILL)
		c.signal(syscall.SIGKILL)
	}
	<-c.done
}

// verdictMustTravel reports whether a limit has ended the work here, and the script is on another host.
// If that heard of the death before the cause, it would end as though it had failed by itself.
func (r *run) verdictMustTravel() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.plan.First() && isLimit(r.verdict.GetCause())
}

func (r *run) startOnConsole(s *stream, p piped) (*child, *console, error) {
	console, err := openConsole(p.terminal, p.Owner)
	if err != nil {
		return nil, nil, err
	}
	s.console.Store(console)
	if size := s.size.Load(); size != nil {
		console.resize(*size)
	}
	p.Streams, p.Terminal = console.far, p.terminal != nil
	c, err := r.start(p.Process, p.apart)
	if console.closeFar(); err != nil {
		console.close()
	}
	return c, console, err
}

func (s *stream) finish(status uint8) {
	defer s.hangUp()
	if s.end.Send(streams.ExitFrame(status)) == nil {
		_ = s.end.Flush() // a command that has gone needs no more
	}
}

// runSession runs the command of an interactive job, once somebody is there to see it.
func (r *run) runSession(began func(*child)) (*child, *pb.Verdict) {
	select {
	case <-r.session.attached:
	case <-r.work.Done():
		return nil, nil
	case <-time.After(firstPatience):
		return nil, &pb.Verdict{Cause: pb.Cause_CAUSE_HANGUP, Detail: "the command that submitted it never connected"}
	}
	defer context.AfterFunc(r.work, func() { time.AfterFunc(lastWords, r.session.hangUp) })()
	return r.pipe(r.session, piped{Process: r.plan.Command(), terminal: r.plan.Spec.Session.Terminal, began: began})
}

var errRunOver = &pb.Problem{Kind: pb.Problem_KIND_NOT_FOUND, Message: "the job has ended"}

// serveStream takes a connection for the session or for a launch, which it starts if it is new.
func (r *run) serveStream(conn *Conn, opening *pb.Opening) {
	s, problem := r.session, errRunOver
	if launch := opening.Stream.Launch; launch != nil {
		s, problem = r.launch(launch, opening.Hangup)
	}
	switch {
	case s == nil || s.gone.Err() != nil:
		_ = conn.Send(problem)
	case opening.Hangup:
		s.killDelay.Store(int64(opening.KillDelay.AsDuration()))
		s.hangUp()
	default:
		s.serve(conn)
	}
}
