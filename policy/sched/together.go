package sched

// The tasks of an array that start together are placed one after another, each beside those before it.

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// MaxTogether bounds the tasks that start together, since each costs a search whenever the array is tried.
const MaxTogether = 1000

// fitTogether leaves each task's allocation in s.tasks, and gives what all of them hold. It gives nil unless all fit.
func (s *search) fitTogether(sc *scenario) *pb.Allocation {
	r, notes, beside := s.request, s.notes, *sc
	defer func() { s.scenario, s.notes = sc, notes }()
	s.tasks, s.notes = nil, nil
	if limit := r.config.Server.UserRunLimit; limit > 0 {
		s.perUser = true
		if !sc.ideal {
			limit -= sc.cluster.Runs.held[shareholder{user: r.user.GetName()}].runs
		}
		if limit < r.together {
			notes.add(nil, objection{pb.Obstacle_KIND_CONCURRENCY, fmt.Sprintf("its %d tasks start together, and maxujobs leaves its owner %d", r.together, max(limit, 0))})
			return nil
		}
	}
	beside.views = slices.Clone(sc.views)
	if beside.views == nil {
		beside.views = views{{}}
	}
	for i, v := range beside.views {
		beside.views[i].change = usage{}
		maps.Copy(beside.views[i].change, v.change)
	}
	if sc.bookmark != nil {
		beside.bookmark = new(*sc.bookmark) // tasks that do not start must not move the pass's
	}
	for len(s.tasks) < r.together {
		task := s.fitTask(&beside)
		if task == nil {
			s.explainTogether(notes, &beside)
			return nil
		}
		for _, v := range beside.views {
			v.change.add(r.config, r.holding(task), +1)
		}
		s.tasks = append(s.tasks, task)
	}
	return sum(s.tasks)
}

// explainTogether gives the places' own objections only if not even one task fits. Otherwise those would tell of the array's other tasks.
func (s *search) explainTogether(n *notes, sc *scenario) {
	if len(s.tasks) > 0 {
		n.add(nil, objection{pb.Obstacle_KIND_SLOTS, fmt.Sprintf("its %d tasks start together, and there is room for %d", s.request.together, len(s.tasks))})
	} else if n != nil {
		s.notes = n
		s.fitTask(sc)
	}
}

// sum gives one allocation that counts as all of some do. It is only for reserving: a host's shares need not be adjacent.
func sum(tasks []*pb.Allocation) *pb.Allocation {
	all := &pb.Allocation{ParallelEnvironment: tasks[0].ParallelEnvironment}
	for _, task := range tasks {
		for i, share := range task.Shares {
			whole, drawn := &pb.Share{Queue: share.Queue, Host: share.Host, Slots: share.Slots, Demands: share.Demands}, usage{}
			drawn.draw(level{}, float64(share.Slots), task.Demands, i == 0)
			delete(drawn, account{resource: config.Slots})
			for entry, amount := range drawn {
				whole.Demands = addDemands(whole.Demands, &pb.Demand{Resource: entry.resource, Amount: amount})
			}
			all.Shares = append(all.Shares, whole)
		}
		all.Devices = append(all.Devices, task.Devices...)
	}
	return all
}

// starts gives what the runs hold that begin now, from what the search has last found.
func (s *search) starts(now time.Time, job id.Job, found *pb.Allocation) []Holding {
	tasks := s.tasks
	if s.request.together <= 1 {
		tasks = []*pb.Allocation{found}
	}
	starts := make([]Holding, len(tasks))
	for i, task := range tasks {
		starts[i] = s.request.holdingFrom(now, task)
		starts[i].Job, starts[i].More = job, i < len(starts)-1
	}
	return starts
}
