package sched

import (
	"iter"
	"slices"

	"gridiron/policy/config"
)

// bookmark is the first host that had room for a class in this pass. Nothing comes free during a pass, so the class's next search need
// not look at the hosts before it. Without that, each task of an array for one part of a cluster would ask every idle host of the rest.
type bookmark struct {
	hostScore
	// perUser is set if one of the earlier hosts might have had room for another user.
	perUser bool
	// ahead has the hosts that a start has moved before the bookmark, as packing does, in order. seen counts the pass's starts that it knows of.
	ahead []hostScore
	seen  int
}

// catchUp takes in the hosts of the starts since the class's last search.
func (b *bookmark) catchUp(startedOn []*config.Host, free *freeHosts) {
	earlier, news := b.ahead, startedOn[b.seen:]
	b.ahead, b.seen = nil, len(startedOn)
	if b.host == nil {
		return
	}
	add := func(host *config.Host) {
		if now, isFree := free.byName[host.Name]; isFree && now.compare(b.hostScore) < 0 {
			b.ahead = append(b.ahead, now.hostScore)
		}
	}
	for _, listed := range earlier {
		add(listed.host)
	}
	for _, host := range news {
		add(host)
	}
	slices.SortFunc(b.ahead, hostScore.compare)
	b.ahead = slices.Compact(b.ahead)
}

// moveTo notes the first host that has room.
func (b *bookmark) moveTo(first hostScore, perUser bool) {
	b.perUser = perUser
	if i := slices.Index(b.ahead, first); i >= 0 {
		b.ahead = b.ahead[i:]
	} else {
		b.hostScore, b.ahead = first, nil
	}
}

// before yields the hosts that are ahead of the bookmark, and then the rest.
func (b *bookmark) before(rest iter.Seq[hostScore]) iter.Seq[hostScore] {
	if b == nil || len(b.ahead) == 0 {
		return rest
	}
	ahead := b.ahead
	return func(yield func(hostScore) bool) {
		if !slices.ContainsFunc(ahead, func(listed hostScore) bool { return !yield(listed) }) {
			rest(yield)
		}
	}
}
