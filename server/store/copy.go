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

// Dump hands over every entry as of one moment, and returns the position then. A commit that must grow the file waits
// until Dump returns, so take must be quick.
func (s *Store) Dump(take func(*pb.CopyPart) error) (*pb.Position, error) {
	return view(s, func(tx *bolt.Tx) (*pb.Position, error) {
		position, err := positionOf(tx)
		if err != nil {
			return nil, err
		}
		return position, tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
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
}

// Replace takes the parts of a Dump in place of the store's content, if they are whole and not older than that.
func (s *Store) Replace(parts iter.Seq2[*pb.CopyPart, error]) error {
	draft, err := boltfile.Draft(s.db.Path())
	if err != nil {
		return err
	}
	err = fill(draft, parts)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		err = s.db.View(func(own *bolt.Tx) error {
			return draft.Update(func(offered *bolt.Tx) error { return keepOwnFields(own, offered) })
		})
	}
	if err != nil {
		boltfile.Discard(draft)
		return err
	}
	s.db, err = boltfile.Replace(s.db, draft)
	return err
}

// keepOwnFields carries over the part of the position that is about this server, and not about the cluster.
func keepOwnFields(from, to *bolt.Tx) error {
	own, err := positionOf(from)
	if err != nil {
		return err
	}
	return edit(to, func(w *writer) {
		if own.Commit > w.position.Commit {
			w.fail(fmt.Errorf("the copy ends at commit %d, and the store has %d", w.position.Commit, own.Commit))
		}
		w.position.Membership, w.position.LogIndex, w.position.Rotations = own.Membership, own.LogIndex, own.Rotations
	})
}

func fill(draft *bolt.DB, parts iter.Seq2[*pb.CopyPart, error]) error {
	filled := false
	for part, err := range parts {
		if err == nil {
			err = draft.Update(func(tx *bolt.Tx) error { return putPart(tx, part) })
		}
		if err != nil {
			return err
		}
		filled = true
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
