package sched

import (
	"fmt"
	"slices"
	"time"
	"unique"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// Backlog holds the jobs that have a task ready to start. It sorts them three ways:
//
//   - a shape is a request, whoever makes it, and is read once;
//   - a class is one user's jobs of one shape. If its oldest job does not fit, none of them does;
//   - a group is one user's classes that rank alike, and so go by age. Groups are what is put in order.
//
// So a pass costs what it looks at, however many jobs and requests wait.
type Backlog struct {
	config  *config.Cluster
	shapes  map[messageKey]*shape
	classes map[classKey]*class
	classOf map[id.Job]*class
	groups  map[groupKey]*group
	// groupsOf has the same groups by their user's name.
	groupsOf map[string][]*group
	// changed has the groups that have gained or lost a job since the order was last brought up to date.
	changed map[*group]bool
	// untried are the classes that no pass has tried yet.
	untried []*class
	// original is set in a clone, which has no classOf of its own.
	original *Backlog
}

// messageKey is equal for equal messages.
type messageKey = unique.Handle[string]

func keyOf(message proto.Message) messageKey {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(message) // it came to us as a message
	return unique.Make(string(encoded))
}

type shape struct {
	spec *pb.JobSpec
	// key is that of the spec, and rank that of its rankPart.
	key, rank messageKey
	// anonymous is the request without a user. It is nil if the configuration cannot read the spec.
	anonymous *Request
	classes   int
}

type classKey struct{ owner, shape messageKey }

type class struct {
	*shape
	owner messageKey
	user  *pb.User
	// group is nil if the shape cannot be read.
	group *group
	jobs  jobSet
	// hopelessAt belongs to backfill.affords, and behindOwnersAt to shutOut. Both are in Unix seconds, or 0.
	hopelessAt, behindOwnersAt int64
}

type groupKey struct {
	owner, rank messageKey
	standing
}

// standing is what the configuration makes of a request's rank. Its fields are as in Request, with fair as text.
type standing struct {
	urgency, waitingUrgency float64
	fair                    string
	precedence              int
}

func (r *Request) standing() standing {
	s := standing{urgency: r.urgency, waitingUrgency: r.waitingUrgency, precedence: r.precedence}
	if r.fair != nil {
		s.fair = fmt.Sprint(r.fair)
	}
	return s
}

type group struct {
	groupKey
	// sample is the request of one of its classes, which stands for all in ranking.
	sample  *Request
	classes btree.Map[id.Job, *class] // by their oldest job
	jobs    int
	// turn belongs to the order. It has no class while the group is not in the order.
	turn turn
}

func (c *class) oldest() id.Job { return c.jobs.first }

func (c *class) since() time.Time { return time.Unix(0, c.jobs.since) }

// request must not be called for a class without a group.
func (c *class) request() *Request {
	r := *c.anonymous
	r.user, r.holders = c.user, c.group.sample.holders
	return &r
}

func newBacklog(cfg *config.Cluster) *Backlog {
	return &Backlog{
		config: cfg, shapes: map[messageKey]*shape{}, classes: map[classKey]*class{}, classOf: map[id.Job]*class{},
		groups: map[groupKey]*group{}, groupsOf: map[string][]*group{}, changed: map[*group]bool{},
	}
}

// Add puts a job in, unless it is there. A job whose request changes must be removed first.
func (b *Backlog) Add(job id.Job, user *pb.User, spec *pb.JobSpec, submitted time.Time) {
	if b.Has(job) {
		return
	}
	asked := shapeOf(spec)
	key := keyOf(asked)
	if b.shapes[key] == nil {
		b.shapes[key] = &shape{spec: asked, key: key, rank: keyOf(extract(asked, rankPart))}
		b.shapes[key].read(b.config)
	}
	c := b.classWith(classKey{keyOf(user), key}, user)
	b.change(c, func() { c.jobs.add(job, submitted.UnixNano()) })
	b.classOf[job] = c
}

// classWith makes the class if it is not there.
func (b *Backlog) classWith(key classKey, user *pb.User) *class {
	c := b.classes[key]
	if c == nil {
		c = &class{shape: b.shapes[key.shape], owner: key.owner, user: user}
		b.classes[key] = c
		c.classes++
		b.assignGroup(c)
	}
	return c
}

func (b *Backlog) assignGroup(c *class) {
	if c.anonymous == nil {
		return
	}
	key, user := groupKey{c.owner, c.rank, c.anonymous.standing()}, c.user
	if b.groups[key] == nil {
		sample := *c.anonymous
		sample.user, sample.holders = user, shareholders(b.config, user, c.spec.Project)
		b.groups[key] = &group{groupKey: key, sample: &sample}
		b.groupsOf[user.Name] = append(b.groupsOf[user.Name], b.groups[key])
	}
	c.group, b.untried = b.groups[key], append(b.untried, c)
	c.user = c.group.sample.user // an equal message, of which a million classes need only one
}

// change alters the jobs of a class, and keeps its group in order.
func (b *Backlog) change(c *class, alter func()) {
	oldest, before := c.oldest(), c.jobs.len()
	alter()
	if c.group == nil {
		return
	}
	if c.oldest() != oldest {
		c.group.classes.Delete(oldest)
		if c.jobs.len() > 0 {
			c.group.classes.Set(c.oldest(), c)
		}
	}
	c.group.jobs += c.jobs.len() - before
	b.changed[c.group] = true
}

// Remove takes a job out, if it is there.
func (b *Backlog) Remove(job id.Job) {
	c := b.find(job)
	if c == nil {
		return
	}
	delete(b.classOf, job)
	b.change(c, func() { c.jobs.remove(job) })
	if c.jobs.len() > 0 {
		return
	}
	delete(b.classes, classKey{c.owner, c.key})
	c.classes--
	if c.classes == 0 {
		delete(b.shapes, c.key)
	}
}

// find gives a job's class, or nil.
func (b *Backlog) find(job id.Job) *class {
	if b.original != nil && b.original.Has(job) {
		c := b.original.classOf[job]
		return b.classes[classKey{c.owner, c.key}]
	}
	return b.classOf[job]
}

func (b *Backlog) Has(job id.Job) bool { return b.classOf[job] != nil }

func (b *Backlog) Len() int { return len(b.classOf) }

// Class stands for one user's jobs with equal requests. The zero value is for a job that is not in the backlog.
type Class struct{ class *class }

func (b *Backlog) ClassOf(job id.Job) Class { return Class{b.classOf[job]} }

// settle forgets the changes, and the groups that they have left empty.
func (b *Backlog) settle() {
	for g := range b.changed {
		if name := g.sample.user.Name; g.jobs == 0 {
			delete(b.groups, g.groupKey)
			b.groupsOf[name] = slices.DeleteFunc(b.groupsOf[name], func(other *group) bool { return other == g })
			if len(b.groupsOf[name]) == 0 {
				delete(b.groupsOf, name)
			}
		}
	}
	b.changed = emptied(b.changed)
}

// emptied is clear for a map that is walked often: one that was once large would stay slow to walk.
func emptied[Key comparable, Value any](m map[Key]Value) map[Key]Value {
	if len(m) > 8 {
		return map[Key]Value{}
	}
	clear(m)
	return m
}

// read reports whether the shape ranks differently than before.
func (s *shape) read(cfg *config.Cluster) bool {
	old := s.anonymous
	s.anonymous, _ = NewRequest(cfg, nil, s.spec) // whoever asks why the job waits gets this error
	if old == nil || s.anonymous == nil {
		return old != s.anonymous
	}
	return old.standing() != s.anonymous.standing()
}

// reread reads every shape against a new configuration. If one ranks differently, all classes are grouped afresh.
func (b *Backlog) reread(cfg *config.Cluster) {
	b.config = cfg
	moved := false
	for _, s := range b.shapes {
		moved = s.read(cfg) || moved
	}
	for _, g := range b.groups {
		g.sample.holders = shareholders(cfg, g.sample.user, g.sample.spec.Project)
	}
	if !moved {
		return
	}
	b.groups, b.groupsOf, b.changed, b.untried = map[groupKey]*group{}, map[string][]*group{}, map[*group]bool{}, nil
	for _, c := range b.classes {
		jobs := c.jobs
		c.group, c.jobs = nil, jobSet{}
		b.assignGroup(c)
		b.change(c, func() { c.jobs = jobs })
	}
}

// clone costs what there are classes, not jobs.
func (b *Backlog) clone() *Backlog {
	other := newBacklog(b.config)
	other.original = b
	for key, s := range b.shapes {
		other.shapes[key] = &shape{key: key, spec: s.spec, rank: s.rank, anonymous: s.anonymous}
	}
	for key, c := range b.classes {
		same := other.classWith(key, c.user)
		other.change(same, func() { same.jobs = c.jobs.clone() })
	}
	return other
}
