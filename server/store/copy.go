package store

import (
	"bytes"
	"errors"
	"fmt"
	"iter"

	bolt "go.etcd.io/bbolt"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// partBytes is roughly the size of one part of a copy.
const partBytes = 1 << 20

// Dump hands over every entry, as of one moment. A commit that must grow the file waits for it, so take must be quick.
func (s *Store) Dump(take func(*pb.CopyPart) error) (position *pb.Position, err error) {
	err = s.view(func(tx *bolt.Tx) (err error) {
		if position, err = positionOf(tx); err != nil {
			return err
		}
		return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
			part, size := &pb.CopyPart{Bucket: string(name)}, 0
			err := bucket.ForEach(func(key, value []byte) (err error) {
				if size >= partBytes {
					err, part, size = take(part), &pb.CopyPart{Bucket: string(name)}, 0
				}
				part.Entries, size = append(part.Entries, &pb.StoreEntry{Key: bytes.Clone(key), Value: bytes.Clone(value)}), size+len(key)+len(value)
				return err
			})
			if err != nil {
				return err
			}
			return take(part)
		})
	})
	return position, err
}

// Replace takes the parts of a Dump in place of all that it has, if they are whole and are further on.
func (s *Store) Replace(parts iter.Seq2[*pb.CopyPart, error]) error {
	draft, err := boltfile.Draft(s.db.Path())
	if err != nil {
		return err
	}
	var offered *pb.Position
	if err = fill(draft, parts); err == nil {
		err = draft.View(func(tx *bolt.Tx) (err error) {
			offered, err = positionOf(tx)
			return err
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		err = s.db.View(func(tx *bolt.Tx) error {
			own, err := positionOf(tx)
			if err != nil {
				return err
			} else if own.Commit > offered.Commit {
				return fmt.Errorf("the copy ends at commit %d, and the store has %d", offered.Commit, own.Commit)
			}
			return amend(draft, func(position *pb.Position) {
				position.Membership, position.LogIndex, position.Rotations = own.Membership, own.LogIndex, own.Rotations
			})
		})
	}
	if err != nil {
		boltfile.Discard(draft)
		return err
	}
	s.db, err = boltfile.Replace(s.db, draft)
	return err
}

func fill(draft *bolt.DB, parts iter.Seq2[*pb.CopyPart, error]) error {
	filled := false
	for part, err := range parts {
		if err == nil {
			err = draft.Update(func(tx *bolt.Tx) error { return putPart(tx, part) })
		}
		if filled = true; err != nil {
			return err
		}
	}
	if !filled {
		return errors.New("the copy has no store in it")
	}
	return prepare(draft)
}

func putPart(tx *bolt.Tx, part *pb.CopyPart) error {
	bucket, err := tx.CreateBucketIfNotExists([]byte(part.Bucket))
	if err != nil {
		return err
	}
	bucket.FillPercent = 0.9
	for _, entry := range part.Entries {
		if err := bucket.Put(entry.Key, entry.Value); err != nil {
			return err
		}
	}
	return nil
}
