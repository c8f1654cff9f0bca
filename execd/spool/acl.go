package spool

import (
	"encoding/binary"
	"errors"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// aclEntry is the kernel's posix_acl_xattr_entry.
type aclEntry struct {
	Tag, Permissions uint16
	ID               uint32
}

// Restrict lets only some users pass through the folder, which stays root's. A file system without access control lists leaves it open.
func (f Folder) Restrict(uids []uint32) error {
	const (
		version                         = 2
		owner, user, group, mask, other = 0x01, 0x02, 0x04, 0x10, 0x20
		noID                            = math.MaxUint32
	)
	entries := []aclEntry{{owner, 0o7, noID}}
	for _, uid := range slices.Compact(slices.Sorted(slices.Values(uids))) {
		entries = append(entries, aclEntry{user, 0o1, uid})
	}
	entries = append(entries, aclEntry{group, 0, noID}, aclEntry{mask, 0o1, noID}, aclEntry{other, 0, noID})
	list, err := binary.Append(binary.LittleEndian.AppendUint32(nil, version), binary.LittleEndian, entries)
	if err == nil {
		err = unix.Setxattr(string(f), "system.posix_acl_access", list, 0)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return os.NewSyscallError("setxattr", err)
}
