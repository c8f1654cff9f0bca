package server

import (
	"os"
	"runtime/debug"
)

// ballast is never touched, so it takes no memory. It only keeps the collector from running every few megabytes while the heap is small.
var ballast []byte

// tuneCollector lets the heap grow by half between collections, not by Go's usual whole: a million jobs are gigabytes.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && ballast == nil {
		ballast = make([]byte, 128<<20)
		debug.SetGCPercent(50)
	}
}
