package quorum

import (
	"cmp"
	"fmt"
	"log/slog"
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

// diskHealth knows why this server cannot write. It times the writes that are under way, since a disk that hangs gives no error.
type diskHealth struct {
	log *slog.Logger

	mu     sync.Mutex
	writes []*timedWrite
	// These are the errors of the last write to the store and to Raft's log, if those failed.
	storeError, logError string
}

type timedWrite struct{ began, due time.Time }

func (d *diskHealth) time(size int, write func() error) error {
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
func (d *diskHealth) hung() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, write := range d.writes {
		if time.Now().After(write.due) {
			return fmt.Errorf("its disk has not finished a write that began at %s", write.began.Format(time.DateTime))
		}
	}
	return nil
}

// note sets storeError or logError, and logs a new failure.
func (d *diskHealth) note(field *string, failure error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if failure == nil {
		*field = ""
	} else if failure.Error() != *field {
		*field = failure.Error()
		// The log may be on a disk that hangs, and hung must not wait for it.
		go d.log.Error("cannot write the store, so this server falls behind the others", "error", failure)
	}
}

func (d *diskHealth) problem() string {
	if hung := d.hung(); hung != nil {
		return hung.Error()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return cmp.Or(d.storeError, d.logError)
}

// leads is false for a leader whose disk hangs. Raft's own goroutine may be the one that is stuck, and so unable to step down.
func (n *node) leads() bool { return n.raft.State() == raft.Leader && n.disk.hung() == nil }

// watchDisk ends the epoch when the disk begins or ceases to hang, just as a change of this server's role does.
func (n *node) watchDisk() {
	for wasHung := false; sleep(n.alive, electionTimeout); {
		hung := n.disk.hung()
		if (hung != nil) == wasHung {
			continue
		}
		wasHung = hung != nil
		n.epochs.next()
		if wasHung {
			n.Log.Error("this server cannot lead, and falls behind the others", "cause", hung)
		} else {
			n.Log.Info("the disk answers again")
		}
	}
}
