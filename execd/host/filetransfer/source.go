package filetransfer

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
)

// pieceSize and the connection's window bound the memory that a transfer takes.
const pieceSize = 256 << 10

func stampOf(info fs.FileInfo) *pb.Stamp {
	return &pb.Stamp{Inode: info.Sys().(*syscall.Stat_t).Ino, Size: uint64(info.Size()), Modified: timestamppb.New(info.ModTime())}
}

// StampAt gives the stamp of what is at the path, or nil. It does not follow a link.
func StampAt(path string) *pb.Stamp {
	info, err := os.Lstat(path)
	if err == nil && info.Mode().IsRegular() {
		info, err = statUncached(path, info)
	}
	if err != nil {
		return nil
	}
	return stampOf(info)
}

// statUncached opens the file, which makes NFS ask its server and not its cache.
func statUncached(path string, cached fs.FileInfo) (fs.FileInfo, error) {
	file, info, err := open(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrPermission) {
		return cached, nil
	} else if err != nil {
		return nil, err
	}
	return info, file.Close()
}

// Same reports whether two stamps are of one file, unchanged.
func Same(a, b *pb.Stamp) bool { return a != nil && proto.Equal(a, b) }

// Expand gives the path if something is there, and else what the pattern matches, as in a shell.
func Expand(path, pattern string) ([]string, error) {
	_, err := os.Stat(path)
	if err == nil {
		return []string{path}, nil
	}
	matches, _ := filepath.Glob(pattern) // a malformed one matches nothing
	matches = slices.DeleteFunc(matches, func(match string) bool { return strings.Count(match, "/.") > strings.Count(pattern, "/.") })
	if len(matches) == 0 {
		return nil, err
	}
	return matches, nil
}

// Source is a file, or a folder and all below it, parents first.
type Source struct {
	Path    string
	Entries []*pb.Entry
}

// List lists a file or a folder. It follows a link at the path itself, and keeps the links below it as links.
// Pipes, sockets and devices below it hold no data, and are left out.
func List(path string) (*Source, error) {
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		err = openError(path, "it is neither a file nor a folder")
	}
	if err != nil {
		return nil, err
	}
	s := &Source{Path: path}
	return s, s.add("", info)
}

func (s *Source) add(name string, info fs.FileInfo) error {
	path := join(s.Path, name)
	entry := &pb.Entry{Name: []byte(name), Mode: uint32(info.Mode()), Stamp: stampOf(info)}
	switch {
	case info.Mode().IsRegular():
		// Even a file that looks empty is opened, so that an unreadable one is not sent as empty.
		file, info, err := open(path, os.O_RDONLY)
		if err != nil {
			return err
		}
		entry.Stamp, s.Entries = stampOf(info), append(s.Entries, entry)
		return file.Close()
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		entry.LinkTarget, s.Entries = []byte(target), append(s.Entries, entry)
		return err
	case !info.IsDir():
		return nil
	}
	s.Entries = append(s.Entries, entry)
	folder, _, err := open(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	children, err := folder.Readdir(0)
	err = errors.Join(err, folder.Close())
	for i := 0; i < len(children) && err == nil; i++ {
		err = s.add(filepath.Join(name, children[i].Name()), children[i])
	}
	return err
}

// Witness gives some file below a folder, or nil. A receiver that finds the same file shares the folder.
func (s *Source) Witness() *pb.Entry {
	if i := slices.IndexFunc(s.Entries, func(entry *pb.Entry) bool { return !fs.FileMode(entry.Mode).IsDir() }); i > 0 {
		return s.Entries[i]
	}
	return nil
}

// Send reads every entry, and passes it to send in pieces.
func (s *Source) Send(send func(*pb.Piece) error) error {
	for _, entry := range s.Entries {
		if err := send(&pb.Piece{Entry: entry}); err != nil {
			return err
		}
		if fs.FileMode(entry.Mode).IsRegular() && entry.Stamp.Size > 0 {
			if err := sendFile(join(s.Path, string(entry.Name)), 0, send); err != nil {
				return err
			}
		}
	}
	return nil
}

// sendFile sends a regular file from an offset on. It stops at the size that the file has now, however fast that grows.
func sendFile(path string, offset uint64, send func(*pb.Piece) error) error {
	file, info, err := open(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	if !info.Mode().IsRegular() {
		return openError(path, "it is not a file that can be read back")
	}
	for size := uint64(info.Size()); offset < size; {
		data := make([]byte, min(size-offset, pieceSize))
		n, err := file.ReadAt(data, int64(offset))
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if n == 0 {
			return nil // the file has shrunk
		}
		if err := send(&pb.Piece{Data: data[:n]}); err != nil {
			return err
		}
		offset += uint64(n)
	}
	return nil
}

// Sync puts every entry on the disk.
func (s *Source) Sync() error {
	errs := []error{hostfs.Sync(parentOf(s.Path))}
	for _, entry := range s.Entries {
		if fs.FileMode(entry.Mode)&fs.ModeSymlink == 0 {
			errs = append(errs, hostfs.Sync(join(s.Path, string(entry.Name))))
		}
	}
	return errors.Join(errs...)
}

// Remove removes what was listed and has not changed since. If the path is a link, only the link is removed.
func (s *Source) Remove() {
	if info, err := os.Lstat(strings.TrimRight(s.Path, "/")); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		_ = os.Remove(strings.TrimRight(s.Path, "/"))
		return
	}
	for _, entry := range slices.Backward(s.Entries) {
		RemoveUnchanged(join(s.Path, string(entry.Name)), entry.Stamp)
	}
}

// RemoveUnchanged removes a folder if it is empty, and anything else if it still has the stamp. It ignores failures.
func RemoveUnchanged(path string, stamp *pb.Stamp) {
	if syscall.Rmdir(path) != nil && Same(stamp, StampAt(path)) {
		_ = syscall.Unlink(path)
	}
}
