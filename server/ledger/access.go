package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The modes that the server itself gives the text file.
const (
	publicMode  fs.FileMode = 0o644
	privateMode fs.FileMode = 0o600
)

// access is who may read the text file. The index keeps it, so that the next file can get the same.
type access struct {
	// These four describe the file as last seen. Modified is in seconds, and 0 if there has been no file yet.
	Mode     fs.FileMode
	UID, GID uint32
	Modified int64
	// Created is when the server made its first text file, if that is known.
	Created int64
	// Private says that users may not see each other's jobs, and Narrowed that the server has changed Mode for that.
	Private, Narrowed bool
}

// accessKeeper passes the mode, owner and group of each text file on to the next.
type accessKeeper struct {
	text textFile

	mutex sync.Mutex
	access
	// held is the file as last seen, kept open so that its mode can be read even after it has been moved away or deleted.
	// It is open as a path only, since a reader would keep the writer from its lease.
	held *os.File
}

func (k *accessKeeper) current() access {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.access
}

func (k *accessKeeper) note(info fs.FileInfo) {
	if !info.Mode().IsRegular() {
		return
	}
	stat := info.Sys().(*syscall.Stat_t)
	k.Mode, k.UID, k.GID, k.Modified = info.Mode().Perm(), stat.Uid, stat.Gid, info.ModTime().Unix()
}

// refresh notes the access of the text file or, if there is none, of the last one. It reports whether there is a text file.
func (k *accessKeeper) refresh() (exists bool) {
	if file, err := os.OpenFile(string(k.text), unix.O_PATH, 0); err == nil {
		_ = k.held.Close() // nothing was written to it, and it may be nil
		k.held, exists = file, true
	}
	if info, err := k.held.Stat(); err == nil {
		k.note(info)
	} else if older := k.text.rotated(); older != nil && k.Modified > 0 && older[len(older)-1].ModTime().Unix() >= k.Modified {
		k.note(older[len(older)-1])
	}
	return exists
}

func (k *accessKeeper) close() {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	_ = k.held.Close() // as in refresh
}

// ensure creates the text file, unless it exists.
func (k *accessKeeper) ensure() error {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.refresh() {
		return nil
	}
	file, err := os.OpenFile(string(k.text), os.O_RDONLY|os.O_CREATE, k.Mode)
	if err != nil {
		return err
	}
	if k.Modified > 0 {
		_ = file.Chown(int(k.UID), int(k.GID)) // only root may give a file away
	} else {
		k.Created = time.Now().Unix()
	}
	// The server's umask does not count.
	err = errors.Join(file.Chmod(k.Mode), file.Close())
	k.refresh()
	return err
}

// setPrivate acts only on a change, and only on the modes that the server gives, so that a mode set by the administrator stays.
func (k *accessKeeper) setPrivate(private bool) (changed bool, err error) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if private == k.Private {
		return false, nil
	}
	k.refresh()
	before := k.Mode
	if private && before == publicMode {
		k.Mode = privateMode
	} else if !private && before == privateMode && k.Narrowed {
		k.Mode = publicMode
	}
	k.Private, k.Narrowed = private, private && k.Mode != before
	if k.Mode != before && k.held != nil {
		err = os.Chmod(fmt.Sprint("/proc/self/fd/", k.held.Fd()), k.Mode)
	}
	for _, rotated := range k.text.rotated() {
		if private && rotated.Mode().Perm() == publicMode {
			err = errors.Join(err, os.Chmod(rotated.path, privateMode))
		}
	}
	return true, err
}

// SetPrivate says whether users are kept from seeing each other's jobs. The text file's mode follows at once.
func (l *Ledger) SetPrivate(private bool) {
	changed, err := l.text.access.setPrivate(private)
	if err != nil {
		l.log.Error("cannot change the mode of the accounting file to match query_other_jobs", "error", err)
	}
	if changed {
		l.wakeUp()
	}
}

// Private is what SetPrivate last said.
func (l *Ledger) Private() bool { return l.text.access.current().Private }
