package store

import (
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"gridiron/server/boltfile"
)

// bbolt has no checksums for data. A sum over each bucket, kept up as it is written,
// shows an entry that is missing as well as one that has changed.

var summedBuckets = []string{rowsBucket, logBucket, blobsBucket, endingsBucket}

func checksum(key, value []byte) uint64 { return uint64(boltfile.Checksum(key, value)) }

// writer keeps the sums true. Its first error sticks.
type writer struct {
	tx   *bolt.Tx
	sums map[string]uint64
	err  error
}

func (w *writer) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// vacate takes a key's present entry out of the sum.
func (w *writer) vacate(name string, key []byte) *bolt.Bucket {
	bucket := w.tx.Bucket([]byte(name))
	if old, found := lookUp(bucket, key); found {
		w.sums[name] -= checksum(key, old)
	}
	return bucket
}

func (w *writer) put(name string, key, value []byte) {
	w.fail(w.vacate(name, key).Put(key, value))
	w.sums[name] += checksum(key, value)
}

func (w *writer) putMessage(name string, key []byte, message proto.Message) {
	encoded, err := proto.Marshal(message)
	w.fail(err)
	w.put(name, key, encoded)
}

func (w *writer) delete(name string, key []byte) { w.fail(w.vacate(name, key).Delete(key)) }

func (w *writer) clear(name string) {
	w.fail(w.tx.DeleteBucket([]byte(name)))
	_, err := w.tx.CreateBucket([]byte(name))
	w.fail(err)
	w.sums[name] = 0
}

func sumsOf(tx *bolt.Tx) (map[string]uint64, error) {
	sums := map[string]uint64{}
	for _, name := range summedBuckets {
		bucket := tx.Bucket([]byte(name))
		if bucket == nil {
			return nil, boltfile.Damaged(tx.DB().Path(), fmt.Errorf("its %s are missing", name))
		}
		var sum uint64
		_ = bucket.ForEach(func(key, value []byte) error { sum += checksum(key, value); return nil })
		sums[name] = sum
	}
	return sums, nil
}

// verify checks the entries, and then the pages that hold them.
func verify(tx *bolt.Tx) error {
	position, err := positionOf(tx)
	if err != nil {
		return err
	}
	sums, err := sumsOf(tx)
	if err != nil {
		return err
	}
	for _, name := range summedBuckets {
		if sums[name] != position.Sums[name] {
			return boltfile.Damaged(tx.DB().Path(), fmt.Errorf("the entries of %q do not match their checksum", name))
		}
	}
	if tx.Bucket(auditBucket) == nil {
		return boltfile.Damaged(tx.DB().Path(), errors.New("its audit log is missing"))
	}
	return boltfile.Check(tx)
}
