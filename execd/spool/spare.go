package spool

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/proto/pb"
)

// Making and removing a folder and two files was a fifth of what a short task cost. So
// the folder of a run that has left nothing else is renamed, and is the next run's.

const (
	// ScriptFile is the job's script, in its run's folder.
	ScriptFile = "script"

	sparePrefix  = ".spare-"
	spareTimeout = 5 * time.Second
	// formatSize is what the format takes up at the start of the notes.
	formatSize = 2
)

// Spares are the folders that wait for another run. They are safe for concurrent use.
type Spares struct {
	mu   sync.Mutex
	kept []spare // the oldest first
}

type spare struct {
	Folder
	since time.Time
}

// Retire forgets a run, and keeps its folder if that can be used again.
func (s *Spares) Retire(f Folder) error {
	renamed := Folder(filepath.Join(filepath.Dir(string(f)), sparePrefix+rand.Text()))
	if !f.reusable() || os.Truncate(f.Path(notesFile), formatSize) != nil || syscall.Rename(string(f), string(renamed)) != nil {
		return f.Remove()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept = append(s.kept, spare{renamed, time.Now()})
	return nil
}

func (f Folder) reusable() bool {
	dir, err := os.OpenFile(string(f), os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer dir.Close()
	if info, err := dir.Stat(); err != nil || info.Mode().Perm()&0o001 == 0 {
		return false // the folder is restricted, and would shut out the next run's owner
	}
	names, _ := dir.Readdirnames(3)
	return !slices.ContainsFunc(names, func(name string) bool { return name != notesFile && name != ScriptFile })
}

// Take hands out a spare folder, or "" if there is none.
func (s *Spares) Take() (f Folder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.kept) - 1; last >= 0 {
		f, s.kept = s.kept[last].Folder, s.kept[:last]
	}
	return f
}

// Prune makes the spool if it is missing, and removes the spare folders that have lain unused. That
// includes an earlier daemon's, and those that were handed to runs that never used them.
func (s *Spares) Prune(spool string) (err error) {
	s.mu.Lock()
	s.kept = slices.DeleteFunc(s.kept, func(old spare) bool { return time.Since(old.since) > spareTimeout })
	s.mu.Unlock()
	_ = os.Mkdir(spool, folderMode) // in case somebody has removed it
	entries, _ := os.ReadDir(spool) // a spool that cannot be read is reported as a fault of the host
	for _, entry := range entries {
		var stat unix.Stat_t
		if path := filepath.Join(spool, entry.Name()); strings.HasPrefix(entry.Name(), sparePrefix) &&
			unix.Lstat(path, &stat) == nil && time.Since(time.Unix(stat.Ctim.Unix())).Abs() > 2*spareTimeout {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// Make creates the folder, out of a spare if there is one, and fails if the run has been here before.
// It reports whether the script is there already.
func (f Folder) Make(spare Folder, script []byte, user *pb.User) (staged bool, err error) {
	if spare == "" || unix.Renameat2(unix.AT_FDCWD, string(spare), unix.AT_FDCWD, string(f), unix.RENAME_NOREPLACE) != nil {
		return false, os.Mkdir(string(f), folderMode)
	}
	if script != nil && f.hasScript(script, user) {
		return true, nil
	}
	if err := syscall.Unlink(f.Path(ScriptFile)); err != nil && !errors.Is(err, syscall.ENOENT) {
		return false, &os.PathError{Op: "remove", Path: f.Path(ScriptFile), Err: err}
	}
	return false, nil
}

// hasScript reports whether the folder holds exactly this script. It checks everything, since the file has been a user's.
func (f Folder) hasScript(script []byte, user *pb.User) bool {
	fd, err := unix.Open(f.Path(ScriptFile), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOATIME, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Uid != user.Uid || stat.Mode != unix.S_IFREG|scriptMode || stat.Nlink != 1 || stat.Size != int64(len(script)) {
		return false
	}
	content := make([]byte, len(script))
	n, _ := unix.Read(fd, content)
	return bytes.Equal(content[:max(n, 0)], script)
}
