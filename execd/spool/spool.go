// Package spool lays out what a host keeps on disk for each run:
//
//	RUN/script    and the host files of a parallel job, for the job to read
//	RUN/notes     a pb.Spooled: where its scratch folder and cgroup are, and later how it ended
//	RUN/manifest  a pb.Manifest, if it has files to move
//	RUN/output    and RUN/error: the streams that are to be delivered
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
	folderMode = 0o711
)

// MinFreeSpace is a size that a healthy spool has room for. If a larger script does not fit, that is its job's fault.
const MinFreeSpace = 64 << 10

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

// Restore makes the folder again, and the spool, if they have been removed.
func (f Folder) Restore() error { return os.MkdirAll(string(f), folderMode) }

// ScriptIsTruncated reports whether the script has become shorter than that size. A shell takes that for its end.
func (f Folder) ScriptIsTruncated(size int) bool {
	info, err := os.Lstat(f.Path(ScriptFile))
	return err == nil && info.Size() < int64(size)
}

// WriteScript writes the script, which only the user can read and run.
func (f Folder) WriteScript(script []byte, user *pb.User) error {
	if err := os.WriteFile(f.Path(ScriptFile), script, scriptMode); err != nil {
		return err
	}
	return chown(f.Path(ScriptFile), user)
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
	if err := errors.Join(chown(path, user), appendNotes(f.Path(notesFile), &pb.Spooled{Format: format, Scratch: []byte(path), Cgroup: []byte(cgroup)})); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return path, nil
}

func chown(path string, user *pb.User) error {
	if os.Getuid() != 0 {
		return nil
	}
	return os.Lchown(path, int(user.Uid), int(user.Gid))
}

// SaveResult records how the run ended, once its scratch folder is gone. The manifest may be nil.
func (f Folder) SaveResult(result *pb.Result, manifest *pb.Manifest) error {
	return appendNotes(f.Path(notesFile), endOf(result, manifest)...)
}

// endOf puts the result last, so that notes which have one are whole.
func endOf(result *pb.Result, manifest *pb.Manifest) []*pb.Spooled {
	return []*pb.Spooled{{Format: format, Manifest: manifest}, {Result: result}}
}

// appendNotes relies on it that encoded messages which follow each other read as one.
func appendNotes(path string, parts ...*pb.Spooled) (err error) {
	var encoded []byte
	for _, part := range parts {
		if encoded, err = (proto.MarshalOptions{}).MarshalAppend(encoded, part); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o600) // or Go sets and clears it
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
		notes.Result, notes.Manifest = nil, nil
	}
	if notes.Result != nil && Of(filepath.Dir(string(f)), id.Run(notes.Result.Run)) != f {
		notes = &pb.Spooled{Format: notes.Format} // a power cut has brought back what the folder held before
	}
	if notes.Format > format {
		return nil, newerFormatError{f.Path(notesFile), notes.Format}
	}
	return notes, nil
}

type newerFormatError struct {
	path   string
	format uint32
}

func (l newerFormatError) Error() string {
	return fmt.Sprintf("%s has format %d, and this release reads format %d", l.path, l.format, format)
}

// CheckFormats refuses a spool that a later release has written to. Its runs would be taken for lost.
func CheckFormats(spool string) error {
	runs, err := List(spool)
	for _, run := range runs {
		_, notesErr := Of(spool, run).Notes()
		_, manifestErr := Of(spool, run).Manifest()
		if later, found := errors.AsType[newerFormatError](errors.Join(notesErr, manifestErr)); found {
			return later
		}
	}
	return err
}

// Remove forgets the run.
func (f Folder) Remove() error { return os.RemoveAll(string(f)) }
