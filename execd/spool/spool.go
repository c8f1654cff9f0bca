// Package spool lays out what a host keeps on disk for each run:
//
//	RUN/script    and the host files of a parallel job, for the job to read
//	RUN/scratch   a link to its scratch folder
//	RUN/result    a pb.Spooled, once it has ended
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

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

const format = 1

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

// Make creates the folder. It fails if the run has been here before.
func (f Folder) Make() error { return os.Mkdir(string(f), 0o711) }

// Stage writes a file that only the user can read and run.
func (f Folder) Stage(name string, content []byte, user *pb.User) error {
	if err := os.WriteFile(f.Path(name), content, 0o500); err != nil {
		return err
	}
	return give(f.Path(name), user)
}

// MakeScratch creates the user's private folder at path or, if something is there already, beside it.
func (f Folder) MakeScratch(path string, user *pb.User) (string, error) {
	err := os.Mkdir(path, 0o700)
	if errors.Is(err, fs.ErrExist) {
		path, err = os.MkdirTemp(filepath.Dir(path), filepath.Base(path)+".")
	}
	if err != nil {
		return "", err
	}
	if err := errors.Join(give(path, user), os.Symlink(path, f.Path("scratch"))); err != nil {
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

// RemoveScratch follows no link that the job has left in there.
func (f Folder) RemoveScratch() error {
	path, err := os.Readlink(f.Path("scratch"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(path), os.Remove(f.Path("scratch")))
}

// SaveResult records how the run ended.
func (f Folder) SaveResult(result *pb.Result) error {
	encoded, err := proto.Marshal(&pb.Spooled{Format: format, Result: result})
	if err != nil {
		return err
	}
	return os.WriteFile(f.Path("result"), encoded, 0o600)
}

// Result reads what SaveResult wrote, if all of it is there.
func (f Folder) Result() (*pb.Result, error) {
	encoded, err := os.ReadFile(f.Path("result"))
	if err != nil {
		return nil, err
	}
	var spooled pb.Spooled
	if err := proto.Unmarshal(encoded, &spooled); err != nil || spooled.Format != format || spooled.Result == nil {
		return nil, fmt.Errorf("%s is cut short, or is not of format %d", f.Path("result"), format)
	}
	return spooled.Result, nil
}

// Remove forgets the run.
func (f Folder) Remove() error { return os.RemoveAll(string(f)) }
