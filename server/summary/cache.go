package summary

import (
	"sync"
	"time"
)

const (
	shortestLife = time.Second
	// An answer is kept this many times as long as it took. So however many ask, the server spends at most a tenth of its time on them.
	lifeEachCost = 9
)

// Cached shares one answer of a costly function among all who ask at about the same time.
func Cached[Answer any](take func() (Answer, error)) func() (Answer, error) {
	var (
		mu      sync.Mutex
		answer  Answer
		err     error
		expires time.Time
	)
	return func() (Answer, error) {
		mu.Lock()
		defer mu.Unlock()
		if began := time.Now(); began.After(expires) {
			answer, err = take()
			expires = time.Now().Add(max(shortestLife, lifeEachCost*time.Since(began)))
		}
		return answer, err
	}
}
