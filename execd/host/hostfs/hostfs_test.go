package hostfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestAFailedReplacementLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "file")
	check(t, ReplaceFile(path, []byte("old")))
	err := ReplaceFileWith(path, func(file io.Writer) error {
		_, _ = io.WriteString(file, "half")
		return syscall.ENOSPC
	})
	content, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(dir)
	if !errors.Is(err, syscall.ENOSPC) || string(content) != "old" || len(entries) != 1 {
		t.Errorf("got %v, and %q among %v", err, content, entries)
	}
	if info, _ := os.Stat(path); info.Mode() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestASocketOutlivesItsDaemonAndIsNotTakenFromALivingOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run", "s")
	first, err := ListenLocal(path)
	check(t, err)
	if _, err := ListenLocal(path); err == nil {
		t.Error("a second daemon has taken the socket")
	}
	check(t, first.Close())
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o666 {
		t.Fatalf("after the daemon's end: %v, %v", info, err)
	}
	second, err := ListenLocal(path)
	check(t, err)
	check(t, second.Close())
}

func TestCommandsFindTheDialectBesideTheirSocket(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(SocketVariable, filepath.Join(dir, ServerSocket))
	if got := Dialect(); got != "" {
		t.Errorf("got %q before any was published", got)
	}
	check(t, PublishDialect(dir, "sge"), PublishDialect(dir, "torque"))
	if got := Dialect(); got != "torque" {
		t.Errorf("got %q", got)
	}
}

func TestAFolderIsPrivateOnlyIfNobodyElseCanWriteToIt(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(dir+"/own", 0o700), os.Mkdir(dir+"/open", 0o700), os.Chmod(dir+"/open", 0o770), os.Symlink("own", dir+"/link"))
	for name, want := range map[string]bool{"own": true, "open": false, "link": false, "missing": false} {
		if err := CheckPrivate(filepath.Join(dir, name)); (err == nil) != want {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOnlyOneThreadTakesOnAUsersRights(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("it needs root")
	}
	const uid, gid = 61001, 61002
	dir := t.TempDir()
	check(t, os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o777), os.WriteFile(dir+"/secret", nil, 0o640))
	read := func() error { _, err := os.ReadFile(dir + "/secret"); return err }
	check(t, AsUser(uid, []uint32{gid}, func() error {
		if err := read(); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("the user reads root's file: %v", err)
		}
		elsewhere := make(chan error)
		go func() { elsewhere <- read() }()
		return errors.Join(<-elsewhere, os.WriteFile(dir+"/made", nil, 0o600))
	}))
	var made syscall.Stat_t
	check(t, read(), syscall.Stat(dir+"/made", &made))
	if made.Uid != uid || made.Gid != gid {
		t.Errorf("the new file belongs to %d:%d", made.Uid, made.Gid)
	}
}
