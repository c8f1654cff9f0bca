package core

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/state"
	"gridiron/server/summary"
)

const (
	// judgeBudget bounds the Work that one survey spends on why jobs wait.
	judgeBudget = 300_000
	// The line lists so many jobs of a kind, and so many in all.
	listedAlike, listedInLine = 3, 1000
	// namedUsers bounds the series of a metric that has a user's name.
	namedUsers = 50
)

// kind is shared by jobs that wait alike.
type kind struct {
	class  sched.Class
	owner  string
	reason explain.Reason
}

// listing is how many of a kind are in the line, and where the last of them is.
type listing struct{ listed, last int }

type membership struct{ user, project string }

// jobCount fills in the jobs of a census.
type jobCount struct {
	*summary.Snapshot
	judge   *sched.Explainer
	kinds   map[kind]listing
	users   map[string]*summary.User
	members map[membership]sched.Member
	// runs are counted afterwards, since one array may have more than a turn's worth.
	runs []id.Run
	// runsOf has the state and queue that each job with runs is counted in.
	runsOf map[id.Job]summary.QueueState
}

func (s Survey) countJobs(count *summary.Snapshot) error {
	count.States, count.Reasons = map[summary.QueueState]summary.Count{}, map[explain.Reason]summary.Count{}
	t := &jobCount{
		Snapshot: count, judge: sched.NewExplainer(judgeBudget), kinds: map[kind]listing{}, users: map[string]*summary.User{},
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
	var portions map[string]sched.UserShare
	err := s(func(c *Core) { portions = c.Cluster.UserShares(members) })
	t.rankUsers(portions)
	return err
}

func (t *jobCount) add(place summary.QueueState, count summary.Count) {
	t.States[place] = t.States[place].Plus(count)
}

func (t *jobCount) addJob(c *Core, job *state.Job) (work int, more bool) {
	name := job.Owner.Name
	if t.users[name] == nil {
		t.users[name] = &summary.User{Name: name}
	}
	t.members[membership{name, job.Outline.Project}] = sched.Member{User: job.Owner, Project: job.Outline.Project}
	for _, run := range job.Runs {
		t.runs = append(t.runs, run.ID)
	}
	waits, queue := c.waits(job, t.judge), c.queueOf(job)
	for i, w := range waits {
		count := summary.Count{Tasks: w.tasks}
		if i == 0 {
			count.Jobs = 1
		}
		t.Reasons[w.reason] = t.Reasons[w.reason].Plus(count)
		if t.users[name].WaitingTasks += w.tasks; len(job.Runs) > 0 {
			count.Jobs = 0
		} else if w.state == summary.Waiting {
			t.LongestWait = max(t.LongestWait, c.now().Sub(c.eligibleSince(job)))
		}
		t.add(summary.QueueState{State: w.state, Queue: queue}, count)
	}
	if len(waits) > 0 {
		t.list(c, job, waits)
	}
	return len(job.Runs)/16 + len(job.After) + len(job.AfterTasks), true
}

func (t *jobCount) list(c *Core, job *state.Job, waits []wait) {
	of := kind{c.scheduler.Backlog.ClassOf(job.ID), job.Owner.Name, waits[0].reason}
	switch so := t.kinds[of]; {
	case so.listed < listedAlike && len(t.Pending) < listedInLine:
		t.kinds[of], t.Pending = listing{so.listed + 1, len(t.Pending)}, append(t.Pending, c.summary(job, waits))
	case so.listed > 0:
		t.Pending[so.last].Similar++
	}
}

func (t *jobCount) addRun(c *Core, number id.Run) int {
	run := c.Runs[number]
	if run == nil {
		return 0
	}
	place := summary.QueueState{State: summary.Running, Queue: run.First().Queue}
	if c.mustPause(run) {
		place.State = summary.Suspended
	}
	if t.add(place, summary.Count{Tasks: 1}); t.runsOf[run.Job.ID].State != summary.Running {
		t.runsOf[run.Job.ID] = place
	}
	t.users[run.Job.Owner.Name].Slots += sched.Slots(run.Allocation)
	return len(run.Allocation.Shares)
}

func (t *jobCount) rankUsers(portions map[string]sched.UserShare) {
	for name, user := range t.users {
		user.UserShare = portions[name]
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

// waits gives the groups in the order of census.States. It does not ask whether tasks that are out of the line could ever run.
func (c *Core) waits(job *state.Job, judge *sched.Explainer) (waits []wait) {
	if job.Waiting.Empty() {
		return nil
	}
	for _, group := range c.waitingTasks(job) {
		w := wait{state: summary.Held, reason: explain.Ineligible(group, false, (group.WaitsForJobs || group.WaitsForTasks) && c.stuck(job))}
		for _, r := range group.Tasks {
			w.tasks += int((r.Last-r.First)/max(r.Step, 1)) + 1
		}
		switch w.reason {
		case "":
			w.state, w.reason = summary.Waiting, c.reasonInLine(job, judge)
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

func (c *Core) reasonInLine(job *state.Job, judge *sched.Explainer) explain.Reason {
	if c.scheduler.Backlog.Has(job.ID) {
		return cmp.Or(judge.Reason(c.Cluster, c.scheduler.Backlog.ClassOf(job.ID)), summary.Unjudged)
	}
	if _, capped := c.concurrency(job); capped {
		return explain.Quota
	}
	return explain.Resources // it is in a routing queue, or has just been sent back
}

// stuck reports whether a job waits for all of another, or for one task of it, that is in the error state.
func (c *Core) stuck(job *state.Job) bool {
	failed := func(number uint64, task *uint32) bool {
		other := c.Job(id.Job(number))
		return other != nil && !other.Failed.Empty() && (task == nil || other.Failed.Has(id.Task(*task)))
	}
	return slices.ContainsFunc(job.After, func(number uint64) bool { return failed(number, nil) }) ||
		slices.ContainsFunc(job.Pending, func(d *pb.Dependency) bool { return d.Count == 0 && failed(d.Job, d.Task) })
}

// queueOf gives only the name of a queue that exists, since a pattern could be anything.
func (c *Core) queueOf(job *state.Job) string {
	queue := job.Outline.QueueRequest.GetQueue()
	if asked := job.Outline.Hard.GetQueues(); queue == "" && len(asked) == 1 {
		queue, _, _ = strings.Cut(asked[0], "@")
	}
	if !slices.Contains(c.Site().Queues, queue) {
		return summary.AnyQueue
	}
	return queue
}
