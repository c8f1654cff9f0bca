// Package shm gives each run a /dev/shm of its own, so that what the run leaves there goes with it.
//
// The daemon starts each shepherd in a mount namespace of its own (Namespaces). There the
// shepherd covers the host's /dev/shm with a fresh tmpfs, in which the host's files appear too (View).
package shm

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// Folder is where POSIX shared memory lives.
	Folder = "/dev/shm"
	// maxShown bounds the mounts that a start may have to make, since any user can fill the host's folder.
	maxShown = 256
)

// Holds reports whether a path is in Folder, going by its name alone.
func Holds(path string) bool { return entryOf(path) != "" }

// entryOf gives the entry of Folder that a path goes through: "." for Folder itself, and "" for a path elsewhere.
func entryOf(path string) string {
	below, found := strings.CutPrefix(filepath.Clean(path)+"/", Folder+"/")
	if !found {
		return ""
	}
	name, _, _ := strings.Cut(below, "/")
	return cmp.Or(name, ".")
}

// View is what a shepherd and its processes see at Folder. A nil View always shows the host's own.
type View struct {
	// host is the host's folder, which stays open under the cover.
	host int

	mu sync.Mutex
	// cover is nil while the host's folder is bare.
	cover *cover
	inUse bool
}

// cover is a tmpfs over the host's folder. The stamps are of the two folders when it was made.
type cover struct {
	root      int
	host, own stamp
}

// stamp changes when a folder does. In a tmpfs the size counts the entries, and so shows a change within one tick of the clock.
type stamp struct {
	device  uint64
	size    int64
	changed unix.Timespec
}

func stampOf(parent int, name string) stamp {
	var info unix.Stat_t
	_ = unix.Fstatat(parent, name, &info, unix.AT_EMPTY_PATH) // a failure gives a stamp that matches no other
	return stamp{info.Dev, info.Size, info.Ctim}
}

func pathOf(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }

// OpenView gives nil unless Namespaces has started the caller in a namespace of its own.
func OpenView() (*View, error) {
	if os.Getenv(variable) == "" {
		return nil, nil
	}
	// From here on, nothing that is mounted in the folder reaches the host.
	if err := unix.Mount("", Folder, "", unix.MS_SLAVE|unix.MS_REC, ""); err != nil {
		return nil, fmt.Errorf("can't change its propagation: %w", err)
	}
	host, err := unix.Open(Folder, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return &View{host: host}, nil
}

// Bare shows the host's own folder, until Cover or Clear.
func (v *View) Bare() {
	if v != nil {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.inUse = true
		v.uncover()
	}
}

// Cover gives a run a folder that has only what the host's has now. If the path needed is in there, it is sure to be shown.
func (v *View) Cover(needed string) error {
	if v == nil {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.inUse = true
	v.dropIfStale()
	if v.cover != nil {
		return nil
	}
	if err := v.mount(entryOf(needed)); err != nil {
		v.uncover()
		return fmt.Errorf("can't mount another: %w", err)
	}
	return nil
}

// Clear frees what a run has left, once its processes are gone. If it has left nothing, that takes one system call.
func (v *View) Clear() {
	if v != nil {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.inUse = false
		if v.cover != nil && stampOf(unix.AT_FDCWD, Folder) != v.cover.own {
			v.uncover()
		}
	}
}

// Tidy keeps an idle shepherd from holding on to files that have been removed from the host's folder.
func (v *View) Tidy() {
	if v != nil {
		v.mu.Lock()
		defer v.mu.Unlock()
		if !v.inUse {
			v.dropIfStale()
		}
	}
}

func (v *View) dropIfStale() {
	if v.cover != nil && stampOf(v.host, "") != v.cover.host {
		v.uncover()
	}
}

// uncover also takes off whatever a hook has mounted on top. It goes by the descriptor, and so can never reach below the cover.
func (v *View) uncover() {
	if v.cover == nil {
		return
	}
	for err := error(nil); err == nil; {
		err = unix.Unmount(pathOf(v.cover.root), unix.MNT_DETACH)
	}
	_ = unix.Close(v.cover.root)
	v.cover = nil
}

// mount makes a cover with the size, mode and restrictions of the host's folder.
func (v *View) mount(needed string) error {
	const restrictions = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC // statfs has the same values for them
	var system unix.Statfs_t
	var top unix.Stat_t
	host := stampOf(v.host, "")
	if err := errors.Join(unix.Fstatfs(v.host, &system), unix.Fstat(v.host, &top)); err != nil {
		return err
	}
	options := fmt.Sprintf("size=%d,nr_inodes=%d,mode=%o,uid=%d,gid=%d", system.Blocks*uint64(system.Bsize), system.Files, top.Mode&^unix.S_IFMT, top.Uid, top.Gid)
	if err := unix.Mount("gridiron", Folder, "tmpfs", uintptr(system.Flags&restrictions), options); err != nil {
		return err
	}
	root, err := unix.Open(Folder, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return errors.Join(err, unix.Unmount(Folder, unix.MNT_DETACH))
	}
	v.cover = &cover{root: root, host: host}
	for _, name := range v.entries(needed) {
		if err := v.show(name); err != nil && name == needed {
			return err
		} // any other entry may just have been removed
	}
	v.cover.own = stampOf(root, "")
	return nil
}

// entries picks what to show of the host's folder: the needed entry, then root's, then folders, whose size is not known, then the largest.
func (v *View) entries(needed string) []string {
	names, infos := []string{}, map[string]*unix.Stat_t{}
	listing, _ := os.ReadDir(pathOf(v.host))
	for _, entry := range listing {
		info := new(unix.Stat_t)
		if unix.Fstatat(v.host, entry.Name(), info, unix.AT_SYMLINK_NOFOLLOW) == nil {
			names, infos[entry.Name()] = append(names, entry.Name()), info
		}
	}
	rank := func(name string) int {
		switch info := infos[name]; {
		case name == needed:
			return 0
		case info.Uid == 0:
			return 1
		case info.Mode&unix.S_IFMT == unix.S_IFDIR:
			return 2
		}
		return 3
	}
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(infos[b].Blocks, infos[a].Blocks))
	})
	return names[:min(len(names), maxShown)]
}

// show makes an entry of the host's folder appear in the cover. It is opened once and never followed, since its owner may swap it for a link.
func (v *View) show(name string) error {
	entry, err := unix.Openat(v.host, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(entry)
	var info unix.Stat_t
	if err := unix.Fstat(entry, &info); err != nil {
		return err
	}
	place := filepath.Join(Folder, name)
	switch info.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		target := make([]byte, unix.PathMax)
		length, err := unix.Readlinkat(entry, "", target)
		return errors.Join(err, os.Symlink(string(target[:max(length, 0)]), place), os.Lchown(place, int(info.Uid), int(info.Gid)))
	case unix.S_IFDIR:
		err = os.Mkdir(place, 0)
	default:
		err = unix.Mknod(place, unix.S_IFREG, 0)
	}
	if err != nil {
		return err
	}
	if err := unix.Mount(pathOf(entry), place, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return errors.Join(err, os.Remove(place))
	}
	return nil
}
