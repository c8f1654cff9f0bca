// Package crew reuses goroutines.
package crew

import "sync/atomic"

// mostIdle is how many goroutines wait for more work.
const mostIdle = 16

var (
	idle  atomic.Int32
	tasks = make(chan func())
)

// Go is the go statement, on a goroutine whose stack has grown already. Growing a new one for each step of each short task adds up.
func Go(task func()) {
	select {
	case tasks <- task:
	default:
		go func() {
			for task(); idle.Add(+1) <= mostIdle; task() {
				task = <-tasks
				idle.Add(-1)
			}
			idle.Add(-1)
		}()
	}
}
