// Package store keeps the server's state in one bbolt file.
//
//	meta     the format's version, and a pb.Position
//	rows     the state as of the last checkpoint, a pb.Row for each key
//	log      pb.Records since then, one entry for each commit
//	blobs    scripts and environments, by their SHA-256, and padding around the large ones
//	endings  pb.Endings that the accounting files may not have yet, by their last sequence number
//	audit    pb.Deeds, in order
package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
	"gridiron/server/state"
)

const (
	rowsBucket    = "rows"
	logBucket     = "log"
	blobsBucket   = "blobs"
	endingsBucket = "endings"
)

// Store is safe for concurrent use.
type Store struct {
	// mu is held exclusively only to replace db.
	mu sync.RWMutex
	db *bolt.DB
}

// Open opens the file or makes it. It checks all of it, and brings an older format up to date.
func Open(path string) (*Store, error) {
	db, err := boltfile.Open(path)
	if err != nil {
		return nil, err
	}
	if err = prepare(db); err == nil {
		db, err = boltfile.Shrink(db)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Store{db: db}, nil
}

// Close waits for transactions under way.
func (s *Store) Close() error { return s.db.Close() }

func (s *Store) view(read func(*bolt.Tx) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return boltfile.Guard(s.db.Path(), func() error { return s.db.View(read) })
}

// Position tells how far the store has come.
func (s *Store) Position() (position *pb.Position, err error) {
	err = s.view(func(tx *bolt.Tx) (err error) {
		position, err = positionOf(tx)
		return err
	})
	return position, err
}

// SetMembership notes whether the store belongs with a Raft log, of which it has then seen nothing.
func (s *Store) SetMembership(membership pb.Membership) error {
	return s.amend(func(position *pb.Position) { position.Membership, position.LogIndex = membership, 0 })
}

// SetRotations notes how often the key in this server's authority file has been replaced.
func (s *Store) SetRotations(rotations uint32) error {
	return s.amend(func(position *pb.Position) { position.Rotations = rotations })
}

func (s *Store) amend(change func(*pb.Position)) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return amend(s.db, change)
}

func amend(db *bolt.DB, change func(*pb.Position)) error {
	return db.Update(func(tx *bolt.Tx) error {
		position, err := positionOf(tx)
		if err != nil {
			return err
		}
		change(position)
		return setPosition(tx, position)
	})
}

// A commit that is not the next is refused with one of these.
var (
	ErrAlreadyStored = errors.New("the store has a commit with that number already")
	ErrGap           = errors.New("the store lacks earlier commits")
)

// Commit returns once all of it is on disk. The endings up to accounted are safe elsewhere.
func (s *Store) Commit(commit *pb.Commit, accounted uint64) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.db.Update(func(tx *bolt.Tx) error {
		position, err := positionOf(tx)
		switch {
		case err != nil:
			return err
		case commit.Number <= position.Commit:
			return ErrAlreadyStored
		case commit.Number > position.Commit+1:
			return ErrGap
		}
		w := &writer{tx: tx, sums: position.Sums}
		for _, blob := range commit.Blobs {
			w.putBlob(blob.Key, blob.Value)
		}
		w.endings(commit.Accounting, accounted)
		if commit.Checkpoint != nil {
			w.checkpoint(commit.Checkpoint)
		} else {
			w.log(commit.Records)
		}
		position.Commit, position.LastSequence = commit.Number, commit.LastSequence
		position.PrivateJobs = cmp.Or(commit.PrivateJobs, position.PrivateJobs)
		if commit.LogIndex > 0 {
			position.Membership, position.LogIndex = pb.Membership_MEMBERSHIP_MEMBER, commit.LogIndex
		}
		return errors.Join(w.err, writeDeeds(tx, commit), setPosition(tx, position))
	})
}

func (w *writer) log(records []*pb.Record) {
	log := w.tx.Bucket([]byte(logBucket))
	log.FillPercent = 1
	var last uint64
	if key, _ := log.Cursor().Last(); key != nil {
		last = binary.BigEndian.Uint64(key)
	}
	w.putMessage(logBucket, number(last+1), &pb.Records{Records: records})
}

func (w *writer) endings(endings []*pb.AccountingRecord, accounted uint64) {
	cursor := w.tx.Bucket([]byte(endingsBucket)).Cursor()
	for key, _ := cursor.First(); key != nil && w.err == nil && binary.BigEndian.Uint64(key) <= accounted; key, _ = cursor.First() {
		w.delete(endingsBucket, key)
	}
	if n := len(endings); n > 0 {
		w.putMessage(endingsBucket, number(endings[n-1].Sequence), &pb.AccountingRecords{Records: endings})
	}
}

func (w *writer) checkpoint(checkpoint *pb.Checkpoint) {
	// Most new rows are jobs and receipts, which go at the end of their kind.
	w.tx.Bucket([]byte(rowsBucket)).FillPercent = 0.9
	for _, keyed := range slices.SortedFunc(slices.Values(checkpoint.Rows), func(a, b *pb.KeyedRow) int { return bytes.Compare(a.Key, b.Key) }) {
		if keyed.Row == nil {
			w.delete(rowsBucket, keyed.Key)
		} else {
			w.putMessage(rowsBucket, keyed.Key, keyed.Row)
		}
	}
	for _, digest := range checkpoint.Unused {
		w.deleteBlob(digest)
	}
	w.clear(logBucket)
}

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// Load rebuilds the state, and gives the number of its last commit.
func (s *Store) Load() (loaded *state.State, commit uint64, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		defer boltfile.Unmap(tx)
		r := reader{tx: tx}
		isJob := func(key []byte) bool { return bytes.HasPrefix(key, []byte(state.JobKeys)) }
		records := func(yield func(*pb.Record) bool) {
			for entry := range read[pb.Records](&r, logBucket, anyKey) {
				if slices.ContainsFunc(entry.Records, func(record *pb.Record) bool { return !yield(record) }) {
					return
				}
			}
		}
		loaded, err = state.Restore(read[pb.Row](&r, rowsBucket, func(key []byte) bool { return !isJob(key) }), read[pb.Row](&r, rowsBucket, isJob), records)
		if errors.Is(err, state.ErrUnknownKind) {
			return fmt.Errorf("%s was written by a later release: %w", tx.DB().Path(), err)
		} else if err := cmp.Or(r.err, err); err != nil {
			return boltfile.Damaged(tx.DB().Path(), err)
		}
		loaded.MeasureBlobs(blobSizes(tx))
		position, err := positionOf(tx)
		commit = position.GetCommit()
		return err
	})
	return loaded, commit, err
}

// Unaccounted reads the endings that are still kept here.
func (s *Store) Unaccounted() (endings []*pb.AccountingRecord, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		r := reader{tx: tx}
		for entry := range read[pb.AccountingRecords](&r, endingsBucket, anyKey) {
			endings = append(endings, entry.Records...)
		}
		return r.err
	})
	return endings, err
}

// reader keeps the first error of what it reads, which ends there.
type reader struct {
	tx  *bolt.Tx
	err error
}

func anyKey([]byte) bool { return true }

func read[T any, Message interface {
	*T
	proto.Message
}](r *reader, bucket string, wanted func(key []byte) bool) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		cursor := r.tx.Bucket([]byte(bucket)).Cursor()
		for key, value := cursor.First(); key != nil && r.err == nil; key, value = cursor.Next() {
			if !wanted(key) {
				continue
			}
			message := Message(new(T))
			if err := proto.Unmarshal(value, message); err != nil {
				r.err = fmt.Errorf("%s entry %q: %w", bucket, key, err)
			} else if !yield(message) {
				return
			}
		}
	}
}

// ErrNoBlob says that nothing uses the content any more.
var ErrNoBlob = errors.New("the job has ended")

// Blob reads a script or an environment.
func (s *Store) Blob(digest []byte) (content []byte, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		value, found := lookUp(tx.Bucket([]byte(blobsBucket)), digest)
		if !found {
			return ErrNoBlob
		}
		content = bytes.Clone(value)
		return nil
	})
	return content, err
}

// lookUp tells an empty value from none, which Get does not.
func lookUp(bucket *bolt.Bucket, key []byte) (value []byte, found bool) {
	next, value := bucket.Cursor().Seek(key)
	return value, bytes.Equal(next, key)
}
