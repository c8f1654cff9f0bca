package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	raftbolt "github.com/hashicorp/raft-boltdb/v2"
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
		n.nextEpoch()
		if wasHung {
			n.Log.Error("this server cannot lead, and falls behind the others", "cause", hung)
		} else {
			n.Log.Info("the disk answers again")
		}
	}
}

// logStore is Raft's log file, made fit for a disk that may be full or hang.
type logStore struct {
	*raftbolt.BoltStore
	node *node
}

// write refuses everything once the Quorum is closing, since SetUint64 may then have given up on storing a term.
func (s logStore) write(size int, do func() error) error {
	if err := s.node.alive.Err(); err != nil {
		return err
	}
	err := s.node.disk.time(size, do)
	s.node.disk.note(&s.node.disk.logError, err)
	return err
}

func (s logStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s logStore) StoreLogs(entries []*raft.Log) error {
	size := 0
	for _, entry := range entries {
		size += len(entry.Data)
	}
	return s.write(size, func() error { return s.BoltStore.StoreLogs(entries) })
}

// DeleteRange refuses to cut off the end of the log if the store has taken those entries.
// A leader can ask for that only if most servers have forgotten the entries.
func (s logStore) DeleteRange(first, last uint64) error {
	position, err := s.node.Storage.Store.Position()
	end, endErr := s.LastIndex()
	if err := errors.Join(err, endErr); err != nil {
		return err
	}
	if last >= end && first <= position.LogIndex {
		s.node.disk.note(&s.node.disk.logError, errUndone)
		return errUndone
	}
	// A deletion may succeed on a full disk, so it does not clear logError.
	return s.node.disk.time(0, func() error { return s.BoltStore.DeleteRange(first, last) })
}

var errUndone = errors.New("the leader lacks commits that this server has stored, so other servers have been started on older copies of their files; " +
	"to keep those commits, stop all servers and run `gridiron servers alone` here; to give them up, move this server's files away and join it again")

func (s logStore) Set(key, value []byte) error {
	return s.write(0, func() error { return s.BoltStore.Set(key, value) })
}

// SetUint64 tries until the disk takes the write. Raft panics if it cannot store a term, even the one that it has just read.
func (s logStore) SetUint64(key []byte, value uint64) error {
	if stored, _ := s.GetUint64(key); stored == value {
		return nil
	}
	for s.write(0, func() error { return s.BoltStore.SetUint64(key, value) }) != nil && s.node.alive.Err() == nil {
		time.Sleep(electionTimeout)
	}
	return nil
}
