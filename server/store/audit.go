package store

import (
	"encoding/binary"
	"iter"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// Its keys are a commit's number and a place within that commit.
var auditBucket = []byte("audit")

// deedsAtOnce bounds a transaction that reads or expires deeds.
const deedsAtOnce = 1000

func writeDeeds(tx *bolt.Tx, commit *pb.Commit) error {
	audit := tx.Bucket(auditBucket)
	audit.FillPercent = 1
	for i := 0; commit.KeepSince != nil && i < deedsAtOnce; i++ {
		var oldest pb.Deed
		key, value := audit.Cursor().First()
		if key == nil || proto.Unmarshal(value, &oldest) == nil && !oldest.Time.AsTime().Before(commit.KeepSince.AsTime()) {
			break
		}
		if err := audit.Delete(key); err != nil {
			return err
		}
	}
	for i, deed := range commit.Deeds {
		encoded, err := proto.Marshal(deed)
		if err == nil {
			err = audit.Put(binary.BigEndian.AppendUint32(number(commit.Number), uint32(i)), encoded)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Deeds yields the audit log from a time on, oldest first. An error is the last thing yielded.
func (s *Store) Deeds(since time.Time) iter.Seq2[*pb.Deed, error] {
	return func(yield func(*pb.Deed, error) bool) {
		for from := []byte{0}; from != nil; {
			var page []*pb.Deed
			if err := s.view(func(tx *bolt.Tx) (err error) {
				page, from, err = deedsFrom(tx, from)
				return err
			}); err != nil {
				yield(nil, err)
				return
			}
			for _, deed := range page {
				if !deed.Time.AsTime().Before(since) && !yield(deed, nil) {
					return
				}
			}
		}
	}
}

func deedsFrom(tx *bolt.Tx, from []byte) (page []*pb.Deed, next []byte, err error) {
	cursor := tx.Bucket(auditBucket).Cursor()
	key, value := cursor.Seek(from)
	for ; key != nil && len(page) < deedsAtOnce; key, value = cursor.Next() {
		deed := new(pb.Deed)
		if err := proto.Unmarshal(value, deed); err != nil {
			return nil, nil, boltfile.Damaged(tx.DB().Path(), err)
		}
		page = append(page, deed)
	}
	return page, append(next, key...), nil
}
