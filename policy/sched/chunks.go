package sched

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/place"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// seat is one of a chunk's hosts. Both are indexes.
type seat struct{ host, chunk int }

// chunkShares prefers distinct hosts even where chunks may share them.
func (l layout) chunkShares() []*pb.Share {
	asked := l.search.request.spec.Parallelism
	chunks := make([]place.Chunk, len(asked.Chunks))
	for i, chunk := range asked.Chunks {
		chunks[i] = place.Chunk{Hosts: int(chunk.Hosts), Slots: int(chunk.SlotsPerHost), Suits: func(host int) bool { return l.suits(seat{host, i}, nil) }}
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

// suits reports whether a host has what a chunk asks for, slots aside, beside the job's other chunks there, which may be nil.
func (l layout) suits(at seat, others *pb.Share) bool {
	s, c := l.search, &l.candidates[at.host]
	chunk, asked := s.request.spec.Parallelism.Chunks[at.chunk], s.request.chunks[at.chunk]
	for _, demand := range asked.demands {
		of := s.cluster.Config.Resources[demand.Resource]
		left, _ := s.hostTier(c.host).left(of, s.views)
		left = min(left, s.idsLeft(c.host, of))
		// The job as a whole may use up the same resource. Any host of the first chunk may come to run the script.
		wide := s.request.draws(demand.Resource, int(others.GetSlots()+chunk.SlotsPerHost), at.chunk == 0)
		if demand.Amount+amountOf(others.GetDemands(), demand.Resource)+wide > max(left, 0) {
			return false
		}
	}
	return c.host.HasProperties(chunk.Properties) && s.misses(requirements{resources: asked.required}, location{c.host, c.queues[0].Instance}) == 0
}

// draws is how much of a resource the job's own request uses up on so many slots of one host.
func (r *Request) draws(name string, slots int, withScript bool) float64 {
	switch request := r.consumes(name); {
	case request.Definition == nil || request.Consumption == resource.PerJob && !withScript:
		return 0
	case request.Consumption != resource.PerSlot:
		return request.Number
	default:
		return request.Number * float64(slots)
	}
}

func amountOf(demands []*pb.Demand, resource string) float64 {
	if i := slices.IndexFunc(demands, func(d *pb.Demand) bool { return d.Resource == resource }); i >= 0 {
		return demands[i].Amount
	}
	return 0
}

// addDemands gives the sums in a new list.
func addDemands(sums []*pb.Demand, more ...*pb.Demand) []*pb.Demand {
	for _, demand := range more {
		sum := &pb.Demand{Resource: demand.Resource, Amount: demand.Amount + amountOf(sums, demand.Resource)}
		sums = append(slices.DeleteFunc(slices.Clone(sums), func(d *pb.Demand) bool { return d.Resource == sum.Resource }), sum)
	}
	return sums
}

// addChunk adds one of a chunk's seats to the sum of a host's.
func (l layout) addChunk(sum *pb.Share, index int) {
	request := l.search.request
	chunk := request.spec.Parallelism.Chunks[index]
	sum.Slots, sum.Ranks, sum.Demands = sum.Slots+chunk.SlotsPerHost, sum.Ranks+chunk.RanksPerHost, addDemands(sum.Demands, request.chunks[index].demands...)
}

// sharedSeats gives each chunk the first hosts that still have room for it.
func (l layout) sharedSeats() (seats []seat) {
	sums := make([]pb.Share, len(l.hosts))
	for i, chunk := range l.search.request.spec.Parallelism.Chunks {
		for host, left := 0, chunk.Hosts; left > 0; {
			switch {
			case host == len(l.hosts):
				return nil
			case int(sums[host].Slots+chunk.SlotsPerHost) > l.hosts[host].Free, seats == nil && l.hosts[host].FreeAsFirst == 0, !l.suits(seat{host, i}, &sums[host]):
				host++
			default:
				seats, left = append(seats, seat{host, i}), left-1
				l.addChunk(&sums[host], i)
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
		l.addChunk(sums[at.host], at.chunk)
	}
	for i, host := range order {
		onHost := l.candidates[host].shares(int(sums[host].Slots), i == 0)
		onHost[0].Demands, onHost[0].Ranks, onHost[0].Threads = sums[host].Demands, sums[host].Ranks, sums[host].Threads
		shares = append(shares, onHost...)
	}
	return shares
}

// chunkShortage describes the first chunk that too few hosts could take, or else all chunks together.
func (l layout) chunkShortage() string {
	total := uint32(0)
	for i, chunk := range l.search.request.spec.Parallelism.Chunks {
		total += chunk.Hosts
		able := 0
		for host := range l.hosts {
			if l.hosts[host].Free >= int(chunk.SlotsPerHost) && l.suits(seat{host, i}, nil) {
				able++
			}
		}
		if able >= int(chunk.Hosts) {
			continue
		}
		needs := []string{counted(int(chunk.SlotsPerHost), "free slot")}
		for _, demand := range l.search.request.chunks[i].demands {
			amount := demand.Amount + l.search.request.draws(demand.Resource, int(chunk.SlotsPerHost), i == 0)
			if of := l.search.cluster.Config.Resources[demand.Resource]; of != nil && of.Type == resource.Memory {
				needs = append(needs, of.Type.Format(amount)+" of free "+of.Name)
			} else {
				needs = append(needs, counted(int(amount), "free "+l.search.nounFor(demand.Resource)))
			}
		}
		for _, request := range l.search.request.chunks[i].required {
			needs = append(needs, request.Name+"="+request.Text)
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
