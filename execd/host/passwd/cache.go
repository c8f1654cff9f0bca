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
	// doubt is set if an outage could look the same. The answer then counts only once it has been given for confirmAfter.
	doubt        error
	confirmAfter time.Duration
}

// try asks once. Last is the answer of the lookup before, and empty if there has been none.
type try func(ctx context.Context, last answer) answer

// question is one that is asked again and again, such as who has a uid.
type question struct {
	mu      sync.Mutex
	last    answer
	expires time.Time
	// lookup is the one under way, if any. All who ask meanwhile share it.
	lookup *lookup
}

type lookup struct {
	began time.Time
	done  chan struct{}
	// result is final once done is closed. Until then its error says what the lookup waits for.
	result answer
}

// cache holds questions by a key that says all that their answers depend on.
type cache[Key comparable] struct{ questions sync.Map }

func (c *cache[Key]) at(key Key) *question {
	q, known := c.questions.Load(key)
	if !known {
		q, _ = c.questions.LoadOrStore(key, new(question))
	}
	return q.(*question)
}

// ask gives a fresh answer. If ctx ends first, the lookup goes on for whoever asks next.
func (q *question) ask(ctx context.Context, once try) (*pb.Account, error) {
	account, l := q.join(once)
	if l == nil {
		return account, nil
	}
	return q.await(ctx, l)
}

// askOrRecall is ask, but makes do with the last account while the name service is slow or away.
func (q *question) askOrRecall(ctx context.Context, once try) (*pb.Account, error) {
	last, l := q.join(once)
	if l == nil {
		return last, nil
	}
	if last == nil {
		return q.await(ctx, l)
	}
	ctx, cancel := context.WithDeadline(ctx, l.began.Add(refreshTimeout))
	defer cancel()
	if account, err := q.await(ctx, l); !Unavailable(err) {
		return account, err
	}
	return last, nil
}

// suggest gives askOrRecall something to fall back on, unless it has that already.
func (q *question) suggest(account *pb.Account) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.last.account == nil {
		q.last = answer{account: account}
	}
}

// join gives the last account and, unless that is fresh, the lookup that will replace it.
func (q *question) join(once try) (*pb.Account, *lookup) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lookup == nil && time.Now().After(q.expires) {
		q.lookup = &lookup{time.Now(), make(chan struct{}), answer{err: silent("a lookup is still under way")}}
		go q.settle(q.lookup, once, q.last)
	}
	return q.last.account, q.lookup
}

func (q *question) await(ctx context.Context, l *lookup) (*pb.Account, error) {
	select {
	case <-l.done:
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return l.result.account, l.result.err
}

// settle tries until it has an answer that is beyond doubt. Only such an answer is kept.
func (q *question) settle(l *lookup, once try, last answer) {
	var doubted time.Time
	for pause := shortestPause; ; pause = min(pause*3/2, longestPause) {
		got := once(context.Background(), last)
		if got.doubt == nil {
			doubted = time.Time{}
		} else if doubted.IsZero() {
			doubted = time.Now()
		}
		if got.doubt != nil && time.Since(doubted) < got.confirmAfter {
			got = answer{err: got.doubt}
		}
		if q.note(l, got) {
			return
		}
		time.Sleep(pause)
	}
}

// note reports whether the lookup is over.
func (q *question) note(l *lookup, got answer) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	l.result = got
	switch {
	case got.err == nil:
		q.last, q.expires = got, time.Now().Add(freshFor)
	case !Unavailable(got.err):
		q.last = got
	case time.Since(l.began) < lookupTimeout:
		return false
	}
	q.lookup = nil
	close(l.done)
	return true
}
