package boltfile_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

var bucket = []byte("entries")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// filled makes a file whose entries have a given size.
func filled(t *testing.T, entries uint64, size int) *bolt.DB {
	db := must(boltfile.Open(filepath.Join(t.TempDir(), "file.db")))
	t.Cleanup(func() { db.Close() })
	must(0, db.Update(func(tx *bolt.Tx) (err error) {
		b := must(tx.CreateBucket(bucket))
		for n := range entries {
			err = errors.Join(err, b.Put(boltfile.Key(n), make([]byte, size)))
		}
		return err
	}))
	return db
}

func count(db *bolt.DB) (entries int) {
	must(0, boltfile.View(db, func(tx *bolt.Tx) error { entries = tx.Bucket(bucket).Stats().KeyN; return nil }))
	return entries
}

func TestAFileThatIsInUseIsNotCalledDamaged(t *testing.T) {
	_, err := boltfile.Open(filled(t, 1, 1).Path())
	if err == nil || !strings.Contains(err.Error(), "in use by another server") || errors.Is(err, boltfile.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestAMissingFolderIsNotCalledDamage(t *testing.T) {
	if _, err := boltfile.Open(filepath.Join(t.TempDir(), "missing", "file.db")); !errors.Is(err, os.ErrNotExist) || errors.Is(err, boltfile.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestDamageIsNamedAndLeavesNoLock(t *testing.T) {
	db := filled(t, 1000, 100)
	path, page := db.Path(), db.Info().PageSize
	must(0, db.Close())
	sound := must(os.ReadFile(path))
	for name, damaged := range map[string][]byte{
		"cut short":     sound[:8*page],
		"no bolt file":  bytes.Repeat([]byte("text"), page),
		"a zeroed page": bytes.Join([][]byte{sound[:8*page], make([]byte, page), sound[9*page:]}, nil),
	} {
		must(0, os.WriteFile(path, damaged, 0o600))
		if damage, found := errors.AsType[boltfile.Damage](boltfile.CheckFile(path)); !found || damage.Path != path {
			t.Errorf("%s: got %v", name, damage)
		}
		must(0, os.WriteFile(path, sound, 0o600))
		if err := boltfile.CheckFile(path); err != nil {
			t.Errorf("after %s, the sound file gives %v", name, err)
		}
	}
}

func TestOnlyAFileThatIsMostlyFreeShrinks(t *testing.T) {
	db := filled(t, 20, 1<<20)
	if must(boltfile.Shrink(db)) != db {
		t.Error("a full file was rewritten")
	}
	must(0, db.Update(func(tx *bolt.Tx) (err error) {
		for n := range uint64(19) {
			err = errors.Join(err, tx.Bucket(bucket).Delete(boltfile.Key(n)))
		}
		return err
	}))
	// Pages count as free only once the file is opened again.
	path := db.Path()
	must(0, db.Close())
	db = must(boltfile.Shrink(must(boltfile.Open(path))))
	defer db.Close()
	if size := must(os.Stat(path)).Size(); size > 8<<20 || count(db) != 1 {
		t.Errorf("the file has %d bytes and %d entries", size, count(db))
	}
}

func TestADiscardedDraftChangesNothingAndAnInstalledOneReplacesAll(t *testing.T) {
	db := filled(t, 3, 1)
	draft := func() *bolt.DB {
		d := must(boltfile.Draft(db.Path()))
		must(0, d.Update(func(tx *bolt.Tx) error { return boltfile.CreateBuckets(tx, []string{string(bucket)}) }))
		return d
	}
	boltfile.Discard(draft())
	if files := must(os.ReadDir(filepath.Dir(db.Path()))); len(files) != 1 || count(db) != 3 {
		t.Errorf("the folder has %v, and the file %d entries", files, count(db))
	}
	replaced := must(boltfile.Replace(db, draft()))
	defer replaced.Close()
	if count(replaced) != 0 {
		t.Errorf("the file still has %d entries", count(replaced))
	}
}

func TestNoChangedBitGoesUnnoticed(t *testing.T) {
	entry, key := &pb.AuditEntry{User: "alice", What: "delete job 7"}, boltfile.Key(7)
	var stored []byte
	must(0, filled(t, 0, 0).Update(func(tx *bolt.Tx) error {
		err := boltfile.Put(tx.Bucket(bucket), key, entry)
		stored = bytes.Clone(tx.Bucket(bucket).Get(key))
		return err
	}))
	if boltfile.Unmarshal(boltfile.Key(8), stored, new(pb.AuditEntry)) == nil {
		t.Error("the entry passes under another key")
	}
	// The second form is that of the first release.
	for _, value := range [][]byte{stored, must(proto.Marshal(entry))} {
		if read := new(pb.AuditEntry); boltfile.Unmarshal(key, value, read) != nil || !proto.Equal(read, entry) {
			t.Errorf("%x is read as %v", value, read)
		}
	}
	for bit := range 8 * len(stored) {
		changed, read := bytes.Clone(stored), new(pb.AuditEntry)
		changed[bit/8] ^= 1 << (bit % 8)
		// Damage to the checksum's own tag may hide the checksum, but then the fields are whole.
		if boltfile.Unmarshal(key, changed, read) == nil && (read.User != entry.User || read.What != entry.What) {
			t.Errorf("with bit %d changed, the entry is read as %v", bit, read)
		}
	}
}
