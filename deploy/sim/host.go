package main

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/runtable"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// host has a real book. Its shepherds and its spool are stand-ins.
type host struct {
	world *world
	name  string
	boot  int
	spool map[uint64]*spooled
	// isolated holds back all of its messages.
	isolated bool

	// These go with the daemon. Book is nil while that is down.
	book     *runtable.Table[*page]
	link     *link
	clearing []uint64
}

// spooled is a run's folder and, while grant is set, its shepherd.
type spooled struct {
	grant          *pb.Grant
	started        *timestamppb.Timestamp
	paused, doomed bool
	result         *pb.Result
}

// page is the daemon's goroutine for one run.
type page struct {
	runtable.Run
	host             *host
	cancelled, ready bool
	// outcome waits to be reported, as it does while files are delivered.
	outcome *pb.Result
}

func (p *page) spooled() *spooled { return p.host.spool[uint64(p.ID)] }

func (p *page) Cancel() { p.cancelled = true }

func (p *page) Instruct(order *pb.Order) {
	if s := p.spooled(); order.Want != pb.Order_WANT_UNSPECIFIED {
		s.paused, s.doomed = order.Want == pb.Order_WANT_SUSPEND, s.doomed || order.Want == pb.Order_WANT_STOP
	}
}

func (p *page) Clear() { p.host.clearing = append(p.host.clearing, uint64(p.ID)) }

func (h *host) isFirst(grant *pb.Grant) bool { return grant.Allocation.Shares[0].Host == h.name }

func (h *host) folders() []uint64 { return slices.Sorted(maps.Keys(h.spool)) }

func (w *world) startDaemon() bool {
	return some(w, w.hosts, func(h *host) bool { return h.book == nil }, func(h *host) {
		w.say("%s: the daemon starts, and finds runs %v", h.name, h.folders())
		h.book = runtable.New(func(run runtable.Run) *page { return &page{Run: run, host: h} }, func() time.Time { return w.now })
		for run, s := range h.spool {
			h.book.Adopt(&page{Run: runtable.Run{ID: id.Run(run), Grant: s.grant, Phase: runtable.Running}, host: h})
		}
	})
}

func (w *world) stopDaemon(h *host) {
	if h.link != nil {
		w.sever(h.link)
	}
	w.say("%s: the daemon dies", h.name)
	h.book, h.link, h.clearing = nil, nil, nil
}

func (w *world) crashDaemon() bool {
	return some(w, w.hosts, func(h *host) bool { return h.book != nil }, w.stopDaemon)
}

// reboot loses any part of the spool, since nothing there is synced.
func (w *world) reboot() bool {
	h := pick(w, w.hosts)
	w.stopDaemon(h)
	w.say("%s reboots", h.name)
	h.boot++
	w.damaged[h.name] = true
	for _, run := range h.folders() {
		if h.spool[run].grant = nil; w.chance(3) {
			delete(h.spool, run)
		} else if w.chance(2) {
			h.spool[run].result = nil
		}
	}
	return true
}

// someShepherd picks a living one.
func (w *world) someShepherd(suits func(*host, *spooled) bool, do func(h *host, run uint64, s *spooled)) bool {
	return some(w, w.hosts, func(h *host) bool {
		return some(w, h.folders(), func(run uint64) bool { return h.spool[run].grant != nil && suits(h, h.spool[run]) },
			func(run uint64) { do(h, run, h.spool[run]) })
	}, func(*host) {})
}

func (w *world) killShepherd() bool {
	return w.someShepherd(func(*host, *spooled) bool { return true }, func(h *host, run uint64, s *spooled) {
		w.say("%s: the shepherd of run %d dies", h.name, run)
		s.grant, w.damaged[h.name] = nil, true
	})
}

func (w *world) endCommand() bool { return w.exit(pick(w, []uint32{0, 0, 0, 0, 1, 7, 99, 100})) }

func (w *world) exit(status uint32) bool {
	return w.someShepherd(func(_ *host, s *spooled) bool { return s.started != nil && !s.paused }, func(h *host, run uint64, s *spooled) {
		w.say("%s: run %d exits with %d", h.name, run, status)
		w.sawExit(run, status)
		s.grant, s.result = nil, &pb.Result{Run: run, Started: s.started, Ended: timestamppb.New(w.now), Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: status}}
	})
}

// advanceRun takes one run one step further, in its shepherd or in the daemon.
func (w *world) advanceRun() bool {
	if w.chance(2) {
		return w.advanceShepherd() || w.advancePage()
	}
	return w.advancePage() || w.advanceShepherd()
}

func (w *world) advanceShepherd() bool {
	return w.someShepherd(func(h *host, s *spooled) bool { return s.doomed || s.started == nil && h.isFirst(s.grant) }, func(h *host, run uint64, s *spooled) {
		if !s.doomed {
			w.say("%s: run %d begins", h.name, run)
			w.sawStart(run, s.grant)
			s.started = timestamppb.New(w.now)
			return
		}
		w.say("%s: run %d is killed", h.name, run)
		w.sawKill(run, h.isFirst(s.grant))
		s.grant, s.result = nil, runtable.Stopped(id.Run(run), w.now)
		s.result.Started = s.started
	})
}

func (w *world) advancePage() bool {
	return some(w, w.hosts, func(h *host) bool {
		return h.book != nil && some(w, slices.Sorted(maps.Keys(h.book.Runs)), func(run id.Run) bool { return h.advance(h.book.Runs[run]) }, func(id.Run) {})
	}, func(*host) {})
}

func (h *host) advance(p *page) bool {
	end := func(result *pb.Result) {
		p.outcome = result
		h.book.End(p, false)
	}
	switch s, run := p.spooled(), uint64(p.ID); {
	case p.Phase == runtable.Finished:
		return false
	case p.Phase == runtable.Ended:
		h.book.Finish(p, p.outcome, nil, false)
	case p.Phase == runtable.Preparing && p.cancelled && h.world.chance(2): // or it is too late for that
		end(runtable.Stopped(p.ID, h.world.now))
	case p.Phase == runtable.Preparing:
		require(s == nil, "run %d came to %s twice", run, h.name)
		h.spool[run] = &spooled{grant: p.Grant}
		h.book.Assigned(p)
	case s.result != nil:
		end(s.result)
	case s.grant == nil:
		end(&pb.Result{Run: run, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_HOST_LOST, ExitStatus: wire.StatusKilled}})
	case !p.ready:
		p.ready = true
		h.book.Ready(p)
	default:
		return false
	}
	return true
}

func (w *world) clearSpool() bool {
	return some(w, w.hosts, func(h *host) bool { return len(h.clearing) > 0 }, func(h *host) {
		delete(h.spool, h.clearing[0])
		h.clearing = h.clearing[1:]
	})
}
