package core

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// Every access list, bound and count holds for every job, however it has come. This file has
// the rules of the cluster as a whole, and holds wishes to the rules of the queues in admit.go.

// checkClusterRules is for a new job, or for failed tasks that are to run again. It gives an array the cluster's slot limit.
func (c *Core) checkClusterRules(a applicant) error {
	s, owner := c.Site(), a.Owner
	switch {
	case owner.Uid < s.Settings.MinUID || owner.Gid < s.Settings.MinGID:
		return denied("the uid or gid of %q is below min_uid %d or min_gid %d", owner.Name, s.Settings.MinUID, s.Settings.MinGID)
	case !s.Settings.Access.AdmitsUser(owner) || s.Settings.RequireUser && s.Users[owner.Name] == nil:
		return denied("user %q has no access to this cluster", owner.Name)
	case !s.Server.Users.Admits(a.Host, owner.Name):
		return refuse(pb.Problem_KIND_DENIED, pb.Problem_RULE_USER_LIST, "", "the cluster's acl_users keeps %s@%s out", owner.Name, a.Host)
	}
	return cmp.Or(c.checkJobCounts(a), c.checkArray(a), c.checkRoom(a, &s.Server.Bounds, ""))
}

func (c *Core) checkJobCounts(a applicant) error {
	settings, owned := c.Site().Settings, c.Owned[a.Owner.Name]
	switch {
	case c.Job(a.ID) != nil: // it is counted already
	case settings.MaxJobs > 0 && c.Jobs.Len() >= settings.MaxJobs:
		return pastLimit("job rejected: only %d jobs are allowed per cluster (max_jobs)", settings.MaxJobs)
	case settings.MaxUserJobs > 0 && owned != nil && owned.Len() >= settings.MaxUserJobs:
		return pastLimit("job rejected: only %d jobs are allowed per user (max_u_jobs)", settings.MaxUserJobs)
	}
	return nil
}

func (c *Core) checkArray(a applicant) error {
	s := c.Site()
	switch size, atOnce := s.Server.MaxArraySize, uint32(s.Server.MaxConcurrency); {
	case len(a.spec.Tasks) == 0:
	case s.Settings.MaxArrayTasks > 0 && a.tasks > s.Settings.MaxArrayTasks:
		return pastLimit("job rejected: you tried to submit a job with more than %d tasks (max_aj_tasks)", s.Settings.MaxArrayTasks)
	case size > 0 && a.tasks > size:
		return refuse(pb.Problem_KIND_LIMIT, pb.Problem_RULE_ARRAY_SIZE, strconv.Itoa(size), "an array may have at most %d members", size)
	case atOnce > 0 && a.spec.TaskConcurrency > atOnce:
		return tooManyAtOnce(atOnce)
	default:
		a.spec.TaskConcurrency = cmp.Or(a.spec.TaskConcurrency, atOnce)
	}
	return nil
}

func tooManyAtOnce(most uint32) error {
	return refuse(pb.Problem_KIND_LIMIT, pb.Problem_RULE_TASK_CONCURRENCY, fmt.Sprint(most), "at most %d members of an array may run at once", most)
}

// admitWishes holds a new or altered job's wishes to the queues' rules. The request is read from its spec.
func (c *Core) admitWishes(a applicant, request *sched.Request) error {
	before, after := a.Outline, a.spec
	if after.QueueRequest != nil {
		after.SubmitHost, after.CountedIn = "", ""
		if a.unbounded || proto.Equal(before.GetHard(), after.Hard) {
			return nil
		}
		return c.checkExtraWishes(after, request)
	}
	after.SubmitHost, after.CountedIn = a.Host, before.GetCountedIn()
	// A rule that came later does not freeze a job whose place is not being changed.
	if before != nil && proto.Equal(before.Hard, after.Hard) && proto.Equal(before.Parallelism, after.Parallelism) &&
		slices.Equal(before.MasterQueues, after.MasterQueues) && before.GetRerunnable() == after.GetRerunnable() && a.Spec().Group == after.Group {
		return nil
	}
	if before != nil {
		a.tasks = 0 // an alteration adds none
	}
	return c.enterAny(a, request)
}

// checkExtraWishes bounds the wishes that a job has besides those which stand for its requisition's limits.
func (c *Core) checkExtraWishes(spec *pb.JobSpec, request *sched.Request) error {
	most := c.Site().Most(c.Site().Admissions[spec.QueueRequest.Queue])
	if len(most) == 0 {
		return nil
	}
	limits := c.derivedWishes(&pb.JobSpec{Limits: spec.Limits})
	return request.WishedAmounts(sched.FewestSlots(spec), func(wish string) bool { return slices.Contains(limits, wish) }).Within(nil, most)
}

// enterAny counts a job with no requisition in the first queue that takes it: its present one, the default one, or any
// other that suits it. The applicant's tasks are those that the job gains.
func (c *Core) enterAny(a applicant, request *sched.Request) error {
	s, present := c.Site(), a.spec.CountedIn
	if len(s.Admissions) == 0 && len(s.Server.Most) == 0 {
		a.spec.CountedIn = ""
		return nil
	}
	queues := c.Cluster.Query(request).Queues()
	for _, preferred := range []string{s.Server.DefaultQueue, present} {
		if i := slices.Index(queues, preferred); i > 0 {
			queues = slices.Concat(queues[i:i+1], queues[:i], queues[i+1:])
		}
	}
	var firstRefusal error
	for _, name := range queues {
		refusal := c.checkQueueRules(a, s.Admission(name), request)
		if refusal == nil {
			a.spec.CountedIn = name
			return nil
		}
		firstRefusal = cmp.Or(firstRefusal, refusal)
	}
	return firstRefusal
}

func (c *Core) checkQueueRules(a applicant, queue *config.Admission, request *sched.Request) error {
	if err := cmp.Or(checkAccess(a, queue, 0), request.Within(queue.Least, c.Site().Most(queue))); err != nil {
		return err
	}
	if queue.Queue != a.Outline.GetCountedIn() {
		a.tasks += a.Remaining() // they move with it
	}
	if a.tasks == 0 {
		return nil
	}
	return c.checkOpen(a, queue)
}
