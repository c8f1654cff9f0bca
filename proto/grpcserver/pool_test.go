package grpcserver

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gridiron/proto/wire"
)

func user(name any) caller {
	return caller{principal: principal{role: localUser, name: fmt.Sprint(name)}}
}

func through(host string, name any) caller {
	return caller{principal{role: remoteUser, name: fmt.Sprint(name)}, principal{role: hostUsers, name: host}}
}

// fill takes one at a time, and gives how many there was room for.
func fill(p *pool, who caller) (taken int) {
	for (share{p, who, 1}).take() {
		taken++
	}
	return taken
}

func TestWhoeverFillsAPoolLeavesRoomForTheNext(t *testing.T) {
	p := &pool{each: 30_000, total: 16_000}
	for i, want := range []int{13_333, 2222, 370, 62} {
		if got := fill(p, user(i)); got != want {
			t.Errorf("user %d got %d, want %d", i, got, want)
		}
	}
}

func TestAHostThatMakesUpUsersLeavesRoomForOtherHosts(t *testing.T) {
	p, total := &pool{each: 1000, total: 3000}, 0
	if first, second := fill(p, through("a", 0)), fill(p, through("a", 1)); first != 1000 || second < 500 {
		t.Errorf("two users of a host got %d and %d", first, second)
	}
	for i := 2; i < 100; i++ {
		total += fill(p, through("a", i))
	}
	if other := fill(p, through("b", "ann")); total > 500 || other < 500 {
		t.Errorf("the made-up users got %d, and a user of another host %d", total, other)
	}
}

func TestWaitersAreServedForAsLongAsTheLineMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pool{each: 10, total: 15, queue: 100}
		var users sync.WaitGroup
		for i := range 20 {
			users.Go(func() {
				s := share{p, user(i % 5), 10}
				if !s.await(t.Context()) {
					t.Errorf("waiter %d was refused", i)
					return
				}
				time.Sleep(wire.LinkTimeout / 2)
				s.release()
			})
		}
		synctest.Wait()
		small := share{p, user(0), 0}
		if !small.take() {
			t.Error("a small request had to wait for large ones")
		}
		users.Wait()
		if p.used != 0 || len(p.held)+len(p.queues) > 0 {
			t.Errorf("%d are still used: %v, %v", p.used, p.held, p.queues)
		}
	})
}

func TestWaitingEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &pool{each: 10, total: unlimited, queue: 5}
		fill(p, user(0))
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for _, c := range []struct {
			when   string
			ctx    context.Context
			amount int64
			after  time.Duration
		}{
			{"its caller leaves", impatient, 1, time.Second},
			{"nobody is served", t.Context(), 1, wire.LinkTimeout},
			{"it waits for too much", t.Context(), 6, 0},
		} {
			began := time.Now()
			if served := (share{p, user(0), c.amount}).await(c.ctx); served || time.Since(began) != c.after || len(p.queues) > 0 {
				t.Errorf("when %s: served %v after %s, and %d queues are left", c.when, served, time.Since(began), len(p.queues))
			}
		}
	})
}
