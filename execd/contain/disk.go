package contain

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// maxDepth bounds the folders that are open at once.
	maxDepth = 1000
	// A file from notableSize up is remembered, so that it counts once even if it is moved or deleted while it is measured.
	notableSize = 64 << 10
)

// DiskGauge samples the space that one run takes in a folder.
type DiskGauge struct {
	pace Pace
	used uint64
}

// Measure is DiskUse, but repeats the last figure while measuring has had its share of the time.
func (g *DiskGauge) Measure(folder string, pids []int) uint64 {
	g.pace.Do(func() { g.used = DiskUse(folder, pids) })
	return g.used
}

// DiskUse adds up the space that is taken below a folder, also by deleted files that the processes have open or mapped.
// It follows no link, and enters no other mount. What it cannot read counts nothing.
func DiskUse(folder string, pids []int) uint64 {
	top, err := openFolder(unix.AT_FDCWD, folder)
	if err != nil {
		return 0
	}
	defer top.Close()
	count := diskCount{seen: map[fileID]bool{}}
	count.addFolder(top, 0)
	resolved, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(top.Fd())))
	for _, pid := range pids {
		count.addDeleted(fmt.Sprintf("/proc/%d/fd/", pid), resolved)
		count.addDeleted(fmt.Sprintf("/proc/%d/map_files/", pid), resolved)
	}
	return count.bytes
}

type fileID struct{ device, inode uint64 }

type diskCount struct {
	bytes uint64
	seen  map[fileID]bool
}

func openFolder(parent int, name string) (*os.File, error) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// add counts a file, and reports false if it has been counted before.
func (c *diskCount) add(file *unix.Stat_t) bool {
	const blockSize = 512
	id := fileID{file.Dev, file.Ino}
	if c.seen[id] {
		return false
	}
	// XFS gives a growing file up to twice the blocks that it needs, for a while.
	taken := min(file.Blocks*blockSize, max(file.Size, int64(os.Getpagesize())))
	if file.Nlink != 1 || taken >= notableSize || isFolder(file) {
		c.seen[id] = true
	}
	c.bytes += uint64(taken)
	return true
}

func isFolder(file *unix.Stat_t) bool { return file.Mode&unix.S_IFMT == unix.S_IFDIR }

func (c *diskCount) addFolder(folder *os.File, depth int) {
	const batch = 1024
	fd := int(folder.Fd())
	var own, entry unix.Stat_t
	if unix.Fstat(fd, &own) != nil || depth > maxDepth {
		return
	}
	for names, _ := folder.Readdirnames(batch); len(names) > 0; names, _ = folder.Readdirnames(batch) {
		for _, name := range names {
			if unix.Fstatat(fd, name, &entry, unix.AT_SYMLINK_NOFOLLOW) != nil || isFolder(&entry) && (entry.Dev != own.Dev || isMountPoint(fd, name)) {
				continue
			}
			if fresh := c.add(&entry); !fresh || !isFolder(&entry) {
				continue
			}
			if below, err := openFolder(fd, name); err == nil {
				c.addFolder(below, depth+1)
				_ = below.Close() // it was only read
			}
		}
	}
}

// isMountPoint knows a bind mount within one file system, from Linux 5.8 on.
func isMountPoint(parent int, name string) bool {
	var info unix.Statx_t
	return unix.Statx(parent, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, 0, &info) == nil && info.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// addDeleted counts the files among a process's links that were in a folder, and now have no name.
func (c *diskCount) addDeleted(links, folder string) {
	entries, _ := os.ReadDir(links)
	for _, entry := range entries {
		var file unix.Stat_t
		target, _ := os.Readlink(links + entry.Name())
		if strings.HasPrefix(target, folder+"/") && strings.HasSuffix(target, " (deleted)") && unix.Stat(links+entry.Name(), &file) == nil && file.Nlink == 0 {
			c.add(&file)
		}
	}
}
