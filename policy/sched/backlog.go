package sched

import (
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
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
	// fresh are the classes that have had no turn yet.
	fresh []*class
	// long is set while passes find much that does not start.
	long bool
	// lastUsed is the slots that were in use after the last pass.
	lastUsed int

	shapes     map[string]*shape
	owners     map[string]*owner
	classCount int
	classOf    map[id.Job]*class
	bands      map[bandKey]*band
	// site is what the shapes were read against, and unfiled has the classes that are in no band yet.
	site    *config.Cluster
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
	site    *config.Cluster
	owners  int // who have a class of it
	// misfitIn is the last pass in which it would not fit whoever asked. Nothing comes free during a pass.
	misfitIn uint64
}

type owner struct {
	key     string
	user    *pb.User
	classes map[*shape]*class
}

type class struct {
	*shape
	owner *owner
	// band is nil while it is unfiled or cannot be read.
	band *band
	jobs jobSet
	// passedIn is the last pass in which it did not fit.
	passedIn uint64
	// hopelessAt is when it was last planned for, in Unix seconds, if no run's end would have let it start; else 0.
	hopelessAt int64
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
	// turn orders it in the line, if inLine, and place counts from the front.
	turn   turn
	place  uint32
	inLine bool
}

func (c *class) oldest() id.Job { return c.jobs.first }

func (c *class) since() time.Time { return time.Unix(0, c.jobs.since) }

// ask gives the class's own request. It must be in a band.
func (c *class) ask() *Request {
	r := *c.request
	r.user, r.holders = c.owner.user, c.band.like.holders
	return &r
}

// NewBacklog makes an empty one.
func NewBacklog() *Backlog {
	b := &Backlog{
		lastUsed: unlimited,
		shapes:   map[string]*shape{}, owners: map[string]*owner{}, classOf: map[id.Job]*class{}, bands: map[bandKey]*band{},
	}
	b.line = line{backlog: b, ofUser: map[string][]*band{}}
	return b
}

func encode(message proto.Message) string {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(message) // it came to us as a message
	return string(encoded)
}

// Add puts a job in, unless it is there. A job whose request changes must be removed first.
func (b *Backlog) Add(job id.Job, user *pb.User, spec *pb.JobSpec, submitted time.Time) {
	if b.classOf[job] != nil {
		return
	}
	asked := shapeOf(spec)
	c := b.classWith(encode(asked), asked, encode(user), user)
	b.change(c, +1, func() { c.jobs.add(job, submitted.UnixNano()) })
	b.classOf[job] = c
}

func (b *Backlog) classWith(shapeKey string, asked *pb.JobSpec, ownerKey string, user *pb.User) *class {
	if b.shapes[shapeKey] == nil {
		b.shapes[shapeKey] = &shape{key: shapeKey, spec: asked, rank: encode(rankOf(asked))}
	}
	if b.owners[ownerKey] == nil {
		b.owners[ownerKey] = &owner{key: ownerKey, user: user, classes: map[*shape]*class{}}
	}
	s, o := b.shapes[shapeKey], b.owners[ownerKey]
	if o.classes[s] == nil {
		o.classes[s] = &class{shape: s, owner: o}
		b.classCount, s.owners, b.unfiled = b.classCount+1, s.owners+1, append(b.unfiled, o.classes[s])
	}
	return o.classes[s]
}

func (b *Backlog) allClasses(yield func(*class) bool) {
	for _, o := range b.owners {
		for _, c := range o.classes {
			if !yield(c) {
				return
			}
		}
	}
}

// change adds or removes a job, and keeps the class's band in order.
func (b *Backlog) change(c *class, by int, alter func()) {
	if c.band == nil {
		alter()
		return
	}
	c.band.classes.Delete(c.oldest())
	if alter(); c.jobs.len() > 0 {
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
	if b.change(c, -1, func() { c.jobs.remove(job) }); c.jobs.len() > 0 {
		return
	}
	b.classCount--
	if c.owners--; c.owners == 0 {
		delete(b.shapes, c.key)
	}
	if delete(c.owner.classes, c.shape); len(c.owner.classes) == 0 {
		delete(b.owners, c.owner.key)
	}
}

func (b *Backlog) classFor(job id.Job) *class {
	if b.original == nil {
		return b.classOf[job]
	}
	if c := b.original.classOf[job]; c != nil && b.owners[c.owner.key] != nil {
		return b.owners[c.owner.key].classes[b.shapes[c.key]]
	}
	return nil
}

// Has reports whether the job is in.
func (b *Backlog) Has(job id.Job) bool { return b.classOf[job] != nil }

// read reports whether the shape now ranks differently.
func (s *shape) read(against *config.Cluster) bool {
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

// file puts new classes into their bands. After a change to the site that moves any, it does that for all.
func (b *Backlog) file(s *config.Cluster) {
	if b.site != s {
		b.site = s
		b.reread()
	}
	for _, c := range b.unfiled {
		if c.read(s); c.jobs.len() == 0 || c.request == nil || c.band != nil {
			continue
		}
		key := bandKey{c.owner, c.rank, c.request.urgency, c.request.precedence}
		if b.bands[key] == nil {
			like := *c.request
			like.user, like.holders = c.owner.user, holders(s, c.owner.user, c.spec.Project)
			b.bands[key] = &band{bandKey: key, like: &like}
			b.line.welcome(b.bands[key])
		}
		c.band, b.fresh = b.bands[key], append(b.fresh, c)
		c.band.classes.Set(c.oldest(), c)
		c.band.jobs += c.jobs.len()
		b.line.touch(c.band)
	}
	b.unfiled = nil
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
		for c := range b.allClasses {
			c.band, b.unfiled = nil, append(b.unfiled, c)
		}
	}
}
