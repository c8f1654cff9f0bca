package shepherd

import (
	"errors"
	"os"
	"sync"
	"time"

	"gridiron/execd/contain"
)

// penLife is how long a cgroup waits for another run. Making and removing one is a twentieth of what a short task costs.
const penLife = time.Second

// pen is the cgroup that a run's processes are born in.
type pen struct {
	contain.Cgroup
	// folder is nil until it has been made.
	folder *os.File
	// earlier is the CPU time of the runs that had it before.
	earlier time.Duration
}

func (p *pen) open() (err error) {
	if p.folder == nil {
		p.folder, err = p.Make()
	} else {
		p.earlier = p.CPU()
	}
	return err
}

func (p *pen) remove() error {
	if p.folder == nil {
		return p.Remove()
	}
	return errors.Join(p.folder.Close(), p.Remove())
}

// sparePen keeps an empty one between two runs.
type sparePen struct {
	mu     sync.Mutex
	kept   pen
	expiry *time.Timer
}

func (s *sparePen) keep(p pen) {
	s.discard()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kept = p; s.expiry == nil {
		s.expiry = time.AfterFunc(penLife, s.discard)
	}
	s.expiry.Reset(penLife)
}

// take gives the zero value if there is none.
func (s *sparePen) take() (p pen) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, s.kept = s.kept, pen{}
	return p
}

func (s *sparePen) discard() {
	p := s.take()
	_ = p.remove() // it is empty
}
