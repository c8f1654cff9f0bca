package admission

import (
	"cmp"
	"fmt"
	"strconv"

	"gridiron/policy/config"
	"gridiron/policy/reslist"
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
	case owner.Uid == 0 && !server.Roots.Allows(c.job.Host, owner.Name):
		return wire.Refuse(pb.Problem_KIND_DENIED, "the cluster's acl_roots keeps %s@%s out", owner.Name, c.job.Host).Under(pb.Problem_RULE_USER_LIST, "")
	case !server.Hosts.AllowsHost(c.job.Host) && cluster.Hosts[c.job.Host] == nil && c.job.Host != c.state.ClusterName() && c.job.Host != c.state.Head.Name:
		return wire.Refuse(pb.Problem_KIND_DENIED, "the cluster's acl_hosts keeps host %s out", c.job.Host).Under(pb.Problem_RULE_HOST_LIST, "")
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

// The server keeps only so much for each user. What waits or runs is never dropped: more is refused.

// checkStorage is the last check before a job is recorded. A job that is only routed adds nothing of its owner's.
func (c *Candidate) checkStorage() error {
	if c.reason == Routed {
		return nil
	}
	s, user, pieces := c.state, c.job.Owner.Name, 0
	if len(c.spec.Tasks) > 0 {
		tasks, _ := state.TasksOf(c.spec) // checkSubmitter has refused a bad list
		if err := c.checkAccountingSize(tasks.Len()); err != nil {
			return err
		}
		if c.reason == Submitted {
			pieces = 2 * (tasks.Pieces() - 1) // all of the tasks, and those that wait
		}
	}
	growth := c.job.Growth(c.result.Definition, pieces)
	count := func(digest []byte, size int) {
		if len(digest) > 0 && !s.Storage.HoldsBlob(user, digest) {
			growth = growth.Plus(state.BlobStorage(size), +1)
		}
	}
	count(c.inputs.Script.Digest, len(c.inputs.Script.Content))
	count(c.inputs.Environment.Digest, len(c.inputs.Environment.Content))
	count(c.job.Script, s.Blobs.Size(c.job.Script))
	count(c.job.Environment, s.Blobs.Size(c.job.Environment))
	c.result.Growth = growth
	return CheckGrowth(s, user, growth)
}

// checkAccountingSize refuses an array that would flood the accounting, where each task repeats these parts of its spec.
func (c *Candidate) checkAccountingSize(tasks int) error {
	spec := c.spec
	each := state.DescriptionStorage(&pb.JobSpec{Account: spec.Account, Category: spec.Category, Files: spec.Files, Hard: &pb.ResourceRequest{Resources: reslist.Of(spec)}})
	if most := c.state.Config().Settings.UserStorage.Oversize; most > 0 && each.Oversize*int64(tasks) > most {
		return wire.PastLimit("each of the array's %d tasks would put %d KiB of requests and paths into the accounting, which is more than %s allows",
			tasks, each.Bytes>>10, config.MaxUserOversize)
	}
	return nil
}

// CheckGrowth refuses only what grows, so a user who is past a bound loses nothing, and can get back under it.
func CheckGrowth(s *state.State, user string, growth config.Storage) error {
	const advice = "wait for jobs to end, or ask a manager to raise it in qmaster_params"
	live, _ := s.Storage.Of(user)
	most := s.Config().Settings.UserStorage
	passes := func(has, more, bound int64) bool { return more > 0 && bound > 0 && has+more > bound }
	switch {
	case passes(live.Jobs, growth.Jobs, most.Jobs):
		return wire.PastLimit("%s may have at most %d jobs (%s); %s", user, most.Jobs, config.MaxUserJobs, advice)
	case passes(live.Oversize, growth.Oversize, most.Oversize):
		return wire.PastLimit("the unusually large scripts, variables and requests of %s's jobs may take at most %s (%s); %s",
			user, mebibytes(most.Oversize), config.MaxUserOversize, advice)
	case passes(live.Bytes, growth.Bytes, most.Bytes):
		return wire.PastLimit("the scripts, variables and requests of %s's jobs may take at most %s (%s); %s", user, mebibytes(most.Bytes), config.MaxUserBytes, advice)
	}
	return nil
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.6g MiB", float64(bytes)/(1<<20)) }
