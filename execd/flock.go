package execd

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"gridiron/execd/contain"
	"gridiron/execd/shepherd"
	"gridiron/proto/pb"
)

// idlePatience is how long a shepherd without work is kept. One is kept however long, so that a start never waits for it.
const idlePatience = time.Minute

// socketTimeout is how long a shepherd may take to replace a socket that has been removed.
const socketTimeout = 15 * time.Second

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
	_ = s.Send(&pb.Instruction{Order: order})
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
func (f *flock) connect(socket string) (*shepherdLink, *pb.Greeting, error) {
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
	return s, &greeting, nil
}

// gather finds the shepherds of an earlier daemon that still have a run. It fails
// if one lives and cannot be reached, since its run would be taken for lost, and killed.
func (f *flock) gather() (map[*shepherdLink]*pb.Greeting, error) {
	f.all = map[*shepherdLink]bool{}
	busy, reached := map[*shepherdLink]*pb.Greeting{}, map[string]bool{}
	for deadline := time.Now().Add(socketTimeout); ; time.Sleep(100 * time.Millisecond) {
		living := f.living()
		entries, err := os.ReadDir(f.dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			socket := filepath.Join(f.dir, entry.Name())
			if reached[socket] {
				continue
			}
			s, greeting, err := f.connect(socket)
			reached[socket] = err == nil
			switch {
			case err != nil:
				_ = os.Remove(socket)
			case greeting.Assignment == nil:
				f.drop(s)
			default:
				s.inherited, busy[s] = true, greeting
			}
		}
		maps.DeleteFunc(living, func(socket string, _ int) bool { return reached[socket] })
		if len(living) == 0 {
			return busy, nil
		} else if time.Now().After(deadline) {
			socket := slices.Min(slices.Collect(maps.Keys(living)))
			return nil, fmt.Errorf("the shepherd with process id %d does not answer on %s; kill it to give up its job", living[socket], socket)
		}
	}
}

// living gives the process of each socket, from the process table, which no lost file can change.
func (f *flock) living() map[string]int {
	pids := map[string]int{}
	for _, process := range contain.Named(filepath.Base(f.program)) {
		if words, _ := process.CmdLine(); len(words) == 2 && filepath.Dir(words[1]) == f.dir {
			pids[words[1]] = process.PID
		}
	}
	return pids
}

func (f *flock) hire() (*shepherdLink, error) {
	socket := filepath.Join(f.dir, rand.Text()[:10])
	_ = os.Mkdir(f.dir, 0o700) // it is there, unless somebody has removed it
	listener, err := shepherd.Listen(socket)
	if err != nil {
		return nil, err
	}
	file, err := listener.File()
	if err := errors.Join(err, listener.Close()); err != nil {
		return nil, err
	}
	process := exec.Command(f.program, socket) // the argument is for living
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
