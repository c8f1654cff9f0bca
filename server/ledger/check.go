package ledger

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// Stored is what the server's store knows of the accounting.
type Stored struct {
	// Last is the sequence number of the last ending, and Endings are those that the store still keeps.
	Last    uint64
	Endings []*pb.AccountingRecord
	// Private is for SetPrivate, unless it is nil.
	Private *bool
}

// Dropped is the last ending that only the accounting has.
func (s Stored) Dropped() uint64 {
	dropped := s.Last
	for _, ending := range slices.Backward(s.Endings) {
		if ending.Sequence != dropped {
			break
		}
		dropped--
	}
	return dropped
}

// reconcile holds the two files against the store and each other, before anything is written.
func (l *Ledger) reconcile(stored Stored) error {
	if l.indexed < stored.Dropped() {
		return boltfile.Damaged(l.index.db.Path(),
			fmt.Errorf("it is missing, emptied or an older copy: it has come as far as record %d, and the cluster to %d", l.indexed, stored.Last))
	}
	l.Append(stored.Endings)
	path := string(l.text)
	record := lastRecord(path)
	for _, rotated := range slices.Backward(l.text.rotated()) {
		if record != nil || l.settled() {
			break
		}
		path, record = rotated.path, lastRecord(rotated.path)
	}
	if record == nil || record.Ended > time.Now().Unix() {
		return nil
	}
	sequence, err := l.sequenceOf(record)
	if err != nil {
		return err
	}
	if sequence == 0 && path == string(l.text) && WroteText(filepath.Dir(path)) {
		latest, err := l.latestEnd()
		if err != nil {
			return err
		}
		l.textAhead = record.Ended >= max(latest, l.access.Created)
	}
	if l.textAhead || sequence > l.indexed {
		l.textEnd = record
		l.written.Store(l.indexed)
	} else if info, err := os.Stat(path); err == nil && inode(info) != l.mark.Place.Inode {
		// The file has been copied or compressed, so the mark cannot tell how far it has come.
		l.written.Store(max(l.written.Load(), sequence))
	}
	return nil
}

// sequenceOf is 0 for a record that has no ending here.
func (l *Ledger) sequenceOf(record *accounting.Record) (uint64, error) {
	request := &pb.AccountingRequest{Job: uint64(record.Job)}
	if task := uint32(record.Task); task > 0 {
		request.Tasks = []*pb.Range{{First: task, Last: task, Step: 1}}
	}
	for ending, err := range l.Query(request) {
		if err != nil {
			return 0, err
		} else if isLineOf(record)(ending) {
			return ending.Sequence, nil
		}
	}
	return 0, nil
}

// WroteText reports whether a folder has a text file that a server has begun, and not one from Grid Engine.
func WroteText(dir string) bool {
	file, err := os.Open(filepath.Join(dir, TextFile))
	if err != nil {
		return false
	}
	defer file.Close()
	header, _ := io.ReadAll(io.LimitReader(file, int64(len(accounting.Header))))
	return string(header) == accounting.Header
}

// TextAhead reports whether, when it was opened, the text file had later records than the index and the store.
// Those two are then older copies.
func (l *Ledger) TextAhead() bool { return l.textAhead }

// alreadyInText counts the first endings of a batch whose lines the text file has, though the index lacks them.
func (l *Ledger) alreadyInText(batch []*pb.AccountingRecord) int {
	if l.textEnd == nil || len(batch) == 0 {
		return 0
	}
	found := slices.IndexFunc(batch, isLineOf(l.textEnd)) + 1
	if found == 0 {
		found = slices.IndexFunc(batch, func(e *pb.AccountingRecord) bool {
			return len(e.Unstarted) == 0 && e.Ended.GetSeconds() >= l.textEnd.Ended
		})
	}
	if found < 0 {
		return len(batch)
	}
	return found
}

// latestEnd is the time at which the latest ending happened, in seconds.
func (l *Ledger) latestEnd() (latest int64, err error) {
	err = l.index.view(func(tx *bolt.Tx) error {
		if key, _ := tx.Bucket([]byte("end")).Cursor().Last(); key != nil {
			latest = int64(sequenceIn(key[:8]))
		}
		return nil
	})
	for _, ending := range l.tail {
		latest = max(latest, ending.Ended.GetSeconds())
	}
	return latest, err
}

// Check reads the whole index.
func (l *Ledger) Check() error {
	l.round.Lock()
	defer l.round.Unlock()
	return errors.Join(l.index.verify(nil), l.index.view(boltfile.Check))
}

// verify checks every ending against its checksum, a few at a time, until stop is closed.
func (x *index) verify(stop <-chan struct{}) error {
	for from := number(0); from != nil; {
		if err := x.view(func(tx *bolt.Tx) error {
			defer boltfile.Unmap(tx)
			cursor := tx.Bucket(endingsBucket).Cursor()
			key, value := cursor.Seek(from)
			for n := 0; key != nil && n < maxBatch; n++ {
				if _, err := boltfile.Verify(key, value); err != nil {
					return boltfile.Damaged(x.db.Path(), err)
				}
				key, value = cursor.Next()
			}
			from = slices.Clone(key)
			return nil
		}); err != nil {
			return err
		}
		if from != nil && !until(time.After(10*time.Millisecond), stop) {
			break
		}
	}
	return nil
}

func unreadable(err error) error {
	return fmt.Errorf("cannot read the accounting: %w; stop the server, and run `gridiron repair` there", err)
}
