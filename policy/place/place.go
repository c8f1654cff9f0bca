// Package place applies the allocation rules. It knows hosts only as numbers of free slots.
package place

import (
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// Host is what one host can give a job.
type Host struct {
	Free int
	// FreeAsFirst is what the host can give if the script runs there; 0 if the script may not.
	FreeAsFirst int
}

// Portion is so many slots on the host with that index. The script's host comes first.
type Portion struct{ Host, Slots int }

// Spread lays out the largest of counts that the rule allows and that is at
// most limit, preferring earlier hosts. It gives nil if none of them fits.
func Spread(rule config.AllocationRule, counts []*pb.Range, limit int, hosts []Host) []Portion {
	// usable is how much of a host's free slots the rule lets a job take.
	usable := func(free int) int { return free }
	unit := 1
	if rule.Kind == config.FixedPerHost {
		unit = rule.PerHost
		usable = func(free int) int { return min(free/unit, 1) * unit }
	}
	total := 0
	for _, host := range hosts {
		total += usable(host.Free)
	}
	// reach is the most that a job gets if it starts on the host.
	reach := func(host Host) int {
		own := usable(host.FreeAsFirst)
		if own == 0 || rule.Kind == config.OneHost {
			return own
		}
		return own + total - usable(host.Free)
	}

	most := 0
	for _, host := range hosts {
		most = max(most, reach(host))
	}
	slots := largest(counts, min(most, limit), unit)
	if slots == 0 {
		return nil
	}
	first := 0
	for reach(hosts[first]) < slots {
		first++
	}
	room := []Portion{{first, usable(hosts[first].FreeAsFirst)}}
	for i, host := range hosts {
		if free := usable(host.Free); i != first && free > 0 && len(room) < slots {
			room = append(room, Portion{i, free})
		}
	}
	if rule.Kind == config.RoundRobin {
		return deal(room, slots)
	}
	return fill(room, slots)
}

// SpreadAfter is Spread for a job whose script's host has just so many slots, so that the rule is for its other hosts. With 0 it is Spread.
func SpreadAfter(lead int, rule config.AllocationRule, counts []*pb.Range, limit int, hosts []Host) (best []Portion) {
	if lead == 0 {
		return Spread(rule, counts, limit, hosts)
	}
	// The best host for the script is the first that will do, unless the others need it. The smallest that will do costs them least.
	first, smallest := -1, -1
	for i, host := range hosts {
		if host.FreeAsFirst >= lead && first < 0 {
			first, smallest = i, i
		} else if host.FreeAsFirst >= lead && host.Free < hosts[smallest].Free {
			smallest = i
		}
	}
	if first < 0 || lead > limit {
		return nil
	}
	if largest(counts, lead, 1) == lead {
		best = []Portion{{first, lead}}
	}
	var rest []*pb.Range
	for _, r := range counts {
		from := r.First + (max(uint32(lead)+1, r.First)-r.First+r.Step-1)/r.Step*r.Step
		if from <= r.Last {
			rest = append(rest, &pb.Range{First: from - uint32(lead), Last: r.Last - uint32(lead), Step: r.Step})
		}
	}
	most := 0
	for _, script := range []int{first, smallest} {
		others := make([]Host, len(hosts))
		for i, host := range hosts {
			others[i] = Host{host.Free, host.Free}
		}
		others[script] = Host{}
		portions, slots := Spread(rule, rest, limit-lead, others), 0
		for _, portion := range portions {
			slots += portion.Slots
		}
		if slots > most {
			best, most = append([]Portion{{script, lead}}, portions...), slots
		}
	}
	return best
}

// largest finds the highest multiple of unit in counts, up to ceiling, or 0.
func largest(counts []*pb.Range, ceiling, unit int) int {
	best := 0
	for _, r := range counts {
		first, step := int(r.First), int(r.Step)
		if first > ceiling {
			continue
		}
		n := first + (min(int(r.Last), ceiling)-first)/step*step
		for n >= first && n%unit != 0 {
			n -= step
		}
		if n >= first {
			best = max(best, n)
		}
	}
	return best
}

// fill takes all of one host before the next.
func fill(room []Portion, slots int) []Portion {
	used := 0
	for ; slots > 0; used++ {
		room[used].Slots = min(room[used].Slots, slots)
		slots -= room[used].Slots
	}
	return room[:used]
}

// deal takes one slot from each host in turn.
func deal(room []Portion, slots int) []Portion {
	dealt := make([]Portion, len(room))
	for round := 1; slots > 0; round++ {
		for i, free := range room {
			if slots > 0 && free.Slots >= round {
				dealt[i] = Portion{free.Host, round}
				slots--
			}
		}
	}
	return dealt
}

// Chunk is a number of hosts with the same number of slots on each.
type Chunk struct {
	Hosts, Slots int
	// Suits reports whether the host with that index has what the chunk asks for, slots aside.
	Suits func(host int) bool
}

// Chunks gives every chunk hosts of its own, in the order of the chunks, or gives nil.
//
// Taking the first host that fits would fail where a later chunk needs just
// that host, so this is a bipartite matching: a chunk that finds no free host
// takes one from a chunk that can find another.
func Chunks(chunks []Chunk, hosts []Host) []Portion {
	// The script's host has needs of its own, so it is matched as a separate chunk.
	lead, rest := chunks[0], chunks[0]
	lead.Hosts, rest.Hosts = 1, rest.Hosts-1
	m := matching{chunks: append([]Chunk{lead, rest}, chunks[1:]...), hosts: hosts, holder: map[int]int{}}
	m.searched = make([]int, len(m.chunks))
	for c, chunk := range m.chunks {
		for range chunk.Hosts {
			if !m.grow(c, make([]bool, len(m.chunks))) {
				return nil
			}
		}
	}
	var portions []Portion
	for c, chunk := range m.chunks {
		for host := range hosts {
			if holder, taken := m.holder[host]; taken && holder == c {
				portions = append(portions, Portion{host, chunk.Slots})
			}
		}
	}
	return portions
}

type matching struct {
	chunks []Chunk
	hosts  []Host
	holder map[int]int // from a host to its chunk
	// searched is how far each chunk has looked for a free host. A taken host never comes free.
	searched []int
}

func (m *matching) fits(c, host int) bool {
	free := m.hosts[host].Free
	if c == 0 {
		free = m.hosts[host].FreeAsFirst
	}
	return free >= m.chunks[c].Slots && m.chunks[c].Suits(host)
}

// grow finds chunk c one more host.
func (m *matching) grow(c int, asked []bool) bool {
	asked[c] = true
	for ; m.searched[c] < len(m.hosts); m.searched[c]++ {
		if _, taken := m.holder[m.searched[c]]; !taken && m.fits(c, m.searched[c]) {
			m.holder[m.searched[c]] = c
			return true
		}
	}
	for host := range m.hosts {
		if holder, taken := m.holder[host]; taken && !asked[holder] && m.fits(c, host) && m.grow(holder, asked) {
			m.holder[host] = c
			return true
		}
	}
	return false
}
