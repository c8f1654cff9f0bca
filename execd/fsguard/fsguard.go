// Package fsguard gives up on work in a folder whose file system has stopped answering.
package fsguard

import (
	"fmt"
	"sync"
	"time"
)

// Timeout is how long a file system may take over a few small requests.
const Timeout = 20 * time.Second

// stuck maps each call that was given up, and has not returned, to its folder. Each such call holds a thread.
var stuck sync.Map

// Guard calls work, and gives up on it after Timeout. Work may thus be left running, and must write to no variable of the caller's.
// While it is, further calls for the same folder fail at once.
func Guard[T any](folder string, work func() (T, error)) (none T, _ error) {
	for _, other := range stuck.Range {
		if other == folder {
			return none, timeoutError(folder)
		}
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
	stuck.Store(done, folder)
	go func() {
		<-done
		stuck.Delete(done)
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
