package execd

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/execd/fsguard"
)

// spaceTimeout is how long a report of the load waits for the file systems. After that it has their last answer.
const spaceTimeout = 200 * time.Millisecond

// scratchSpace works out pb.Health's scratch_bytes.
type scratchSpace struct {
	runs *runRegistry

	mu      sync.Mutex
	parents []string
	latest  *uint64
}

func (s *scratchSpace) configure(parents []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parents = parents
}

func (s *scratchSpace) bytes() *uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

// refresh measures anew, but does not wait for a file system that hangs.
func (s *scratchSpace) refresh() {
	s.mu.Lock()
	parents, done := s.parents, make(chan struct{})
	s.mu.Unlock()
	go func() {
		defer close(done)
		least := s.measure(parents)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.latest = least
	}()
	select {
	case <-done:
	case <-time.After(spaceTimeout):
	}
}

type fileSystem struct{ device, free uint64 }

// measure leaves out a folder that is missing or hangs. Its queues are set aside at their next start, and the others go on.
func (s *scratchSpace) measure(parents []string) (least *uint64) {
	systems := map[string]fileSystem{}
	for _, parent := range parents {
		if system, err := fsguard.Guard(parent, func() (fileSystem, error) { return fileSystemOf(parent) }); err == nil {
			systems[parent] = system
		}
	}
	held := map[uint64]uint64{}
	s.runs.each(func(r *run) {
		if r.shepherd != nil {
			held[systems[r.Grant.ScratchParent].device] += r.scratch
		}
	})
	for _, system := range systems {
		if bytes := system.free + held[system.device]; least == nil || bytes < *least {
			least = &bytes
		}
	}
	return least
}

func fileSystemOf(folder string) (fileSystem, error) {
	var info unix.Stat_t
	var system unix.Statfs_t
	if err := unix.Stat(folder, &info); err != nil {
		return fileSystem{}, err
	}
	err := unix.Statfs(folder, &system)
	return fileSystem{info.Dev, system.Bavail * uint64(system.Bsize)}, err
}
