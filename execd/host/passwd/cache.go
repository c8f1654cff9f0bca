package passwd

import (
	"context"
	"sync"
	"time"

	"gridiron/proto/pb"
)

const (
	freshFor = time.Minute
	// refreshTimeout is how long a caller who can do with the last answer waits for a newer one.
	refreshTimeout = time.Second
	// A lookup that gets no answer asks again at growing intervals, and ends after lookupTimeout.
	shortestPause, longestPause = 100 * time.Millisecond, 3 * time.Second
	lookupTimeout               = 10 * time.Minute
)

// answer is what the name service said at one try.
type answer struct {
	account *pb.Account
	err     error
	// doubt is set if an outage could cause the same answer. The answer then counts only once it has been repeated for confirmAfter.
	// Until then callers get this error.
	doubt        error
	confirmAfter time.Duration
}

// queryFunc asks the name service once. last is the answer of the previous lookup, or empty.
type queryFunc func(ctx context.Context, last answer) answer

// cacheEntry has the answer to one question, such as who has a uid.
type cacheEntry struct {
	mu      sync.Mutex
	last    answer
	expires time.Time
	// lookup is the one under way, or nil. All who ask meanwhile share it.
	lookup *lookup
}

type lookup struct {
	began time.Time
	done  chan struct{}
	// result is final once done is closed. Until then its error says what the lookup waits for.
	result answer
}

// cache holds entries by a key that has everything their answers depend on.
type cache[Key comparable] struct{ entries sync.Map }

func (c *cache[Key]) at(key Key) *cacheEntry {
	e, known := c.entries.Load(key)
	if !known {
		e, _ = c.entries.LoadOrStore(key, new(cacheEntry))
	}
	return e.(*cacheEntry)
}

// get gives a fresh answer. If ctx ends first, the lookup goes on for whoever asks next.
func (e *cacheEntry) get(ctx context.Context, query queryFunc) (*pb.Account, error) {
	account, l := e.startLookup(query)
	if l == nil {
		return account, nil
	}
	return e.await(ctx, l)
}

// getOrStale is get, but falls back on the last account while the name service is slow or down.
func (e *cacheEntry) getOrStale(ctx context.Context, query queryFunc) (*pb.Account, error) {
	last, l := e.startLookup(query)
	if l == nil {
		return last, nil
	}
	if last == nil {
		return e.await(ctx, l)
	}
	ctx, cancel := context.WithDeadline(ctx, l.began.Add(refreshTimeout))
	defer cancel()
	if account, err := e.await(ctx, l); !Unavailable(err) {
		return account, err
	}
	return last, nil
}

// seed gives getOrStale an account to fall back on, unless it has one.
func (e *cacheEntry) seed(account *pb.Account) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.last.account == nil {
		e.last = answer{account: account}
	}
}

// startLookup gives the last account and, unless that is fresh, the lookup that will replace it.
func (e *cacheEntry) startLookup(query queryFunc) (*pb.Account, *lookup) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.lookup == nil && time.Now().After(e.expires) {
		e.lookup = &lookup{time.Now(), make(chan struct{}), answer{err: noAnswer("a lookup is still under way")}}
		go e.refresh(e.lookup, query, e.last)
	}
	return e.last.account, e.lookup
}

func (e *cacheEntry) await(ctx context.Context, l *lookup) (*pb.Account, error) {
	select {
	case <-l.done:
	case <-ctx.Done():
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return l.result.account, l.result.err
}

// refresh repeats a query until its answer is beyond doubt. Only such an answer is cached.
func (e *cacheEntry) refresh(l *lookup, query queryFunc, last answer) {
	var doubtedSince time.Time
	for pause := shortestPause; ; pause = min(pause*3/2, longestPause) {
		got := query(context.Background(), last)
		if got.doubt == nil {
			doubtedSince = time.Time{}
		} else if doubtedSince.IsZero() {
			doubtedSince = time.Now()
		}
		if got.doubt != nil && time.Since(doubtedSince) < got.confirmAfter {
			got = answer{err: got.doubt}
		}
		if e.record(l, got) {
			return
		}
		time.Sleep(pause)
	}
}

// record stores an answer, and reports whether the lookup is over.
func (e *cacheEntry) record(l *lookup, got answer) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	l.result = got
	switch {
	case got.err == nil:
		e.last, e.expires = got, time.Now().Add(freshFor)
	case !Unavailable(got.err):
		e.last = got
	case time.Since(l.began) < lookupTimeout:
		return false
	}
	e.lookup = nil
	close(l.done)
	return true
}
