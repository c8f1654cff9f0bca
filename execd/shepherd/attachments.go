package shepherd

import (
	"context"
	"fmt"
	"syscall"
	"time"

	"gridiron/proto/pb"
	"gridiron/proto/streams"
)

const (
	// maxAttached bounds the terminals and buffers that a run's owner can make its shepherd hold.
	maxAttached = 32
	// prologTimeout is how long an attached launch waits for the job's command to start.
	prologTimeout = 5 * time.Second
)

// attachments are the launches of gridiron attach. They have a table of their own, so that they take no slot from the job's
// launches and nothing waits for them. They have neither hooks nor accounting records.
type attachments struct {
	launchTable
	consoles   consoleRunner
	suspension *suspension
	// begun is closed once the hooks before the command are over. Until then the job's variables and limits are not in place.
	begun chan struct{}
	// dismissed ends as soon as the job's work is over or is being ended.
	dismissed context.Context
	dismiss   context.CancelFunc
}

// streamOf is as for launches.
func (a *attachments) streamOf(request *pb.Launch, onlyFind bool) (*stream, *pb.Problem) {
	if s, seen := a.find(request.Id); seen || onlyFind {
		return s, errLaunchOver
	}
	if problem := a.awaitWork(); problem != nil {
		return nil, problem
	}
	if !a.claimSlot() {
		return nil, problem(pb.Problem_KIND_LIMIT, "%d shells and commands are attached to the job on this host already", maxAttached)
	}
	return a.start(request.Id, func(s *stream) { a.run(request, s) })
}

// awaitWork says why no process can be attached now, or gives nil.
func (a *attachments) awaitWork() *pb.Problem {
	c := a.consoles.control
	select {
	case <-a.begun:
	case <-a.dismissed.Done():
	case <-time.After(prologTimeout):
		return problem(pb.Problem_KIND_NOT_FOUND, "job %d is still being prepared, as by its prolog: try again once its command has started", c.plan.Job)
	}
	var suspended bool
	c.locked(func() { suspended = a.suspension.applied })
	switch {
	case a.dismissed.Err() != nil:
		return problem(pb.Problem_KIND_NOT_FOUND, "job %d is ending", c.plan.Job)
	case suspended:
		return problem(pb.Problem_KIND_NOT_FOUND, "job %d is suspended", c.plan.Job)
	}
	return nil
}

func (a *attachments) run(request *pb.Launch, s *stream) {
	c := a.consoles.control
	a.consoles.run(s, remoteProcess{
		Process: c.plan.Attached(request), terminal: request.Terminal, role: attachedProcess,
		started: func(process *child) {
			go func() {
				select {
				case <-a.dismissed.Done():
					hangUpAttached(process)
				case <-process.done:
				}
			}()
		},
		ended: func() {
			if c.ending() {
				a.tell(s, "the job has ended")
			}
		},
	})
}

// hangUpAttached ends a process as a closed terminal would, and waits for it. Unlike termination.hangUp it
// does not tell the watcher, which would then excuse the job's own deaths by these signals.
func hangUpAttached(process *child) {
	process.signal(syscall.SIGHUP)
	if !closedWithin(process.done, hangupTimeout) {
		process.signal(syscall.SIGKILL)
	}
	<-process.done
}

// tellAll does not wait for the commands, which may not be reading.
func (a *attachments) tellAll(news string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range a.streams {
		if s != nil {
			go a.tell(s, news)
		}
	}
}

func (a *attachments) tell(s *stream, news string) {
	line := "gridiron: %s\n"
	if c := s.console.Load(); c != nil && c.terminal {
		line = "\r\ngridiron: %s\r\n" // the command's own terminal is raw, and a prompt may be on it
	}
	_, _ = fmt.Fprintf(s.end.Writer(streams.Error), line, news) // a command that has gone needs no more
}

// problem stands in for wire.Refuse, since package wire would link gRPC into the shepherd.
func problem(kind pb.Problem_Kind, format string, args ...any) *pb.Problem {
	return &pb.Problem{Kind: kind, Message: fmt.Sprintf(format, args...)}
}
