// Package store keeps the server's state in one bbolt file.
//
//	meta     the format's version, and a pb.Position
//	rows     the state as of the last checkpoint, a pb.Row for each key
//	log      pb.Records since then, one entry for each commit
//	blobs    scripts and environments, by their SHA-256, and padding around the large ones
//	endings  pb.AccountingRecords that the accounting files may not have yet, by their last sequence number
//	audit    pb.AuditEntries, by their commit's number and their place in it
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

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
	"gridiron/server/state"
)

const (
	metaBucket       = "meta"
	rowsBucket       = "rows"
	logBucket        = "log"
	blobsBucket      = "blobs"
	accountingBucket = "endings"
	auditBucket      = "audit"
)

// Store is safe for concurrent use.
type Store struct {
	// mu is held exclusively only to replace db.
	mu sync.RWMutex
	db *bolt.DB
}

// Open opens the file or creates it. It checks the whole file, and converts an older format.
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

// view runs a read-only transaction.
func view[T any](s *Store, read func(*bolt.Tx) (T, error)) (result T, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	err = boltfile.View(s.db, func(tx *bolt.Tx) (err error) {
		result, err = read(tx)
		return err
	})
	return result, err
}

func (s *Store) update(change func(*writer)) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.db.Update(func(tx *bolt.Tx) error { return edit(tx, change) })
}

// Position tells how far the store has come.
func (s *Store) Position() (*pb.Position, error) { return view(s, positionOf) }

// SetMembership notes whether the store belongs with a Raft log. The store then counts as having taken no entry of that log.
func (s *Store) SetMembership(membership pb.Membership) error {
	return s.update(func(w *writer) { w.position.Membership, w.position.LogIndex = membership, 0 })
}

// SetRotations notes how often the key in this server's authority file has been replaced.
func (s *Store) SetRotations(rotations uint32) error {
	return s.update(func(w *writer) { w.position.Rotations = rotations })
}

// A commit that is not the next is refused with one of these.
var (
	ErrAlreadyStored = errors.New("the store has a commit with that number already")
	ErrGap           = errors.New("the store lacks earlier commits")
)

// Commit returns once the whole commit is on disk. It drops the accounting records up to the sequence number
// accounted, which the caller has made durable elsewhere.
func (s *Store) Commit(commit *pb.Commit, accounted uint64) error {
	return s.update(func(w *writer) {
		switch {
		case commit.Number <= w.position.Commit:
			w.fail(ErrAlreadyStored)
		case commit.Number > w.position.Commit+1:
			w.fail(ErrGap)
		default:
			w.commit(commit, accounted)
		}
	})
}

func (w *writer) commit(commit *pb.Commit, accounted uint64) {
	for _, blob := range commit.Blobs {
		w.putBlob(blob.Key, blob.Value)
	}
	w.accounting(commit.Accounting, accounted)
	if commit.Checkpoint != nil {
		w.checkpoint(commit.Checkpoint)
	} else {
		w.log(commit.Records)
	}
	w.audit(commit)
	w.position.Commit, w.position.LastSequence = commit.Number, commit.LastSequence
	w.position.PrivateJobs = cmp.Or(commit.PrivateJobs, w.position.PrivateJobs)
	if commit.LogIndex > 0 {
		w.position.Membership, w.position.LogIndex = pb.Membership_MEMBERSHIP_MEMBER, commit.LogIndex
	}
}

// recordsPerEntry keeps entries small, since bbolt writes an entry's neighbours again whenever it adds or deletes one.
const recordsPerEntry = 64

func (w *writer) log(records []*pb.Record) {
	log := w.tx.Bucket([]byte(logBucket))
	log.FillPercent = 1 // it only ever grows at its end
	var last uint64
	if key, _ := log.Cursor().Last(); key != nil {
		last = binary.BigEndian.Uint64(key)
	}
	for some := range slices.Chunk(records, recordsPerEntry) {
		last++
		w.putMessage(logBucket, boltfile.Key(last), &pb.Records{Records: some})
	}
}

func (w *writer) accounting(records []*pb.AccountingRecord, accounted uint64) {
	cursor := w.tx.Bucket([]byte(accountingBucket)).Cursor()
	for key, _ := cursor.First(); key != nil && w.err == nil && binary.BigEndian.Uint64(key) <= accounted; key, _ = cursor.First() {
		w.delete(accountingBucket, key)
	}
	for some := range slices.Chunk(records, recordsPerEntry) {
		w.putMessage(accountingBucket, boltfile.Key(some[len(some)-1].Sequence), &pb.AccountingRecords{Records: some})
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

// Load rebuilds the state, and returns it with the number of its last commit.
func (s *Store) Load() (loaded *state.State, commit uint64, err error) {
	commit, err = view(s, func(tx *bolt.Tx) (uint64, error) {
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
			return 0, fmt.Errorf("%s was written by a later release: %w", tx.DB().Path(), err)
		} else if err := cmp.Or(r.err, err); err != nil {
			return 0, boltfile.Damaged(tx.DB().Path(), err)
		}
		loaded.MeasureBlobs(blobSizes(tx))
		position, err := positionOf(tx)
		return position.GetCommit(), err
	})
	return loaded, commit, err
}

// Unaccounted reads the accounting records that the store has not dropped yet.
func (s *Store) Unaccounted() ([]*pb.AccountingRecord, error) {
	return view(s, func(tx *bolt.Tx) (records []*pb.AccountingRecord, err error) {
		r := reader{tx: tx}
		for entry := range read[pb.AccountingRecords](&r, accountingBucket, anyKey) {
			records = append(records, entry.Records...)
		}
		return records, r.err
	})
}

// reader decodes the entries of buckets. It stops at its first error, and remembers it.
type reader struct {
	tx  *bolt.Tx
	err error
}

func anyKey([]byte) bool { return true }

func read[T any, Message interface {
	*T
	boltfile.Message
}](r *reader, bucket string, wanted func(key []byte) bool) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		cursor := r.tx.Bucket([]byte(bucket)).Cursor()
		for key, value := cursor.First(); key != nil && r.err == nil; key, value = cursor.Next() {
			if !wanted(key) {
				continue
			}
			message := Message(new(T))
			if err := message.UnmarshalVT(value); err != nil {
				r.err = fmt.Errorf("%s entry %q: %w", bucket, key, err)
			} else if !yield(message) {
				return
			}
		}
	}
}

// lookUp tells an empty value from none, which Get does not.
func lookUp(bucket *bolt.Bucket, key []byte) (value []byte, found bool) {
	next, value := bucket.Cursor().Seek(key)
	return value, bytes.Equal(next, key)
}
