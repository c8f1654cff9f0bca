package store

import (
	"encoding/binary"
	"iter"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/types/known/timestamppb"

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
		var oldest pb.AuditEntry
		key, value := audit.Cursor().First()
		if key == nil || boltfile.Unmarshal(key, value, &oldest) == nil && !oldest.Time.AsTime().Before(commit.KeepSince.AsTime()) {
			break
		}
		if err := audit.Delete(key); err != nil {
			return err
		}
	}
	for i, deed := range commit.Audit {
		key := binary.BigEndian.AppendUint32(number(commit.Number), uint32(i))
		encoded, err := boltfile.Marshal(key, deed)
		if err == nil {
			err = audit.Put(key, encoded)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// AuditLog yields the audit log from a time on, oldest first. An error is the last thing yielded.
func (s *Store) AuditLog(since time.Time) iter.Seq2[*pb.AuditEntry, error] {
	return func(yield func(*pb.AuditEntry, error) bool) {
		for from := []byte{0}; from != nil; {
			var page []*pb.AuditEntry
			if err := s.view(func(tx *bolt.Tx) error {
				page, from = deedsFrom(tx, from)
				return nil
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

func deedsFrom(tx *bolt.Tx, from []byte) (page []*pb.AuditEntry, next []byte) {
	cursor := tx.Bucket(auditBucket).Cursor()
	key, value := cursor.Seek(from)
	for ; key != nil && len(page) < deedsAtOnce; key, value = cursor.Next() {
		deed := new(pb.AuditEntry)
		// One damaged entry must not hide the later ones. Its time is unknown, so every listing shows it.
		if err := boltfile.Unmarshal(key, value, deed); err != nil {
			deed = &pb.AuditEntry{Time: timestamppb.Now(), What: "an entry is lost here: " + boltfile.Damaged(tx.DB().Path(), err).Error()}
		}
		page = append(page, deed)
	}
	return page, append(next, key...)
}
