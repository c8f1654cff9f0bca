package spool_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"gridiron/execd/spool"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

var self = &pb.User{Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())}

// run does to a folder what a shepherd does, and reports whether the script was there already.
func run(t *testing.T, f spool.Folder, spare spool.Folder, script string, number id.Run) bool {
	t.Helper()
	staged, err := f.Make(spare, []byte(script), self)
	if notes, _ := f.Notes(); notes.Result != nil {
		t.Errorf("run %d begins with a result", number)
	}
	if err == nil && !staged {
		err = f.WriteScript([]byte(script), self)
	}
	content, readErr := os.ReadFile(f.Path(spool.ScriptFile))
	if err := errors.Join(err, readErr, f.SaveResult(&pb.Result{Run: uint64(number)}, nil)); err != nil || string(content) != script {
		t.Fatalf("run %d has the script %q: %v", number, content, err)
	}
	return staged
}

func TestARunFindsNothingOfTheLastInAFolderThatIsReused(t *testing.T) {
	for name, c := range map[string]struct {
		meddle func(script string) error
		next   string
		kept   bool
	}{
		"untouched":      {func(string) error { return nil }, "one", true},
		"another script": {func(string) error { return nil }, "two", false},
		"rewritten": {func(script string) error {
			return errors.Join(os.Chmod(script, 0o700), os.WriteFile(script, []byte("bad"), 0), os.Chmod(script, 0o500))
		}, "one", false},
		"opened to all": {func(script string) error { return os.Chmod(script, 0o555) }, "one", false},
		"linked":        {func(script string) error { return os.Link(script, filepath.Dir(script)+".saved") }, "one", false},
		"another file":  {func(script string) error { return os.WriteFile(script+".extra", nil, 0o600) }, "one", false},
	} {
		root, spares := t.TempDir(), new(spool.Spares)
		first := spool.Of(root, 1)
		run(t, first, "", "one", 1)
		if err := errors.Join(c.meddle(first.Path(spool.ScriptFile)), spares.Retire(first)); err != nil {
			t.Fatal(err)
		}
		if runs, _ := spool.List(root); len(runs) > 0 {
			t.Errorf("%s: the spool still lists %v", name, runs)
		}
		if kept := run(t, spool.Of(root, 2), spares.Take(), c.next, 2); kept != c.kept {
			t.Errorf("%s: the script was kept: %v", name, kept)
		}
	}
}

func TestTheResultOfAnEarlierRunThatAPowerCutBringsBackIsNotTaken(t *testing.T) {
	root := t.TempDir()
	run(t, spool.Of(root, 1), "", "one", 1)
	if err := os.Rename(string(spool.Of(root, 1)), string(spool.Of(root, 2))); err != nil {
		t.Fatal(err)
	}
	if notes, err := spool.Of(root, 2).Notes(); err != nil || notes.Result != nil {
		t.Errorf("got %v, %v", notes, err)
	}
}
