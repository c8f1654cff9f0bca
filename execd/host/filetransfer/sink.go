package filetransfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
)

// defaultUmask is for a job that gives none. It applies only to new files.
const defaultUmask = 0o022

// Locate gives the path that a file goes to, and the stamp of what is there now. If path is a folder, the file
// goes into it under name, unless that folder is the source itself.
func Locate(path, name string, source *pb.Stamp) (string, *pb.Stamp) {
	info, err := os.Stat(path)
	if name != "" && (err == nil && info.IsDir() && !Same(source, stampOf(info)) || err != nil && strings.HasSuffix(path, "/")) {
		path = join(path, name)
		info, err = os.Stat(path)
	}
	if err == nil && info.Mode().IsRegular() {
		info, err = statUncached(path, info)
	}
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return path, nil
	}
	return path, stampOf(info)
}

// contains reports whether the folder has that very file, which shows that both hosts see the same folder.
func contains(folder string, witness *pb.Entry) bool {
	return witness != nil && Same(witness.Stamp, StampAt(join(folder, string(witness.Name))))
}

type Sink struct {
	Run   uint64
	Umask *uint32
	// Durable makes Receive sync everything before it returns.
	Durable bool
	// Exact gives files and folders the modes of their sources, whatever was there and whatever the umask.
	Exact bool
	// Root gives the path for an entry that has no name.
	Root func(*pb.Entry) string
	// Announce, if it is set, is called before each path is made or replaced.
	Announce func(path string, entry *pb.Entry) error
	// Shared is set once an entry's destination has turned out to be its source, on a shared file system.
	Shared bool

	root string
	// file is nil between files, and for a file whose destination is its source.
	file *partFile
	// folders get their modes last, since those may forbid writing.
	folders []createdFolder
	// changed holds the folders that have new entries.
	changed map[string]bool
}

type createdFolder struct {
	path string
	mode fs.FileMode
}

// Receive takes pieces until io.EOF. After any other error, the file that was being written is left as it was before, where possible.
func (s *Sink) Receive(ctx context.Context, next func() (*pb.Piece, error)) error {
	s.changed = map[string]bool{}
	defer func() { s.file.discard() }()
	for {
		piece, err := next()
		if errors.Is(err, io.EOF) {
			return s.finish()
		}
		if err == nil && piece.GetEntry() != nil {
			err = s.begin(ctx, piece.Entry)
		}
		if err == nil && s.file != nil {
			err = s.file.write(piece.GetData())
		}
		if err != nil {
			return err
		}
	}
}

func (s *Sink) begin(ctx context.Context, entry *pb.Entry) error {
	if err := s.endFile(); err != nil {
		return err
	}
	if len(entry.Name) == 0 {
		s.root = s.Root(entry)
	} else if s.root == "" || !filepath.IsLocal(string(entry.Name)) {
		return fmt.Errorf("%q lies outside the folder", entry.Name)
	}
	path, mode := join(s.root, string(entry.Name)), fs.FileMode(entry.Mode)
	old, err := os.Stat(path)
	if Same(entry.Stamp, StampAt(path)) || err == nil && Same(entry.Stamp, stampOf(old)) {
		s.Shared = true
		return nil
	} else if err == nil && mode.IsDir() && old.IsDir() {
		return s.reopen(path, entry)
	}
	if s.Announce != nil {
		if err := s.Announce(path, entry); err != nil {
			return err
		}
	}
	switch {
	case mode.IsDir():
		s.folders, s.changed[parentOf(path)] = append(s.folders, createdFolder{path, s.modeFor(entry, nil)}), true
		return os.Mkdir(path, 0o700)
	case mode&fs.ModeSymlink != 0:
		s.changed[parentOf(path)] = true
		_ = syscall.Unlink(path) // if this fails, Symlink reports it
		return os.Symlink(string(entry.LinkTarget), path)
	}
	s.file, err = newPartFile(ctx, path, entry, s.modeFor(entry, old), s.Run, s.Durable)
	return err
}

// reopen prepares an existing folder for new entries and a new mode, if modes are to be exact. A folder behind a link is left alone.
func (s *Sink) reopen(path string, entry *pb.Entry) error {
	old, err := os.Lstat(path)
	if !s.Exact || err != nil || !old.IsDir() {
		return nil //nolint:nilerr // a later write into the folder reports the error
	}
	s.folders = append(s.folders, createdFolder{path, s.modeFor(entry, nil)})
	return os.Chmod(path, old.Mode()|0o700)
}

// modeFor gives a new file its source's mode. A file that is replaced keeps its own, within the job's umask if there is one.
func (s *Sink) modeFor(entry *pb.Entry, old fs.FileInfo) fs.FileMode {
	mode, umask := fs.FileMode(entry.Mode).Perm(), fs.FileMode(defaultUmask)
	if s.Exact {
		return mode
	} else if old != nil {
		mode, umask = old.Mode().Perm()|mode&0o100, 0
	}
	if s.Umask != nil {
		umask = fs.FileMode(*s.Umask)
	}
	return mode &^ umask
}

func (s *Sink) endFile() error {
	file := s.file
	if file == nil {
		return nil
	}
	// An empty file has nothing to lose, and standard error is usually empty, so its folder is not synced.
	if file.written > 0 {
		s.changed[parentOf(file.path)] = true
	}
	if err := file.commit(); err != nil {
		return err
	}
	s.file = nil
	return nil
}

func (s *Sink) finish() error {
	if err := s.endFile(); err != nil {
		return err
	}
	for _, folder := range slices.Backward(s.folders) {
		if info, err := os.Stat(folder.path); err == nil {
			_ = os.Chmod(folder.path, folder.mode|info.Mode()&fs.ModeSetgid) // some file systems have no modes
		}
	}
	if !s.Durable {
		return nil
	}
	for folder := range s.changed {
		// A folder may be writable and not readable, and some file systems cannot sync one.
		if err := hostfs.Sync(folder); err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EINVAL) {
			return err
		}
	}
	return nil
}

func parentOf(path string) string {
	parent, _ := filepath.Split(strings.TrimRight(path, "/"))
	return parent
}
