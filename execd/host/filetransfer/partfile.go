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

// partFile is a file that is being received. Where possible it is written under a temporary name, and renamed when it is complete.
type partFile struct {
	*os.File
	path     string
	modified time.Time
	// temporary is set if File is not yet at path, and special if it is a pipe or /dev/null.
	temporary, special, durable bool
	written                     int64
	// resuming is set while all that has been received is in the file already, from resumeAt on: an earlier try appended it.
	resuming     bool
	resumeAt     int64
	stopDeadline func() bool
}

func newPartFile(ctx context.Context, path string, entry *pb.Entry, mode fs.FileMode, run uint64, durable bool) (*partFile, error) {
	p := &partFile{path: followLinks(path), modified: entry.Stamp.GetModified().AsTime(), durable: durable}
	old, _ := os.Stat(path)
	var err error
	switch {
	case old != nil && old.IsDir():
		err = syscall.EISDIR
	case old != nil && !old.Mode().IsRegular():
		err = p.openSpecial()
	case entry.AppendAt != nil:
		p.resuming, p.resumeAt, p.modified = true, int64(*entry.AppendAt), time.Time{}
		p.File, _, err = open(p.path, os.O_RDWR|os.O_APPEND|os.O_CREATE)
	default:
		err = p.openToReplace(old, entry, run)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	if !p.special {
		_ = p.Chmod(mode) // the file may be somebody else's, and some file systems have no modes
	}
	// A pipe whose reader has stopped must not hold the writer for ever.
	p.stopDeadline = context.AfterFunc(ctx, func() { _ = p.SetWriteDeadline(time.Now()) })
	return p, nil
}

// followLinks gives the path that a chain of links ends at, even if nothing is there yet.
func followLinks(path string) string {
	const maxLinks = 40
	for range maxLinks {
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

// openSpecial accepts a pipe or /dev/null, but no other device: /dev/tty, for example, would be the daemon's own terminal.
func (p *partFile) openSpecial() error {
	file, info, err := open(p.path, os.O_WRONLY)
	if err != nil {
		return err
	}
	if null, _ := os.Stat(os.DevNull); info.Mode()&fs.ModeNamedPipe == 0 && !os.SameFile(info, null) {
		return errors.Join(errors.New("it is a device"), file.Close())
	}
	p.File, p.special = file, true
	return nil
}

func (p *partFile) openToReplace(old fs.FileInfo, entry *pb.Entry, run uint64) (err error) {
	var oldStat *syscall.Stat_t
	if old != nil {
		// A read-only file is protected from being replaced, unless the source is read-only too.
		if p.File, _, err = open(p.path, os.O_WRONLY); err != nil && entry.Mode&0o200 != 0 {
			return err
		}
		// The old file may be the source itself, changed since it was listed. Truncating it would lose the data.
		oldStat = old.Sys().(*syscall.Stat_t)
		if p.File != nil && oldStat.Ino == entry.Stamp.GetInode() {
			_, p.File = p.Close(), nil
		}
		// Write in place if a new file would lose the old one's hard links or its owner.
		if p.File != nil && (oldStat.Nlink > 1 || int(oldStat.Uid) != os.Geteuid()) {
			return p.truncate()
		}
	}
	// The name is the same at every try, so that crashes leave at most one such file behind.
	name := fmt.Sprintf("%s.gridiron-%d.part", parentOf(p.path), run)
	_ = syscall.Unlink(name)
	file, _, err := open(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if errors.Is(err, fs.ErrPermission) && p.File != nil {
		return p.truncate()
	}
	if p.File != nil {
		_ = p.Close()
	}
	p.File, p.temporary = file, true
	if err == nil && oldStat != nil {
		_ = file.Chown(-1, int(oldStat.Gid)) // the user may have left that group
	}
	return err
}

func (p *partFile) truncate() error {
	err := p.Truncate(0)
	if err != nil {
		_ = p.Close()
	}
	return err
}

func (p *partFile) write(data []byte) (err error) {
	if p.resuming {
		if data, err = p.skipWritten(data); err != nil {
			return p.pathError(err)
		}
	}
	before := p.written
	n, err := p.Write(data)
	p.written += int64(n)
	if err == nil && p.written/syncEvery > before/syncEvery {
		err = p.sync()
	}
	return p.pathError(err)
}

// skipWritten gives the part of data that an earlier try has not appended yet.
func (p *partFile) skipWritten(data []byte) ([]byte, error) {
	existing := make([]byte, len(data))
	n, err := p.ReadAt(existing, p.resumeAt+p.written)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.Equal(existing[:n], data[:n]) {
		p.written, p.resuming = p.written+int64(n), n == len(data)
		return data[n:], nil
	}
	// Somebody else wrote these bytes, which only began like ours. Append the part that was skipped.
	p.resuming = false
	_, err = io.Copy(p.File, io.NewSectionReader(p.File, p.resumeAt, p.written))
	return data, err
}

func (p *partFile) sync() error {
	if !p.durable || p.special || p.written == 0 {
		return nil
	}
	return p.Sync()
}

func (p *partFile) commit() error {
	p.stopDeadline()
	if err := errors.Join(p.sync(), p.Close()); err != nil {
		return p.pathError(err)
	}
	if !p.special {
		_ = os.Chtimes(p.Name(), time.Time{}, p.modified) // only the file's owner may
	}
	if !p.temporary {
		return nil
	}
	return p.pathError(os.Rename(p.Name(), p.path))
}

func (p *partFile) discard() {
	if p == nil {
		return
	}
	p.stopDeadline()
	_ = p.Close()
	if p.temporary {
		_ = os.Remove(p.Name())
	}
}

// pathError reports a failed write under the path that the user knows, and not the temporary one.
func (p *partFile) pathError(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return &fs.PathError{Op: "write", Path: p.path, Err: errno}
	}
	return err
}
