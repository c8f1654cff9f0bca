package spawn

import (
	"runtime"
	"sync"
)

// ReserveThreads starts that many threads and leaves them idle. A Go program dies
// if it needs one more on a host that is out of process ids, and it never gives one back.
func ReserveThreads(count int) {
	var started, ended sync.WaitGroup
	started.Add(count)
	for range count {
		ended.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			started.Wait()
		})
	}
	ended.Wait()
}
