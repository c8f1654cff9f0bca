package sched

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/place"
	"gridiron/proto/pb"
)

// seat is one of a chunk's hosts. Both are indexes.
type seat struct{ host, chunk int }

// chunkShares prefers distinct hosts even where chunks may share them.
func (l layout) chunkShares() []*pb.Share {
	asked := l.search.request.spec.Parallelism
	chunks := make([]place.Chunk, len(asked.Chunks))
	for i, chunk := range asked.Chunks {
		chunks[i] = place.Chunk{Hosts: int(chunk.Hosts), Slots: int(chunk.SlotsPerHost), Suits: func(host int) bool { return l.suits(seat{host, i}, 0) }}
	}
	var seats []seat
	if portions := place.Chunks(chunks, l.hosts); portions != nil {
		for i, chunk := range chunks {
			for range chunk.Hosts {
				seats = append(seats, seat{portions[len(seats)].Host, i})
			}
		}
	} else if asked.MayShare {
		seats = l.sharedSeats()
	}
	return l.sharesOf(seats)
}

// suits reports whether a host has what a chunk asks for, slots aside, once the job's other chunks have taken some of its GPUs.
func (l layout) suits(at seat, gpusTaken int) bool {
	s, c := l.search, &l.candidates[at.host]
	chunk := s.request.spec.Parallelism.Chunks[at.chunk]
	gpus, _ := hostTier(c.host).left(s.cluster.Config.Resources[config.GPU], s.views)
	return c.host.Has(chunk.Properties) && max(gpus, 0) >= float64(gpusTaken+int(chunk.GpusPerHost)) &&
		s.misses(requirements{resources: s.request.chunks[at.chunk]}, location{c.host, c.queues[0].Instance}) == 0
}

// sharedSeats gives each chunk the first hosts that still have room for it.
func (l layout) sharedSeats() (seats []seat) {
	slots, gpus := make([]int, len(l.hosts)), make([]int, len(l.hosts))
	for i, chunk := range l.search.request.spec.Parallelism.Chunks {
		for host, left := 0, chunk.Hosts; left > 0; {
			switch {
			case host == len(l.hosts):
				return nil
			case slots[host]+int(chunk.SlotsPerHost) > l.hosts[host].Free, seats == nil && l.hosts[host].FreeAsFirst == 0, !l.suits(seat{host, i}, gpus[host]):
				host++
			default:
				seats, left = append(seats, seat{host, i}), left-1
				slots[host], gpus[host] = slots[host]+int(chunk.SlotsPerHost), gpus[host]+int(chunk.GpusPerHost)
			}
		}
	}
	return seats
}

// sharesOf adds up each host's seats. The hosts come in the order of their first seats.
func (l layout) sharesOf(seats []seat) (shares []*pb.Share) {
	sums := map[int]*pb.Share{}
	var order []int
	for _, at := range seats {
		chunk := l.search.request.spec.Parallelism.Chunks[at.chunk]
		if sums[at.host] == nil {
			sums[at.host], order = &pb.Share{Threads: chunk.Threads}, append(order, at.host)
		}
		sum := sums[at.host]
		sum.Slots, sum.Gpus, sum.Ranks = sum.Slots+chunk.SlotsPerHost, sum.Gpus+chunk.GpusPerHost, sum.Ranks+chunk.RanksPerHost
	}
	for i, host := range order {
		onHost := l.candidates[host].shares(int(sums[host].Slots), i == 0)
		onHost[0].Gpus, onHost[0].Ranks, onHost[0].Threads = sums[host].Gpus, sums[host].Ranks, sums[host].Threads
		shares = append(shares, onHost...)
	}
	return shares
}

// gpusFit holds the GPUs of chunks to the capacities above their hosts: the cluster's, the queues' and the quotas'.
func (s *search) gpusFit(allocation *pb.Allocation) bool {
	cfg, taken := s.cluster.Config, map[level]float64{}
	for _, share := range allocation.Shares {
		if share.Gpus == 0 {
			continue
		}
		tiers := []tier{globalTier(cfg), queueTier(cfg.Instance(InstanceOf(share)))}
		for _, b := range buckets(cfg, s.request.holding(allocation), InstanceOf(share)) {
			tiers = append(tiers, b.tier(s.cluster))
		}
		for _, t := range tiers {
			taken[t.at] += float64(share.Gpus)
			if left, counted := t.left(cfg.Resources[config.GPU], s.views); counted && taken[t.at] > left {
				s.notes.add(nil, objection{pb.Obstacle_KIND_RESOURCE, "the cluster, its queue or a quota has too few GPUs left for it"})
				return false
			}
		}
	}
	return true
}

// chunkShortage describes the first chunk that too few hosts could take, or else all chunks together.
func (l layout) chunkShortage() string {
	total := uint32(0)
	for i, chunk := range l.search.request.spec.Parallelism.Chunks {
		total += chunk.Hosts
		able := 0
		for host := range l.hosts {
			if l.hosts[host].Free >= int(chunk.SlotsPerHost) && l.suits(seat{host, i}, 0) {
				able++
			}
		}
		if able >= int(chunk.Hosts) {
			continue
		}
		needs := []string{counted(int(chunk.SlotsPerHost), "free slot")}
		if chunk.GpusPerHost > 0 {
			needs = append(needs, counted(int(chunk.GpusPerHost), "free GPU"))
		}
		if len(chunk.Properties) > 0 {
			needs = append(needs, "the name or property "+strings.Join(slices.Compact(slices.Clone(chunk.Properties)), ", "))
		}
		return fmt.Sprintf("the job needs %s with %s, and finds %d", counted(int(chunk.Hosts), "host"), strings.Join(needs, " and "), able)
	}
	return fmt.Sprintf("the job needs %d distinct hosts, and its terms compete for the same ones", total)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
