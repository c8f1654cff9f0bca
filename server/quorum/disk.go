package quorum

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// A disk hangs if a write has taken writeTimeout, and a second more for every slowestDisk bytes.
const (
	writeTimeout = 10 * time.Second
	slowestDisk  = 4 << 20
)

// diskWatch times the writes that are under way. A disk that hangs gives no error, so nothing else would notice it.
type diskWatch struct {
	mu     sync.Mutex
	writes []*timedWrite
}

type timedWrite struct{ began, due time.Time }

func (d *diskWatch) time(size int, write func() error) error {
	now := time.Now()
	timed := &timedWrite{now, now.Add(writeTimeout + time.Duration(size/slowestDisk)*time.Second)}
	d.mu.Lock()
	d.writes = append(d.writes, timed)
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.writes = slices.DeleteFunc(d.writes, func(other *timedWrite) bool { return other == timed })
	}()
	return write()
}

// hung is nil unless a write is overdue.
func (d *diskWatch) hung() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, write := range d.writes {
		if time.Now().After(write.due) {
			return fmt.Errorf("its disk has not finished a write that began at %s", write.began.Format(time.DateTime))
		}
	}
	return nil
}

// leads is false for a leader whose disk hangs. Raft's own goroutine may be the one that is stuck, and so unable to step down.
func (q *Quorum) leads() bool { return q.raft.State() == raft.Leader && q.disk.hung() == nil }

// watchDisk ends the epoch when the disk begins or ceases to hang, as Raft does when this server's role changes.
func (q *Quorum) watchDisk() {
	ticker := time.NewTicker(patience)
	defer ticker.Stop()
	for wasHung := false; ; {
		select {
		case <-ticker.C:
		case <-q.alive.Done():
			return
		}
		hung := q.disk.hung()
		if (hung != nil) == wasHung {
			continue
		}
		wasHung = hung != nil
		q.turnEpoch()
		if wasHung {
			q.Log.Error("this server cannot lead, and falls behind the others", "cause", hung)
		} else {
			q.Log.Info("the disk answers again")
		}
	}
}
