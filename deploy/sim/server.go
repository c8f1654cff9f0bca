package main

import (
	"errors"
	"syscall"
	"time"

	"gridiron/server/core"
	"gridiron/server/engine"
)

// server stands in for the loop around the engine.
type server struct {
	name string
	// skew is how far its clock is off.
	skew time.Duration
	// engine is nil unless it believes that it leads.
	engine *engine.Engine
	// work is under way. It is written at one step, and the engine hears of the outcome at another.
	work    *engine.Work
	written bool
	outcome error
	// stirred is set if the engine has been called since its last turn.
	stirred bool
	// hung holds its write back, and hungFor is how long it has been awake since.
	hung    bool
	hungFor time.Duration
	// unanswered counts the commands that wait for it.
	unanswered int
}

func leads(s *server) bool { return s.engine != nil }

// at gives a server's engine, with its clock set.
func (w *world) at(s *server) *engine.Engine {
	s.engine.Core().SetTime(w.now.Add(s.skew))
	s.stirred = true
	return s.engine
}

func (s *server) turn() {
	if !leads(s) || !s.stirred {
		return
	}
	s.engine.Schedule()
	if work := s.engine.Next(); work != nil {
		s.work, s.written, s.hungFor = work, false, 0
	}
	s.stirred = false
	must(0, s.engine.Core().Check())
}

func (w *world) load(s *server) {
	loaded := w.disk.load()
	w.checkNothingLost(loaded)
	s.engine.Load(loaded, w.disk.number, w.now.Add(s.skew))
	s.stirred = true
}

func (w *world) startServer() bool {
	s := w.elected
	if leads(s) {
		return false
	}
	w.say("%s begins to lead", s.name)
	s.engine = &engine.Engine{Head: headOn(s.name), Replicated: len(w.servers) > 1, Released: func(*core.Output) {}}
	w.load(s)
	return true
}

func (w *world) write() bool {
	return some(w, w.servers, func(s *server) bool { return s.work != nil && !s.written && !s.hung }, func(s *server) {
		s.written, s.outcome = true, w.attempt(s)
		w.say("%s writes commit %d: %v", s.name, s.work.Commit.GetNumber(), s.outcome)
	})
}

func (w *world) attempt(s *server) error {
	commit, failure := s.work.Commit, error(syscall.EIO)
	if len(w.servers) > 1 {
		failure = engine.ErrNotLeader
	}
	switch {
	case commit == nil && (s == w.elected || w.chance(2)): // Raft's confirmation may be a moment old
		return nil
	case s != w.elected:
		return engine.ErrNotLeader
	case w.disk.full:
		return syscall.ENOSPC
	case w.disk.failsSync:
		if w.disk.failsSync = false; w.chance(2) && w.disk.store(commit) {
			w.checkAccounting()
		}
		return failure
	case !w.disk.store(commit):
		return engine.ErrNotLeader
	}
	w.checkAccounting()
	return nil
}

func (w *world) conclude() bool {
	return some(w, w.servers, func(s *server) bool { return s.work != nil && s.written }, func(s *server) {
		w.say("%s hears of its write", s.name)
		if s.work = nil; w.at(s).Complete(s.outcome) {
			return
		}
		if errors.Is(s.outcome, engine.ErrNotLeader) {
			w.endReign(s)
		} else {
			w.load(s)
		}
	})
}

// endReign loses a write that had not been synced, and is heard of by nobody.
func (w *world) endReign(s *server) {
	w.say("%s no longer leads", s.name)
	s.engine, s.work, s.unanswered = nil, nil, 0
	for _, l := range w.links {
		if l.server == s {
			l.dropped, l.parted = true, true
		}
	}
	for _, pending := range w.submits {
		if pending.at == s {
			pending.at = nil
		}
	}
}

func (w *world) crashServer() bool { return some(w, w.servers, leads, w.endReign) }

func (w *world) elect() bool {
	return some(w, w.servers, func(s *server) bool { return s != w.elected }, func(s *server) {
		w.say("%s is elected", s.name)
		w.elected = s
	})
}

func (w *world) noticeDeposal() bool {
	return some(w, w.servers, func(s *server) bool { return leads(s) && s != w.elected }, func(s *server) {
		s.engine.StepDown(engine.ErrNotLeader)
		w.endReign(s)
	})
}
