package main

import (
	"time"

	"gridiron/proto/wire"
	"gridiron/server/engine"
)

// tick lets a short time pass, in which every working link carries a heartbeat and every server is awake.
func (w *world) tick(d time.Duration) {
	w.now = w.now.Add(d)
	var unheard []*host
	for _, h := range w.hosts {
		if !w.heartbeat(h) {
			unheard = append(unheard, h)
		}
	}
	if w.now.Sub(w.lastHeard) <= 2*wire.HeartbeatInterval {
		for _, h := range unheard {
			w.silent[h.name] += d
		}
	}
	for _, s := range w.servers {
		if leads(s) {
			w.at(s).Tick()
			w.checkStall(s, d)
		}
	}
}

// checkStall requires that nobody waits in silence for a disk that hangs.
func (w *world) checkStall(s *server, passed time.Duration) {
	if !s.hung || s.work == nil || s.written || s.engine.StoreError() != nil {
		return
	}
	s.hungFor += passed
	require(s.hungFor <= 2*engine.StallTimeout || s.engine.Stall() != nil, "the disk of %s has hung for %s, and it does not say so", s.name, s.hungFor)
	require(s.hungFor <= engine.CommandTimeout+engine.StallTimeout || s.unanswered == 0, "commands have waited for the disk of %s for %s", s.name, s.hungFor)
}

func (w *world) passTicks(d time.Duration) {
	w.say("%s pass", d)
	for end := w.now.Add(d); w.now.Before(end); {
		w.tick(min(wire.HeartbeatInterval, end.Sub(w.now)))
	}
}

func (w *world) passSeconds() bool {
	w.passTicks(time.Second)
	return true
}

// waitForDisk ends as Raft would have it: where there are other servers, one of them takes over.
func (w *world) waitForDisk() bool {
	return some(w, w.servers, func(s *server) bool { return s.hung && s.work != nil && !s.written }, func(s *server) {
		w.passTicks(pick(w, []time.Duration{3 * engine.StallTimeout, 2 * engine.CommandTimeout}))
		if s == w.elected {
			w.elect()
		}
	})
}

// pauseServers is as when their virtual machines stand still. They wake to find their links gone, and then tick.
func (w *world) pauseServers() bool {
	d := pick(w, []time.Duration{time.Minute, 10 * time.Minute, 30 * time.Hour})
	w.say("the servers stand still for %s", d)
	w.submits = nil // a command gives up after five minutes at most
	w.now = w.now.Add(d)
	for _, l := range w.links {
		if !l.cut && !w.chance(3) {
			w.sever(l)
		}
	}
	for w.noticeAtServer() {
		w.turn()
	}
	w.tick(0)
	return true
}

// jumpClock moves a server's one clock. A real server times silences and commits on the monotonic one, which does not jump.
func (w *world) jumpClock() bool {
	s, jump := pick(w, w.servers), pick(w, []time.Duration{time.Second, 2 * time.Minute, time.Hour, 1000 * time.Hour})
	if w.chance(2) {
		jump = -jump
	}
	w.say("the clock of %s jumps by %s", s.name, jump)
	s.skew, s.hungFor = s.skew+jump, 0
	w.tick(0)
	return true
}
