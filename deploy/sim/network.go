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

// network has the links between hosts and servers.
type network struct {
	*env
	checker *checker
	servers *serverSet
	hosts   *hostSet
	links   []*link
}

// link is a TCP stream: in order, but as late as the seed likes. When it breaks, each end finds out in its own time.
// What was on its way may or may not arrive, even after the messages of the next link.
type link struct {
	host    *host
	server  *server
	servers *serverSet
	hello   *pb.Hello
	up      []*pb.Report
	down    []*pb.Order
	// greeted is set once the Hello has arrived. accepted is the server's answer to it, and adopted that the host has heard that.
	greeted, accepted, adopted bool
	// cut is set if the network broke the link, dropped if the server did, and disconnected once the engine has been told.
	cut, dropped, disconnected bool
	// rebootBy is when the server gives up the reboot that it has last ordered.
	rebootBy time.Time
}

func (l *link) String() string { return l.host.name + "-" + l.server.name }

func (l *link) caller() trust.Caller {
	return trust.Caller{Host: l.host.name, Fingerprint: []byte(l.host.name)}
}

func (l *link) Post(orders ...*pb.Order) {
	for _, order := range orders {
		if order.Reboot != nil {
			l.rebootBy = l.server.engine.Core().State.Cluster.HostStates[l.host.name].GetWhenEmptySince().AsTime().Add(bootTimeout - l.server.skew)
		}
		if order.Settings == nil && !l.cut && !l.dropped {
			require(l.servers.mayOrder(l.server), "%s has been deposed, and sends an order", l.server.name)
			l.host.checker.sawOrder(l, order)
			l.down = append(l.down, proto.CloneOf(order))
		}
	}
}

func (l *link) Drop(error) { l.dropped = true }

// sever breaks the link. Some of what is on its way still arrives.
func (l *link) sever() {
	l.host.say("%s: broken", l)
	l.cut, l.up, l.down = true, l.up[:l.host.random.IntN(len(l.up)+1)], l.down[:l.host.random.IntN(len(l.down)+1)]
}

func (l *link) report(reports ...*pb.Report) {
	for _, report := range reports {
		if !l.cut {
			l.up = append(l.up, proto.CloneOf(report))
		}
	}
}

func (n *network) dial() bool {
	n.links = slices.DeleteFunc(n.links, func(l *link) bool { return l.disconnected && l.host.link != l })
	dialled := false
	withOne(n.env, n.hosts.all, func(h *host) bool { return h.table != nil && h.link == nil && !h.isolated && h.offBy.IsZero() }, func(h *host) {
		dialled = withOne(n.env, n.servers.all, leads, func(s *server) {
			h.link = &link{host: h, server: s, servers: n.servers, hello: &pb.Hello{Protocol: wire.Protocol, Boot: fmt.Sprint(h.boot), Slots: slotsPerHost}}
			h.table.List(h.link.hello)
			n.links = append(n.links, h.link)
			n.say("%s: dialled, with runs %v", h.link, h.link.hello.Runs)
		})
	})
	return dialled
}

func (n *network) deliverReports() bool {
	return withOne(n.env, n.links, func(l *link) bool {
		return !l.dropped && !l.host.isolated && (!l.greeted || l.accepted && len(l.up) > 0)
	}, func(l *link) {
		if !l.greeted {
			n.say("%s: Hello arrives, of boot %s", l, l.hello.Boot)
			l.greeted, n.checker.lastHeard = true, n.now
			n.servers.at(l.server).HostConnected(l.caller(), l, l.hello, func(err error) { l.accepted, l.dropped = err == nil, l.dropped || err != nil })
			return
		}
		count := 1 + n.random.IntN(len(l.up))
		n.say("%s: reports arrive: %v", l, l.up[:count])
		n.servers.at(l.server).HostReported(l.caller(), l, l.up[:count])
		l.up, n.checker.lastHeard = l.up[count:], n.now
	})
}

func (n *network) deliverOrders() bool {
	return withOne(n.env, n.links, func(l *link) bool {
		return l.host.link == l && !l.host.isolated && l.accepted && (!l.adopted || len(l.down) > 0)
	}, func(l *link) {
		if !l.adopted {
			n.say("%s: accepted", l)
			l.adopted = true
			l.host.table.Link(l.report)
			return
		}
		n.say("%s: %s for run %d arrives", l, l.down[0].Want, l.down[0].Run)
		if order := l.down[0]; order.Reboot != nil {
			l.host.obeyReboot(order.Reboot, l.rebootBy)
		} else {
			l.host.table.Obey(order)
		}
		l.down = l.down[1:]
	})
}

// dropLinksOf closes the links of a server that no longer leads.
func (n *network) dropLinksOf(s *server) {
	for _, l := range n.links {
		if l.server == s {
			l.dropped, l.disconnected = true, true
		}
	}
}

func (n *network) breakLink() bool {
	return withOne(n.env, n.links, func(l *link) bool { return !l.cut }, (*link).sever)
}

func (n *network) repeatMessage() bool {
	return withOne(n.env, n.links, func(l *link) bool { return len(l.up)+len(l.down) > 0 }, func(l *link) {
		if len(l.up) > 0 {
			l.up = slices.Insert(l.up, 0, proto.CloneOf(l.up[0]))
		}
		if len(l.down) > 0 {
			l.down = slices.Insert(l.down, 0, l.down[0])
		}
	})
}

func (n *network) noticeAtHost() bool {
	return withOne(n.env, n.hosts.all, func(h *host) bool { return h.link != nil && (h.link.cut || h.link.dropped || h.isolated) }, func(h *host) {
		n.say("%s: the host gives up", h.link)
		h.link.cut, h.link = true, nil
		h.table.Unlink()
	})
}

func (n *network) noticeAtServer() bool {
	return withOne(n.env, n.links, func(l *link) bool { return !l.disconnected && (l.cut || l.dropped || l.host.isolated) }, n.giveUp)
}

func (n *network) giveUp(l *link) {
	n.say("%s: the server gives up", l)
	l.dropped, l.disconnected = true, true
	n.servers.at(l.server).HostDisconnected(l.host.name, l)
}

func (n *network) partition() bool {
	return withOne(n.env, n.hosts.all, func(h *host) bool { return !h.isolated }, func(h *host) {
		n.say("%s is cut off", h.name)
		h.isolated = true
	})
}

// heartbeat sends a host's heartbeat, and reports whether it has reached a server.
func (n *network) heartbeat(h *host) bool {
	l := h.link
	if l == nil || !l.adopted || l.cut || l.dropped || h.isolated {
		return false
	}
	n.servers.at(l.server).HostReported(l.caller(), l, nil)
	n.checker.lastHeard = n.now
	return true
}

func (n *network) heal() bool {
	return withOne(n.env, n.hosts.all, func(h *host) bool { return h.isolated }, func(h *host) { h.isolated = false })
}
