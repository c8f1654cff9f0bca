package storage_test

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
	"gridiron/server/ledger"
	"gridiron/server/storage"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T) *storage.Storage {
	s := must(storage.Open(t.TempDir(), quiet))
	t.Cleanup(func() { s.Close() })
	return s
}

// commit adds commits that each have one accounting record. The store drops each record with the commit after it.
func commit(t *testing.T, s *storage.Storage, count int) {
	for range count {
		must(0, s.Ledger.Drain(t.Context(), true))
		n := must(s.Store.Position()).Commit + 1
		must(0, s.Commit(&pb.Commit{Number: n, LastSequence: n, Accounting: []*pb.AccountingRecord{{Sequence: n, Job: n, Queue: "all.q"}}}))
	}
}

// closed makes a folder whose storage has had two commits.
func closed(t *testing.T) (dir string, copied storage.Parts) {
	s := must(storage.Open(t.TempDir(), quiet))
	commit(t, s, 2)
	copied = copyOf(s, 0)
	return must(s.Dir, s.Close()), copied
}

func copyOf(s *storage.Storage, after uint64) storage.Parts {
	parts := []*pb.CopyPart{{Header: &pb.CopyHeader{Name: "cluster"}}}
	must(0, s.Copy(after, func(part *pb.CopyPart) error { parts = append(parts, part); return nil }))
	return func(yield func(*pb.CopyPart, error) bool) {
		slices.Values(parts)(func(part *pb.CopyPart) bool { return yield(part, nil) })
	}
}

func wantJobs(t *testing.T, s *storage.Storage, want ...uint64) {
	t.Helper()
	var got []uint64
	for record, err := range s.Ledger.Query(&pb.AccountingRequest{}) {
		got = append(got, must(record, err).Job)
	}
	if commit := must(s.Store.Position()).Commit; !slices.Equal(got, want) || commit != uint64(len(want)) {
		t.Errorf("after commit %d the accounting has jobs %v, want %v", commit, got, want)
	}
}

func TestACopyBringsAServerThatIsBehindUpToDateButNoneBack(t *testing.T) {
	leader, follower := open(t), open(t)
	commit(t, leader, 1)
	stale := copyOf(leader, 0)
	must(0, follower.Take(t.Context(), stale))
	commit(t, leader, 2)
	must(0, follower.Take(t.Context(), copyOf(leader, follower.Ledger.Last())))
	wantJobs(t, follower, 1, 2, 3)

	if err := follower.Take(t.Context(), stale); err == nil || !strings.Contains(err.Error(), "the copy ends at commit 1") {
		t.Errorf("an older copy gives %v", err)
	}
	wantJobs(t, follower, 1, 2, 3)
}

func TestABackupIsTakenWholeOrNotAtAll(t *testing.T) {
	_, copied := closed(t)
	var file bytes.Buffer
	must(0, storage.WriteBackup(&file, copied))
	restore := func(s *storage.Storage, backup []byte) error {
		header, parts, err := storage.ReadBackup(bytes.NewReader(backup))
		if err != nil {
			return err
		} else if header.Name != "cluster" {
			t.Errorf("the header is %v", header)
		}
		return s.Take(t.Context(), parts)
	}
	s := open(t)
	for size := 0; size < file.Len(); size += 7 {
		if err := restore(s, file.Bytes()[:size]); err == nil || must(s.Store.Position()).Commit != 0 {
			t.Fatalf("%d of %d bytes were taken for a backup: %v", size, file.Len(), err)
		}
	}
	must(0, restore(s, file.Bytes()))
	wantJobs(t, s, 1, 2)
}

func TestNoStoreIsCreatedWhereAClusterHasLived(t *testing.T) {
	dir, _ := closed(t)
	path := filepath.Join(dir, storage.StoreFile)
	must(0, os.Remove(path))
	_, err := storage.Open(dir, quiet)
	if damage, _ := errors.AsType[boltfile.Damage](err); damage.Path != path {
		t.Errorf("got %v", err)
	}
}

func TestAGridEngineAccountingFileIsNoSignOfACluster(t *testing.T) {
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, ledger.TextFile), []byte("# Version: 8.1.9\n"), 0o644))
	s, err := storage.Open(dir, quiet)
	if err != nil {
		t.Fatal(err)
	}
	s.Close()
}

func TestAStoreThatIsOlderThanItsAccountingIsNotLoaded(t *testing.T) {
	s := open(t)
	s.Ledger.Append([]*pb.AccountingRecord{{Sequence: 1, Job: 1, Queue: "all.q"}})
	if _, _, err := s.Load(); !errors.Is(err, storage.ErrOlderStore) {
		t.Errorf("got %v", err)
	}
}

func TestALostIndexIsNamedAndCanBeRebuiltOrFetched(t *testing.T) {
	for name, repair := range map[string]func(string, storage.Parts) error{
		"rebuilt": func(dir string, _ storage.Parts) error { _, err := storage.RebuildAccounting(dir); return err },
		"fetched": storage.TakeAccounting,
	} {
		t.Run(name, func(t *testing.T) {
			dir, copied := closed(t)
			path := filepath.Join(dir, ledger.IndexFile)
			must(0, os.Remove(path))
			_, err := storage.Open(dir, quiet)
			if damage, _ := errors.AsType[boltfile.Damage](err); damage.Path != path {
				t.Fatalf("got %v", err)
			}
			must(0, repair(dir, copied))
			s := must(storage.Open(dir, quiet))
			defer s.Close()
			wantJobs(t, s, 1, 2)
		})
	}
}
