package ledger

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

const (
	format = "1"
	// A reading transaction decodes this many endings and ends, so that no consumer can hold one open.
	pageSize = 256
)

var (
	// Sequence number to ending.
	endingsBucket = []byte("endings")
	metaBucket    = []byte("meta")
	formatKey     = []byte("format")
)

// A mark says that the text file has the endings up to After, and where the later ones begin.
type mark struct {
	After uint64
	Place place
}

// meta is what the index keeps besides the endings.
type meta struct {
	mark   mark
	access access
	lost   uint64
}

// fields gives each with its key. A file may lack any.
func (m *meta) fields() map[string]any {
	return map[string]any{"mark": &m.mark, "access": &m.access, "lost": &m.lost}
}

type index struct {
	db *bolt.DB
	// size is the file's, as last seen.
	size atomic.Int64
}

func openIndex(path string) (*index, error) {
	db, err := boltfile.Open(path)
	if err != nil {
		return nil, err
	}
	x, empty := &index{db: db}, false
	err = x.view(func(tx *bolt.Tx) error {
		switch meta := tx.Bucket(metaBucket); {
		case meta == nil:
			empty = true
		case string(meta.Get(formatKey)) != format:
			return fmt.Errorf("%s has format %.20q, and this release reads format %q", path, meta.Get(formatKey), format)
		}
		return nil
	})
	if err == nil && empty {
		err = db.Update(initialise)
	}
	if err == nil {
		x.db, err = boltfile.Shrink(db)
		x.size.Store(0)
	}
	if err != nil {
		return nil, errors.Join(err, x.close())
	}
	return x, nil
}

func (x *index) view(read func(*bolt.Tx) error) error {
	if err := x.checkSize(); err != nil {
		return err
	}
	return boltfile.Guard(x.db.Path(), func() error { return x.db.View(read) })
}

func (x *index) update(write func(*bolt.Tx) error) error {
	if err := x.checkSize(); err != nil {
		return err
	}
	return x.db.Update(write)
}

// checkSize keeps bbolt from a file that has been cut short while open. It would panic with its locks held, and every later call would hang.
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
	buckets := [][]byte{metaBucket, endingsBucket}
	for _, order := range orders {
		buckets = append(buckets, []byte(order.bucket))
	}
	for _, name := range buckets {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return tx.Bucket(metaBucket).Put(formatKey, []byte(format))
}

func (x *index) close() error { return x.db.Close() }

func (x *index) position() (indexed uint64, m meta, err error) {
	m.access.Mode = publicMode
	err = x.view(func(tx *bolt.Tx) error {
		if key, _ := tx.Bucket(endingsBucket).Cursor().Last(); key != nil {
			indexed = sequenceIn(key)
		}
		for key, field := range m.fields() {
			if stored := tx.Bucket(metaBucket).Get([]byte(key)); stored != nil {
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
		endings := tx.Bucket(endingsBucket)
		endings.FillPercent = 1 // it only ever grows at its end
		for _, ending := range batch {
			value, err := boltfile.Marshal(number(ending.Sequence), ending)
			if err == nil {
				err = endings.Put(number(ending.Sequence), value)
			}
			if err != nil {
				return err
			}
		}
		for _, order := range orders {
			if err := order.add(tx, batch); err != nil {
				return err
			}
		}
		for key, field := range m.fields() {
			value, err := binary.Append(nil, binary.BigEndian, field)
			if err := errors.Join(err, tx.Bucket(metaBucket).Put([]byte(key), value)); err != nil {
				return err
			}
		}
		return nil
	})
}

// scan yields every ending after one sequence number and up to another.
func (x *index) scan(after, upTo uint64, backward bool) iter.Seq2[*pb.AccountingRecord, error] {
	return x.pages(func(endings *bolt.Bucket) (entries []entry) {
		cursor := endings.Cursor()
		key, value := cursor.Seek(number(after + 1))
		step := cursor.Next
		if backward {
			cursor.Seek(number(upTo + 1))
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

// fetch yields the endings with these sequence numbers.
func (x *index) fetch(sequences []uint64) iter.Seq2[*pb.AccountingRecord, error] {
	return x.pages(func(endings *bolt.Bucket) (entries []entry) {
		for ; len(sequences) > 0 && len(entries) < pageSize; sequences = sequences[1:] {
			key := number(sequences[0])
			if value := endings.Get(key); value != nil { // or it has expired since
				entries = append(entries, entry{key, value})
			}
		}
		return entries
	})
}

type entry struct{ key, value []byte }

// pages yields what next finds, each call in a transaction of its own, until that is less than a page.
func (x *index) pages(next func(endings *bolt.Bucket) []entry) iter.Seq2[*pb.AccountingRecord, error] {
	return func(yield func(*pb.AccountingRecord, error) bool) {
		for full := true; full; {
			var page []*pb.AccountingRecord
			err := x.view(func(tx *bolt.Tx) error {
				for _, found := range next(tx.Bucket(endingsBucket)) {
					ending, err := x.decode(found)
					if err != nil {
						return err
					}
					page = append(page, ending)
				}
				return nil
			})
			if err != nil {
				yield(nil, unreadable(err))
				return
			}
			for _, ending := range page {
				if !yield(ending, nil) {
					return
				}
			}
			full = len(page) == pageSize
		}
	}
}

func (x *index) decode(stored entry) (*pb.AccountingRecord, error) {
	ending := new(pb.AccountingRecord)
	if err := boltfile.Unmarshal(stored.key, stored.value, ending); err != nil {
		return nil, boltfile.Damaged(x.db.Path(), err)
	}
	return ending, nil
}

func (o order) add(tx *bolt.Tx, batch []*pb.AccountingRecord) error {
	bucket := tx.Bucket([]byte(o.bucket))
	if bucket == nil {
		return nil
	}
	keys := make([][]byte, len(batch))
	for i, ending := range batch {
		keys[i] = binary.BigEndian.AppendUint64(o.key(ending), ending.Sequence)
	}
	// bbolt splits pages only at the commit, so keys out of order would take quadratic time.
	slices.SortFunc(keys, bytes.Compare)
	bucket.FillPercent = 0.9
	for _, key := range keys {
		if err := bucket.Put(key, nil); err != nil {
			return err
		}
	}
	return nil
}

func number(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// Every key ends with a sequence number.
func sequenceIn(key []byte) uint64 { return binary.BigEndian.Uint64(key[len(key)-8:]) }
