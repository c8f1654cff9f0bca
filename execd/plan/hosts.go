package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gridiron/proto/pb"
)

// seat is all that a run has on one host.
type seat struct {
	host                  string
	slots, ranks, threads uint32
}

// lines is how often the machine file names the host.
func (s seat) lines() uint32 { return cmp.Or(s.ranks, s.slots) }

// seatsOf sums the shares of each host, which follow one another.
func seatsOf(allocation *pb.Allocation) (seats []seat) {
	for _, share := range allocation.Shares {
		if len(seats) == 0 || seats[len(seats)-1].host != share.Host {
			seats = append(seats, seat{host: share.Host, threads: share.Threads})
		}
		last := &seats[len(seats)-1]
		last.slots, last.ranks = last.slots+share.Slots, last.ranks+share.Ranks
	}
	return seats
}

// HostFiles gives the lists of a parallel job's hosts to stage in the spool folder, by name.
func (p *Plan) HostFiles() map[string][]byte {
	if !p.parallel() {
		return nil
	}
	files := map[string][]byte{gpuFile: nil}
	for _, share := range p.Allocation.Shares {
		files[hostFile] = fmt.Appendf(files[hostFile], "%s %d %s@%s %s\n", share.Host, share.Slots, share.Queue, share.Host, p.coresColumn(share.Host))
	}
	for _, seat := range p.seats {
		files[machineFile] = append(files[machineFile], bytes.Repeat([]byte(seat.host+"\n"), int(seat.lines()))...)
		files[slotsFile] = fmt.Appendf(files[slotsFile], "%s slots=%d\n", seat.host, seat.lines())
		for _, gpu := range DevicesOn(p.Allocation, seat.host).GetGpus() {
			files[gpuFile] = fmt.Appendf(files[gpuFile], "%s-gpu%d\n", seat.host, gpu)
		}
	}
	return files
}

// grantFact knows where the job came from, and what it was given as a whole.
func (p *Plan) grantFact(fact pb.Fact) string {
	here := slices.IndexFunc(p.seats, func(s seat) bool { return s.host == p.node.Host })
	sum := func(seats []seat, amount func(seat) uint32) string {
		total := 0
		for _, seat := range seats {
			total += int(amount(seat))
		}
		return strconv.Itoa(total)
	}
	switch fact {
	case pb.Fact_FACT_SERVER:
		return p.Server
	case pb.Fact_FACT_SUBMIT_HOST:
		return p.SubmittedFrom
	case pb.Fact_FACT_FIRST_QUEUE:
		return p.Spec.QueueRequest.GetFirstQueue()
	case pb.Fact_FACT_RUN_TIME:
		if limit := Lowest(p.Limits, pb.Limit_KIND_RUN_TIME, true); limit != nil && limit.Value != math.MaxUint64 {
			return fmt.Sprint(limit.Value)
		}
	case pb.Fact_FACT_ALL_SLOTS:
		return sum(p.seats, func(s seat) uint32 { return s.slots })
	case pb.Fact_FACT_ALL_HOSTS:
		return strconv.Itoa(len(p.seats))
	case pb.Fact_FACT_FIRST_HOST_SLOTS:
		return fmt.Sprint(p.seats[0].slots)
	case pb.Fact_FACT_FEWEST_RANKS:
		return fmt.Sprint(slices.MinFunc(p.seats, func(a, b seat) int { return cmp.Compare(a.lines(), b.lines()) }).lines())
	case pb.Fact_FACT_HOST_INDEX:
		return strconv.Itoa(here)
	case pb.Fact_FACT_RANK_INDEX:
		return sum(p.seats[:here], seat.lines)
	case pb.Fact_FACT_GPU_FILE:
		if p.parallel() {
			return p.Spool.Path(gpuFile)
		}
	case pb.Fact_FACT_THREADS:
		if threads := p.seats[here].threads; threads > 0 {
			return fmt.Sprint(threads)
		}
	}
	return ""
}

// SharesMemoryLimit reports whether the server adds this host's use of memory to others', and holds the sum to a limit.
func (p *Plan) SharesMemoryLimit() bool {
	return len(p.seats) > 1 && slices.ContainsFunc(p.Spec.Limits, func(l *pb.Limit) bool { return l.Kind == pb.Limit_KIND_MEMORY && !l.PerSlot })
}
