package quorum

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"
	raftbolt "github.com/hashicorp/raft-boltdb/v2"
)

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
