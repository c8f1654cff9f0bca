package sched

// Which cores a job is bound to. Cores are numbered from 0 across a host's sockets, and each belongs to one job at most.

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// freeCoresToBind is what a host is short of when a job must wait for its binding.
const freeCoresToBind = "free cores"

// bindingOf gives the binding that holds for a job, with the site's defaults filled in, or nil.
func bindingOf(spec *pb.JobSpec, site config.Binding) *pb.CoreBinding {
	b := spec.CoreBinding
	switch {
	case site.Disabled || b.GetRequired() && b.Count == 0:
		return nil
	case b == nil && site.Implicit:
		return &pb.CoreBinding{Count: 1, PerSlot: true, Required: true}
	case b == nil && spec.MemoryBinding == pb.MemoryBinding_MEMORY_BINDING_WITH_CORES:
		return &pb.CoreBinding{Count: 1, PerSlot: true, Layout: pb.CoreBinding_LAYOUT_PACKED}
	}
	return b
}

// coreSearch looks for one binding's cores on one host.
type coreSearch struct {
	binding                   *pb.CoreBinding
	unit                      pb.CoreBinding_Unit
	total, perSocket, threads uint32
	// taken says which cores other runs hold, and masked which ones a filter keeps from the job.
	taken  func(core uint32) bool
	masked map[uint32]bool
}

func (s *search) coresOn(host string) coreSearch {
	c := coreSearch{binding: s.request.binding, unit: s.request.binding.GetUnit(), perSocket: 1, threads: 1, masked: map[uint32]bool{}}
	c.taken = func(core uint32) bool { return s.taken(numbered(host, "core", core)) }
	if condition := s.cluster.Hosts[host]; condition != nil {
		c.total = uint32(min(condition.Load["m_core"].Number, maxChunk))
		c.perSocket = max(1, c.total/uint32(max(condition.Load["m_socket"].Number, 1)))
		c.threads = max(1, uint32(min(condition.Load["m_thread"].Number, maxChunk))/max(c.total, 1))
	}
	site := s.cluster.Config.Settings.Binding
	if c.binding.GetRequired() {
		c.unit = cmp.Or(c.unit, site.Unit)
	}
	c.masked[0] = site.SparesFirstCore
	for core, capital := range c.letters(c.binding.GetFilter()) {
		c.masked[core] = c.masked[core] || !capital
	}
	return c
}

// letters yields the host's cores that a topology has, and whether each and its socket are in capitals.
func (c coreSearch) letters(topology string) iter.Seq2[uint32, bool] {
	return func(yield func(uint32, bool) bool) {
		socket, core, open := -1, uint32(0), true
		for _, letter := range topology {
			switch letter {
			case 'S', 's':
				socket, core, open = socket+1, 0, letter == 'S'
			case 'C', 'c':
				if number := c.number(&pb.Core{Socket: uint32(max(socket, 0)), Core: core}); number < c.total && !yield(number, open && letter == 'C') {
					return
				}
				core++
			}
		}
	}
}

// pickBeside is pick for a job whose ids name cores. Without a binding the job has all of those, and with one it has its own among them if it can.
func (c coreSearch) pickBeside(topologies []string, slots int) []uint32 {
	near := map[uint32]bool{}
	for _, topology := range topologies {
		for core, capital := range c.letters(topology) {
			if capital {
				near[core] = true
			}
		}
	}
	if c.binding == nil {
		return slices.Sorted(maps.Keys(near))
	}
	if len(near) > 0 {
		among := c
		among.masked = map[uint32]bool{}
		for core := range c.total {
			among.masked[core] = c.masked[core] || !near[core]
		}
		if cores := among.pick(slots); cores != nil {
			return cores
		}
	}
	return c.pick(slots)
}

func (c coreSearch) isFree(core uint32) bool {
	return core < c.total && !c.masked[core] && !c.taken(core)
}

// wanted is how many cores the job needs with so many slots.
func (c coreSearch) wanted(slots int) int {
	count := cmp.Or(int(c.binding.Count), slots)
	if c.binding.PerSlot {
		count = int(c.binding.Count) * slots
	}
	switch c.unit {
	case pb.CoreBinding_UNIT_THREAD:
		return (count + int(c.threads) - 1) / int(c.threads)
	case pb.CoreBinding_UNIT_SOCKET:
		return count * int(c.perSocket)
	}
	return count
}

// room is how many slots the free cores allow a job that must have its binding.
func (c coreSearch) room() room {
	units := len(slices.Concat(c.sockets()...))
	switch c.unit {
	case pb.CoreBinding_UNIT_THREAD:
		units *= int(c.threads)
	case pb.CoreBinding_UNIT_SOCKET:
		units /= int(c.perSocket)
	}
	slots := units / int(c.binding.Count)
	if slots > 0 && !c.binding.PerSlot {
		slots = unlimited
	}
	return room{slots, slots, freeCoresToBind}
}

// sockets gives the free cores of each socket that the job may use, in the order in which it would take them.
func (c coreSearch) sockets() (sockets [][]uint32) {
	for first := uint32(0); first < c.total; first += c.perSocket {
		var free []uint32
		for core := first; core < first+c.perSocket; core++ {
			if c.isFree(core) {
				free = append(free, core)
			}
		}
		if len(free) > 0 && (c.unit != pb.CoreBinding_UNIT_SOCKET || len(free) == int(c.perSocket)) {
			sockets = append(sockets, free)
		}
	}
	if b := c.binding; b.Sort == pb.CoreBinding_SOCKET_USED {
		slices.SortStableFunc(sockets, func(a, b []uint32) int { return len(a) - len(b) })
	} else if b.Sort == pb.CoreBinding_SOCKET_FREE || b.Layout != pb.CoreBinding_LAYOUT_UNSPECIFIED {
		slices.SortStableFunc(sockets, func(a, b []uint32) int { return len(b) - len(a) })
	}
	find := func(kind pb.CoreBinding_Socket, from int) int {
		for from < len(sockets) && (len(sockets[from]) == int(c.perSocket)) != (kind == pb.CoreBinding_SOCKET_FREE) {
			from++
		}
		return min(from, len(sockets))
	}
	if c.binding.Begin != pb.CoreBinding_SOCKET_UNSPECIFIED {
		sockets = sockets[find(c.binding.Begin, 0):]
	}
	if c.binding.End != pb.CoreBinding_SOCKET_UNSPECIFIED {
		sockets = sockets[:find(c.binding.End, 1)]
	}
	return sockets
}

// pick gives nil if the cores that the binding asks for are not free.
func (c coreSearch) pick(slots int) (cores []uint32) {
	switch b := c.binding; {
	case len(b.Cores) > 0:
		for _, core := range b.Cores {
			if !c.isFree(c.number(core)) {
				return nil
			}
			cores = append(cores, c.number(core))
		}
		return cores
	case b.Required || b.Layout != pb.CoreBinding_LAYOUT_UNSPECIFIED:
		return c.pickBySocket(c.wanted(slots))
	}
	return c.pickByStride(c.wanted(slots))
}

// number gives one beyond the last for a core that the host lacks.
func (c coreSearch) number(core *pb.Core) uint32 {
	if core.Core >= c.perSocket || core.Socket >= c.total {
		return c.total
	}
	return core.Socket*c.perSocket + core.Core
}

func (c coreSearch) pickBySocket(count int) []uint32 {
	sockets := c.sockets()
	cores := slices.Concat(sockets...)
	switch c.binding.Layout {
	case pb.CoreBinding_LAYOUT_BALANCED:
		cores = nil
		for turn := range int(c.perSocket) {
			for _, free := range sockets {
				cores = append(cores, free[min(turn, len(free)):min(turn+1, len(free))]...)
			}
		}
	case pb.CoreBinding_LAYOUT_ONE_SOCKET:
		cores = nil
		fallthrough
	case pb.CoreBinding_LAYOUT_PACKED:
		// The fullest socket that will do leaves the emptier ones to larger jobs.
		for _, free := range sockets {
			if len(free) >= count {
				cores = free
			}
		}
	}
	if len(cores) < count {
		return nil
	}
	return slices.Sorted(slices.Values(cores[:count]))
}

func (c coreSearch) pickByStride(count int) []uint32 {
	first, last := uint32(0), c.total
	if c.binding.Start != nil {
		first = c.number(c.binding.Start)
		last = min(first+1, c.total)
	}
	// Without a stride, neighbours are best, but any will do.
	stride := min(max(c.binding.Stride, 1), c.total)
	var free []uint32
	for start := first; start < last; start++ {
		var cores []uint32
		for core := start; len(cores) < count && c.isFree(core); core += stride {
			cores = append(cores, core)
		}
		if len(cores) == count {
			return cores
		}
		free = append(free, cores[:min(len(cores), 1)]...)
	}
	if c.binding.Stride == 0 && len(free) >= count {
		return free[:count]
	}
	return nil
}
