package cli

import (
	"os"
	"runtime"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// PutOffCollecting moves the first garbage collection from 4 MiB to 128 MiB. It is for listings, which keep nearly all that they allocate.
// A command with little address space has none to spare for that.
func PutOffCollecting() {
	var space unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_AS, &space) // it fails only for a bad argument
	if os.Getenv("GOGC") == "" && space.Cur >= 1<<30 {
		usual := debug.SetGCPercent(3200)
		runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}
