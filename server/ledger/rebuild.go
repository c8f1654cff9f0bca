package ledger

import (
	"errors"
	"hash/maphash"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"gridiron/execd/host/hostfs"
	"gridiron/policy/accounting"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// This file replaces a damaged index. No Ledger may be open on the folder meanwhile.

// Draft is an index that is to replace a damaged one. The records that it takes do not go to the text file.
type Draft struct {
	index index
	batch []*pb.AccountingRecord
	meta
}

// ReplaceIndex has fill add records to an empty draft, and then makes that the index, with lost as its Ledger.Lost.
// The old index is kept under another name.
func ReplaceIndex(dir string, fill func(*Draft) (lost uint64, err error)) error {
	path := filepath.Join(dir, IndexFile)
	db, err := boltfile.Draft(path)
	if err != nil {
		return err
	}
	defer boltfile.Discard(db) // this does nothing after Install
	if err := db.Update(initialise); err != nil {
		return err
	}
	d := &Draft{index: index{db: db}, meta: meta{access: access{Mode: publicMode}}}
	if d.lost, err = fill(d); err != nil {
		return err
	}
	d.mark.After = max(d.mark.After, d.lost)
	if err := d.index.add(d.batch, d.meta); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(path+".damaged"), os.Link(path, path+".damaged")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(boltfile.Install(db, path), hostfs.Sync(dir))
}

// Add takes records in ascending sequence.
func (d *Draft) Add(records ...*pb.AccountingRecord) error {
	d.batch, d.mark.After = append(d.batch, records...), last(records, d.mark.After)
	if len(d.batch) < maxBatch {
		return nil
	}
	batch := d.batch
	d.batch = nil
	return d.index.add(batch, d.meta)
}

// Last is the sequence number of the last record that the draft has.
func (d *Draft) Last() uint64 { return d.mark.After }

// TextLines yields the lines of the text file and of the rotated ones beside it, oldest first.
func TextLines(dir string) iter.Seq[*accounting.Record] {
	text := textFile(filepath.Join(dir, TextFile))
	files := append(text.rotated(), &rotatedFile{path: string(text)})
	return func(yield func(*accounting.Record) bool) {
		for _, file := range files {
			for line := range readLines(file.path, 0) {
				if !yield(line) {
					return
				}
			}
		}
	}
}

// Rebuilt counts the records of a new index by where they have come from.
type Rebuilt struct{ FromIndex, FromText uint64 }

// Rebuild makes a new index from what can be read of the old one, and from the text files.
func Rebuild(dir string, stored Stored) (Rebuilt, error) {
	r := &rebuilder{lost: stored.Dropped(), seed: maphash.MakeSeed(), seen: map[uint64]bool{}}
	for _, record := range stored.Records {
		r.see(record)
	}
	err := ReplaceIndex(dir, func(draft *Draft) (uint64, error) {
		r.draft = draft
		if err := r.copyIndex(filepath.Join(dir, IndexFile)); err != nil {
			return 0, err
		}
		return r.lost, r.copyText(TextLines(dir))
	})
	return r.Rebuilt, err
}

// rebuilder numbers records afresh, since the text files do not say where in the sequence their lines belong.
type rebuilder struct {
	Rebuilt
	draft *Draft
	lost  uint64
	seed  maphash.Seed
	seen  map[uint64]bool
}

func (r *rebuilder) hash(line *accounting.Record) uint64 {
	return maphash.Comparable(r.seed, keyOf(line))
}

func (r *rebuilder) see(record *pb.AccountingRecord) {
	r.seen[r.hash(accounting.RecordOf(record))] = true
}

// copyIndex passes over damaged records, and stops at a damaged page.
func (r *rebuilder) copyIndex(path string) error {
	old, err := openIndex(path)
	if err == nil {
		defer old.db.Close()
		if _, kept, err := old.position(); err == nil {
			r.draft.access = kept.access
		}
		err = old.view(func(tx *bolt.Tx) error { return tx.Bucket([]byte(recordsBucket)).ForEach(r.copyEntry) })
	}
	if errors.Is(err, boltfile.ErrDamaged) {
		return nil
	}
	return err
}

func (r *rebuilder) copyEntry(key, value []byte) error {
	record := new(pb.AccountingRecord)
	if boltfile.Unmarshal(key, value, record) != nil || record.Sequence > r.lost || record.Sequence <= r.draft.Last() {
		return nil //nolint:nilerr // the text files may have it
	}
	if r.FromIndex > 0 {
		record.Sequence = r.draft.Last() + 1
	}
	r.FromIndex++
	r.see(record)
	return r.draft.Add(record)
}

// copyText takes as many of the newest lines as there are sequence numbers for. Any older ones had expired from the index.
func (r *rebuilder) copyText(lines iter.Seq[*accounting.Record]) error {
	fresh := map[uint64]bool{}
	for line := range lines {
		if hash := r.hash(line); !r.seen[hash] {
			fresh[hash] = true
		}
	}
	for line := range lines {
		hash, fits := r.hash(line), uint64(len(fresh)) <= r.lost-r.draft.Last()
		if fresh[hash] && fits {
			record := line.Proto()
			record.Sequence = r.draft.Last() + 1
			if err := r.draft.Add(record); err != nil {
				return err
			}
			r.FromText++
		}
		delete(fresh, hash)
	}
	return nil
}
