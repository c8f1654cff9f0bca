package admission

import (
	"cmp"
	"strconv"

	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// checkClusterRules is for a new job, or for failed tasks that are to run again. It gives an array the cluster's slot limit.
func (c *Candidate) checkClusterRules() error {
	cluster, owner := c.state.Config(), c.job.Owner
	settings, server := &cluster.Settings, &cluster.Server
	switch {
	case owner.Uid < settings.MinUID || owner.Gid < settings.MinGID:
		return wire.Denied("the uid or gid of %q is below min_uid %d or min_gid %d", owner.Name, settings.MinUID, settings.MinGID)
	case !server.Access.AllowsUser(owner) || settings.RequireUser && cluster.Users[owner.Name] == nil:
		return wire.Denied("user %q has no access to this cluster", owner.Name)
	case !server.Users.Allows(c.job.Host, owner.Name):
		return wire.Refuse(pb.Problem_KIND_DENIED, "the cluster's acl_users keeps %s@%s out", owner.Name, c.job.Host).Under(pb.Problem_RULE_USER_LIST, "")
	}
	jobCounts := []count{
		{most: server.MaxJobs, message: "job rejected: only %[2]d jobs are allowed per cluster (max_jobs)"},
		{most: server.MaxUserJobs, of: state.Occupant{User: owner.Name}, message: "job rejected: only %[2]d jobs are allowed per user (max_u_jobs)"},
	}
	return cmp.Or(c.checkCounts(jobCounts, c.tasks), c.checkArray(), c.checkCounts(queueCounts("", &server.Bounds, owner.Name), c.tasks))
}

// count is a bound on how many jobs wait or run.
type count struct {
	// most is 0 for no bound.
	most int
	of   state.Occupant
	// byTask counts each task of an array, and not the array once.
	byTask bool
	// message may use the queue's description, and most.
	message string
	rule    pb.Problem_Rule
}

// queueCounts are those of a queue or, with no name, of the cluster.
func queueCounts(queue string, bounds *config.Bounds, user string) []count {
	return []count{
		{bounds.MaxTasks, state.Occupant{Queue: queue}, true, "%s holds at most %d jobs (max_queuable)", pb.Problem_RULE_QUEUE_FULL},
		{bounds.MaxUserTasks, state.Occupant{Queue: queue, User: user}, true, "%s holds at most %d jobs of one user (max_user_queuable)", pb.Problem_RULE_QUEUE_FULL_FOR_USER},
	}
}

// checkCounts refuses a job that would take any of the counts past its bound, with so many more tasks.
func (c *Candidate) checkCounts(counts []count, tasks int) error {
	for _, n := range counts {
		held := c.state.Occupancy[n.of]
		if n.most == 0 || n.byTask && held.Tasks+tasks <= n.most || !n.byTask && (held.Jobs < n.most || c.state.Job(c.job.ID) != nil) {
			continue
		}
		where := "queue " + n.of.Queue
		if n.of.Queue == "" {
			where = "the cluster"
		}
		return wire.PastLimit(n.message, where, n.most).Under(n.rule, n.of.Queue)
	}
	return nil
}

func (c *Candidate) checkArray() error {
	server := &c.state.Config().Server
	switch tasks, size, atOnce := server.MaxArrayTasks, server.MaxArraySize, uint32(server.MaxSlotLimit); {
	case len(c.spec.Tasks) == 0:
	case tasks > 0 && c.tasks > tasks:
		return wire.PastLimit("job rejected: you tried to submit a job with more than %d tasks (max_aj_tasks)", tasks)
	case size > 0 && c.tasks > size:
		return wire.PastLimit("an array may have at most %d members", size).Under(pb.Problem_RULE_ARRAY_SIZE, strconv.Itoa(size))
	case atOnce > 0 && c.spec.TaskConcurrency > atOnce:
		return tooManyAtOnce(atOnce)
	default:
		c.spec.TaskConcurrency = cmp.Or(c.spec.TaskConcurrency, atOnce)
	}
	return nil
}

func tooManyAtOnce(most uint32) error {
	return wire.PastLimit("at most %d members of an array may run at once", most).Under(pb.Problem_RULE_TASK_CONCURRENCY, strconv.Itoa(int(most)))
}
