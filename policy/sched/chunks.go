package sched

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/place"
	"gridiron/proto/pb"
)

// seat is one of a chunk's hosts.
type seat struct{ host, chunk int }

// placeChunks prefers distinct hosts even where chunks may share them.
func (s *search) placeChunks(candidates []candidate, hosts []place.Host) []*pb.Share {
	asked := s.request.spec.Parallelism
	chunks := make([]place.Chunk, len(asked.Chunks))
	for i, chunk := range asked.Chunks {
		chunks[i] = place.Chunk{Hosts: int(chunk.Hosts), Slots: int(chunk.SlotsPerHost), Suits: func(host int) bool {
			return s.suitsChunk(i, &candidates[host]) && s.freeGPUsOn(candidates[host].host) >= int(chunk.GpusPerHost)
		}}
	}
	var seats []seat
	if portions := place.Chunks(chunks, hosts); portions != nil {
		for i, chunk := range chunks {
			for range chunk.Hosts {
				seats = append(seats, seat{portions[len(seats)].Host, i})
			}
		}
	} else if asked.MayShare {
		seats = s.crowd(candidates, hosts)
	}
	return s.sharesOf(seats, candidates)
}

func (s *search) suitsChunk(i int, c *candidate) bool {
	return c.host.Has(s.request.spec.Parallelism.Chunks[i].Properties) &&
		s.misses(wish{resources: s.request.chunks[i]}, spot{c.host, c.queues[0].Instance}, s.outlook) == 0
}

func (s *search) freeGPUsOn(host *config.Host) int {
	left, _ := hostTier(host).left(s.Site.Resources[config.GPU], s.outlook)
	return int(min(max(left, 0), unlimited))
}

// crowd gives each chunk the first hosts that still have room for it.
func (s *search) crowd(candidates []candidate, hosts []place.Host) (seats []seat) {
	slots, gpus := make([]int, len(hosts)), make([]int, len(hosts))
	for i, chunk := range s.request.spec.Parallelism.Chunks {
		for host, left := 0, chunk.Hosts; left > 0; {
			switch {
			case host == len(hosts):
				return nil
			case slots[host]+int(chunk.SlotsPerHost) > hosts[host].Free, seats == nil && hosts[host].FreeAsFirst == 0,
				gpus[host]+int(chunk.GpusPerHost) > s.freeGPUsOn(candidates[host].host), !s.suitsChunk(i, &candidates[host]):
				host++
			default:
				seats, left = append(seats, seat{host, i}), left-1
				slots[host], gpus[host] = slots[host]+int(chunk.SlotsPerHost), gpus[host]+int(chunk.GpusPerHost)
			}
		}
	}
	return seats
}

// sharesOf adds up each host's seats, in the order of the hosts' first.
func (s *search) sharesOf(seats []seat, candidates []candidate) (shares []*pb.Share) {
	sums := map[int]*pb.Share{}
	var order []int
	for _, at := range seats {
		chunk := s.request.spec.Parallelism.Chunks[at.chunk]
		if sums[at.host] == nil {
			sums[at.host], order = &pb.Share{Threads: chunk.Threads}, append(order, at.host)
		}
		sum := sums[at.host]
		sum.Slots, sum.Gpus, sum.Ranks = sum.Slots+chunk.SlotsPerHost, sum.Gpus+chunk.GpusPerHost, sum.Ranks+chunk.RanksPerHost
	}
	for i, host := range order {
		onHost := candidates[host].shares(int(sums[host].Slots), i == 0)
		onHost[0].Gpus, onHost[0].Ranks, onHost[0].Threads = sums[host].Gpus, sums[host].Ranks, sums[host].Threads
		shares = append(shares, onHost...)
	}
	return shares
}

// gpusFit holds the GPUs of chunks to the capacities above their hosts: the cluster's, the queues' and the quotas'.
func (s *search) gpusFit(allocation *pb.Allocation) bool {
	taken := map[level]float64{}
	for _, share := range allocation.Shares {
		if share.Gpus == 0 {
			continue
		}
		tiers := []tier{s.globalTier(), queueTier(s.Site.Instance(InstanceOf(share)))}
		for _, b := range s.buckets(s.request.holding(allocation), InstanceOf(share)) {
			tiers = append(tiers, s.quotaTier(b))
		}
		for _, t := range tiers {
			taken[t.at] += float64(share.Gpus)
			if left, counted := t.left(s.Site.Resources[config.GPU], s.outlook); counted && taken[t.at] > left {
				s.notes.add(nil, objection{pb.Obstacle_KIND_RESOURCE, "the cluster, its queue or a quota has too few GPUs left for it"})
				return false
			}
		}
	}
	return true
}

// chunkShortage words the first chunk that too few hosts could take, or else the sum.
func (s *search) chunkShortage(candidates []candidate, hosts []place.Host) string {
	chunks, total := s.request.spec.Parallelism.Chunks, uint32(0)
	for i, chunk := range chunks {
		able := 0
		for host := range hosts {
			if hosts[host].Free >= int(chunk.SlotsPerHost) && s.suitsChunk(i, &candidates[host]) && s.freeGPUsOn(candidates[host].host) >= int(chunk.GpusPerHost) {
				able++
			}
		}
		if total += chunk.Hosts; able >= int(chunk.Hosts) {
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
