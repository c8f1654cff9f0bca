package cli

import (
	"os"
	"runtime"
	"runtime/debug"
)

// PutOffCollecting is for a listing, which keeps nearly all that it allocates. The first collection then comes at 128 MiB, not at 4.
func PutOffCollecting() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(3200)
		runtime.AddCleanup(new([32]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}
