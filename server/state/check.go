package state

import (
	"errors"
	"fmt"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
)

// Check tests all that must hold between any two decisions. Tests call it after every step.
func (s *State) Check() error {
	var faults []error
	must := func(holds bool, format string, args ...any) {
		if !holds {
			faults = append(faults, fmt.Errorf(format, args...))
		}
	}
	runs, tasks, slots := 0, 0, map[config.InstanceName]int{}
	for _, job := range s.Jobs.Values() {
		must(!job.Finished(), "job %d has no task left", job.ID)
		must(job.Waiting.Minus(job.All).Empty() && job.Remaining() == job.Unfinished().Len(), "the tasks of job %d do not add up", job.ID)
		must(job.Failed.Minus(job.Waiting).Empty(), "job %d has a failed task that does not wait", job.ID)
		must(s.Blobs.uses[Digest(job.Environment)] > 0, "job %d has lost its environment", job.ID)
		must(job.stage == nil && len(job.After) == 0 || job.stage.live == len(s.Live(job.After)), "job %d has miscounted the jobs that it waits for", job.ID)
		for _, number := range job.followed() {
			must(s.waiters.dependants[id.Job(number)][job.ID], "job %d is not filed as a dependant of job %d", job.ID, number)
		}
		filed, _ := s.names[job.Owner.Name].Get(job)
		must(filed == job, "job %d is not filed under its name", job.ID)
		tasks += job.Remaining()
		for task, run := range job.Runs {
			runs++
			must(s.Runs[run.ID] == run && job.All.Has(task) && !job.Waiting.Has(task), "run %d is misfiled", run.ID)
			must(len(run.Parts) > 0, "run %d is over on every host", run.ID)
			for _, share := range run.Allocation.Shares {
				slots[sched.InstanceOf(share)] += int(share.Slots)
				_, active := run.Parts[share.Host]
				must(active == (s.OnHost[share.Host][run.ID] == run), "run %d is misfiled on %s", run.ID, share.Host)
				must(active || run.Verdict != nil, "run %d goes on without %s", run.ID, share.Host)
			}
		}
	}
	must(s.Occupancy[Occupant{}] == Occupancy{s.Jobs.Len(), tasks}, "the tasks in queues do not add up")
	must(runs == len(s.Runs), "%d runs belong to no job", len(s.Runs)-runs)
	for _, instance := range s.Config().Instances {
		must(s.Cluster.Runs.SlotsIn(instance.InstanceName) == slots[instance.InstanceName], "the slots of %s do not add up", instance)
		delete(slots, instance.InstanceName)
	}
	must(len(slots) == 0, "runs hold slots in queues that do not exist: %v", slots)
	return errors.Join(append(faults, s.checkStorage())...)
}

// checkStorage adds up each user's storage afresh.
func (s *State) checkStorage() error {
	fresh := Storage{s.Blobs, map[string]*userStorage{}}
	for _, job := range s.Jobs.Values() {
		fresh.chargeLive(new(*job), +1)
	}
	for _, run := range s.Runs {
		fresh.chargeRun(run, +1)
	}
	for _, job := range s.Remembered.Values() {
		fresh.chargeRemembered(new(*job), +1)
	}
	for user, kept := range s.Storage.byUser {
		if want := fresh.byUser[user]; want == nil || kept.live.Storage != want.live.Storage || kept.remembered.Storage != want.remembered.Storage {
			return fmt.Errorf("the storage of %s does not add up", user)
		}
	}
	return nil
}
