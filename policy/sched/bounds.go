package sched

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sort"

	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// A queue's bounds (resources_min, resources_max) are written in keywords. This file applies them to a job that asks for resources by other names.

// PlainAmounts gives what the resources that the job asks for without a keyword come to, with so many slots.
func (r *Request) PlainAmounts(slots int) reslist.Amounts {
	own := reslist.Of(r.spec)
	// With single_queue, an h_vmem that only stands for keywords has met the bounds in those keywords.
	plain := slices.DeleteFunc(slices.Clone(r.hard.resources), func(asked resource.Request) bool {
		return r.spec.SingleQueue && asked.Name == reslist.UsedMemory && own.Limit(asked.Name, 1) > 0
	})
	amounts := reslist.AmountsOf(plain, slots)
	name := config.GPU
	if d := r.config.GPUs; d != nil {
		name = d.Name
	}
	if asked, found := r.hard.find(name); found && asked.Number > 0 {
		amounts["gpus"] = uint64(min(r.draws(name, slots, true), 1<<62))
	}
	// So have the chunks' GPUs, unless the job asks for more beside them.
	for i, chunk := range r.chunks {
		if gpus := amountOf(chunk.demands, name); gpus > 0 && (!r.spec.SingleQueue || amounts["gpus"] > 0) {
			amounts["gpus"] += uint64(gpus) * uint64(r.spec.Parallelism.Chunks[i].Hosts)
		}
	}
	if limit := r.TimeLimit(); limit > 0 && own.Limit(reslist.RunTime, 1) == 0 {
		amounts[reslist.Walltime] = uint64(limit.Seconds())
	}
	return amounts
}

// amounts is all that the bounds look at.
func (r *Request) amounts(slots, hosts int) reslist.Amounts {
	amounts := r.PlainAmounts(slots)
	for _, limit := range reslist.Of(r.spec).Scoped() {
		name := reslist.Written(limit).Name
		amounts[name] = max(amounts[name], cmp.Or(reslist.Bound(limit), math.MaxUint64))
	}
	amounts[reslist.Procct], amounts["procs"], amounts["ncpus"], amounts[reslist.Nodect] = uint64(slots), uint64(slots), uint64(slots), uint64(hosts)
	return amounts
}

// Within refuses a job that lies outside the bounds even at its smallest.
func (r *Request) Within(least, most reslist.List) error {
	if len(least)+len(most) == 0 {
		return nil
	}
	slots := FewestSlots(r.spec)
	if err := r.amounts(slots, 1).Within(nil, most); err != nil {
		return err
	}
	amounts := r.amounts(slots, slots)
	for _, bound := range least {
		amounts[bound.Spelling.Name] += 0 // a queue for long or large jobs takes only jobs that say they are long or large
	}
	return amounts.Within(least, nil)
}

// outgrown refuses an allocation that has more slots or hosts than one of its queues allows a job, or than a cap leaves it.
func (s *search) outgrown(allocation *pb.Allocation) error {
	if s.request.spec.Parallelism == nil || s.request.user == nil {
		return nil
	}
	return s.exceeds(allocation, Slots(allocation), HostCount(allocation))
}

func (s *search) exceeds(allocation *pb.Allocation, slots, hosts int) error {
	if objected := s.capped(allocation.Shares[0].Queue, slots, hosts); objected.stands() {
		s.perUser = true
		return objected
	}
	if s.request.spec.SingleQueue {
		return nil
	}
	for i, share := range allocation.Shares {
		if i > 0 && share.Queue == allocation.Shares[i-1].Queue {
			continue
		}
		if most := s.cluster.Config.Queues[share.Queue].ResourcesMax; len(most) > 0 {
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
		why, capped := errors.AsType[objection](outside)
		if !capped {
			why = objection{pb.Obstacle_KIND_RESOURCE, "the free slots lie on too many hosts, since a job's " + outside.Error()}
		}
		s.notes.add(nil, why)
	}
	return s.allocate(fewer, candidates)
}
