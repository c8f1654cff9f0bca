package shepherd

import (
	"sync"
	"time"

	"gridiron/proto/pb"
)

// slotTimeout is how long a launch waits for a free slot. One mpirun may follow straight on another, whose daemons are still ending.
const slotTimeout = 2 * time.Second

// launchTable runs each launch once, however often its command connects, and only so many at a time.
type launchTable struct {
	// slots holds a token for each launch under way.
	slots chan struct{}

	mu sync.Mutex
	// streams keeps nil for a launch that has ended, so that a late repeat does not run it again.
	streams map[uint64]*stream
	active  int
	idle    sync.Cond
	ended   bool
}

func (t *launchTable) init(slots uint32) {
	t.slots, t.streams, t.idle.L = make(chan struct{}, slots), map[uint64]*stream{}, &t.mu
}

func (t *launchTable) find(id uint64) (s *stream, seen bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s, seen = t.streams[id]
	return s, seen
}

// start calls run with a new stream, in the slot that the caller has claimed. The problem is what to answer if the stream is nil or closed.
func (t *launchTable) start(id uint64, run func(*stream)) (*stream, *pb.Problem) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s, seen := t.streams[id]; seen || t.ended {
		<-t.slots
		return s, errRunOver
	}
	s := newStream()
	t.streams[id] = s
	t.active++
	go func() {
		run(s)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.streams[id] = nil
		t.active--
		t.idle.Broadcast()
		<-t.slots
	}()
	return s, errLaunchOver
}

// claimSlot takes a free slot, or else that of an abandoned launch.
func (t *launchTable) claimSlot() bool { return t.takeSlot() || t.hangUpAbandoned() && t.takeSlot() }

func (t *launchTable) takeSlot() bool {
	select {
	case t.slots <- struct{}{}:
		return true
	case <-time.After(slotTimeout):
		return false
	}
}

// hangUpAbandoned hangs up on the launches whose commands have not come back,
// as when one was killed while a daemon was down and could not pass that on.
func (t *launchTable) hangUpAbandoned() (found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.streams {
		if s != nil && s.abandoned() {
			s.hangUp()
			found = true
		}
	}
	return found
}

// wait returns once no launch is under way.
func (t *launchTable) wait() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.active > 0 {
		t.idle.Wait()
	}
}

// end takes no more launches, and gives those whose processes have been killed a moment to send their exit status.
func (t *launchTable) end() {
	t.mu.Lock()
	t.ended = true
	for _, s := range t.streams {
		if s != nil {
			time.AfterFunc(hangupTimeout, s.hangUp)
		}
	}
	t.mu.Unlock()
	t.wait()
}
