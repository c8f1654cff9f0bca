package procwatch

import (
	"os"
	"strconv"
	"time"

	"gridiron/execd/contain"
)

const (
	scanPeriod = 2 * time.Second
	// Where the kernel does not tell of births, they are looked for: often while there have been some lately.
	quickPause = 10 * time.Millisecond
	slowPause  = 100 * time.Millisecond
	// execWindow is how long after its birth a process is then expected to exec.
	execWindow = 500 * time.Millisecond
	// A process is idle while it uses no more than one part in idleShare of a processor.
	idleShare = 50
	// clockTick is USER_HZ, which Linux keeps at 100 whatever its own tick.
	clockTick = 10 * time.Millisecond
)

func (c *Watcher) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.processes == nil {
		return
	}
	if time.Since(c.lastScan) >= scanPeriod {
		c.scan()
	} else {
		c.scanForNew()
	}
	c.timer.Reset(c.pause())
}

// The rest of this file needs the lock.

func (c *Watcher) pause() time.Duration {
	switch {
	case c.perf != nil:
		return scanPeriod
	case time.Since(c.lastFork) < scanPeriod && !c.inStorm():
		return quickPause
	}
	return slowPause
}

func (c *Watcher) scanForNew() {
	if now := time.Now(); c.charged.Before(now) {
		c.charged = now
	}
	for _, pid := range contain.Processes(c.cgroup) {
		if m := c.processes[pid]; !c.inStorm() && (m == nil || !m.dead && time.Since(m.created) < execWindow) {
			c.charged = c.charged.Add(eventCost)
			c.examine(pid)
		}
	}
}

// scan measures every process, and forgets those that have gone.
func (c *Watcher) scan() {
	c.catchUp()
	present := map[int]bool{}
	for _, pid := range contain.Processes(c.cgroup) {
		present[pid] = c.examine(pid)
	}
	for pid, m := range c.processes {
		// One without a pidfd gets until the next call for word of its end to arrive.
		if !present[pid] && m.pidfd == noPidfd && (m.dead || m.missed) {
			delete(c.processes, pid)
		}
		m.missed = !present[pid]
	}
	c.lastScan = time.Now()
	c.health.Store(healthOf(c.living()))
}

// examine reports whether the process is there.
func (c *Watcher) examine(pid int) bool {
	fields, short := statFields(pid)
	if len(fields) <= statResident {
		return false
	}
	number := func(field int) uint64 {
		n, _ := strconv.ParseUint(fields[field], 10, 64)
		return n
	}
	m := c.processes[pid]
	if m == nil || m.pidfd == noPidfd && m.start != "" && m.start != fields[statStart] {
		m = c.add(pid, int(number(statParent)))
	}
	c.openPidfd(m)
	m.parent, m.start, m.state = int(number(statParent)), fields[statStart], fields[statState]
	if m.short != short {
		m.apply(event{kind: executed, name: short})
	}
	if !m.identified {
		m.identify()
	}
	m.memory = number(statResident) * uint64(os.Getpagesize())
	m.cpu = time.Duration(number(statCPU)+number(statCPU+1)) * clockTick
	m.noteWork(m.cpu + time.Duration(number(statCPU+2)+number(statCPU+3))*clockTick)
	return true
}

func (m *process) noteWork(work time.Duration) {
	now := time.Now()
	if m.measured.IsZero() {
		m.measured = m.created
	}
	if work > m.work || now.Sub(m.created) < 2*scanPeriod {
		m.readCoreSettings()
	}
	// Over a shorter time, one tick of the clock would look like work.
	if elapsed := now.Sub(m.measured); elapsed >= scanPeriod/2 {
		if work-m.work > elapsed/idleShare || work > m.work && m.state == "R" {
			m.busy = now
		}
		m.work, m.measured = work, now
	}
}
