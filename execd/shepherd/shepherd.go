// Package shepherd is the process between an exec daemon and a job. It prepares
// a run, starts its processes, holds them to their limits, ends them, and leaves
// the result in the spool. It needs the daemon for none of that, so jobs outlive daemons.
//
// Starting a process of its own for each task would halve the rate of short
// tasks, so a shepherd takes one run after another. The protocol is in shepherd.proto.
package shepherd

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"gridiron/execd/fsguard"
	"gridiron/execd/plan"
	"gridiron/execd/procwatch"
	"gridiron/execd/spawn"
	"gridiron/execd/spool"
	"gridiron/execd/systemd"
	"gridiron/proto/pb"
)

const (
	// listenerFD is where a shepherd finds its socket.
	listenerFD   = 3
	spareThreads = 3
)

type shepherd struct {
	tree     *processTree
	ceilings plan.Ceilings
	exit     func()
	spare    spareCgroup
	shm      sharedMemory
	// serving is held while a daemon is served. A new daemon thus speaks only once all that the last one sent has been read.
	serving sync.Mutex

	mu      sync.Mutex
	daemon  *Conn
	current *run
	// latest is the number of the last run that was assigned. assigned is closed at the next assignment.
	latest   uint64
	assigned chan struct{}
	// locks are on the scratch folders of ended runs that have files to stage out. A daemon's own lock would lapse at its restart.
	locks []*systemd.Lock
}

// Main serves until the shepherd has no run, no daemon and no scratch folder to keep.
func Main() error {
	runtime.GOMAXPROCS(1)
	spawn.RelaxTimers()
	spawn.ReserveThreads(spareThreads)
	signal.Ignore(syscall.SIGHUP, syscall.SIGINT, syscall.SIGPIPE)
	inherited := os.NewFile(listenerFD, "listener")
	listener, err := net.FileListener(inherited)
	if err != nil {
		return fmt.Errorf("only an exec daemon starts this program: %w", err)
	}
	defer os.Remove(listener.Addr().String())
	if err := errors.Join(inherited.Close(), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), hideDescriptors()); err != nil {
		return err
	}
	watcher, err := procwatch.Open()
	if err != nil {
		return err
	}
	ctx, exit := context.WithCancel(context.Background())
	s := &shepherd{tree: newProcessTree(watcher), assigned: make(chan struct{}), exit: exit}
	if s.ceilings, err = plan.RaiseCeilings(); err != nil {
		return err
	}
	if s.shm, err = openSharedMemory(); err != nil {
		log.Printf("jobs share the host's /dev/shm: %v", err)
	}
	defer s.spare.discard()
	// The daemon that started this shepherd may have died before it connected.
	time.AfterFunc(time.Minute, func() { s.change(func() {}) })
	endpoint := socket{serve: s.serve}
	endpoint.accept(listener)
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			endpoint.restore()
			s.releaseLocks()
			s.shm.view.Tidy()
		}
	}
}

// releaseLocks lets go of the scratch folders that a daemon has removed. It looks without the lock, since a file system may hang.
func (s *shepherd) releaseLocks() {
	s.mu.Lock()
	locks := slices.Clone(s.locks)
	s.mu.Unlock()
	for _, lock := range locks {
		if !lock.Needed() {
			lock.Release()
			s.change(func() { s.locks = slices.DeleteFunc(s.locks, func(held *systemd.Lock) bool { return held == lock }) })
		}
	}
}

// hideDescriptors keeps from jobs whatever the daemon's own parent left open.
func hideDescriptors() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		var fd int
		if _, err := fmt.Sscan(entry.Name(), &fd); err == nil && fd > unix.Stderr {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// change alters the state, and makes the shepherd exit if it is left with no purpose.
func (s *shepherd) change(alter func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	alter()
	if s.daemon == nil && s.current == nil && len(s.locks) == 0 {
		s.exit()
	}
}

func (s *shepherd) run() *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// await gives the current run, after waiting for it if need be. A stream may overtake its run's assignment, which comes over another connection.
func (s *shepherd) await(number uint64) *run {
	s.mu.Lock()
	early, assigned := s.current == nil && s.latest != number, s.assigned
	s.mu.Unlock()
	if early {
		closedWithin(assigned, connectTimeout)
	}
	return s.run()
}

func (s *shepherd) serve(conn *Conn) {
	defer conn.Close()
	var opening pb.Opening
	switch {
	case conn.Receive(&opening) != nil:
	case opening.Question != nil:
		_ = conn.Send(s.run().answer(opening.Question))
	case opening.Stream == nil:
		s.serveDaemon(conn)
	default:
		if r := s.await(opening.Stream.Run); r != nil && r.assignment.Run == opening.Stream.Run {
			r.serveStream(conn, &opening)
		} else {
			_ = conn.Send(errRunOver)
		}
	}
}

func (s *shepherd) serveDaemon(conn *Conn) {
	s.serving.Lock()
	defer s.serving.Unlock()
	s.change(func() {
		s.daemon = conn
		if s.current == nil {
			s.tell(&pb.Greeting{})
			return
		}
		a := s.current.assignment
		s.tell(&pb.Greeting{Assignment: &pb.Assignment{Run: a.Run, Grant: a.Grant, Node: a.Node}, Notes: s.current.folders.notes.Load()})
		if s.current.launches.accepting.Load() {
			s.tell(readyEvent)
		}
		if event := s.current.folders.announced.Load(); event != nil {
			s.tell(event)
		}
	})
	defer s.change(func() { s.daemon = nil })
	for {
		var instruction pb.Instruction
		if conn.receiveInstruction(&instruction) != nil {
			return
		}
		switch r := s.run(); {
		case instruction.GetAssignment() != nil && r == nil:
			s.begin(instruction.GetAssignment())
		case instruction.GetStagedIn() != nil && r != nil:
			select {
			case r.folders.staged <- instruction.GetStagedIn():
			default: // an earlier daemon has answered already
			}
		case instruction.Order != nil && r != nil:
			r.obey(instruction.Order)
		}
	}
}

// tell sends a message to the daemon, if there is one. The caller holds mu. A daemon that misses something learns it from the Greeting or the spool.
func (s *shepherd) tell(message proto.Message) {
	if s.daemon != nil {
		_ = s.daemon.Send(message)
	}
}

func (s *shepherd) begin(assignment *pb.Assignment) {
	r := newRun(assignment, s.tree, &s.spare, &s.shm, s.ceilings, func(event *pb.Event) { s.change(func() { s.tell(event) }) })
	s.change(func() {
		close(s.assigned)
		s.current, s.latest, s.assigned = r, assignment.Run, make(chan struct{})
	})
	spawn.Go(func() { s.finish(r, r.execute()) })
}

// finish saves a run's result, and only then tells the daemon and takes another run.
func (s *shepherd) finish(r *run, result *pb.Result) {
	p, manifest, lock := r.plan, r.folders.manifest, r.folders.scratch.lock
	if err := spool.Results(p.Node.Results).Save(result, manifest); err != nil {
		log.Printf("job %d: cannot save the copy of its result: %v", p.Job, err)
	}
	err := fsguard.Do(string(p.Node.Spool), func() error { return p.Spool.SaveResult(result, manifest) })
	if err != nil && result.Verdict.Step != pb.Step_STEP_HOST {
		log.Printf("job %d: cannot save its result: %v", p.Job, err)
	}
	if !r.folders.keepsScratch() {
		defer lock.Release() // only now does the kernel free the removed folder, which the result need not wait for
		lock = nil
	}
	if r.control.cgroup.reusable {
		s.spare.keep(r.control.cgroup)
	}
	if err != nil {
		s.spare.discard() // a new daemon kills all in the cgroup of a run that has no result
	}
	s.change(func() {
		s.current = nil
		if lock != nil {
			s.locks = append(s.locks, lock)
		}
		s.tell(&pb.Event{Event: &pb.Event_Result{Result: result}, Manifest: manifest})
	})
}
