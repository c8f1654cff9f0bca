package ledger

import (
	"errors"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// Expire has the records from before a time deleted, in the background.
func (l *Ledger) Expire(before time.Time) {
	l.expiry.Store(&before)
	l.wakeUp()
}

// expire follows a round of copying. It does nothing until the text file has all the records of the index.
func (l *Ledger) expire() error {
	before := l.expiry.Load()
	if before == nil || l.written.Load() != l.indexed {
		return nil
	}
	more, err := l.index.expire(*before, l.mark.After)
	if err == nil && !more {
		l.expiry.CompareAndSwap(before, nil)
		err = l.text.expire(*before)
	}
	return err
}

// expire removes a batch of the oldest records. The last record stays, since it tells how far the index has come.
// The records after the mark must wait for the next round: a restart needs them to find its place in the text file.
func (x *index) expire(before time.Time, marked uint64) (more bool, err error) {
	var old []*pb.AccountingRecord
	if err := x.view(func(tx *bolt.Tx) error {
		cursor := tx.Bucket([]byte(recordsBucket)).Cursor()
		last, _ := cursor.Last()
		for key, value := cursor.First(); key != nil && sequenceIn(key) < sequenceIn(last) && len(old) < maxBatch; key, value = cursor.Next() {
			record, err := x.decode(entry{key, value})
			if err != nil || !record.Ended.AsTime().Before(before) {
				return err
			}
			more = record.Sequence > marked
			if more {
				break
			}
			old = append(old, record)
		}
		return nil
	}); err != nil || len(old) == 0 {
		return more, err
	}
	return more || len(old) == maxBatch, x.update(func(tx *bolt.Tx) (err error) {
		for _, record := range old {
			err = errors.Join(err, tx.Bucket([]byte(recordsBucket)).Delete(boltfile.Key(record.Sequence)))
			for _, order := range orders {
				err = errors.Join(err, tx.Bucket([]byte(order.bucket)).Delete(order.entry(record)))
			}
		}
		return err
	})
}

// expire rotates the text file once its first line is old. By the next rotation, every line of the file that is then overwritten is old too.
func (w *textWriter) expire(before time.Time) error {
	for line := range readLines(string(w.path), 0) {
		if line.Ended >= before.Unix() {
			break
		} else if line.Ended > 0 {
			return w.rotate()
		}
	}
	return nil
}

// rotate creates the next file at once, for the tools that follow a link to it.
func (w *textWriter) rotate() error {
	if err := os.Rename(string(w.path), string(w.path)+".old"); err != nil {
		return err
	}
	_, err := w.prepare()
	return err
}
