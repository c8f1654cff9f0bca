package place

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
