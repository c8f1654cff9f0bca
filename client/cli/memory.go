package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// PutOffCollecting moves the first garbage collection from 4 MiB to 128 MiB. It is for listings, which keep nearly all that they allocate.
func PutOffCollecting() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(3200)
		runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}
