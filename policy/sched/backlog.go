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

// Backlog holds the jobs that have a task ready to start, in three kinds of group:
//
//   - a shape is a request, whoever makes it. It is read once;
//   - a class is one user's jobs of one shape. If its oldest job does not fit, none of them does;
//   - a band is one user's classes that rank alike, and so go by age. Bands are what is put in order.
//
// So a pass costs what it looks at, however many jobs and requests wait.
type Backlog struct {
	Policy Policy
	// untried is set when a pass has left some of the line out, until a sweep begins.
	untried bool
	sweep   sweep
	// long is set while passes find much that does not start.
	long bool

	shapes  map[string]*shape
	owners  map[string]*owner
	classes map[classKey]*class
	classOf map[id.Job]*class
	bands   map[bandKey]*band
	// site is what the shapes were read against, and unfiled has the classes that are in no band yet.
	site    *site.Site
	unfiled []*class
	line    line
	// costlySight is the last forecast, if that was not cheap, and sighted its time.
	costlySight *Foresight
	sighted     time.Time
	// original is set in a copy, which goes by its classOf.
	original *Backlog
}

type shape struct {
	key  string
	spec *pb.JobSpec
	// rank is the part of the spec that its turn depends on.
	rank string
	// request has no user. It is nil if the site cannot read the spec.
	request *Request
	site    *site.Site
	classes int
	// misfitIn is the last pass in which it would not fit whoever asked. Nothing comes free during a pass.
	misfitIn uint64
}

type owner struct {
	key     string
	user    *pb.User
	classes int
}

type classKey struct{ shape, owner string }

type class struct {
	*shape
	owner *owner
	// band is nil while it is unfiled or cannot be read.
	band *band
	// jobs gives the time at which each was submitted, in Unix nanoseconds.
	jobs btree.Map[id.Job, int64]
	// passedIn is the last pass in which it did not fit.
	passedIn uint64
}

type bandKey struct {
	owner      *owner
	rank       string
	urgency    float64
	precedence int
}

type band struct {
	bandKey
	// like is a request of its own, for ranking.
	like    *Request
	classes btree.Map[id.Job, *class] // by their oldest job
	jobs    int
	// turn is its place in the line, if inLine.
	turn   turn
	inLine bool
}

func (c *class) oldest() id.Job {
	job, _, _ := c.jobs.Min()
	return job
}

func (c *class) since() time.Time {
	_, submitted, _ := c.jobs.Min()
	return time.Unix(0, submitted)
}

// ask gives the class's own request. It must be in a band.
func (c *class) ask() *Request {
	r := *c.request
	r.user, r.holders = c.owner.user, c.band.like.holders
	return &r
}

// NewBacklog makes an empty one.
func NewBacklog() *Backlog {
	b := &Backlog{
		shapes: map[string]*shape{}, owners: map[string]*owner{}, classes: map[classKey]*class{}, classOf: map[id.Job]*class{}, bands: map[bandKey]*band{},
	}
	b.line = line{backlog: b, ofUser: map[string][]*band{}}
	return b
}

func encode(message proto.Message) string {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(message) // it came to us as a message
	return string(encoded)
}

func rankOf(spec *pb.JobSpec) *pb.JobSpec {
	return &pb.JobSpec{
		Project: spec.Project, Priority: spec.Priority, Share: spec.Share, OverrideTickets: spec.OverrideTickets, Deadline: spec.Deadline,
		Preference: spec.Preference,
	}
}

// shapeOf gives the part of a spec that scheduling depends on.
func shapeOf(spec *pb.JobSpec) *pb.JobSpec {
	asked := rankOf(spec)
	asked.Hard, asked.Soft, asked.MasterQueues, asked.Parallelism = spec.Hard, spec.Soft, spec.MasterQueues, spec.Parallelism
	asked.Session, asked.Reservation, asked.Checkpointing, asked.CoreBinding = spec.Session, spec.Reservation, spec.Checkpointing, spec.CoreBinding
	if spec.Requisition != nil {
		asked.Requisition = &pb.Requisition{Queue: spec.Requisition.Queue}
	} else if asked.Rerunnable = spec.Rerunnable; len(spec.Tasks) > 0 {
		asked.Tasks = oneSlot // only that it is an array counts
	}
	return asked
}

// Add puts a job in, unless it is there. A job whose request changes must be removed first.
func (b *Backlog) Add(job id.Job, user *pb.User, spec *pb.JobSpec, submitted time.Time) {
	if b.classOf[job] != nil {
		return
	}
	asked := shapeOf(spec)
	c := b.classWith(classKey{encode(asked), encode(user)}, user, asked)
	b.change(c, +1, func() { c.jobs.Set(job, submitted.UnixNano()) })
	b.classOf[job] = c
}

func (b *Backlog) classWith(key classKey, user *pb.User, asked *pb.JobSpec) *class {
	if c := b.classes[key]; c != nil {
		return c
	}
	if b.shapes[key.shape] == nil {
		b.shapes[key.shape] = &shape{key: key.shape, spec: asked, rank: encode(rankOf(asked))}
	}
	if b.owners[key.owner] == nil {
		b.owners[key.owner] = &owner{key: key.owner, user: user}
	}
	c := &class{shape: b.shapes[key.shape], owner: b.owners[key.owner]}
	c.classes++
	c.owner.classes++
	b.classes[c.id()], b.unfiled = c, append(b.unfiled, c)
	return c
}

func (c *class) id() classKey { return classKey{c.key, c.owner.key} }

// change adds or removes a job, and keeps the class's band in order.
func (b *Backlog) change(c *class, by int, alter func()) {
	if c.band == nil {
		alter()
		return
	}
	c.band.classes.Delete(c.oldest())
	if alter(); c.jobs.Len() > 0 {
		c.band.classes.Set(c.oldest(), c)
	}
	c.band.jobs += by
	b.line.touch(c.band)
}

// Remove takes a job out, if it is there.
func (b *Backlog) Remove(job id.Job) {
	c := b.classFor(job)
	if c == nil {
		return
	}
	delete(b.classOf, job)
	if b.change(c, -1, func() { c.jobs.Delete(job) }); c.jobs.Len() > 0 {
		return
	}
	delete(b.classes, c.id())
	if c.classes--; c.classes == 0 {
		delete(b.shapes, c.key)
	}
	if c.owner.classes--; c.owner.classes == 0 {
		delete(b.owners, c.owner.key)
	}
}

func (b *Backlog) classFor(job id.Job) *class {
	if b.original != nil && b.original.classOf[job] != nil {
		return b.classes[b.original.classOf[job].id()]
	}
	return b.classOf[job]
}

// Has reports whether the job is in.
func (b *Backlog) Has(job id.Job) bool { return b.classOf[job] != nil }

// read reports whether the shape now ranks differently.
func (s *shape) read(against *site.Site) bool {
	if s.site == against {
		return false
	}
	old := s.request
	s.site = against
	s.request, _ = NewRequest(against, nil, s.spec) // whoever asks why the job waits gets this error
	if old == nil || s.request == nil {
		return old != s.request
	}
	return old.urgency != s.request.urgency || old.precedence != s.request.precedence
}

// file puts new classes into their bands, and gives them. After a change to the site that moves any, it does that for all.
func (b *Backlog) file(s *site.Site) (filed []*class) {
	if b.site != s {
		b.site = s
		b.reread()
	}
	for _, c := range b.unfiled {
		if c.read(s); c.jobs.Len() == 0 || c.request == nil || c.band != nil {
			continue
		}
		key := bandKey{c.owner, c.rank, c.request.urgency, c.request.precedence}
		if b.bands[key] == nil {
			like := *c.request
			like.user, like.holders = c.owner.user, holders(s, c.owner.user, c.spec.Project)
			b.bands[key] = &band{bandKey: key, like: &like}
			b.line.welcome(b.bands[key])
		}
		c.band, filed = b.bands[key], append(filed, c)
		c.band.classes.Set(c.oldest(), c)
		c.band.jobs += c.jobs.Len()
		b.line.touch(c.band)
	}
	b.unfiled = nil
	return filed
}

func (b *Backlog) reread() {
	moved := false
	for _, shape := range b.shapes {
		moved = shape.site != nil && shape.read(b.site) || moved
	}
	for _, band := range b.bands {
		band.like.holders = holders(b.site, band.owner.user, band.like.spec.Project)
	}
	if b.line.ranking = nil; moved {
		b.bands, b.line.ofUser, b.line.touched, b.unfiled = map[bandKey]*band{}, map[string][]*band{}, nil, nil
		for _, c := range b.classes {
			c.band, b.unfiled = nil, append(b.unfiled, c)
		}
	}
}
