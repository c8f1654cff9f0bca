package execd

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// bootID is as in pb.Hello. While it stays the same, the server sends again a run that the host does not list; when it
// changes, such a run is lost. So it is worked out from facts that no lost or stale file can change: the kernel's
// boot, the start of a container, and which folder holds the results, without which a run may be missing from the list.
// The file at path only shows it.
func bootID(path, results string) (string, error) {
	// Jobs that were sent under a random id, which the first release kept in the file, go on under it until the next boot.
	if kept, _ := os.ReadFile(path); regexp.MustCompile(`^[A-Z2-7]{26}$`).Match(kept) {
		return string(kept), nil
	}
	var folder unix.Statx_t
	kernel, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err := errors.Join(err, unix.Statx(unix.AT_FDCWD, results, 0, unix.STATX_INO|unix.STATX_BTIME, &folder)); err != nil {
		return "", err
	}
	first, _ := procfs.NewProc(1)
	container, _ := first.Stat() // hidepid may hide it from a user, whose daemon then does without
	boot := fmt.Sprintf("boot-%.16x", sha256.Sum256(fmt.Append(kernel, container.Starttime, folder.Ino, folder.Btime.Sec, folder.Btime.Nsec)))
	_ = os.WriteFile(path, []byte(boot), 0o644) // nothing depends on it
	return boot, nil
}
