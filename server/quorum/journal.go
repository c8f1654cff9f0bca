package quorum

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"
	raftbolt "github.com/hashicorp/raft-boltdb/v2"
)

// journal is Raft's own file, as it must behave on a disk that may be full.
type journal struct {
	*raftbolt.BoltStore
	quorum *Quorum
}

// write takes nothing once the Quorum is closing, since a term may then have been passed over.
func (j journal) write(size int, do func() error) error {
	if err := j.quorum.alive.Err(); err != nil {
		return err
	}
	err := j.quorum.disk.time(size, do)
	j.quorum.setTrouble(&j.quorum.logTrouble, err)
	return err
}

func (j journal) StoreLog(entry *raft.Log) error { return j.StoreLogs([]*raft.Log{entry}) }

func (j journal) StoreLogs(entries []*raft.Log) error {
	size := 0
	for _, entry := range entries {
		size += len(entry.Data)
	}
	return j.write(size, func() error { return j.BoltStore.StoreLogs(entries) })
}

// DeleteRange keeps the last entries if the store has them. A leader can ask for that only if most servers have forgotten them.
func (j journal) DeleteRange(first, last uint64) error {
	position, err := j.quorum.Vault.Store.Position()
	end, endErr := j.LastIndex()
	if err := errors.Join(err, endErr); err != nil {
		return err
	}
	if last >= end && first <= position.LogIndex {
		j.quorum.setTrouble(&j.quorum.logTrouble, errUndone)
		return errUndone
	}
	// This leaves the trouble as it is, since a full disk may let it through.
	return j.quorum.disk.time(0, func() error { return j.BoltStore.DeleteRange(first, last) })
}

var errUndone = errors.New("the leader lacks commits that this server has stored, so other servers have been started on older copies of their files; " +
	"to keep those commits, stop all servers and run `gridiron servers alone` here; to give them up, move this server's files away and join it again")

func (j journal) Set(key, value []byte) error {
	return j.write(0, func() error { return j.BoltStore.Set(key, value) })
}

// SetUint64 waits for the disk. Raft panics if it cannot note a term, even the one that it has just read.
func (j journal) SetUint64(key []byte, value uint64) error {
	if stored, _ := j.GetUint64(key); stored == value {
		return nil
	}
	for j.write(0, func() error { return j.BoltStore.SetUint64(key, value) }) != nil && j.quorum.alive.Err() == nil {
		time.Sleep(patience)
	}
	return nil
}
