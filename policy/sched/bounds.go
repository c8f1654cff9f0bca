package sched

import (
	"slices"
	"sort"

	"gridiron/policy/config"
	"gridiron/policy/requisition"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// A queue's bounds (resources_min, resources_max) are written in a requisition's resources. This file applies them to wishes.

// boundedWishes says which bounds each wish comes under: as it is, and times the job's slots.
var boundedWishes = []struct {
	wishes, each, total []string
}{
	{[]string{"h_cpu", "s_cpu"}, []string{"pcput"}, []string{"cput"}},
	{[]string{"h_vmem", "s_vmem", "virtual_free"}, []string{"pmem", "pvmem"}, []string{requisition.Memory, "vmem"}},
	{[]string{"h_rss", "s_rss", "mem_free"}, []string{"pmem"}, []string{requisition.Memory}},
	{[]string{"h_fsize", "s_fsize"}, []string{"file"}, nil},
	{[]string{config.GPU}, nil, []string{"gpus"}},
}

// zeroIsUnlimited reports whether a wish for 0 lifts a limit.
func zeroIsUnlimited(wish string) bool {
	return slices.ContainsFunc(limitResources, func(l limitResource) bool { return l.zeroIsNone && (l.hard == wish || l.soft == wish) })
}

// WishedAmounts gives what a job's wishes come to with so many slots, leaving out those that are named.
func (r *Request) WishedAmounts(slots int, except func(wish string) bool) requisition.Amounts {
	amounts := requisition.Amounts{}
	raise := func(names []string, amount float64) {
		for _, name := range names {
			amounts[name] = max(amounts[name], uint64(min(amount, 1<<62)))
		}
	}
	if limit := r.TimeLimit(); limit > 0 && !except("h_rt") {
		amounts[requisition.Walltime] = uint64(limit.Seconds())
	}
	for _, bounded := range boundedWishes {
		for _, wish := range bounded.wishes {
			asked, found := r.hard.find(wish)
			if !found || except(wish) {
				continue
			}
			each, times := asked.Number, float64(slots)
			if each == 0 && zeroIsUnlimited(wish) {
				each = resource.Infinity.Number
			}
			if asked.Consumption == resource.PerJob && wish == config.GPU {
				times = 1
			}
			if each > 0 {
				raise(bounded.each, each)
				raise(bounded.total, each*times)
			}
		}
	}
	return amounts
}

// amounts is all that the bounds look at, for a job with no requisition.
func (r *Request) amounts(slots, hosts int) requisition.Amounts {
	amounts := r.WishedAmounts(slots, func(string) bool { return false })
	amounts[requisition.Procct], amounts["procs"], amounts["ncpus"], amounts[requisition.Nodect] = uint64(slots), uint64(slots), uint64(slots), uint64(hosts)
	return amounts
}

// Within refuses a job with no requisition that lies outside the bounds even at its smallest.
func (r *Request) Within(least, most requisition.List) error {
	if len(least)+len(most) == 0 {
		return nil
	}
	slots := FewestSlots(r.spec)
	if err := r.amounts(slots, 1).Within(nil, most); err != nil {
		return err
	}
	amounts := r.amounts(slots, slots)
	for _, bound := range least {
		amounts[bound.Name] += 0 // a queue for long or large jobs takes only those that say they are
	}
	return amounts.Within(least, nil)
}

// outgrown refuses an allocation that has more slots or hosts than one of its queues allows a job.
func (s *search) outgrown(allocation *pb.Allocation) error {
	if s.request.spec.QueueRequest != nil || s.request.spec.Parallelism == nil || s.request.user == nil {
		return nil
	}
	return s.exceeds(allocation, Slots(allocation), HostCount(allocation))
}

func (s *search) exceeds(allocation *pb.Allocation, slots, hosts int) error {
	for i, share := range allocation.Shares {
		if i > 0 && share.Queue == allocation.Shares[i-1].Queue {
			continue
		}
		if most := s.cluster.Config.Most(s.cluster.Config.Admissions[share.Queue]); len(most) > 0 {
			if err := s.request.amounts(slots, hosts).Within(nil, most); err != nil {
				return err
			}
		}
	}
	return nil
}

// allocateFewer tries a job that has a range of slots again, with the most that the bounds allow.
func (s *search) allocateFewer(tooLarge *pb.Allocation, outside error, candidates []candidateHost) *pb.Allocation {
	slots, hosts := Slots(tooLarge), HostCount(tooLarge)
	// The hosts are taken to shrink with the slots. The next try finds out whether they do.
	fewer := sort.Search(slots-1, func(n int) bool { return s.exceeds(tooLarge, n+1, (hosts*(n+1)+slots-1)/slots) != nil })
	if fewer < FewestSlots(s.request.spec) {
		s.notes.add(nil, objection{pb.Obstacle_KIND_RESOURCE, "the free slots lie on too many hosts, since a job's " + outside.Error()})
	}
	return s.allocate(fewer, candidates)
}

// HostCount is how many hosts an allocation lies on.
func HostCount(allocation *pb.Allocation) (hosts int) {
	for i, share := range allocation.Shares {
		if i == 0 || share.Host != allocation.Shares[i-1].Host {
			hosts++
		}
	}
	return hosts
}
