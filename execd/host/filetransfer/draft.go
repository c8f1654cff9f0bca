package filetransfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"gridiron/proto/pb"
)

// syncEvery keeps the last sync of a large file from looking like a stall.
const syncEvery = 64 << 20

// draft is one file on its way to the disk. Where it can, it is written beside its path and takes that at the end.
type draft struct {
	*os.File
	path     string
	modified time.Time
	// beside is set if File is not yet at path, and special if it is a pipe or /dev/null.
	beside, special, durable bool
	written                  int64
	// While repeating, all that has come so far lies in the file already, from repeatAt on.
	repeating bool
	repeatAt  int64
	release   func() bool
}

func newDraft(ctx context.Context, path string, entry *pb.Entry, mode fs.FileMode, run uint64) (*draft, error) {
	d := &draft{path: followLinks(path), modified: entry.Stamp.GetModified().AsTime()}
	old, _ := os.Stat(path)
	var err error
	switch {
	case old != nil && old.IsDir():
		err = syscall.EISDIR
	case old != nil && !old.Mode().IsRegular():
		err = d.openSpecial()
	case entry.AppendAt != nil:
		d.repeating, d.repeatAt, d.modified = true, int64(*entry.AppendAt), time.Time{}
		d.File, _, err = open(d.path, os.O_RDWR|os.O_APPEND|os.O_CREATE)
	default:
		err = d.openToReplace(old, entry, run)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if !d.special {
		_ = d.Chmod(mode) // the file may be somebody else's, and some file systems have no modes
	}
	// A pipe whose reader has stopped must not hold the writer for ever.
	d.release = context.AfterFunc(ctx, func() { _ = d.SetWriteDeadline(time.Now()) })
	return d, nil
}

// followLinks gives the path that a chain of links ends at, even if nothing is there yet.
func followLinks(path string) string {
	const mostLinks = 40
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = parentOf(path) + target
		}
		path = target
	}
	return path
}

// openSpecial takes no device but the one: /dev/tty, for one, would be the daemon's own terminal.
func (d *draft) openSpecial() error {
	file, info, err := open(d.path, os.O_WRONLY)
	if err != nil {
		return err
	}
	if null, _ := os.Stat(os.DevNull); info.Mode()&fs.ModeNamedPipe == 0 && !os.SameFile(info, null) {
		return errors.Join(errors.New("it is a device"), file.Close())
	}
	d.File, d.special = file, true
	return nil
}

func (d *draft) openToReplace(old fs.FileInfo, entry *pb.Entry, run uint64) (err error) {
	var was *syscall.Stat_t
	if old != nil {
		// A file that has been made read-only is meant to stay, unless it is the copy of one that is so too.
		if d.File, _, err = open(d.path, os.O_WRONLY); err != nil && entry.Mode&0o200 != 0 {
			return err
		}
		// Emptying a file that may be the source, changed since it was listed, would lose it.
		if was = old.Sys().(*syscall.Stat_t); d.File != nil && was.Ino == entry.Stamp.GetInode() {
			_, d.File = d.Close(), nil
		}
		// A new file could not have another owner, nor be at the old one's other names.
		if d.File != nil && (was.Nlink > 1 || int(was.Uid) != os.Geteuid()) {
			return d.empty()
		}
	}
	// The name is the same at every try, so that crashes leave no more than one behind.
	name := fmt.Sprintf("%s.gridiron-%d.part", parentOf(d.path), run)
	_ = syscall.Unlink(name)
	file, _, err := open(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if errors.Is(err, fs.ErrPermission) && d.File != nil {
		return d.empty()
	}
	if d.File != nil {
		_ = d.Close()
	}
	if d.File, d.beside = file, true; err == nil && was != nil {
		_ = file.Chown(-1, int(was.Gid)) // the user may have left that group
	}
	return err
}

func (d *draft) empty() error {
	err := d.Truncate(0)
	if err != nil {
		_ = d.Close()
	}
	return err
}

func (d *draft) write(data []byte) (err error) {
	if d.repeating {
		if data, err = d.skipRepeated(data); err != nil {
			return d.blame(err)
		}
	}
	before := d.written
	n, err := d.Write(data)
	if d.written += int64(n); err == nil && d.written/syncEvery > before/syncEvery {
		err = d.sync()
	}
	return d.blame(err)
}

// skipRepeated gives what an earlier try has not added yet.
func (d *draft) skipRepeated(data []byte) ([]byte, error) {
	there := make([]byte, len(data))
	n, err := d.ReadAt(there, d.repeatAt+d.written)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.Equal(there[:n], data[:n]) {
		d.written, d.repeating = d.written+int64(n), n == len(data)
		return data[n:], nil
	}
	// Somebody else has written there, and only happened to begin alike.
	d.repeating = false
	_, err = io.Copy(d.File, io.NewSectionReader(d.File, d.repeatAt, d.written))
	return data, err
}

func (d *draft) sync() error {
	if !d.durable || d.special || d.written == 0 {
		return nil
	}
	return d.Sync()
}

func (d *draft) commit() error {
	d.release()
	if err := errors.Join(d.sync(), d.Close()); err != nil {
		return d.blame(err)
	}
	if !d.special {
		_ = os.Chtimes(d.Name(), time.Time{}, d.modified) // only its owner may
	}
	if !d.beside {
		return nil
	}
	return d.blame(os.Rename(d.Name(), d.path))
}

func (d *draft) discard() {
	if d == nil {
		return
	}
	d.release()
	if _ = d.Close(); d.beside {
		_ = os.Remove(d.Name())
	}
}

// blame names the path that the user knows.
func (d *draft) blame(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return &fs.PathError{Op: "write", Path: d.path, Err: errno}
	}
	return err
}
