package ledger

import (
	"errors"
	"hash/maphash"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// This file is about a folder whose Ledger is not open.

// Draft is an index that is to take the place of a damaged one. Nothing that it takes goes to the text file.
type Draft struct {
	index index
	dir   string
	batch []*pb.AccountingRecord
	meta
}

// NewDraft starts an empty one. Discard must follow.
func NewDraft(dir string) (*Draft, error) {
	db, err := boltfile.Draft(filepath.Join(dir, IndexFile))
	if err != nil {
		return nil, err
	}
	if err := db.Update(initialise); err != nil {
		boltfile.Discard(db)
		return nil, err
	}
	return &Draft{index: index{db: db}, dir: dir, meta: meta{access: access{Mode: publicMode}}}, nil
}

// Add takes endings in ascending sequence.
func (d *Draft) Add(endings ...*pb.AccountingRecord) error {
	d.batch, d.mark.After = append(d.batch, endings...), last(endings, d.mark.After)
	if len(d.batch) < maxBatch {
		return nil
	}
	return d.flush()
}

func (d *Draft) flush() error {
	batch := d.batch
	d.batch = nil
	return d.index.add(batch, d.meta)
}

// Last is the sequence number of the last ending that it has.
func (d *Draft) Last() uint64 { return d.mark.After }

// Install makes it the index, with lost as Ledger.Lost. The one before stays, under another name.
func (d *Draft) Install(lost uint64) error {
	path, from := filepath.Join(d.dir, IndexFile), d.index.db.Path()
	d.lost, d.mark.After = lost, max(d.mark.After, lost)
	if err := errors.Join(d.flush(), d.index.db.Sync(), d.index.close()); err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(path+".damaged"), os.Link(path, path+".damaged")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(os.Rename(from, path), boltfile.SyncFolder(d.dir))
}

// Discard does nothing after Install.
func (d *Draft) Discard() { boltfile.Discard(d.index.db) }

// TextRecords yields the records of the text file and of the older ones beside it, oldest first.
func TextRecords(dir string) iter.Seq[*accounting.Record] {
	text := textFile(filepath.Join(dir, TextFile))
	var paths []string
	for _, rotated := range text.rotated() {
		paths = append(paths, rotated.path)
	}
	return func(yield func(*accounting.Record) bool) {
		for _, path := range append(paths, string(text)) {
			for record := range records(path, 0) {
				if !yield(record) {
					return
				}
			}
		}
	}
}

// Rebuilt counts the records of a new index by where they have come from.
type Rebuilt struct{ FromIndex, FromText uint64 }

// Rebuild makes a new index of what can be read of the old one, and of the text files.
func Rebuild(dir string, stored Stored) (Rebuilt, error) {
	draft, err := NewDraft(dir)
	if err != nil {
		return Rebuilt{}, err
	}
	defer draft.Discard()
	r := &rebuilder{draft: draft, lost: stored.Dropped(), seed: maphash.MakeSeed(), seen: map[uint64]bool{}}
	for _, ending := range stored.Endings {
		r.see(ending)
	}
	if err := r.copyIndex(filepath.Join(dir, IndexFile)); err != nil {
		return r.Rebuilt, err
	}
	if err := r.copyText(TextRecords(dir)); err != nil {
		return r.Rebuilt, err
	}
	return r.Rebuilt, draft.Install(r.lost)
}

// rebuilder numbers endings afresh, since the text files do not say where their records belong.
type rebuilder struct {
	Rebuilt
	draft *Draft
	lost  uint64
	seed  maphash.Seed
	seen  map[uint64]bool
}

func (r *rebuilder) hash(record *accounting.Record) uint64 {
	return maphash.Comparable(r.seed, keyOf(record))
}

func (r *rebuilder) see(ending *pb.AccountingRecord) {
	r.seen[r.hash(accounting.RecordOf(ending))] = true
}

// copyIndex passes over damaged endings, and stops at a damaged page.
func (r *rebuilder) copyIndex(path string) error {
	old, err := openIndex(path)
	if err == nil {
		defer old.close()
		if _, kept, err := old.position(); err == nil {
			r.draft.access = kept.access
		}
		err = old.view(func(tx *bolt.Tx) error { return tx.Bucket(endingsBucket).ForEach(r.copyEntry) })
	}
	if errors.Is(err, boltfile.ErrDamaged) {
		return nil
	}
	return err
}

func (r *rebuilder) copyEntry(key, value []byte) error {
	ending := new(pb.AccountingRecord)
	if boltfile.Unmarshal(key, value, ending) != nil || ending.Sequence > r.lost || ending.Sequence <= r.draft.Last() {
		return nil //nolint:nilerr // the text files may have it
	}
	if r.FromIndex > 0 {
		ending.Sequence = r.draft.Last() + 1
	}
	r.FromIndex++
	r.see(ending)
	return r.draft.Add(ending)
}

// copyText takes the newest records that there are numbers for. Any beyond that had expired.
func (r *rebuilder) copyText(records iter.Seq[*accounting.Record]) error {
	fresh := map[uint64]bool{}
	for record := range records {
		if hash := r.hash(record); !r.seen[hash] {
			fresh[hash] = true
		}
	}
	for record := range records {
		hash, fits := r.hash(record), uint64(len(fresh)) <= r.lost-r.draft.Last()
		if fresh[hash] && fits {
			ending := record.Proto()
			ending.Sequence = r.draft.Last() + 1
			if err := r.draft.Add(ending); err != nil {
				return err
			}
			r.FromText++
		}
		delete(fresh, hash)
	}
	return nil
}
