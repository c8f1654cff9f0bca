package sched

import "gridiron/proto/pb"

// bookmark is the first vacant host that had room for a class in this pass. Nothing comes free during a pass,
// and a start only moves a host back, so the class's next search need not look at those before it. Without
// that, each task of an array for one part of a cluster would ask every idle host of the others.
type bookmark struct {
	rating
	// personal is set if one of those might have had room for another user.
	personal bool
}

// fitNext is fitNow for the next job of a class.
func (p *planner) fitNext(cl *class, r *Request) (outlook, *pb.Allocation) {
	// A start moves a host forward in the order that chunks go by, and each environment has its own hosts.
	if r.chunks != nil || len(r.environments) > 1 {
		return p.fitNow(r, nil)
	}
	mark := p.bookmarks[cl]
	p.personal = p.personal || mark.personal
	o, allocation := p.fitNow(r, &mark)
	if allocation != nil {
		p.bookmarks[cl] = mark
	}
	return o, allocation
}
