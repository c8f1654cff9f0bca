package grpcserver

import (
	"container/list"
	"context"
	"fmt"
	"sync"
	"time"

	"gridiron/proto/wire"
)

// holdRatio is how many times as much a principal may hold as it leaves for the others. So the first to fill a pool
// gets five sixths, the next five sixths of the rest, and there is always room for somebody who holds little.
const holdRatio = 5

// pool is an amount that callers share.
type pool struct {
	// name is the limit's name, and of is the plural noun for what it counts.
	name, of string
	bytes    bool
	// each is the most that one principal may hold, and total the most that all may. One host's users together may hold twice each.
	each, total int64
	// queue is how much one principal may be waiting for.
	queue int64

	mu     sync.Mutex
	used   int64
	held   map[principal]int64
	queues map[principal]*queue
	// served counts the waiters that have got their room.
	served uint64
}

// queue has one principal's waiters, oldest first.
type queue struct {
	list.List
	amount int64
}

type waiter struct {
	share
	// wake is closed when served is set.
	wake   chan struct{}
	served bool
}

// share is an amount of a pool in a caller's name. The zero value is none.
type share struct {
	pool   *pool
	who    caller
	amount int64
}

func (p *pool) explain(daemon, holder string) string {
	limit := fmt.Sprint(p.each)
	if p.bytes {
		limit = fmt.Sprint(p.each/mib, " MiB")
	}
	if p.total < unlimited {
		limit = "at most " + limit
	}
	return fmt.Sprintf("too many %s at once: %s has room for %s of one %s (%s)", p.of, daemon, limit, holder, p.name)
}

func (p *pool) heldBy(holder principal) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held[holder]
}

// fits reports whether there is room for the share. It needs the lock.
func (s share) fits() bool {
	p := s.pool
	own, left := p.held[s.who.principal]+s.amount, p.total-p.used-s.amount
	if s.who.via != (principal{}) {
		host := p.held[s.who.via] + s.amount
		left = min(2*p.each-host, left-host/holdRatio)
	}
	return own <= p.each && own <= holdRatio*left || s.who.role == servers
}

// add adds the share to what is used or, with a sign of -1, subtracts it. It needs the lock.
func (s share) add(sign int64) {
	p := s.pool
	if s.who.role == servers {
		return
	}
	if p.held == nil {
		p.held = map[principal]int64{}
	}
	p.used += sign * s.amount
	addCount(p.held, s.who.principal, sign*s.amount)
	if s.who.via != (principal{}) {
		addCount(p.held, s.who.via, sign*s.amount)
	}
}

// take takes the share if there is room. It overtakes the waiters, so that a small request is not held up by large ones.
func (s share) take() bool {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	fits := s.fits()
	if fits {
		s.add(+1)
	}
	return fits
}

// overdraw takes the share whether or not there is room.
func (s share) overdraw() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.add(+1)
}

func (s share) release() {
	if s.pool == nil {
		return
	}
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.add(-1)
	s.pool.serve()
}

// serve gives their shares to the waiters that now fit. It needs the lock. The map's random order keeps it fair among principals.
func (p *pool) serve() {
	for holder, q := range p.queues {
		for q.Len() > 0 && q.Front().Value.(*waiter).fits() {
			w := q.Remove(q.Front()).(*waiter)
			w.add(+1)
			q.amount -= w.amount
			p.served++
			w.served = true
			close(w.wake)
		}
		if q.Len() == 0 {
			delete(p.queues, holder)
		}
	}
}

// await takes the share once there is room. It gives up if the principal waits for too much already, or if no waiter is served for wire.LinkTimeout.
func (s share) await(ctx context.Context) bool {
	p, w := s.pool, &waiter{share: s, wake: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	q := p.queues[s.who.principal]
	if q == nil {
		q = new(queue)
	}
	if s.amount > p.each || q.amount+s.amount > p.queue {
		return false
	}
	if p.queues == nil {
		p.queues = map[principal]*queue{}
	}
	element := q.PushBack(w)
	q.amount += s.amount
	p.queues[s.who.principal] = q
	p.serve() // room may have come since the caller looked
	for progressing := true; !w.served; {
		if !progressing || ctx.Err() != nil {
			q.Remove(element)
			q.amount -= s.amount
			p.serve()
			return false
		}
		before := p.served
		p.mu.Unlock()
		select {
		case <-w.wake:
		case <-ctx.Done():
		case <-time.After(wire.LinkTimeout):
		}
		p.mu.Lock()
		progressing = p.served != before
	}
	return true
}
