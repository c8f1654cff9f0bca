// Package spool lays out what a host keeps on disk for each run:
//
//	RUN/script    and the host files of a parallel job, for the job to read
//	RUN/notes     a pb.Spooled: where its scratch folder and cgroup are, and later how it ended
//
// The folder is root's. Nothing is synced: what a power cut takes is reported as lost with the host.
package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

const (
	format     = 1
	notesFile  = "notes"
	scriptMode = 0o500
)

// ModestScript is a size that a healthy spool has room for. If a larger script does not fit, that is its job's fault.
const ModestScript = 64 << 10

// Folder is one run's.
type Folder string

// Of names a run's folder.
func Of(spool string, run id.Run) Folder {
	return Folder(filepath.Join(spool, strconv.FormatUint(uint64(run), 10)))
}

// List gives the runs that have a folder.
func List(spool string) ([]id.Run, error) {
	entries, err := os.ReadDir(spool)
	var runs []id.Run
	for _, entry := range entries {
		if number, err := strconv.ParseUint(entry.Name(), 10, 64); err == nil {
			runs = append(runs, id.Run(number))
		}
	}
	return runs, err
}

// Path names a file in the folder.
func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Stage writes a file that only the user can read and run.
func (f Folder) Stage(name string, content []byte, user *pb.User) error {
	if err := os.WriteFile(f.Path(name), content, scriptMode); err != nil {
		return err
	}
	return give(f.Path(name), user)
}

// Publish writes a file that anybody can read. The owner cannot change it, so a hook may trust it.
// It is not read-only, or so would be the copy that a script makes, and the next cp would fail.
func (f Folder) Publish(name string, content []byte) error {
	return os.WriteFile(f.Path(name), content, 0o644)
}

// MakeScratch creates the user's private folder at path or, if something is there already, beside it.
// It notes that and the run's cgroup, which are what a lost run leaves behind.
func (f Folder) MakeScratch(path string, user *pb.User, cgroup string) (string, error) {
	err := os.Mkdir(path, 0o700)
	if errors.Is(err, fs.ErrExist) {
		path, err = os.MkdirTemp(filepath.Dir(path), filepath.Base(path)+".")
	}
	if err != nil {
		return "", err
	}
	if err := errors.Join(give(path, user), f.note(&pb.Spooled{Format: format, Scratch: []byte(path), Cgroup: []byte(cgroup)})); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return path, nil
}

func give(path string, user *pb.User) error {
	if os.Getuid() != 0 {
		return nil
	}
	return os.Lchown(path, int(user.Uid), int(user.Gid))
}

// SaveResult records how the run ended, once its scratch folder is gone.
func (f Folder) SaveResult(result *pb.Result) error {
	return f.note(&pb.Spooled{Format: format, Result: result})
}

// note appends, since encoded messages that follow each other read as one.
func (f Folder) note(news *pb.Spooled) error {
	encoded, err := proto.Marshal(news)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(f.Path(notesFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o600) // or Go sets and clears it
	if err != nil {
		return err
	}
	_, err = file.Write(encoded)
	return errors.Join(err, file.Close())
}

// Notes gives what a shepherd has left. Of a file that was cut short, the result is left out.
func (f Folder) Notes() (*pb.Spooled, error) {
	notes := new(pb.Spooled)
	encoded, err := os.ReadFile(f.Path(notesFile))
	if err != nil || len(encoded) == 0 {
		return notes, nil //nolint:nilerr // the shepherd did not get so far
	}
	if proto.Unmarshal(encoded, notes) != nil {
		notes.Result = nil
	}
	if notes.Result != nil && Of(filepath.Dir(string(f)), id.Run(notes.Result.Run)) != f {
		notes.Result, notes.Scratch, notes.Cgroup = nil, nil, nil // a power cut has brought back what the folder held before
	}
	if notes.Format > format {
		return nil, laterFormat{f.Path(notesFile), notes.Format}
	}
	return notes, nil
}

type laterFormat struct {
	path   string
	format uint32
}

func (l laterFormat) Error() string {
	return fmt.Sprintf("%s has format %d, and this release reads format %d", l.path, l.format, format)
}

// CheckFormats refuses a spool that a later release has written to. Its runs would be taken for lost.
func CheckFormats(spool string) error {
	runs, err := List(spool)
	for _, run := range runs {
		_, notesErr := Of(spool, run).Notes()
		_, manifestErr := Of(spool, run).Manifest()
		if later, found := errors.AsType[laterFormat](errors.Join(notesErr, manifestErr)); found {
			return later
		}
	}
	return err
}

// Remove forgets the run.
func (f Folder) Remove() error { return os.RemoveAll(string(f)) }
