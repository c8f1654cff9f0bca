package ledger

import (
	"bufio"
	"encoding/binary"
	"errors"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"gridiron/policy/accounting"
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
		err = l.text.expire(*before)
	}
	return err
}

// expire removes a batch from the front. The last ending stays, since it tells how far the index has come.
// Those after the mark must wait for the next round: a restart needs them to find its place in the text file.
func (x *index) expire(before time.Time, marked uint64) (more bool, err error) {
	var old []*pb.Ending
	if err := x.view(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(endingsBucket).Cursor()
		last, _ := cursor.Last()
		for key, value := cursor.First(); key != nil && sequenceIn(key) < sequenceIn(last) && len(old) < maxBatch; key, value = cursor.Next() {
			ending := new(pb.Ending)
			if err := proto.Unmarshal(value, ending); err != nil || !ending.Ended.AsTime().Before(before) {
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
	return more || len(old) == maxBatch, x.db.Update(func(tx *bolt.Tx) (err error) {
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

// expire renames the file once its first record is old. By the next time, every record in the one that it replaces is.
func (t textFile) expire(before time.Time) error {
	file, err := os.Open(string(t))
	if err != nil {
		return err
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		if record, _ := accounting.ParseLine(lines.Text()); record != nil && record.Ended > 0 {
			if record.Ended >= before.Unix() {
				break
			}
			return t.rotate()
		}
	}
	return nil
}

// rotate leaves a new file at once, for those who follow the link to it.
func (t textFile) rotate() error {
	if err := os.Rename(string(t), string(t)+".old"); err != nil {
		return err
	}
	fresh, _, err := t.open()
	if err != nil {
		return err
	}
	return fresh.Close()
}
