// Package shepherd is the process between an exec daemon and a job. It stages
// a run, starts its processes, holds them to their limits, ends them, and leaves
// the result in the spool. It needs the daemon for none of that, so jobs outlive daemons.
//
// Starting a process of its own for each task would halve the rate of short
// tasks, so a shepherd takes one run after another. The protocol is in shepherd.proto.
package shepherd

import (
	"bufio"
	"cmp"
	"encoding/binary"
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
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"gridiron/execd/fsguard"
	"gridiron/execd/plan"
	"gridiron/execd/procwatch"
	"gridiron/execd/spawn"
	"gridiron/execd/spool"
	"gridiron/execd/systemd"
	"gridiron/proto/pb"
)

// ListenerFD is where a shepherd finds its socket.
const ListenerFD = 3

const spareThreads = 3

// Conn is a connection between a daemon and a shepherd.
type Conn struct {
	net.Conn
	reader *bufio.Reader
}

// NewConn wraps a connected socket.
func NewConn(conn net.Conn) *Conn { return &Conn{conn, bufio.NewReader(conn)} }

// Read gives the bytes that follow the last message.
func (c *Conn) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }

// Send writes a message.
func (c *Conn) Send(message proto.Message) error {
	size := proto.Size(message)
	frame := protowire.AppendVarint(make([]byte, 0, binary.MaxVarintLen64+size), uint64(size))
	frame, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(frame, message)
	if err == nil {
		_, err = c.Write(frame)
	}
	return err
}

// Receive reads a message.
func (c *Conn) Receive(message proto.Message) error {
	return protodelim.UnmarshalOptions{MaxSize: -1}.UnmarshalFrom(c.reader, message)
}

type shepherd struct {
	family   *family
	ceilings plan.Ceilings
	retire   func()
	spare    sparePen
	// turn lets a new daemon speak only once all that the last one sent has been read.
	turn sync.Mutex

	mu      sync.Mutex
	daemon  *Conn
	current *run
	// latest is the number of the last run that it was given, and assigned is closed at the next.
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
	inherited := os.NewFile(ListenerFD, "listener")
	listener, err := net.FileListener(inherited)
	if err != nil {
		return fmt.Errorf("only an exec daemon starts this program: %w", err)
	}
	defer os.Remove(listener.Addr().String())
	if err := errors.Join(inherited.Close(), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), sealDescriptors()); err != nil {
		return err
	}
	watcher, err := procwatch.Open()
	if err != nil {
		return err
	}
	retired := make(chan struct{})
	s := &shepherd{family: newFamily(watcher), assigned: make(chan struct{}), retire: sync.OnceFunc(func() { close(retired) })}
	if s.ceilings, err = plan.RaiseCeilings(); err != nil {
		return err
	}
	defer s.spare.discard()
	// The daemon that started us may have died before it called.
	time.AfterFunc(time.Minute, func() { s.change(func() {}) })
	door := socket{serve: s.serve}
	door.accept(listener)
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-retired:
			return nil
		case <-ticks:
			door.restore()
			s.releaseLocks()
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

// sealDescriptors keeps from jobs whatever the daemon's own parent left open.
func sealDescriptors() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		var fd int
		if _, err := fmt.Sscan(entry.Name(), &fd); err == nil && fd > unix.Stderr {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

// change alters the state, and retires a shepherd that is left with no purpose.
func (s *shepherd) change(alter func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if alter(); s.daemon == nil && s.current == nil && len(s.locks) == 0 {
		s.retire()
	}
}

func (s *shepherd) run() *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// await is run, for a stream that may have overtaken its run's assignment, which comes over another connection.
func (s *shepherd) await(number uint64) *run {
	s.mu.Lock()
	early, assigned := s.current == nil && s.latest != number, s.assigned
	s.mu.Unlock()
	if early {
		select {
		case <-assigned:
		case <-time.After(firstPatience):
		}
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
	s.turn.Lock()
	defer s.turn.Unlock()
	s.change(func() {
		s.daemon = conn
		if s.current == nil {
			s.tell(&pb.Greeting{})
			return
		}
		a := s.current.assignment
		s.tell(&pb.Greeting{Assignment: &pb.Assignment{Run: a.Run, Grant: a.Grant, Node: a.Node}, Notes: s.current.notes.Load()})
		if s.current.ready.Load() {
			s.tell(readyEvent)
		}
		if news := s.current.files.news.Load(); news != nil {
			s.tell(news)
		}
	})
	defer s.change(func() { s.daemon = nil })
	for {
		var instruction pb.Instruction
		if conn.Receive(&instruction) != nil {
			return
		}
		switch r := s.run(); {
		case instruction.GetAssignment() != nil && r == nil:
			s.begin(instruction.GetAssignment())
		case instruction.GetStagedIn() != nil && r != nil:
			r.takeStaged(instruction.GetStagedIn())
		case r != nil:
			r.obey(cmp.Or(instruction.Order, &pb.Order{Want: instruction.GetWant()}))
		}
	}
}

// tell needs the lock. A daemon that misses something learns it from the Greeting or the spool.
func (s *shepherd) tell(message proto.Message) {
	if s.daemon != nil {
		_ = s.daemon.Send(message)
	}
}

func (s *shepherd) begin(assignment *pb.Assignment) {
	r := newRun(assignment, s.family, &s.spare, s.ceilings, func(event *pb.Event) { s.change(func() { s.tell(event) }) })
	s.change(func() {
		close(s.assigned)
		s.current, s.latest, s.assigned = r, assignment.Run, make(chan struct{})
	})
	spawn.Go(func() {
		result := r.conduct()
		manifest := r.files.manifest
		if err := spool.Results(assignment.Node.Results).Save(result, manifest); err != nil {
			log.Printf("job %d: cannot save the copy of its result: %v", r.plan.Job, err)
		}
		err := fsguard.Do(string(assignment.Node.Spool), func() error { return r.plan.Spool.SaveResult(result, manifest) })
		if err != nil && result.Verdict.Step != pb.Step_STEP_HOST {
			log.Printf("job %d: cannot save its result: %v", r.plan.Job, err)
		}
		keepsScratch := r.scratchToRemove() == "" && r.scratchLock != nil
		if !keepsScratch {
			r.scratchLock.Release()
		}
		if r.penIsReusable() {
			s.spare.keep(r.pen)
		}
		if err != nil {
			s.spare.discard() // a new daemon kills all in the cgroup of a run that has no result
		}
		s.change(func() {
			s.current = nil
			if keepsScratch {
				s.locks = append(s.locks, r.scratchLock)
			}
			s.tell(&pb.Event{Event: &pb.Event_Result{Result: result}, Manifest: manifest})
		})
	})
}
