package store

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	"gridiron/proto/pb"
)

// addUpgrade raises the present format until the test ends.
func addUpgrade(t *testing.T, step func(*writer)) {
	before := upgrades
	upgrades = append(slices.Clone(upgrades), step)
	t.Cleanup(func() { upgrades = before })
}

func open(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func TestAnUpgradeStepRunsOnceOnAFileAndOnACopy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "server.db")
	old := open(t, path)
	var parts []*pb.CopyPart
	_, err := old.Dump(func(part *pb.CopyPart) error { parts = append(parts, part); return nil })
	if err := errors.Join(err, old.Close()); err != nil {
		t.Fatal(err)
	}

	runs := 0
	addUpgrade(t, func(w *writer) {
		runs++
		w.put(blobsBucket, []byte("key"), []byte("converted"))
	})
	open(t, path).Close()
	// The second opening also checks the sums that the step has left.
	if content, _ := open(t, path).Blob([]byte("key")); string(content) != "converted" || runs != 1 {
		t.Errorf("after %d runs of the step, the file has %q", runs, content)
	}

	fresh := open(t, path+".fresh")
	err = fresh.Replace(func(yield func(*pb.CopyPart, error) bool) {
		for _, part := range parts {
			yield(part, nil)
		}
	})
	if content, _ := fresh.Blob([]byte("key")); err != nil || string(content) != "converted" || runs != 2 {
		t.Errorf("after %d runs of the step, the copy has %q: %v", runs, content, err)
	}
}

func TestAnUpgradeThatFailsLeavesTheFileAsItWas(t *testing.T) {
	path, failure := filepath.Join(t.TempDir(), "server.db"), errors.New("cannot convert")
	open(t, path).Close()
	t.Run("later release", func(t *testing.T) {
		addUpgrade(t, func(w *writer) {
			w.put(blobsBucket, []byte("key"), []byte("converted"))
			w.fail(failure)
		})
		if _, err := Open(path); !errors.Is(err, failure) {
			t.Errorf("got %v", err)
		}
	})
	if _, err := open(t, path).Blob([]byte("key")); !errors.Is(err, ErrNoBlob) {
		t.Errorf("got %v", err)
	}
}
