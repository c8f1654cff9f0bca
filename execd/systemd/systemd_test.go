package systemd

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestTheLastWordOnRemoveIPC(t *testing.T) {
	logind := Logind(t.TempDir())
	write := func(name, text string) func() error {
		return func() error {
			return errors.Join(os.MkdirAll(filepath.Dir(logind.path(name)), 0o755), os.WriteFile(logind.path(name), []byte(text), 0o644))
		}
	}
	const main, early, late = "etc/systemd/logind.conf", "etc/systemd/logind.conf.d/10-site.conf", "usr/lib/systemd/logind.conf.d/90-site.conf"
	for i, step := range []struct {
		change  func() error
		removes bool
		file    string
	}{
		{write(main, "[Login]\n#RemoveIPC=no\n"), true, ""},
		{write(main, "[Login]\n RemoveIPC = Off \n"), false, main},
		{write(early, "[Login]\nRemoveIPC=yes"), true, early},
		{logind.KeepIPC, false, dropIn},
		{write("etc/systemd/logind.conf.d/"+filepath.Base(dropIn), ""), true, early},
		{write(late, "[Login]\nRemoveIPC=no\nRemoveIPC=1\n"), true, late},
	} {
		if err := step.change(); err != nil {
			t.Fatal(err)
		}
		if removes, file := logind.RemovesIPC(); removes != step.removes || logind.path(step.file) != filepath.Clean(file) && step.file+file != "" {
			t.Errorf("step %d: %v by %q, want %v by %q", i, removes, file, step.removes, step.file)
		}
	}
}
