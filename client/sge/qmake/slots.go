package qmake

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// slots has a host for each slot of a parallel job.
type slots []string

// readSlots gives nil outside a parallel job.
func readSlots() (all slots, _ error) {
	path := os.Getenv("PE_HOSTFILE")
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		var host string
		var count uint16
		if _, err := fmt.Sscan(line, &host, &count); err != nil {
			return nil, fmt.Errorf("%s: %q names no host and slots", path, line)
		}
		all = append(all, slices.Repeat([]string{host}, int(count))...)
	}
	return all, nil
}

// lockFD lies above the descriptors that scripts redirect.
const lockFD = 200

// take waits for a free slot, and holds it until this process ends. It locks the slot's byte in a file.
// Such a lock outlasts exec, but no child inherits it, so what a recipe leaves in the background holds no slot.
func (s slots) take(path string) (host string, _ error) {
	opened, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT, 0o600)
	if err != nil {
		return "", fmt.Errorf("cannot open %s: %w", path, err)
	}
	fd, err := unix.FcntlInt(uintptr(opened), unix.F_DUPFD, lockFD)
	if err := errors.Join(err, unix.Close(opened)); err != nil {
		return "", err
	}
	for ; ; time.Sleep(50 * time.Millisecond) {
		for i, host := range s {
			err := unix.FcntlFlock(uintptr(fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: int64(i), Len: 1})
			if err == nil {
				return host, nil
			} else if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EACCES) {
				return "", fmt.Errorf("cannot lock %s: %w", path, err)
			}
		}
	}
}
