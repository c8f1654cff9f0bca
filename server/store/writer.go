package store

import (
	"cmp"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// bbolt has no checksums for data. So the position holds, for each of these buckets, the sum of its entries' checksums.
// A sum shows an entry that is missing as well as one that has changed.
var summedBuckets = []string{rowsBucket, logBucket, blobsBucket, accountingBucket}

func checksum(key, value []byte) uint64 { return uint64(boltfile.Checksum(key, value)) }

// writer changes buckets, and keeps their sums in the position. It remembers its first error.
type writer struct {
	tx       *bolt.Tx
	position *pb.Position
	err      error
}

// edit lets a function change the buckets and the position, and then stores the position.
func edit(tx *bolt.Tx, change func(*writer)) error {
	position, err := positionOf(tx)
	if err != nil {
		return err
	}
	if position.Sums == nil {
		position.Sums = map[string]uint64{}
	}
	w := &writer{tx: tx, position: position}
	change(w)
	return cmp.Or(w.err, setPosition(tx, position))
}

func (w *writer) fail(err error) { w.err = cmp.Or(w.err, err) }

// subtract takes a key's present entry out of its bucket's sum, and returns the bucket.
func (w *writer) subtract(name string, key []byte) *bolt.Bucket {
	bucket := w.tx.Bucket([]byte(name))
	if old, found := lookUp(bucket, key); found {
		w.position.Sums[name] -= checksum(key, old)
	}
	return bucket
}

func (w *writer) put(name string, key, value []byte) {
	w.fail(w.subtract(name, key).Put(key, value))
	w.position.Sums[name] += checksum(key, value)
}

func (w *writer) putMessage(name string, key []byte, message boltfile.Message) {
	encoded, err := message.MarshalVT()
	w.fail(err)
	w.put(name, key, encoded)
}

func (w *writer) delete(name string, key []byte) { w.fail(w.subtract(name, key).Delete(key)) }

func (w *writer) clear(name string) {
	w.fail(w.tx.DeleteBucket([]byte(name)))
	_, err := w.tx.CreateBucket([]byte(name))
	w.fail(err)
	w.position.Sums[name] = 0
}

// verify checks the entries, and then the pages that hold them.
func verify(tx *bolt.Tx) error {
	position, err := positionOf(tx)
	if err != nil {
		return err
	}
	for _, name := range summedBuckets {
		bucket, sum := tx.Bucket([]byte(name)), uint64(0)
		if bucket == nil {
			return boltfile.Damaged(tx.DB().Path(), fmt.Errorf("its %s are missing", name))
		}
		_ = bucket.ForEach(func(key, value []byte) error { sum += checksum(key, value); return nil })
		if sum != position.Sums[name] {
			return boltfile.Damaged(tx.DB().Path(), fmt.Errorf("the entries of %q do not match their checksum", name))
		}
	}
	if tx.Bucket([]byte(auditBucket)) == nil {
		return boltfile.Damaged(tx.DB().Path(), errors.New("its audit log is missing"))
	}
	return boltfile.Check(tx)
}
