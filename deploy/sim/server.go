package main

import (
	"errors"
	"syscall"
	"time"

	"gridiron/server/core"
	"gridiron/server/engine"
)

// serverSet is the cluster's one or three servers. They share a disk, which stands for what Raft has agreed on.
type serverSet struct {
	*env
	disk    *disk
	checker *checker
	all     []*server
	// elected is the server that may commit. Another may believe that it still is.
	elected *server
	// onStepDown breaks the connections of a server that has stopped leading.
	onStepDown func(*server)
	// onRelease takes what a server has decided, once that is durable.
	onRelease func(*server, *core.Output)
}

// server stands in for the loop around the engine.
type server struct {
	name string
	// skew is how far its clock is off.
	skew time.Duration
	// engine is nil unless the server believes that it leads.
	engine *engine.Engine
	// work is the commit under way. It is written at one step, and the engine hears of the outcome at another.
	work    *engine.Work
	written bool
	outcome error
	// committed is set while the engine hears that a commit of its own is stored.
	committed bool
	// dirty is set if the engine has been called since its last turn.
	dirty bool
	// hung makes the server's write block. hungFor is how long the server has been awake since the write began.
	hung    bool
	hungFor time.Duration
	// unanswered counts the commands that wait for it.
	unanswered int
}

// mayOrder is false for a server that has been deposed, but for the orders that it had committed by then.
func (ss *serverSet) mayOrder(s *server) bool { return s == ss.elected || s.committed }

func leads(s *server) bool { return s.engine != nil }

// at gives a server's engine, with its clock set.
func (ss *serverSet) at(s *server) *engine.Engine {
	s.engine.Core().SetTime(ss.now.Add(s.skew))
	s.dirty = true
	return s.engine
}

func (s *server) turn() {
	if !leads(s) || !s.dirty {
		return
	}
	s.engine.Schedule()
	if work := s.engine.Next(); work != nil {
		s.work, s.written, s.hungFor = work, false, 0
	}
	s.dirty = false
	must(0, s.engine.Core().Check())
}

func (ss *serverSet) turn() {
	for _, s := range ss.all {
		s.turn()
	}
}

func (ss *serverSet) load(s *server) {
	loaded := ss.disk.load()
	ss.checker.checkNothingLost(loaded)
	s.engine.Load(loaded, ss.disk.number, ss.now.Add(s.skew))
	s.dirty = true
}

func (ss *serverSet) startServer() bool {
	s := ss.elected
	if leads(s) {
		return false
	}
	ss.say("%s begins to lead", s.name)
	s.engine = &engine.Engine{Head: headOn(s.name), Replicated: len(ss.all) > 1, Released: func(done *core.Output) { ss.onRelease(s, done) }}
	ss.load(s)
	return true
}

func (ss *serverSet) write() bool {
	return withOne(ss.env, ss.all, func(s *server) bool { return s.work != nil && !s.written && !s.hung }, func(s *server) {
		s.written, s.outcome = true, ss.attempt(s)
		ss.say("%s writes commit %d: %v", s.name, s.work.Commit.GetNumber(), s.outcome)
	})
}

func (ss *serverSet) attempt(s *server) error {
	commit, failure := s.work.Commit, error(syscall.EIO)
	if len(ss.all) > 1 {
		failure = engine.ErrNotLeader
	}
	switch {
	case commit == nil && (s == ss.elected || ss.chance(2)): // Raft's confirmation may be a moment old
		return nil
	case s != ss.elected:
		return engine.ErrNotLeader
	case ss.disk.full:
		return syscall.ENOSPC
	case ss.disk.failsSync:
		ss.disk.failsSync = false
		if ss.chance(2) && ss.disk.store(commit) {
			ss.checker.checkAccounting()
		}
		return failure
	case !ss.disk.store(commit):
		return engine.ErrNotLeader
	}
	ss.checker.checkAccounting()
	return nil
}

func (ss *serverSet) completeWrite() bool {
	return withOne(ss.env, ss.all, func(s *server) bool { return s.work != nil && s.written }, func(s *server) {
		ss.say("%s hears of its write", s.name)
		s.work, s.committed = nil, s.work.Commit != nil && s.outcome == nil
		sound := ss.at(s).Complete(s.outcome)
		s.committed = false
		if sound {
			return
		}
		if errors.Is(s.outcome, engine.ErrNotLeader) {
			ss.stepDown(s)
		} else {
			ss.load(s)
		}
	})
}

// stepDown ends a server's leadership. A write that was not synced is lost, and its callers get no answer.
func (ss *serverSet) stepDown(s *server) {
	ss.say("%s no longer leads", s.name)
	s.engine, s.work, s.unanswered = nil, nil, 0
	ss.onStepDown(s)
}

func (ss *serverSet) crashServer() bool { return withOne(ss.env, ss.all, leads, ss.stepDown) }

func (ss *serverSet) elect() bool {
	return withOne(ss.env, ss.all, func(s *server) bool { return s != ss.elected }, func(s *server) {
		ss.say("%s is elected", s.name)
		ss.elected = s
	})
}

func (ss *serverSet) noticeNewLeader() bool {
	return withOne(ss.env, ss.all, func(s *server) bool { return leads(s) && s != ss.elected }, func(s *server) {
		s.engine.StepDown(engine.ErrNotLeader)
		ss.stepDown(s)
	})
}

// hangDisk keeps a server's writes from ending, well or badly, until freeDisk.
func (ss *serverSet) hangDisk() bool {
	return withOne(ss.env, ss.all, func(s *server) bool { return leads(s) && !s.hung }, func(s *server) {
		ss.say("the disk of %s hangs", s.name)
		s.hung = true
	})
}

func (ss *serverSet) fillDisk() bool {
	// Among several servers, one with a full disk is deposed.
	if ss.disk.full || len(ss.all) > 1 {
		return false
	}
	ss.say("the disk is full")
	ss.disk.full = true
	return true
}

func (ss *serverSet) failSync() bool {
	ss.disk.failsSync = true
	return true
}

func (ss *serverSet) freeDisk() bool {
	was := ss.disk.full
	ss.disk.full, ss.disk.failsSync = false, false
	for _, s := range ss.all {
		was, s.hung = was || s.hung, false
	}
	return was
}
