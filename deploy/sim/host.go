package main

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/runtable"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// hostSet is the nodes, with their exec daemons and shepherds.
type hostSet struct {
	*env
	checker *checker
	all     []*host
}

// host has the exec daemon's real run table. Its shepherds and its spool are stand-ins.
type host struct {
	*env
	checker *checker
	name    string
	boot    int
	spool   map[uint64]*spooled
	// isolated holds back all of its messages.
	isolated bool
	machine

	// These are lost when the daemon dies. table is nil while it is down.
	table    *runtable.Table[*daemonRun]
	link     *link
	clearing []uint64
}

// spooled is a run's folder and, while grant is set, its shepherd.
type spooled struct {
	grant            *pb.Grant
	started          *timestamppb.Timestamp
	paused, stopping bool
	result           *pb.Result
}

// daemonRun is the daemon's goroutine for one run.
type daemonRun struct {
	runtable.Run
	host             *host
	cancelled, ready bool
	// outcome waits to be reported, as it does while files are delivered.
	outcome *pb.Result
}

func (p *daemonRun) spooled() *spooled { return p.host.spool[uint64(p.ID)] }

func (p *daemonRun) Cancel() { p.cancelled = true }

func (p *daemonRun) Instruct(order *pb.Order) {
	if s := p.spooled(); order.Want != pb.Order_WANT_UNSPECIFIED {
		s.paused, s.stopping = order.Want == pb.Order_WANT_SUSPEND, s.stopping || order.Want == pb.Order_WANT_STOP
	}
}

func (p *daemonRun) Clear() { p.host.clearing = append(p.host.clearing, uint64(p.ID)) }

func (h *host) isFirst(grant *pb.Grant) bool { return grant.Allocation.Shares[0].Host == h.name }

func (h *host) folders() []uint64 { return slices.Sorted(maps.Keys(h.spool)) }

func (hs *hostSet) startDaemon() bool {
	return withOne(hs.env, hs.all, func(h *host) bool { return h.table == nil && !h.off }, func(h *host) {
		hs.say("%s: the daemon starts, and finds runs %v", h.name, h.folders())
		h.table = runtable.New(func(run runtable.Run) *daemonRun { return &daemonRun{Run: run, host: h} }, func() time.Time { return hs.now })
		for run, s := range h.spool {
			h.table.Adopt(&daemonRun{Run: runtable.Run{ID: id.Run(run), Grant: s.grant, Phase: runtable.Running}, host: h})
		}
	})
}

func (hs *hostSet) stopDaemon(h *host) {
	if h.link != nil {
		h.link.sever()
	}
	hs.say("%s: the daemon dies", h.name)
	h.table, h.link, h.clearing = nil, nil, nil
}

func (hs *hostSet) crashDaemon() bool {
	return withOne(hs.env, hs.all, func(h *host) bool { return h.table != nil }, hs.stopDaemon)
}

func (hs *hostSet) reboot() bool {
	return withOne(hs.env, hs.all, func(h *host) bool { return !h.off }, func(h *host) {
		hs.say("%s reboots", h.name)
		hs.checker.damaged[h.name], h.machine = true, machine{}
		hs.endBoot(h)
	})
}

// endBoot loses any part of the spool, since nothing there is synced.
func (hs *hostSet) endBoot(h *host) {
	hs.stopDaemon(h)
	h.boot++
	for _, run := range h.folders() {
		h.spool[run].grant = nil
		if hs.chance(3) {
			delete(h.spool, run)
		} else if hs.chance(2) {
			h.spool[run].result = nil
		}
	}
}

// withShepherd calls do for a random living shepherd that fits.
func (hs *hostSet) withShepherd(fits func(*host, *spooled) bool, do func(h *host, run uint64, s *spooled)) bool {
	return withOne(hs.env, hs.all, func(h *host) bool {
		return withOne(hs.env, h.folders(), func(run uint64) bool { return h.spool[run].grant != nil && fits(h, h.spool[run]) },
			func(run uint64) { do(h, run, h.spool[run]) })
	}, func(*host) {})
}

func (hs *hostSet) killShepherd() bool {
	return hs.withShepherd(func(*host, *spooled) bool { return true }, func(h *host, run uint64, s *spooled) {
		hs.say("%s: the shepherd of run %d dies", h.name, run)
		s.grant, hs.checker.damaged[h.name] = nil, true
	})
}

func (hs *hostSet) endCommand() bool {
	return hs.exit(pick(hs.env, []uint32{0, 0, 0, 0, 1, 7, 99, 100}))
}

func (hs *hostSet) exit(status uint32) bool {
	return hs.withShepherd(func(_ *host, s *spooled) bool { return s.started != nil && !s.paused }, func(h *host, run uint64, s *spooled) {
		hs.say("%s: run %d exits with %d", h.name, run, status)
		hs.checker.sawExit(run, status)
		s.grant, s.result = nil, &pb.Result{Run: run, Started: s.started, Ended: timestamppb.New(hs.now), Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: status}}
	})
}

// advanceRun takes one run one step further, in its shepherd or in the daemon.
func (hs *hostSet) advanceRun() bool {
	if hs.chance(2) {
		return hs.advanceShepherd() || hs.advanceDaemon()
	}
	return hs.advanceDaemon() || hs.advanceShepherd()
}

func (hs *hostSet) advanceShepherd() bool {
	return hs.withShepherd(func(h *host, s *spooled) bool { return s.stopping || s.started == nil && h.isFirst(s.grant) }, func(h *host, run uint64, s *spooled) {
		if !s.stopping {
			hs.say("%s: run %d begins", h.name, run)
			hs.checker.sawStart(run, s.grant)
			s.started = timestamppb.New(hs.now)
			return
		}
		hs.say("%s: run %d is killed", h.name, run)
		hs.checker.sawKill(run, h.isFirst(s.grant))
		s.grant, s.result = nil, runtable.Stopped(id.Run(run), hs.now)
		s.result.Started = s.started
		if s.started != nil {
			s.result.Usage = &pb.Usage{UserTime: durationpb.New(time.Minute)} // no other run uses any, so a wrong charge stands out
		}
	})
}

func (hs *hostSet) advanceDaemon() bool {
	return withOne(hs.env, hs.all, func(h *host) bool {
		return h.table != nil && withOne(hs.env, slices.Sorted(maps.Keys(h.table.Runs)), func(run id.Run) bool { return h.advance(h.table.Runs[run]) }, func(id.Run) {})
	}, func(*host) {})
}

func (h *host) advance(p *daemonRun) bool {
	end := func(result *pb.Result) {
		p.outcome = result
		h.table.End(p, false)
	}
	switch s, run := p.spooled(), uint64(p.ID); {
	case p.Phase == runtable.Finished:
		return false
	case p.Phase == runtable.Ended:
		h.table.Finish(p, p.outcome, nil, false)
	case p.Phase == runtable.Preparing && p.cancelled && h.chance(2): // or else the cancellation comes too late
		end(runtable.Stopped(p.ID, h.now))
	case p.Phase == runtable.Preparing:
		require(s == nil, "run %d came to %s twice", run, h.name)
		h.spool[run] = &spooled{grant: p.Grant}
		h.table.Assigned(p)
	case s.result != nil:
		end(s.result)
	case s.grant == nil:
		end(&pb.Result{Run: run, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_HOST_LOST, ExitStatus: wire.StatusKilled}})
	case !p.ready:
		p.ready = true
		h.table.Ready(p)
	default:
		return false
	}
	return true
}

func (hs *hostSet) clearSpool() bool {
	return withOne(hs.env, hs.all, func(h *host) bool { return len(h.clearing) > 0 }, func(h *host) {
		delete(h.spool, h.clearing[0])
		h.clearing = h.clearing[1:]
	})
}
