package procwatch

import (
	"os"
	"strconv"
	"time"

	"gridiron/execd/contain"
)

const (
	scanPeriod = 2 * time.Second
	// Where the kernel does not tell of forks, the Watcher polls for new processes: after quickPause if it has found any lately.
	quickPause = 10 * time.Millisecond
	slowPause  = 100 * time.Millisecond
	// execWindow is how long after its fork a process is polled again, since it is likely to exec.
	execWindow = 500 * time.Millisecond
	// A process is idle while it uses no more than one part in idleShare of a processor.
	idleShare = 50
	// clockTick is USER_HZ, which Linux keeps at 100 whatever its own tick.
	clockTick = 10 * time.Millisecond
)

func (w *Watcher) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.processes == nil {
		return
	}
	if time.Since(w.lastScan) >= scanPeriod {
		w.scan()
	} else {
		w.scanForNew()
	}
	w.timer.Reset(w.pause())
}

// The caller of each method below holds mu.

func (w *Watcher) pause() time.Duration {
	switch {
	case w.perf != nil:
		return scanPeriod
	case time.Since(w.lastFork) < scanPeriod && !w.budget.exhausted():
		return quickPause
	}
	return slowPause
}

func (w *Watcher) scanForNew() {
	for _, pid := range contain.Processes(w.cgroup) {
		if p := w.processes[pid]; p != nil && (p.dead || time.Since(p.created) >= execWindow) {
			continue
		}
		if w.budget.charge() {
			w.examine(pid)
		}
	}
}

// scan measures every process, and forgets those that have gone.
func (w *Watcher) scan() {
	w.catchUp()
	present := map[int]bool{}
	for _, pid := range contain.Processes(w.cgroup) {
		present[pid] = w.examine(pid)
	}
	for pid, p := range w.processes {
		// A process without a pidfd stays until the next scan, since word of its exit may be on its way.
		if !present[pid] && p.pidfd == noPidfd && (p.dead || p.missed) {
			delete(w.processes, pid)
			w.attached.forget(pid)
		}
		p.missed = !present[pid]
		w.readMessages(p)
	}
	w.lastScan = time.Now()
	w.health.Store(healthOf(living(w.processes)))
}

// examine reads a process from /proc, and reports whether it is there.
func (w *Watcher) examine(pid int) bool {
	fields, short := statFields(pid)
	if len(fields) <= statResident {
		return false
	}
	number := func(field int) uint64 {
		n, _ := strconv.ParseUint(fields[field], 10, 64)
		return n
	}
	p := w.processes[pid]
	if p == nil || p.pidfd == noPidfd && p.start != "" && p.start != fields[statStart] {
		p = w.add(pid, int(number(statParent)))
	}
	// A scan may find a process before its parent, or only as an orphan.
	p.attached = p.attached || w.attached.has(int(number(statSession)))
	w.poller.watch(p)
	p.parent, p.start, p.state = int(number(statParent)), fields[statStart], fields[statState]
	if p.short != short {
		p.apply(event{kind: executed, name: short})
	}
	if !p.identified {
		p.identify()
	}
	if time.Since(p.created) < 2*scanPeriod {
		w.followMPI(p) // the kernel drops events when many ranks load their libraries at once
	}
	p.memory = number(statResident) * uint64(os.Getpagesize())
	p.cpu = time.Duration(number(statCPU)+number(statCPU+1)) * clockTick
	p.noteWork(p.cpu + time.Duration(number(statCPU+2)+number(statCPU+3))*clockTick)
	return true
}

func (p *process) noteWork(work time.Duration) {
	now := time.Now()
	if p.measured.IsZero() {
		p.measured = p.created
	}
	if work > p.work || now.Sub(p.created) < 2*scanPeriod {
		p.readCoreSettings()
	}
	// Over a shorter time, one tick of the clock would look like work.
	if elapsed := now.Sub(p.measured); elapsed >= scanPeriod/2 {
		if work-p.work > elapsed/idleShare || work > p.work && p.state == "R" {
			p.busy = now
		}
		p.work, p.measured = work, now
	}
}
