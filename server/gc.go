package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// Go lets the heap double between collections. That collects too often while the heap is small, and takes too much memory at a million jobs.
const (
	headroom     = 200 << 20
	leastPercent = 60
)

var tuneCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		retune(struct{}{})
	}
})

// retune runs after each collection.
func retune(struct{}) {
	const firstGoal = 4 << 20 // the runtime's first goal for the heap, which it scales by the percentage too
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(leastPercent, 100*headroom/max(live[0].Value.Uint64(), 10*firstGoal))))
	runtime.AddCleanup(new([32]byte), retune, struct{}{})
}
