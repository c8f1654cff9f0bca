package sched

import (
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/policy/site"
	"gridiron/proto/pb"
)

// Policy is an order of jobs.
type Policy uint8

const (
	// FairShare is the server's. See line.
	FairShare Policy = iota
	// FirstCome is textbook EASY backfilling, to compare with.
	FirstCome
)

// Backlog holds the jobs that have a task ready to start. Jobs of one user
// with equal requests form a class, which is judged once: if its oldest job
// does not fit, none of them does.
type Backlog struct {
	Policy  Policy
	classes map[string]*class
	classOf map[id.Job]*class
	// promised holds the jobs that were last reserved for.
	promised []id.Job
	// seniorsTurn changes with every start.
	seniorsTurn bool
	// original is set in a copy, which goes by its classOf.
	original *Backlog
}

type class struct {
	key  string
	user *pb.User
	spec *pb.JobSpec
	// jobs gives the time at which each was submitted.
	jobs btree.Map[id.Job, time.Time]
	// request is spec as read against site; nil if that failed.
	request *Request
	site    *site.Site
}

func (c *class) oldest() id.Job {
	job, _, _ := c.jobs.Min()
	return job
}

func (c *class) since() time.Time {
	_, submitted, _ := c.jobs.Min()
	return submitted
}

func (c *class) read(s *site.Site) *Request {
	if c.site != s {
		c.site = s
		c.request, _ = NewRequest(s, c.user, c.spec) // whoever asks why the job waits gets this error
	}
	return c.request
}

// NewBacklog makes an empty one.
func NewBacklog() *Backlog {
	return &Backlog{classes: map[string]*class{}, classOf: map[id.Job]*class{}}
}

// Add puts a job in, unless it is there. A job whose request changes must be removed first.
func (b *Backlog) Add(job id.Job, user *pb.User, spec *pb.JobSpec, submitted time.Time) {
	if b.classOf[job] != nil {
		return
	}
	asked := &pb.JobSpec{
		Hard: spec.Hard, Soft: spec.Soft, MasterQueues: spec.MasterQueues, Parallelism: spec.Parallelism, Session: spec.Session,
		Project: spec.Project, Priority: spec.Priority, Share: spec.Share, OverrideTickets: spec.OverrideTickets, Deadline: spec.Deadline,
		Reservation: spec.Reservation, Checkpointing: spec.Checkpointing, CoreBinding: spec.CoreBinding, Preference: spec.Preference,
	}
	if spec.Requisition != nil {
		asked.Requisition = &pb.Requisition{Queue: spec.Requisition.Queue}
	} else if asked.Rerunnable = spec.Rerunnable; len(spec.Tasks) > 0 {
		asked.Tasks = oneSlot // only that it is an array counts
	}
	// It came to us as a message, so it can be encoded.
	key, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&pb.Grant{Owner: user, Spec: asked})
	c := b.classes[string(key)]
	if c == nil {
		c = &class{key: string(key), user: user, spec: asked}
		b.classes[c.key] = c
	}
	c.jobs.Set(job, submitted)
	b.classOf[job] = c
}

// Remove takes a job out, if it is there.
func (b *Backlog) Remove(job id.Job) {
	if c := b.classFor(job); c != nil {
		delete(b.classOf, job)
		if c.jobs.Delete(job); c.jobs.Len() == 0 {
			delete(b.classes, c.key)
		}
	}
}

func (b *Backlog) classFor(job id.Job) *class {
	if b.original != nil && b.original.classOf[job] != nil {
		return b.classes[b.original.classOf[job].key]
	}
	return b.classOf[job]
}

// Has reports whether the job is in.
func (b *Backlog) Has(job id.Job) bool { return b.classOf[job] != nil }

// readable lists the classes whose requests the site can read.
func (b *Backlog) readable(s *site.Site) []*class {
	classes := make([]*class, 0, len(b.classes))
	for _, c := range b.classes {
		if c.read(s) != nil {
			classes = append(classes, c)
		}
	}
	return classes
}
