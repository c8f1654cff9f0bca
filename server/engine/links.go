package engine

import (
	"cmp"
	"errors"
	"slices"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server/core"
)

// Link is the stream to one exec daemon. Neither call may block.
type Link interface {
	Post(...*pb.Order)
	Drop(cause error)
}

// HostConnected takes a daemon's Hello. Nothing may be sent on the link, or heard from it, before the reply.
func (e *Engine) HostConnected(who trust.Caller, link Link, hello *pb.Hello, reply func(error)) {
	var refusal error
	e.Handle(Request{Intent: Reads, Decide: func(c *core.Core) {
		if refusal = c.Enrolled(who); refusal == nil && e.trouble == nil {
			refusal = c.Greet(who.Host, hello)
		}
		if refusal == nil {
			e.adopt(who.Host, link)
		}
	}, Reply: func(failure error) { reply(cmp.Or(failure, refusal)) }})
}

func (e *Engine) adopt(host string, link Link) {
	if old := e.links[host]; old != nil {
		old.Drop(errors.New("the host has connected again"))
	} else if e.links == nil {
		e.links = map[string]Link{}
	}
	if e.links[host] = link; e.committing != nil {
		delete(e.committing.Orders, host) // as the core does with those that it still has
	}
}

// HostReported has no reply: the orders that come of the reports are their answer.
func (e *Engine) HostReported(who trust.Caller, link Link, reports []*pb.Report) {
	if err := e.core.Enrolled(who); err != nil {
		link.Drop(err)
	} else if e.links[who.Host] == link && e.trouble == nil {
		e.core.Hear(who.Host, reports)
	}
}

// HostDisconnected notes that a link has broken.
func (e *Engine) HostDisconnected(host string, link Link) {
	if e.links[host] == link {
		delete(e.links, host)
		e.core.Part(host)
	}
}

// DisconnectedHosts lists the hosts that have had a link, and have none now.
func (e *Engine) DisconnectedHosts() []*pb.Contact {
	return slices.DeleteFunc(e.core.Contacts(), func(c *pb.Contact) bool { return e.links[c.Host] != nil })
}

func (e *Engine) dropLinks(cause error) {
	for _, link := range e.links {
		link.Drop(cause)
	}
	clear(e.links)
}
