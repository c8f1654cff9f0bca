package ledger

import (
	"encoding/binary"
	"errors"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"

	"gridiron/proto/pb"
)

// Expire lets the endings from before a time go, at leisure.
func (l *Ledger) Expire(before time.Time) {
	l.expiry.Store(&before)
	l.rouse()
}

// expire follows a round. It waits until all that the index has is in the text file.
func (l *Ledger) expire() error {
	before := l.expiry.Load()
	if before == nil || l.written.Load() != l.indexed {
		return nil
	}
	more, err := l.index.expire(*before, l.mark.After)
	if err == nil && !more {
		l.expiry.CompareAndSwap(before, nil)
		err = l.expireText(*before)
	}
	return err
}

// expire removes a batch from the front. The last ending stays, since it tells how far the index has come.
// Those after the mark must wait for the next round: a restart needs them to find its place in the text file.
func (x *index) expire(before time.Time, marked uint64) (more bool, err error) {
	var old []*pb.AccountingRecord
	if err := x.view(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(endingsBucket).Cursor()
		last, _ := cursor.Last()
		for key, value := cursor.First(); key != nil && sequenceIn(key) < sequenceIn(last) && len(old) < maxBatch; key, value = cursor.Next() {
			ending, err := x.decode(entry{key, value})
			if err != nil || !ending.Ended.AsTime().Before(before) {
				return err
			}
			if more = ending.Sequence > marked; more {
				break
			}
			old = append(old, ending)
		}
		return nil
	}); err != nil || len(old) == 0 {
		return more, err
	}
	return more || len(old) == maxBatch, x.update(func(tx *bolt.Tx) (err error) {
		for _, ending := range old {
			err = errors.Join(err, tx.Bucket(endingsBucket).Delete(number(ending.Sequence)))
			for _, order := range orders {
				if bucket := tx.Bucket([]byte(order.bucket)); bucket != nil {
					err = errors.Join(err, bucket.Delete(binary.BigEndian.AppendUint64(order.key(ending), ending.Sequence)))
				}
			}
		}
		return err
	})
}

// expireText renames the file once its first record is old. By the next time, every record in the one that it replaces is.
func (l *Ledger) expireText(before time.Time) error {
	for record := range records(string(l.text), 0) {
		if record.Ended >= before.Unix() {
			break
		} else if record.Ended > 0 {
			return l.rotate()
		}
	}
	return nil
}

// rotate leaves a new file at once, for those who follow the link to it.
func (l *Ledger) rotate() error {
	if err := os.Rename(string(l.text), string(l.text)+".old"); err != nil {
		return err
	}
	_, err := l.prepareText()
	return err
}
