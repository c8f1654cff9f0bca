package sched

import (
	"cmp"
	"iter"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/policy/site"
	"gridiron/proto/pb"
)

// Backlog holds the jobs that have a task ready to start. Jobs of one user
// with equal requests form a class, which is judged once: if its oldest job
// does not fit, none of them does.
type Backlog struct {
	classes map[string]*class
	classOf map[id.Job]*class
}

type class struct {
	key  string
	user *pb.User
	spec *pb.JobSpec
	jobs btree.Set[id.Job]
	// request is spec as read against site; nil if that failed.
	request *Request
	site    *site.Site
}

// NewBacklog makes an empty one.
func NewBacklog() *Backlog {
	return &Backlog{classes: map[string]*class{}, classOf: map[id.Job]*class{}}
}

// Add puts a job in, unless it is there. A job whose request changes must be removed first.
func (b *Backlog) Add(job id.Job, user *pb.User, spec *pb.JobSpec) {
	if b.classOf[job] != nil {
		return
	}
	asked := &pb.JobSpec{
		Hard: spec.Hard, Soft: spec.Soft, MasterQueues: spec.MasterQueues, Parallelism: spec.Parallelism,
		Project: spec.Project, Priority: spec.Priority, Session: spec.Session,
	}
	// It came to us as a message, so it can be encoded.
	key, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&pb.Grant{Owner: user, Spec: asked})
	c := b.classes[string(key)]
	if c == nil {
		c = &class{key: string(key), user: user, spec: asked}
		b.classes[c.key] = c
	}
	c.jobs.Insert(job)
	b.classOf[job] = c
}

// Remove takes a job out, if it is there.
func (b *Backlog) Remove(job id.Job) {
	if c := b.classOf[job]; c != nil {
		delete(b.classOf, job)
		if c.jobs.Delete(job); c.jobs.Len() == 0 {
			delete(b.classes, c.key)
		}
	}
}

// Has reports whether the job is in.
func (b *Backlog) Has(job id.Job) bool { return b.classOf[job] != nil }

// Start is the decision to start one task of a job.
type Start struct {
	Job        id.Job
	Allocation *pb.Allocation
	// Until is when its run-time limit is up; zero without one.
	Until time.Time
}

// turn is a class's place in line: by priority, then the user who has the
// fewest slots, then the oldest job.
type turn struct {
	*class
	slots int
	job   id.Job
}

func (t turn) before(other turn) bool {
	return cmp.Or(cmp.Compare(other.spec.Priority, t.spec.Priority), cmp.Compare(t.slots, other.slots), cmp.Compare(t.job, other.job)) < 0
}

// Schedule yields tasks to start until nothing more fits. Before it takes the
// next, the caller must charge the cluster, and remove a job that has no more to start.
func (b *Backlog) Schedule(c *Cluster, now time.Time) iter.Seq[Start] {
	return func(yield func(Start) bool) {
		line := btree.NewBTreeGOptions(turn.before, btree.Options{NoLocks: true})
		enqueue := func(cl *class) {
			if job, found := cl.jobs.Min(); found && cl.read(c.Site) && !c.atRunLimit(cl.user) {
				line.Set(turn{cl, c.users[cl.user.Name].slots, job})
			}
		}
		for _, cl := range b.classes {
			enqueue(cl)
		}
		plan := planner{Cluster: c, now: now}
		for next, found := line.PopMin(); found; next, found = line.PopMin() {
			// A user who has started something since then goes further back.
			if next.slots == c.users[next.user.Name].slots {
				allocation, until := plan.admit(next.request)
				if allocation == nil {
					continue
				}
				if !yield(Start{next.job, allocation, until}) {
					return
				}
			}
			enqueue(next.class)
		}
	}
}

func (c *class) read(s *site.Site) bool {
	if c.site != s {
		c.site = s
		c.request, _ = NewRequest(s, c.user, c.spec) // whoever asks why the job waits gets this error
	}
	return c.request != nil
}
