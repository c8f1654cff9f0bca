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
	"gridiron/execd/shm"
	"gridiron/proto/pb"
)

const (
	// idleTimeout is how long a shepherd without work is kept. The last idle one always stays, so that a start never waits for it.
	idleTimeout = time.Minute
	// socketTimeout is how long a shepherd may take to replace a socket that has been removed.
	socketTimeout = 15 * time.Second
)

// shepherdPool starts shepherds, and keeps the idle ones for the next runs.
type shepherdPool struct {
	program string
	// dir holds the shepherds' sockets.
	dir string
	// mounts gives shepherds a /dev/shm of their own.
	mounts *shm.Namespaces

	mu     sync.Mutex
	all    map[*shepherdConn]bool
	idle   []*shepherdConn // the longest idle first
	closed bool
}

func newShepherdPool(program, dir string, mounts *shm.Namespaces) *shepherdPool {
	return &shepherdPool{program: program, dir: dir, mounts: mounts, all: map[*shepherdConn]bool{}}
}

type shepherdConn struct {
	*shepherd.Conn
	socket    string
	pid       int
	idleSince time.Time
	epoch     shm.Epoch
	// inherited marks a shepherd of an earlier daemon. It may be of an older release, and so gets no further run.
	inherited bool
}

// instruct passes on an order, but does not wait on a shepherd that has stopped reading. supervisor.follow notices a dead one.
func (s *shepherdConn) instruct(order *pb.Order) {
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
func (p *shepherdPool) connect(socket string) (*shepherdConn, *pb.Greeting, error) {
	conn, err := dialShepherd(socket, &pb.Opening{})
	if err != nil {
		return nil, nil, err
	}
	var greeting pb.Greeting
	if err := conn.Receive(&greeting); err != nil {
		return nil, nil, errors.Join(err, conn.Close())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, nil, errors.Join(errors.New("the daemon is stopping"), conn.Close())
	}
	s := &shepherdConn{Conn: conn, socket: socket}
	p.all[s] = true
	return s, &greeting, nil
}

// adopt finds the shepherds of an earlier daemon that still have a run. It fails
// if a shepherd lives but cannot be reached, since its run would be taken for lost, and killed.
func (p *shepherdPool) adopt() (map[*shepherdConn]*pb.Greeting, error) {
	busy, reached := map[*shepherdConn]*pb.Greeting{}, map[string]bool{}
	for deadline := time.Now().Add(socketTimeout); ; time.Sleep(100 * time.Millisecond) {
		living := p.living()
		entries, err := os.ReadDir(p.dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			socket := filepath.Join(p.dir, entry.Name())
			if reached[socket] {
				continue
			}
			s, greeting, err := p.connect(socket)
			reached[socket] = err == nil
			switch {
			case err != nil:
				_ = os.Remove(socket)
			case greeting.Assignment == nil:
				p.drop(s)
			default:
				s.inherited, s.pid, busy[s] = true, living[socket], greeting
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

// living gives the pid of each socket's shepherd. It asks the process table, which no lost file can change.
func (p *shepherdPool) living() map[string]int {
	pids := map[string]int{}
	for _, process := range contain.Named(filepath.Base(p.program)) {
		if words, _ := process.CmdLine(); len(words) == 2 && filepath.Dir(words[1]) == p.dir {
			pids[words[1]] = process.PID
		}
	}
	return pids
}

// start starts a new shepherd, and connects to it.
func (p *shepherdPool) start() (*shepherdConn, error) {
	socket := filepath.Join(p.dir, rand.Text()[:10])
	_ = os.Mkdir(p.dir, 0o700) // in case somebody has removed it
	listener, err := shepherd.Listen(socket)
	if err != nil {
		return nil, err
	}
	file, err := listener.File()
	if err := errors.Join(err, listener.Close()); err != nil {
		return nil, err
	}
	process := exec.Command(p.program, socket) // living finds the shepherd by this argument
	process.Dir, process.Env, process.Stderr, process.ExtraFiles = "/", []string{"PATH=" + os.Getenv("PATH")}, os.Stderr, []*os.File{file}
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	epoch := p.mounts.Epoch()
	epoch.Apply(process)
	if err := errors.Join(process.Start(), file.Close()); err != nil {
		return nil, errors.Join(err, os.Remove(socket))
	}
	go func() { _ = process.Wait() }() // its end is noticed on its connection
	s, _, err := p.connect(socket)
	if err == nil {
		s.pid, s.epoch = process.Process.Pid, epoch
	}
	return s, err
}

// assign hands a run to an idle shepherd, or to a new one.
func (p *shepherdPool) assign(assignment *pb.Assignment) (*shepherdConn, error) {
	instruction := &pb.Instruction{Instruction: &pb.Instruction_Assignment{Assignment: assignment}}
	for s := p.takeIdle(); s != nil; s = p.takeIdle() {
		if s.Send(instruction) == nil {
			return s, nil
		}
		p.drop(s)
	}
	s, err := p.start()
	if err != nil {
		return nil, err
	}
	if err := s.Send(instruction); err != nil {
		p.drop(s)
		return nil, err
	}
	return s, nil
}

// dropIdle drops the idle shepherds that are unwanted, and those whose view of the mounts is out of date. The caller holds the lock.
func (p *shepherdPool) dropIdle(unwanted func(*shepherdConn) bool) {
	epoch := p.mounts.Epoch()
	p.idle = slices.DeleteFunc(p.idle, func(s *shepherdConn) bool {
		if s.epoch == epoch && !unwanted(s) {
			return false
		}
		_ = s.Close()
		delete(p.all, s)
		return true
	})
}

func (p *shepherdPool) takeIdle() *shepherdConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropIdle(func(*shepherdConn) bool { return false })
	if len(p.idle) == 0 {
		return nil
	}
	s := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return s
}

// release makes a shepherd whose run has ended available again.
func (p *shepherdPool) release(s *shepherdConn) {
	if s.inherited {
		p.drop(s)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	s.idleSince = time.Now()
	p.idle = append(p.idle, s)
}

// drop disconnects from a shepherd, which exits unless it has a run. It reports false if the pool had been closed before.
func (p *shepherdPool) drop(s *shepherdConn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = s.Close()
	delete(p.all, s)
	return !p.closed
}

// resize drops the shepherds that have long been idle, and makes sure that one is idle.
func (p *shepherdPool) resize() error {
	p.mu.Lock()
	var latest *shepherdConn
	if len(p.idle) > 0 {
		latest = p.idle[len(p.idle)-1]
	}
	p.dropIdle(func(s *shepherdConn) bool { return s != latest && time.Since(s.idleSince) > idleTimeout })
	spare := len(p.idle) > 0
	p.mu.Unlock()
	if spare {
		return nil
	}
	s, err := p.start()
	if err == nil {
		p.release(s)
	}
	return err
}

// close disconnects from every shepherd, and reports whether any has a run.
func (p *shepherdPool) close() (busy bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for s := range p.all {
		_ = s.Close()
	}
	return len(p.all) > len(p.idle)
}
