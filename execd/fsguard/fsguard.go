// Package fsguard gives up on work in a folder whose file system has stopped answering.
package fsguard

import (
	"fmt"
	"sync"
	"time"
)

// Timeout is how long a file system may take over a few small requests.
const Timeout = 20 * time.Second

// stuck counts, by folder, the calls that were given up and have not returned. Each holds a thread.
var stuck = struct {
	sync.Mutex
	calls map[string]int
}{calls: map[string]int{}}

// Guard calls work, which must share no variable with the caller since it may be left running.
// Until it then returns, further calls for the folder fail at once.
func Guard[T any](folder string, work func() (T, error)) (none T, _ error) {
	if count(folder, 0) > 0 {
		return none, timeoutError(folder)
	}
	var value T
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		value, err = work()
	}()
	select {
	case <-done:
		return value, err
	case <-time.After(Timeout):
	}
	count(folder, +1)
	go func() {
		<-done
		count(folder, -1)
	}()
	return none, timeoutError(folder)
}

// Do is Guard for work that gives no value.
func Do(folder string, work func() error) error {
	_, err := Guard(folder, func() (struct{}, error) { return struct{}{}, work() })
	return err
}

func timeoutError(folder string) error {
	return fmt.Errorf("the file system of %s has not answered for %s", folder, Timeout)
}

func count(folder string, change int) int {
	stuck.Lock()
	defer stuck.Unlock()
	if change != 0 {
		stuck.calls[folder] += change
	}
	return stuck.calls[folder]
}
