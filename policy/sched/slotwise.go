package sched

import (
	"maps"
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// Preempted picks, among the runs that are busy on a host, those that slot-wise subordination suspends.
// It goes by nothing but these runs, so a server that has restarted picks the same.
func Preempted(host *config.Host, busy map[id.Run]*pb.Allocation) map[id.Run]bool {
	preempted, oldestFirst := map[id.Run]bool{}, slices.Sorted(maps.Keys(busy))
	slotsIn := func(run id.Run, counts func(queue string) bool) (slots int) {
		for _, share := range busy[run].Shares {
			if share.Host == host.Name && !preempted[run] && counts(share.Queue) {
				slots += int(share.Slots)
			}
		}
		return slots
	}
	for _, tree := range host.Hierarchies {
		inTree := func(queue string) bool { return queue == tree.Superior || tree.Has(queue) }
		excess := -tree.Threshold
		for _, run := range oldestFirst {
			excess += slotsIn(run, inTree)
		}
		var victims []id.Run
		for _, below := range tree.Below {
			for _, run := range inOrderOfYielding(oldestFirst, below) {
				if excess > 0 && slotsIn(run, func(queue string) bool { return queue == below.Queue }) > 0 {
					excess -= slotsIn(run, inTree)
					victims, preempted[run] = append(victims, run), true
				}
			}
		}
		// A wide run that was picked last may have made room enough for earlier ones to go on.
		for _, run := range slices.Backward(victims) {
			delete(preempted, run)
			slots := slotsIn(run, inTree)
			if excess+slots > 0 {
				preempted[run] = true
				continue
			}
			excess += slots
		}
	}
	return preempted
}

func inOrderOfYielding(oldestFirst []id.Run, queue config.Subordinate) []id.Run {
	runs := slices.Clone(oldestFirst)
	if !queue.Oldest {
		slices.Reverse(runs)
	}
	return runs
}

// slotsBelowThresholds is how many slots a job can have in a subordinate queue without being suspended at once.
// Suspended runs count, so that they go on before another starts.
func (s *search) slotsBelowThresholds(at location) int {
	room := unlimited
	for _, tree := range at.host.Hierarchies {
		if !tree.Has(at.instance.Queue) {
			continue
		}
		used := s.used(level{queue: tree.Superior, host: at.host.Name}, config.Slots)
		for _, below := range tree.Below {
			used += s.used(level{queue: below.Queue, host: at.host.Name}, config.Slots)
		}
		room = min(room, max(tree.Threshold-int(used), 0))
	}
	return room
}
