package store

import (
	"bytes"
	"encoding/binary"
	"iter"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// auditBatch bounds the entries that one transaction reads or expires.
const auditBatch = 1000

func (w *writer) audit(commit *pb.Commit) {
	audit := w.tx.Bucket([]byte(auditBucket))
	audit.FillPercent = 1 // it only ever grows at its end
	for i := 0; commit.KeepSince != nil && i < auditBatch; i++ {
		var oldest pb.AuditEntry
		key, value := audit.Cursor().First()
		if key == nil || boltfile.Unmarshal(key, value, &oldest) == nil && !oldest.Time.AsTime().Before(commit.KeepSince.AsTime()) {
			break
		}
		w.fail(audit.Delete(key))
	}
	for i, entry := range commit.Audit {
		w.fail(boltfile.Put(audit, binary.BigEndian.AppendUint32(boltfile.Key(commit.Number), uint32(i)), entry))
	}
}

// AuditLog yields the entries from a time on, oldest first. An error is the last thing yielded.
func (s *Store) AuditLog(since time.Time) iter.Seq2[*pb.AuditEntry, error] {
	return func(yield func(*pb.AuditEntry, error) bool) {
		for from := []byte{0}; from != nil; {
			page, err := view(s, func(tx *bolt.Tx) (page []*pb.AuditEntry, err error) {
				page, from = auditPage(tx, from)
				return page, nil
			})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, entry := range page {
				if !entry.Time.AsTime().Before(since) && !yield(entry, nil) {
					return
				}
			}
		}
	}
}

// auditPage reads entries from a key on. Next is the key to go on from, or nil at the end.
func auditPage(tx *bolt.Tx, from []byte) (page []*pb.AuditEntry, next []byte) {
	cursor := tx.Bucket([]byte(auditBucket)).Cursor()
	key, value := cursor.Seek(from)
	for ; key != nil && len(page) < auditBatch; key, value = cursor.Next() {
		entry := new(pb.AuditEntry)
		// A damaged entry must not hide the later ones. Its time is unknown, so every listing shows it.
		if err := boltfile.Unmarshal(key, value, entry); err != nil {
			entry = &pb.AuditEntry{Time: timestamppb.Now(), What: "an entry is lost here: " + boltfile.Damaged(tx.DB().Path(), err).Error()}
		}
		page = append(page, entry)
	}
	return page, bytes.Clone(key)
}
