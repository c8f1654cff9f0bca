package shepherd

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"gridiron/execd/spawn"
	"gridiron/proto/pb"
	"gridiron/proto/streams"
)

const (
	// connectTimeout is how long a session waits for its command to connect.
	connectTimeout = time.Minute
	// hangupTimeout is how long a process has to end after a hangup, and how long its output is waited for after a kill.
	hangupTimeout = 2 * time.Second
	// verdictDelay is the head start for a verdict that goes to another host by way of the server.
	verdictDelay = time.Second
)

// stream joins a process to a command, such as qrsh, on any host.
type stream struct {
	end     *streams.End
	console atomic.Pointer[console]
	size    atomic.Pointer[streams.Size]
	// attached ends at the first connection. gone ends when the command has gone, or when it has received everything.
	attached, gone context.Context
	attach, hangUp context.CancelFunc
	connections    atomic.Int32
	// killDelay is the time.Duration that came with the hangup.
	killDelay atomic.Int64
}

func newStream() *stream {
	s := new(stream)
	s.attached, s.attach = context.WithCancel(context.Background())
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
	s.connections.Add(+1)
	defer s.connections.Add(-1)
	s.attach()
	if conn.Send(&pb.Problem{}) == nil {
		_ = s.end.Serve(conn) // the command connects again, or is hung up on
	}
}

// abandoned reports whether the command has been connected, and is not now.
func (s *stream) abandoned() bool { return s.attached.Err() != nil && s.connections.Load() == 0 }

// complain tells the command of something that has failed on a host.
func (s *stream) complain(host string, verdict *pb.Verdict) {
	_, _ = fmt.Fprintf(s.end.Writer(streams.Error), "gridiron: on %s: %s\n", host, verdict.Detail) // a command that has gone needs no more
}

// finish sends the exit status, and closes the stream.
func (s *stream) finish(exit streams.Frame) {
	defer s.hangUp()
	if s.end.Send(exit) == nil {
		_ = s.end.Flush() // a command that has gone needs no more
	}
}

// remoteProcess is a process to run on a stream.
type remoteProcess struct {
	spawn.Process
	terminal *pb.Terminal
	role     role
	// lingers keeps the stream open for as long as the process's children keep its output open.
	lingers bool
	// reportsSignal is that of pb.Launch.
	reportsSignal bool
	started       func(*child)
	// ended, if it is not nil, is called before the command hears of the end.
	ended func()
}

func (p remoteProcess) exitFrame(c *child) streams.Frame {
	status, signal := c.exit()
	if p.reportsSignal && signal != 0 {
		return streams.KilledFrame(uint8(signal))
	}
	return streams.ExitFrame(uint8(status))
}

// consoleRunner runs the processes whose standard streams are a console, and not the job's files.
type consoleRunner struct {
	control     *control
	starter     starter
	termination *termination
	meter       *meter
}

// run runs a process to its end, passes on its output and its exit status, and closes the stream.
func (r consoleRunner) run(s *stream, p remoteProcess) (*child, *pb.Verdict) {
	part := r.control.plan.Part
	c, console, err := r.start(s, p)
	if err != nil {
		verdict := verdictOnStart(part, p.Process, err)
		status := uint8(1)
		if verdict.Step == pb.Step_STEP_EXEC {
			status = statusNotFound
		}
		s.complain(part.Node.Host, verdict)
		s.finish(streams.ExitFrame(status))
		return nil, verdict
	}
	p.started(c)
	copied, drain := console.connect(s.end, c)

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
		if p.role == attachedProcess {
			hangUpAttached(c)
		} else {
			r.termination.hangUp(c, p.terminal != nil, time.Duration(s.killDelay.Load()))
		}
	}
	r.meter.checkExit(c)
	drain()
	if p.ended != nil {
		p.ended()
	}
	var cause pb.Cause
	r.control.locked(func() { cause = r.control.verdict.GetCause() })
	if exit := p.exitFrame(c); isLimit(cause) && !part.First() {
		// If the script heard of this death before its host heard of the limit, the job would seem to have failed by itself.
		time.AfterFunc(verdictDelay, func() { s.finish(exit) })
	} else {
		s.finish(exit)
	}
	return c, verdict
}

func (r consoleRunner) start(s *stream, p remoteProcess) (*child, *console, error) {
	console, err := openConsole(p.terminal, p.Owner)
	if err != nil {
		return nil, nil, err
	}
	s.console.Store(console)
	if size := s.size.Load(); size != nil {
		console.resize(*size)
	}
	p.Streams, p.Terminal = console.child, p.terminal != nil
	c, err := r.starter.start(p.Process, p.role)
	console.closeChildEnds()
	if err != nil {
		console.close()
	}
	return c, console, err
}

// runSession runs the command of an interactive job, once somebody is there to see it.
func (r consoleRunner) runSession(session *stream, started func(*child)) (*child, *pb.Verdict) {
	work, p := r.control.work, r.control.plan
	select {
	case <-session.attached.Done():
	case <-work.Done():
		return nil, nil
	case <-time.After(connectTimeout):
		return nil, &pb.Verdict{Cause: pb.Cause_CAUSE_HANGUP, Detail: "the command that submitted it never connected"}
	}
	defer context.AfterFunc(work, func() { time.AfterFunc(hangupTimeout, session.hangUp) })()
	return r.run(session, remoteProcess{Process: p.Command(), terminal: p.Spec.Session.Terminal, started: started})
}

// runOnTerminal runs a batch job's command on a terminal, whose text goes to the output file.
func (r consoleRunner) runOnTerminal(started func(*child)) (command *child, _ *pb.Verdict) {
	p := r.control.plan
	c, err := openConsole(&pb.Terminal{Rows: 24, Columns: 80}, p.Command().Owner)
	if err != nil {
		return nil, verdictOnStart(p.Part, spawn.Process{}, err)
	}
	defer c.close()
	var master int
	withFD(c.input, func(fd int) { master, _ = fd, syscall.SetNonblock(fd, false) })
	transcript, verdict := r.starter.startWithRetries(func() spawn.Process { return p.Transcript(master) })
	if transcript != nil {
		command, verdict = r.starter.startWithRetries(func() spawn.Process {
			process := p.Command()
			process.Streams[1], process.Streams[2] = c.child[1], c.child[2]
			if process.Streams[0].Path == os.DevNull {
				process.Streams[0], process.Terminal = c.child[0], true
			}
			return process
		})
	}
	c.closeChildEnds()
	if command != nil {
		started(command)
		<-command.done
		closedWithin(transcript.done, hangupTimeout) // a process left behind may hold the terminal open
	}
	return command, verdict
}
