package query

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/core"
	"gridiron/server/state"
	"gridiron/server/summary"
)

const (
	// explainBudget bounds the Work that one survey spends on why jobs wait.
	explainBudget = 300_000
	// A snapshot lists so many jobs of a kind, and so many in all.
	listedAlike, listedInAll = 3, 1000
	// namedUsers bounds the series of a metric that has a user's name.
	namedUsers = 50
)

// kind is shared by jobs that wait alike.
type kind struct {
	class  sched.Class
	owner  string
	reason explain.Reason
}

// group has how many jobs of a kind are listed, and the index of the last of them.
type group struct{ listed, last int }

type membership struct{ user, project string }

// jobCount fills in the jobs of a snapshot.
type jobCount struct {
	*summary.Snapshot
	explainer *sched.Explainer
	kinds     map[kind]group
	users     map[string]*summary.User
	members   map[membership]sched.Member
	// runs are counted afterwards, since one array may have more than a turn's worth.
	runs []id.Run
	// runsOf has the state and queue that each job with runs is counted in.
	runsOf map[id.Job]summary.QueueState
}

func (s Survey) countJobs(count *summary.Snapshot) error {
	count.States, count.Reasons = map[summary.QueueState]summary.Count{}, map[explain.Reason]summary.Count{}
	t := &jobCount{
		Snapshot: count, explainer: sched.NewExplainer(explainBudget), kinds: map[kind]group{}, users: map[string]*summary.User{},
		members: map[membership]sched.Member{}, runsOf: map[id.Job]summary.QueueState{},
	}
	if err := s.jobs(0, t.addJob); err != nil {
		return err
	}
	if err := each(s, t.runs, t.addRun); err != nil {
		return err
	}
	for _, place := range t.runsOf {
		t.add(place, summary.Count{Jobs: 1})
	}
	members := slices.Collect(maps.Values(t.members))
	var shares map[string]sched.UserShare
	err := s(func(c *core.Core) { shares = c.State.Cluster.UserShares(members) })
	t.rankUsers(shares)
	return err
}

func (t *jobCount) add(place summary.QueueState, count summary.Count) {
	t.States[place] = t.States[place].Plus(count)
}

func (t *jobCount) addJob(c *core.Core, job *state.Job) (work int, more bool) {
	name := job.Owner.Name
	if t.users[name] == nil {
		t.users[name] = &summary.User{Name: name}
	}
	t.members[membership{name, job.SchedSpec.Project}] = sched.Member{User: job.Owner, Project: job.SchedSpec.Project}
	for _, run := range job.Runs {
		t.runs = append(t.runs, run.ID)
	}
	waits, queue := waitsOf(c, job, t.explainer), queueOf(c, job)
	for i, w := range waits {
		count := summary.Count{Tasks: w.tasks}
		if i == 0 {
			count.Jobs = 1
		}
		t.Reasons[w.reason] = t.Reasons[w.reason].Plus(count)
		t.users[name].WaitingTasks += w.tasks
		if taskLimit(c, job, w) > 0 {
			t.AtTaskLimit += w.tasks
		}
		if len(job.Runs) > 0 {
			count.Jobs = 0
		} else if w.state == summary.Waiting {
			t.LongestWait = max(t.LongestWait, c.State.Waited(job))
		}
		t.add(summary.QueueState{State: w.state, Queue: queue}, count)
	}
	if len(waits) > 0 {
		t.list(c, job, waits)
	}
	return len(job.Runs)/16 + len(job.After) + len(job.AfterTasks), true
}

func (t *jobCount) list(c *core.Core, job *state.Job, waits []wait) {
	of := kind{c.Dispatcher.Scheduler.Backlog.ClassOf(job.ID), job.Owner.Name, waits[0].reason}
	switch alike := t.kinds[of]; {
	case alike.listed < listedAlike && len(t.Pending) < listedInAll:
		t.kinds[of], t.Pending = group{alike.listed + 1, len(t.Pending)}, append(t.Pending, summarize(c, job, waits))
	case alike.listed > 0:
		t.Pending[alike.last].Similar++
	}
}

func (t *jobCount) addRun(c *core.Core, number id.Run) int {
	run := c.State.Runs[number]
	if run == nil {
		return 0
	}
	place := summary.QueueState{State: summary.Running, Queue: run.First().Queue}
	if c.Runs.Suspended(run) {
		place.State = summary.Suspended
	}
	t.add(place, summary.Count{Tasks: 1})
	if t.runsOf[run.Job.ID].State != summary.Running {
		t.runsOf[run.Job.ID] = place
	}
	t.users[run.Job.Owner.Name].Slots += sched.Slots(run.Allocation)
	return len(run.Allocation.Shares)
}

func (t *jobCount) rankUsers(shares map[string]sched.UserShare) {
	for name, user := range t.users {
		user.UserShare = shares[name]
		t.Users = append(t.Users, *user)
	}
	slices.SortFunc(t.Users, func(a, b summary.User) int { return cmp.Or(cmp.Compare(b.Used, a.Used), cmp.Compare(a.Name, b.Name)) })
	if len(t.Users) <= namedUsers {
		return
	}
	others := summary.User{Name: summary.Others}
	for _, user := range t.Users[namedUsers:] {
		others.Due, others.Used = others.Due+user.Due, others.Used+user.Used
		others.Slots, others.WaitingTasks = others.Slots+user.Slots, others.WaitingTasks+user.WaitingTasks
	}
	t.Users = append(t.Users[:namedUsers], others)
}

// wait is some of a job's tasks that wait alike.
type wait struct {
	state  summary.State
	reason explain.Reason
	tasks  int
}

// waitsOf gives the groups in the order of summary.States. It does not ask whether tasks that are out of the backlog could ever run.
func waitsOf(c *core.Core, job *state.Job, explainer *sched.Explainer) (waits []wait) {
	if job.Waiting.Empty() {
		return nil
	}
	for _, group := range waitingTasks(c, job) {
		w := wait{state: summary.Held, reason: explain.Ineligible(group, false, (group.WaitsForJobs || group.WaitsForTasks) && stuck(c, job))}
		w.tasks = taskset.Count(group.Tasks...)
		switch w.reason {
		case "":
			w.state, w.reason = summary.Waiting, reasonInBacklog(c, job, explainer)
		case explain.Error:
			w.state = summary.Failed
		}
		waits = append(waits, w)
	}
	slices.SortStableFunc(waits, func(a, b wait) int {
		return slices.Index(summary.States, a.state) - slices.Index(summary.States, b.state)
	})
	return waits
}

func reasonInBacklog(c *core.Core, job *state.Job, explainer *sched.Explainer) explain.Reason {
	if c.Dispatcher.Scheduler.Backlog.Has(job.ID) {
		return cmp.Or(explainer.Reason(c.State.Cluster, c.Dispatcher.Scheduler.Backlog.ClassOf(job.ID)), summary.Unjudged)
	}
	if _, capped := c.State.Concurrency(job); capped {
		return explain.Quota
	}
	return explain.Resources // it is in a routing queue, or has just been sent back
}

// stuck reports whether a job waits for all of another, or for one task of it, that is in the error state.
func stuck(c *core.Core, job *state.Job) bool {
	failed := func(number uint64, task *uint32) bool {
		other := c.State.Job(id.Job(number))
		return other != nil && !other.Failed.Empty() && (task == nil || other.Failed.Has(id.Task(*task)))
	}
	return slices.ContainsFunc(job.After, func(number uint64) bool { return failed(number, nil) }) ||
		slices.ContainsFunc(job.Pending, func(d *pb.Dependency) bool { return d.Count == 0 && failed(d.Job, d.Task) })
}

// queueOf gives only the name of a queue that exists, since a pattern could be anything.
func queueOf(c *core.Core, job *state.Job) string {
	var queue string
	if asked := job.SchedSpec.Hard.GetQueues(); len(asked) == 1 {
		queue, _, _ = strings.Cut(asked[0], "@")
	}
	if !c.State.Config().IsExecutionQueue(queue) {
		return summary.AnyQueue
	}
	return queue
}
