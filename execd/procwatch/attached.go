package procwatch

import (
	"sync"

	"gridiron/execd/spawn"
)

// attachedChildren are the pids of the caller's children that the owner has attached to the run.
type attachedChildren struct {
	mu   sync.Mutex
	pids map[int]bool
}

// Attach is spawn.Fork, inside Fork, for a process that does none of the run's work. It and its descendants
// are listed with the run's processes, but count neither for its crashes nor for its health.
func (w *Watcher) Attach(process spawn.Process) (*spawn.Child, error) {
	// The kernel may tell of the child before the fork returns. The lock makes the Watcher wait.
	w.attached.mu.Lock()
	defer w.attached.mu.Unlock()
	child, err := spawn.Fork(process)
	if err != nil {
		return nil, err
	}
	if w.attached.pids == nil {
		w.attached.pids = map[int]bool{}
	}
	w.attached.pids[child.PID] = true
	return child, nil
}

func (a *attachedChildren) has(pid int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.pids[pid]
}

// forget is for a process that has gone, since its pid may be used again.
func (a *attachedChildren) forget(pid int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.pids, pid)
}

func (a *attachedChildren) reset() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pids = nil
}
