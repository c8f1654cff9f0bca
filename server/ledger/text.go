package ledger

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"gridiron/policy/accounting"
	"gridiron/server/boltfile"
)

// textFile is the path of the classic file. It is opened afresh for each round,
// since the administrator may rename or truncate it at any time.
type textFile string

// A place keeps its meaning when the file is renamed.
type place struct {
	Inode  uint64
	Offset int64
}

// open gives the file, ready for a new line at the place returned.
func (t textFile) open() (*os.File, place, error) {
	file, err := os.OpenFile(string(t), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return nil, place{}, err
	}
	end, err := prepare(file)
	if err != nil {
		return nil, end, errors.Join(err, file.Close())
	}
	return file, end, nil
}

func prepare(file *os.File) (place, error) {
	info, err := file.Stat()
	if err != nil {
		return place{}, err
	}
	if info.Size() == 0 {
		// Everybody reads this file, whatever the server's umask.
		err = errors.Join(file.Chmod(0o644), appendDurably(file, []byte(accounting.Header)), boltfile.SyncFolder(filepath.Dir(file.Name())))
		return place{inode(info), int64(len(accounting.Header))}, err
	}
	end, final := place{inode(info), info.Size()}, make([]byte, 1)
	if _, err := file.ReadAt(final, end.Offset-1); err != nil || final[0] == '\n' {
		return end, err
	}
	end.Offset++
	return end, appendDurably(file, []byte("\n"))
}

// finish completes lines whose writing began at a place, and reports whether it
// had. It finds a file that has since been renamed within its folder.
func (t textFile) finish(start place, lines []byte) (bool, error) {
	path, err := t.find(start.Inode)
	if path == "" {
		return false, err
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return false, err
	}
	defer file.Close()
	found := make([]byte, len(lines))
	n, err := file.ReadAt(found, start.Offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	for i := range n {
		// A loss of power may leave zeros where data had not reached the disk.
		if found[i] == 0 {
			found[i] = lines[i]
		}
	}
	if n == 0 || !bytes.HasPrefix(lines, found[:n]) {
		return false, nil
	}
	// All of it again: after a failed fsync, what can be read need not be on the disk.
	if _, err = file.WriteAt(lines, start.Offset); err == nil {
		err = file.Sync()
	}
	return err == nil, err
}

func (t textFile) find(wanted uint64) (string, error) {
	folder := filepath.Dir(string(t))
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && inode(info) == wanted {
			return path, nil
		}
	}
	return "", err
}

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

func appendDurably(file *os.File, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Sync()
}
