// Package spool lays out what a host keeps on disk for each run:
//
//	RUN/script       and the host files of a parallel job, for the job to read
//	RUN/environment  the job's variables, while a run with hooks lasts
//	RUN/notes        a pb.Spooled: where its scratch folder and cgroup are, and later how it ended
//	RUN/manifest     a pb.Manifest, if it has files to move
//	RUN/output       and RUN/error: the streams that are to be delivered
//
// The folder is root's. Nothing is synced: what a power cut takes is reported as lost with the host.
package spool

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

const (
	format     = 1
	notesFile  = "notes"
	scriptMode = 0o500
	folderMode = 0o711
)

// MinFreeSpace is what a healthy spool has free. If a larger script does not fit, its job is at fault and not the host.
const MinFreeSpace = 64 << 10

// Folder is a run's folder in the spool.
type Folder string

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

func (f Folder) Path(name string) string { return filepath.Join(string(f), name) }

// Restore makes the folder again, and the spool, if they have been removed.
func (f Folder) Restore() error { return os.MkdirAll(string(f), folderMode) }

// ScriptIsTruncated reports whether the script has become shorter than that size. A shell would take the cut for the script's end.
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
// Its mode is not read-only, since a script's copy would inherit that, and the next cp would fail.
func (f Folder) Publish(name string, content []byte) error {
	return os.WriteFile(f.Path(name), content, 0o644)
}

// MakeScratch creates the user's private folder at path or, if something is there already, beside it.
// It notes that path and the run's cgroup, which are what a lost run leaves behind.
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

func (f Folder) Remove() error { return os.RemoveAll(string(f)) }

// aclEntry is the kernel's posix_acl_xattr_entry.
type aclEntry struct {
	Tag, Permissions uint16
	ID               uint32
}

// Restrict lets only some users pass through the folder, which stays root's. A file system without access control lists leaves it open.
func (f Folder) Restrict(uids []uint32) error { return permit(string(f), 0o7, 0o1, uids) }

// permit gives a file's owner and some other users their permissions, and the rest none. It does nothing without access control lists.
func permit(path string, owners, users uint16, uids []uint32) error {
	const (
		version                         = 2
		owner, user, group, mask, other = 0x01, 0x02, 0x04, 0x10, 0x20
		noID                            = math.MaxUint32
	)
	entries := []aclEntry{{owner, owners, noID}}
	for _, uid := range slices.Compact(slices.Sorted(slices.Values(uids))) {
		entries = append(entries, aclEntry{user, users, uid})
	}
	entries = append(entries, aclEntry{group, 0, noID}, aclEntry{mask, users, noID}, aclEntry{other, 0, noID})
	list, err := binary.Append(binary.LittleEndian.AppendUint32(nil, version), binary.LittleEndian, entries)
	if err == nil {
		err = unix.Setxattr(path, "system.posix_acl_access", list, 0)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return os.NewSyscallError("setxattr", err)
}
