package main

import (
	"time"

	"gridiron/proto/wire"
	"gridiron/server/engine"
)

// tick lets a short time pass, in which every working link carries a heartbeat and every server is awake.
func (w *world) tick(d time.Duration) {
	w.now = w.now.Add(d)
	w.power.passTime()
	var unheard []*host
	for _, h := range w.hosts.all {
		if !w.network.heartbeat(h) {
			unheard = append(unheard, h)
		}
	}
	if w.now.Sub(w.checker.lastHeard) <= 2*wire.HeartbeatInterval {
		for _, h := range unheard {
			w.checker.silent[h.name] += d
		}
	}
	for _, s := range w.servers.all {
		if leads(s) {
			w.servers.at(s).Tick()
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

// waitForDisk lets a write hang for long. Then, as under Raft, another server takes over if there is one.
func (w *world) waitForDisk() bool {
	return withOne(w.env, w.servers.all, func(s *server) bool { return s.hung && s.work != nil && !s.written }, func(s *server) {
		w.passTicks(pick(w.env, []time.Duration{3 * engine.StallTimeout, 2 * engine.CommandTimeout}))
		if s == w.servers.elected {
			w.servers.elect()
		}
	})
}

// pauseServers freezes all servers, as if their virtual machines stood still. They wake to find their links gone, and then tick.
func (w *world) pauseServers() bool {
	d := pick(w.env, []time.Duration{time.Minute, 10 * time.Minute, 30 * time.Hour})
	w.say("the servers stand still for %s", d)
	w.users.submits = nil // a command gives up after five minutes at most
	w.now = w.now.Add(d)
	w.power.passTime()
	for _, l := range w.network.links {
		if !l.cut && !w.chance(3) {
			l.sever()
		}
	}
	for w.network.noticeAtServer() {
		w.servers.turn()
	}
	w.tick(0)
	return true
}

// jumpClock moves a server's only clock. That is harsher than reality, where silences and commits are timed on the monotonic clock.
func (w *world) jumpClock() bool {
	s, jump := pick(w.env, w.servers.all), pick(w.env, []time.Duration{time.Second, 2 * time.Minute, time.Hour, 1000 * time.Hour})
	if w.chance(2) {
		jump = -jump
	}
	w.say("the clock of %s jumps by %s", s.name, jump)
	s.skew, s.hungFor, w.checker.clockJumped = s.skew+jump, 0, true
	w.tick(0)
	return true
}

// longPartition cuts off one host, or the servers from all of them, for longer than any setting waits.
func (w *world) longPartition() bool {
	// Without some work first, there would seldom be one host that has runs and another that is heard.
	for range pick(w.env, []int{0, 8}) {
		w.workRound()
	}
	cutOff := w.hosts.all
	if !w.chance(3) {
		cutOff = []*host{pick(w.env, w.hosts.all)}
	}
	for _, h := range cutOff {
		w.say("%s is cut off for long", h.name)
		h.isolated = true
	}
	for w.network.noticeAtServer() {
		w.servers.turn()
	}
	w.passTicks(pick(w.env, []time.Duration{2 * maxUnheard, 3 * rescheduleUnknown}))
	return true
}
