package client_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"gridiron/client"
)

func TestAJobsFolderKeepsNoLinkButTheHomeFolder(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err := errors.Join(err, os.MkdirAll(top+"/export/ann/work", 0o700), os.Mkdir(top+"/export/anna", 0o700),
		os.Symlink("export/ann", top+"/home"), os.Symlink("export/anna", top+"/shortcut")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", top+"/home")
	for _, c := range []struct{ from, dir, want string }{
		{"/home/work", "", "/home/work"},
		{"/export/ann", "work", "/home/work"},
		{"/home", "..", "/export"},
		{"/shortcut", "", "/export/anna"},
		{"/home", top + "/shortcut", "/shortcut"},
	} {
		t.Chdir(top + c.from)
		request, err := client.Spec{Command: []string{"true"}, Dir: c.dir}.Request()
		if got := string(request.GetSpec().GetFiles().GetDirectory()); err != nil || got != top+c.want {
			t.Errorf("%q from %s: got %s, want %s: %v", c.dir, c.from, got, top+c.want, err)
		}
	}
}
