package main

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// link is a TCP stream: in order, but as late as the seed likes. When it breaks, each end
// finds out in its own time, and what is on its way may or may not arrive, even after the next link's.
type link struct {
	host   *host
	server *server
	// declared is the Hello, which hello holds only until it has arrived.
	declared *pb.Hello
	hello    *pb.Hello
	up       []*pb.Report
	down     []*pb.Order
	// accepted is the server's answer to the Hello, and adopted that the host has heard it.
	accepted, adopted bool
	// cut is the network's doing, and dropped the server's. Parted is set once the engine has let go.
	cut, dropped, parted bool
}

func (l *link) String() string { return l.host.name + "-" + l.server.name }

func (l *link) caller() trust.Caller {
	return trust.Caller{Host: l.host.name, Fingerprint: []byte(l.host.name)}
}

func (l *link) Post(orders ...*pb.Order) {
	for _, order := range orders {
		if order.Settings == nil && !l.cut && !l.dropped {
			l.host.world.sawOrder(l, order)
			l.down = append(l.down, proto.CloneOf(order))
		}
	}
}

func (l *link) Drop(error) { l.dropped = true }

func (l *link) report(reports ...*pb.Report) {
	for _, report := range reports {
		if !l.cut {
			l.up = append(l.up, proto.CloneOf(report))
		}
	}
}

func (w *world) dial() bool {
	w.links = slices.DeleteFunc(w.links, func(l *link) bool { return l.parted && l.host.link != l })
	dialled := false
	some(w, w.hosts, func(h *host) bool { return h.book != nil && h.link == nil && !h.isolated }, func(h *host) {
		dialled = some(w, w.servers, leads, func(s *server) {
			h.link = &link{host: h, server: s, hello: &pb.Hello{Protocol: wire.Protocol, Boot: fmt.Sprint(h.boot), Slots: slotsEach}}
			h.book.List(h.link.hello)
			h.link.declared = h.link.hello
			w.links = append(w.links, h.link)
			w.say("%s: dialled, with runs %v", h.link, h.link.hello.Runs)
		})
	})
	return dialled
}

func (w *world) carryUp() bool {
	return some(w, w.links, func(l *link) bool {
		return !l.dropped && !l.host.isolated && (l.hello != nil || l.accepted && len(l.up) > 0)
	}, func(l *link) {
		if hello := l.hello; hello != nil {
			w.say("%s: Hello arrives, of boot %s", l, hello.Boot)
			l.hello, w.lastHeard = nil, w.now
			w.at(l.server).HostConnected(l.caller(), l, hello, func(err error) { l.accepted, l.dropped = err == nil, l.dropped || err != nil })
			return
		}
		count := 1 + w.random.IntN(len(l.up))
		w.say("%s: reports arrive: %v", l, l.up[:count])
		w.at(l.server).HostReported(l.caller(), l, l.up[:count])
		l.up, w.lastHeard = l.up[count:], w.now
	})
}

func (w *world) carryDown() bool {
	return some(w, w.links, func(l *link) bool {
		return l.host.link == l && !l.host.isolated && l.accepted && (!l.adopted || len(l.down) > 0)
	}, func(l *link) {
		if !l.adopted {
			w.say("%s: accepted", l)
			l.adopted = true
			l.host.book.Link(l.report)
			return
		}
		w.say("%s: %s for run %d arrives", l, l.down[0].Want, l.down[0].Run)
		l.host.book.Obey(l.down[0])
		l.down = l.down[1:]
	})
}

func (w *world) sever(l *link) {
	w.say("%s: broken", l)
	l.cut, l.up, l.down = true, l.up[:w.random.IntN(len(l.up)+1)], l.down[:w.random.IntN(len(l.down)+1)]
}

func (w *world) breakLink() bool {
	return some(w, w.links, func(l *link) bool { return !l.cut }, w.sever)
}

func (w *world) repeatMessage() bool {
	return some(w, w.links, func(l *link) bool { return len(l.up)+len(l.down) > 0 }, func(l *link) {
		if len(l.up) > 0 {
			l.up = slices.Insert(l.up, 0, proto.CloneOf(l.up[0]))
		}
		if len(l.down) > 0 {
			l.down = slices.Insert(l.down, 0, l.down[0])
		}
	})
}

func (w *world) noticeAtHost() bool {
	return some(w, w.hosts, func(h *host) bool { return h.link != nil && (h.link.cut || h.link.dropped || h.isolated) }, func(h *host) {
		w.say("%s: the host gives up", h.link)
		h.link.cut, h.link = true, nil
		h.book.Unlink()
	})
}

func (w *world) noticeAtServer() bool {
	return some(w, w.links, func(l *link) bool { return !l.parted && (l.cut || l.dropped || l.host.isolated) }, func(l *link) {
		w.say("%s: the server gives up", l)
		l.dropped, l.parted = true, true
		w.at(l.server).HostDisconnected(l.host.name, l)
	})
}

func (w *world) partition() bool {
	return some(w, w.hosts, func(h *host) bool { return !h.isolated }, func(h *host) {
		w.say("%s is cut off", h.name)
		h.isolated = true
	})
}

// heartbeat reports whether a host's has reached a server.
func (w *world) heartbeat(h *host) bool {
	l := h.link
	if l == nil || !l.adopted || l.cut || l.dropped || h.isolated {
		return false
	}
	w.at(l.server).HostReported(l.caller(), l, nil)
	w.lastHeard = w.now
	return true
}

// longPartition cuts off one host, or the servers from all of them, for longer than any setting waits.
func (w *world) longPartition() bool {
	// Without some work first, there would seldom be one host that has runs and another that is heard.
	for range pick(w, []int{0, 8}) {
		w.workRound()
	}
	cutOff := w.hosts
	if !w.chance(3) {
		cutOff = []*host{pick(w, w.hosts)}
	}
	for _, h := range cutOff {
		w.say("%s is cut off for long", h.name)
		h.isolated = true
	}
	for w.noticeAtServer() {
		w.turn()
	}
	w.passTicks(pick(w, []time.Duration{2 * maxUnheard, 3 * rescheduleUnknown}))
	return true
}

func (w *world) heal() bool {
	return some(w, w.hosts, func(h *host) bool { return h.isolated }, func(h *host) { h.isolated = false })
}
