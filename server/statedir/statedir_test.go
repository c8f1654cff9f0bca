package statedir

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/server/authority"
	"gridiron/server/engine"
	"gridiron/server/ledger"
	"gridiron/server/storage"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newCluster makes the folder of a lone server that has started once, and a backup of it.
func newCluster(t *testing.T) (dir string, backup []byte) {
	dir = t.TempDir()
	var file bytes.Buffer
	must(0, withStorage(dir, func(disk *storage.Storage) error {
		loaded, _, err := disk.Load()
		e := engine.Engine{Head: must(Head("head"))}
		e.Load(must(loaded, err), 0, time.Now())
		must(0, disk.Commit(e.Next().Commit))
		header := &pb.CopyHeader{Taken: timestamppb.Now(), Authority: must(must(authority.Open(filepath.Join(dir, storage.AuthorityFile))).File())}
		return storage.WriteBackup(&file, func(yield func(*pb.CopyPart, error) bool) {
			yield(&pb.CopyPart{Header: header}, nil)
			must(0, disk.Copy(0, func(part *pb.CopyPart) error { yield(part, nil); return nil }))
		})
	}))
	return dir, file.Bytes()
}

func start(t *testing.T, dir string) error {
	disk, _, err := Open(t.Context(), dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	return disk.Close()
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got %v, want %q", err, word)
		}
	}
}

func TestEachDamagedFileIsNamedWithTheStepToTake(t *testing.T) {
	for name, step := range map[string]string{
		storage.StoreFile: "run `gridiron restore`", storage.AuthorityFile: "`gridiron repair --new-authority`", ledger.IndexFile: "run `gridiron repair`",
	} {
		dir, _ := newCluster(t)
		must(0, start(t, dir))
		must(0, os.WriteFile(filepath.Join(dir, name), []byte("junk"), 0o600))
		wantError(t, start(t, dir), name+" is damaged", step)
	}
}

func TestRepairChangesOnlyWhatIsWrong(t *testing.T) {
	dir, _ := newCluster(t)
	repair := Repair{Host: "head", StateDir: dir}
	if done := must(repair.Run(t.Context())); done != (Repaired{}) {
		t.Errorf("in a sound folder it did %+v", done)
	}
	repair.NewAuthority = true
	_, err := repair.Run(t.Context())
	wantError(t, err, "is sound, so it stays")

	must(0, os.Remove(filepath.Join(dir, storage.AuthorityFile)))
	must(0, os.WriteFile(filepath.Join(dir, ledger.IndexFile), []byte("junk"), 0o600))
	if done := must(repair.Run(t.Context())); !done.Authority || done.Rebuilt == nil || done.Store != nil {
		t.Errorf("it did %+v", done)
	}
	must(0, start(t, dir))
}

func TestARestoreNeedsAVacantFolderAndAWholeBackup(t *testing.T) {
	occupied, backup := newCluster(t)
	restore := func(dir string, backup []byte) error {
		_, err := Recovery{Host: "head", StateDir: dir}.Restore(t.Context(), bytes.NewReader(backup))
		return err
	}
	wantError(t, restore(occupied, backup), "has a server's files already", storage.StoreFile)

	dir := t.TempDir()
	wantError(t, restore(dir, backup[:len(backup)-1]), "damaged or cut short")
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("a failed restore has left %v", left)
	}
	must(0, restore(dir, backup))
	must(0, start(t, dir))
}

func TestOnlyOneOfSeveralServersCanGoAlone(t *testing.T) {
	lone, _ := newCluster(t)
	for dir, words := range map[string]string{lone: "is not one of several", t.TempDir(): "has no server's files"} {
		_, err := Recovery{Host: "head", StateDir: dir}.GoAlone()
		wantError(t, err, words)
	}
}
