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
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// Stored is what the server's store knows of the accounting.
type Stored struct {
	// Last is the sequence number of the last record so far, and Records are those that the store still keeps.
	Last    uint64
	Records []*pb.AccountingRecord
	// Private, unless it is nil, is passed to SetPrivate.
	Private *bool
}

// Dropped is the sequence number of the last record that the store no longer has.
func (s Stored) Dropped() uint64 {
	dropped := s.Last
	for _, record := range slices.Backward(s.Records) {
		if record.Sequence != dropped {
			break
		}
		dropped--
	}
	return dropped
}

// reconcile checks the two files against the store and each other, before anything is written.
func (l *Ledger) reconcile(stored Stored) error {
	if l.indexed < stored.Dropped() {
		return boltfile.Damaged(l.index.db.Path(),
			fmt.Errorf("it is missing, emptied or an older copy: it has come as far as record %d, and the cluster to %d", l.indexed, stored.Last))
	}
	l.Append(stored.Records)
	path := string(l.text.path)
	line := lastLine(path)
	for _, rotated := range slices.Backward(l.text.path.rotated()) {
		if line != nil || l.settled() {
			break
		}
		path, line = rotated.path, lastLine(rotated.path)
	}
	if line == nil || line.Ended.Unix() > time.Now().Unix() {
		return nil
	}
	sequence, err := l.sequenceOf(line)
	if err != nil {
		return err
	}
	if sequence == 0 && path == string(l.text.path) && WroteText(filepath.Dir(path)) {
		latest, err := l.latestEnd()
		if err != nil {
			return err
		}
		l.TextAhead = line.Ended.Unix() >= max(latest, l.text.access.Created)
	}
	if l.TextAhead || sequence > l.indexed {
		l.textEnd = line
		l.written.Store(l.indexed)
	} else if info, err := os.Stat(path); err == nil && inode(info) != l.mark.Place.Inode {
		// The file has been copied or compressed, so the mark cannot tell how far it has come.
		l.written.Store(max(l.written.Load(), sequence))
	}
	return nil
}

// sequenceOf finds the record that a line was made from. It returns 0 if there is none.
func (h *history) sequenceOf(line *accounting.Record) (uint64, error) {
	request := &pb.AccountingRequest{Job: uint64(line.Job), Namesakes: true}
	if task := uint32(line.Task); task > 0 {
		request.Tasks = []*pb.Range{taskset.Single(task)}
	}
	for record, err := range h.Query(request) {
		if err != nil {
			return 0, err
		} else if sourceOf(line)(record) {
			return record.Sequence, nil
		}
	}
	return 0, nil
}

// WroteText reports whether a folder has a text file that this server began, as opposed to one from Grid Engine.
func WroteText(dir string) bool {
	file, err := os.Open(filepath.Join(dir, TextFile))
	if err != nil {
		return false
	}
	defer file.Close()
	header, _ := io.ReadAll(io.LimitReader(file, int64(len(accounting.Header))))
	return string(header) == accounting.Header
}

// countUpTo counts the first records of a batch whose lines are in a text file that ends with a given line. The line may be nil.
func countUpTo(textEnd *accounting.Record, batch []*pb.AccountingRecord) int {
	if textEnd == nil || len(batch) == 0 {
		return 0
	}
	found := slices.IndexFunc(batch, sourceOf(textEnd)) + 1
	if found == 0 {
		found = slices.IndexFunc(batch, func(e *pb.AccountingRecord) bool {
			return accounting.IsUsage(e) && e.Ended.GetSeconds() >= textEnd.Ended.Unix()
		})
	}
	if found < 0 {
		return len(batch)
	}
	return found
}

// latestEnd is the latest time at which any run has ended, in seconds.
func (h *history) latestEnd() (latest int64, err error) {
	err = h.index.view(func(tx *bolt.Tx) error {
		if key, _ := tx.Bucket([]byte("end")).Cursor().Last(); key != nil {
			latest = int64(sequenceIn(key[:8]))
		}
		return nil
	})
	for _, record := range h.tail {
		if !accounting.IsEvent(record) {
			latest = max(latest, record.Ended.GetSeconds())
		}
	}
	return latest, err
}

// Check reads the whole index.
func (l *Ledger) Check() error {
	l.round.Lock()
	defer l.round.Unlock()
	return errors.Join(l.index.verify(nil), l.index.view(boltfile.Check))
}

// verify checks every record against its checksum, a few at a time, until stop is closed.
func (x *index) verify(stop <-chan struct{}) error {
	for from := boltfile.Key(0); from != nil; {
		if err := x.view(func(tx *bolt.Tx) error {
			defer boltfile.Unmap(tx)
			cursor := tx.Bucket([]byte(recordsBucket)).Cursor()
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
