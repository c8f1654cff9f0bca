package engine

import (
	"cmp"
	"errors"
	"slices"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server/auth"
	"gridiron/server/core"
)

// Link is the stream to one exec daemon. Neither method may block.
type Link interface {
	Post(...*pb.Order)
	Drop(cause error)
}

// HostConnected takes a daemon's Hello. Nothing may be sent on the link, or taken from it, before the reply.
func (e *Engine) HostConnected(who trust.Caller, link Link, hello *pb.Hello, reply func(error)) {
	var refusal error
	e.Handle(Reads, Client{Reply: func(failure error) { reply(cmp.Or(failure, refusal)) }}, func(c *core.Core) {
		refusal = auth.Enrolled(c.State, who)
		if refusal == nil && e.storeError == nil {
			refusal = c.Hosts.Connected(who.Host, hello)
		}
		if refusal == nil {
			e.setLink(who.Host, link)
		}
	})
}

func (e *Engine) setLink(host string, link Link) {
	if old := e.links[host]; old != nil {
		old.Drop(errors.New("the host has connected again"))
	} else if e.links == nil {
		e.links = map[string]Link{}
	}
	e.links[host] = link
	if e.committing != nil {
		delete(e.committing.Orders, host) // these were for the old link; the core drops the ones that it still has
	}
}

// HostReported takes a daemon's reports. It has no reply: the orders that follow from the reports are their answer.
func (e *Engine) HostReported(who trust.Caller, link Link, reports []*pb.Report) {
	if err := auth.Enrolled(e.core.State, who); err != nil {
		link.Drop(err)
	} else if e.links[who.Host] == link && e.storeError == nil {
		e.core.Hosts.Reported(who.Host, reports)
	}
}

func (e *Engine) HostDisconnected(host string, link Link) {
	if e.links[host] == link {
		delete(e.links, host)
		e.core.Hosts.Disconnected(host)
	}
}

// DisconnectedHosts lists the hosts that have had a link, and have none now.
func (e *Engine) DisconnectedHosts() []*pb.Contact {
	return slices.DeleteFunc(e.core.State.Contacts(), func(c *pb.Contact) bool { return e.links[c.Host] != nil })
}

func (e *Engine) dropLinks(cause error) {
	for _, link := range e.links {
		link.Drop(cause)
	}
	clear(e.links)
}
