package ledger

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"

	"gridiron/policy/accounting"
	"gridiron/policy/upgrade"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

const (
	// A file of format 1 is also one of format 2, in which the entries of orders may have values.
	format, firstFormat = "2", "1"
	// A reading transaction decodes this many records and ends, so that no slow reader can hold a transaction open.
	pageSize = 256

	// recordsBucket has the records by their sequence numbers.
	recordsBucket = "endings"
	metaBucket    = "meta"
	formatKey     = "format"
)

// A mark says that the text file has the records up to After, and where the later ones begin.
type mark struct {
	After uint64
	Place place
}

// meta is what the index keeps besides the records.
type meta struct {
	mark   mark
	day    dayMark
	access access
	lost   uint64
}

// fields lists the fields by their keys in the meta bucket. A new file has none of them, and the first release wrote only the mark.
func (m *meta) fields() map[string]any {
	return map[string]any{"mark": &m.mark, "day": &m.day, "access": &m.access, "lost": &m.lost}
}

type index struct {
	db *bolt.DB
	// size is the size of the file as last seen.
	size atomic.Int64
}

func openIndex(path string) (*index, error) {
	db, err := boltfile.Open(path)
	if err != nil {
		return nil, err
	}
	var found string
	empty := false
	err = boltfile.View(db, func(tx *bolt.Tx) error {
		meta := tx.Bucket([]byte(metaBucket))
		empty = meta == nil
		if empty {
			return nil
		}
		found = string(meta.Get([]byte(formatKey)))
		if found != format && found != firstFormat {
			return fmt.Errorf("%s has format %.20q, and this release reads formats up to %q", path, found, format)
		}
		return nil
	})
	if err == nil && empty {
		err = db.Update(initialise)
	} else if err == nil && found != format {
		err = db.Update(setFormat)
	}
	if err == nil {
		db, err = boltfile.Shrink(db)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &index{db: db}, nil
}

func (x *index) view(read func(*bolt.Tx) error) error {
	if err := x.checkSize(); err != nil {
		return err
	}
	return boltfile.View(x.db, read)
}

func (x *index) update(write func(*bolt.Tx) error) error {
	if err := x.checkSize(); err != nil {
		return err
	}
	return x.db.Update(write)
}

// checkSize keeps bbolt from a file that has been cut short while open. bbolt would panic with its locks held, and every later call would hang.
func (x *index) checkSize() error {
	before := x.size.Load()
	info, err := os.Stat(x.db.Path())
	if err != nil {
		return nil //nolint:nilerr // a file that has been removed can still be used
	}
	if info.Size() < before {
		return boltfile.Damaged(x.db.Path(), fmt.Errorf("it has been cut from %d bytes to %d", before, info.Size()))
	}
	x.size.Store(info.Size())
	return nil
}

func initialise(tx *bolt.Tx) error {
	buckets := []string{metaBucket, recordsBucket}
	for _, order := range orders {
		buckets = append(buckets, order.bucket)
	}
	if err := boltfile.CreateBuckets(tx, buckets); err != nil {
		return err
	}
	return setFormat(tx)
}

func setFormat(tx *bolt.Tx) error {
	return tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte(format))
}

func (x *index) position() (indexed uint64, m meta, err error) {
	m.access.Mode = publicMode
	err = x.view(func(tx *bolt.Tx) error {
		if key, _ := tx.Bucket([]byte(recordsBucket)).Cursor().Last(); key != nil {
			indexed = sequenceIn(key)
		}
		for key, field := range m.fields() {
			if stored := tx.Bucket([]byte(metaBucket)).Get([]byte(key)); stored != nil {
				if _, err := binary.Decode(stored, binary.BigEndian, field); err != nil {
					return boltfile.Damaged(x.db.Path(), err)
				}
			}
		}
		return nil
	})
	return max(indexed, m.lost), m, err
}

func (x *index) add(batch []*pb.AccountingRecord, m meta) error {
	return x.update(func(tx *bolt.Tx) error {
		records := tx.Bucket([]byte(recordsBucket))
		records.FillPercent = 1 // it only ever grows at its end
		for _, record := range batch {
			if err := boltfile.Put(records, boltfile.Key(record.Sequence), record); err != nil {
				return err
			}
		}
		// Events are only ever copied in bulk, so they need no place in the orders.
		sought := slices.DeleteFunc(slices.Clone(batch), accounting.IsEvent)
		for _, order := range orders {
			if err := order.add(tx, sought); err != nil {
				return err
			}
		}
		for key, field := range m.fields() {
			value, err := binary.Append(nil, binary.BigEndian, field)
			if err := errors.Join(err, tx.Bucket([]byte(metaBucket)).Put([]byte(key), value)); err != nil {
				return err
			}
		}
		return nil
	})
}

// scan yields every record after one sequence number and up to another.
func (x *index) scan(after, upTo uint64, backward bool) iter.Seq2[*pb.AccountingRecord, error] {
	return x.pages(func(records *bolt.Bucket) (entries []entry) {
		cursor := records.Cursor()
		key, value := cursor.Seek(boltfile.Key(after + 1))
		step := cursor.Next
		if backward {
			cursor.Seek(boltfile.Key(upTo + 1))
			step = cursor.Prev
			key, value = step()
		}
		for ; key != nil && len(entries) < pageSize && after < sequenceIn(key) && sequenceIn(key) <= upTo; key, value = step() {
			entries = append(entries, entry{key, value})
			if backward {
				upTo = sequenceIn(key) - 1
			} else {
				after = sequenceIn(key)
			}
		}
		return entries
	})
}

// fetch yields the records with these sequence numbers.
func (x *index) fetch(sequences []uint64) iter.Seq2[*pb.AccountingRecord, error] {
	return x.pages(func(records *bolt.Bucket) (entries []entry) {
		for ; len(sequences) > 0 && len(entries) < pageSize; sequences = sequences[1:] {
			key := boltfile.Key(sequences[0])
			if value := records.Get(key); value != nil { // a record may have expired since
				entries = append(entries, entry{key, value})
			}
		}
		return entries
	})
}

type entry struct{ key, value []byte }

// pages yields what next finds, calling it in one transaction after another, until it finds less than a page.
func (x *index) pages(next func(records *bolt.Bucket) []entry) iter.Seq2[*pb.AccountingRecord, error] {
	return func(yield func(*pb.AccountingRecord, error) bool) {
		for full := true; full; {
			var page []*pb.AccountingRecord
			err := x.view(func(tx *bolt.Tx) error {
				for _, found := range next(tx.Bucket([]byte(recordsBucket))) {
					record, err := x.decode(found)
					if err != nil {
						return err
					}
					page = append(page, record)
				}
				return nil
			})
			if err != nil {
				yield(nil, unreadable(err))
				return
			}
			for _, record := range page {
				if !yield(record, nil) {
					return
				}
			}
			full = len(page) == pageSize
		}
	}
}

func (x *index) decode(stored entry) (*pb.AccountingRecord, error) {
	record := new(pb.AccountingRecord)
	if err := boltfile.Unmarshal(stored.key, stored.value, record); err != nil {
		return nil, boltfile.Damaged(x.db.Path(), err)
	}
	upgrade.AccountingRecord(record)
	return record, nil
}

// Every key ends with a sequence number.
func sequenceIn(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-8:]) }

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
