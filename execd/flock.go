package execd

import (
	"crypto/rand"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"gridiron/execd/shepherd"
	"gridiron/proto/pb"
)

// idlePatience is how long a shepherd without work is kept. One is kept however long, so that a start never waits for it.
const idlePatience = time.Minute

// flock is the daemon's shepherds.
type flock struct {
	program string
	// dir holds their sockets.
	dir string

	mu        sync.Mutex
	all       map[*shepherdLink]bool
	idle      []*shepherdLink // the longest idle first
	dismissed bool
}

type shepherdLink struct {
	*shepherd.Conn
	socket    string
	idleSince time.Time
	// inherited marks an earlier daemon's, which may be of an older release and so gets no further run.
	inherited bool
}

// instruct does not wait on a shepherd that has stopped reading. One that has died is noticed by whoever follows it.
func (s *shepherdLink) instruct(order *pb.Order) {
	_ = s.SetWriteDeadline(time.Now().Add(time.Second))
	_ = s.Send(&pb.Instruction{Instruction: &pb.Instruction_Want{Want: order.Want}, Order: order})
	_ = s.SetWriteDeadline(time.Time{})
}

func dialShepherd(socket string, opening *pb.Opening) (*shepherd.Conn, error) {
	raw, err := net.Dial("unix", socket)
	if err != nil {
		return nil, err
	}
	conn := shepherd.NewConn(raw)
	if err := conn.Send(opening); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// connect takes charge of the shepherd at a socket, and tells what it is busy with.
func (f *flock) connect(socket string) (*shepherdLink, *pb.Assignment, error) {
	conn, err := dialShepherd(socket, &pb.Opening{})
	if err != nil {
		return nil, nil, err
	}
	var greeting pb.Greeting
	if err := conn.Receive(&greeting); err != nil {
		return nil, nil, errors.Join(err, conn.Close())
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.dismissed {
		return nil, nil, errors.Join(errors.New("the daemon is stopping"), conn.Close())
	}
	s := &shepherdLink{Conn: conn, socket: socket}
	f.all[s] = true
	return s, greeting.Assignment, nil
}

// gather finds the shepherds of an earlier daemon that still have a run.
func (f *flock) gather() (map[*shepherdLink]*pb.Assignment, error) {
	f.all = map[*shepherdLink]bool{}
	entries, err := os.ReadDir(f.dir)
	busy := map[*shepherdLink]*pb.Assignment{}
	for _, entry := range entries {
		socket := filepath.Join(f.dir, entry.Name())
		switch s, assignment, err := f.connect(socket); {
		case err != nil:
			_ = os.Remove(socket)
		case assignment == nil:
			f.drop(s)
		default:
			s.inherited, busy[s] = true, assignment
		}
	}
	return busy, err
}

func (f *flock) hire() (*shepherdLink, error) {
	socket := filepath.Join(f.dir, rand.Text()[:10])
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	file, err := listener.File()
	listener.SetUnlinkOnClose(false)
	if err := errors.Join(err, listener.Close()); err != nil {
		return nil, err
	}
	process := exec.Command(f.program)
	process.Dir, process.Env, process.Stderr, process.ExtraFiles = "/", []string{"PATH=" + os.Getenv("PATH")}, os.Stderr, []*os.File{file}
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(process.Start(), file.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(socket))
	}
	go func() { _ = process.Wait() }() // its end is noticed on its connection
	s, _, err := f.connect(socket)
	return s, err
}

// assign hands a run to an idle shepherd, or to a new one.
func (f *flock) assign(assignment *pb.Assignment) (*shepherdLink, error) {
	instruction := &pb.Instruction{Instruction: &pb.Instruction_Assignment{Assignment: assignment}}
	for s := f.takeIdle(); s != nil; s = f.takeIdle() {
		if s.Send(instruction) == nil {
			return s, nil
		}
		f.drop(s)
	}
	s, err := f.hire()
	if err != nil {
		return nil, err
	}
	if err := s.Send(instruction); err != nil {
		f.drop(s)
		return nil, err
	}
	return s, nil
}

func (f *flock) takeIdle() *shepherdLink {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.idle) == 0 {
		return nil
	}
	s := f.idle[len(f.idle)-1]
	f.idle = f.idle[:len(f.idle)-1]
	return s
}

// release makes a shepherd whose run has ended available again.
func (f *flock) release(s *shepherdLink) {
	if s.inherited {
		f.drop(s)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	s.idleSince = time.Now()
	f.idle = append(f.idle, s)
}

// drop lets go of a shepherd, which exits unless it has a run. It reports false if the whole flock was let go before.
func (f *flock) drop(s *shepherdLink) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	_ = s.Close()
	delete(f.all, s)
	return !f.dismissed
}

// tend lets go of the shepherds that are not needed, and makes sure of a spare.
func (f *flock) tend() error {
	f.mu.Lock()
	spare := len(f.idle) > 0
	for len(f.idle) > 1 && time.Since(f.idle[0].idleSince) > idlePatience {
		_ = f.idle[0].Close()
		delete(f.all, f.idle[0])
		f.idle = slices.Delete(f.idle, 0, 1)
	}
	f.mu.Unlock()
	if spare {
		return nil
	}
	s, err := f.hire()
	if err == nil {
		f.release(s)
	}
	return err
}

// dismiss lets go of all, and reports whether any has a run.
func (f *flock) dismiss() (busy bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dismissed = true
	for s := range f.all {
		_ = s.Close()
	}
	return len(f.all) > len(f.idle)
}
