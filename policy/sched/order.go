package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

type Policy uint8

const (
	// FairShare is the server's policy. Jobs go by score, then by the user who has had least of the cluster lately (see prediction.go), then by
	// the owner's preference, then by age. Unless a higher priority or urgency stands against it, two kinds of job go ahead:
	//
	//   - at every second start, the oldest starving job. At every start would let a backlog that is days old shut a newcomer out;
	//   - a job that has been reserved for, if it is starving or nobody knows when its slots come free.
	//     It could otherwise lose them at the last moment, again and again.
	FairShare Policy = iota
	// FirstCome is textbook EASY backfilling, to compare with.
	FirstCome
)

// starvingAfter is how long a job waits before it is served ahead of its user's turn.
const starvingAfter = 36 * time.Hour

// turn is the place of a group in the order, which is that of its oldest class that is still to be tried.
type turn struct {
	class *class
	job   id.Job
	// ownScore is the part of the score that is not a matter of tickets.
	score, ownScore, occupancy float64
	// weighted is the occupancy times its user's weight.
	weighted   float64
	preference int64
}

// compareRank leaves out the jobs' age.
func (t turn) compareRank(other turn) int {
	return cmp.Or(cmp.Compare(other.score, t.score), cmp.Compare(t.weighted, other.weighted), cmp.Compare(other.preference, t.preference))
}

func (t turn) before(other turn) bool {
	return cmp.Or(t.compareRank(other), cmp.Compare(t.job, other.job)) < 0
}

// unweighted is the turn as it would be without predictions.
func (t turn) unweighted() turn {
	t.weighted = t.occupancy
	return t
}

// sortedTurns has one turn for each group, in two orders.
type sortedTurns struct{ byRank, byAge *btree.BTreeG[turn] }

func newSortedTurns() sortedTurns {
	return sortedTurns{newTree(turn.before), newTree(func(a, b turn) bool { return a.job < b.job })}
}

// clone is cheap: the two share each node until one of them changes it.
func (s sortedTurns) clone() sortedTurns { return sortedTurns{s.byRank.Copy(), s.byAge.Copy()} }

// order keeps the groups sorted between passes, so that a pass need not rank them all.
//
// It is a cache. A group moves when its jobs or its user's usage change. All groups are ranked afresh once the ranking is rankingLife old,
// when the configuration changes, when a group comes or goes that stretches the scale of the scores, and at every use while tickets count.
type order struct {
	cluster *Cluster
	backlog *Backlog
	policy  Policy
	promotions
	// ranking is nil if nothing is cached.
	ranking      *ranking
	turns        sortedTurns
	changedUsers map[string]bool
}

const rankingLife = time.Second

func (o *order) isStale() bool {
	if o.ranking == nil || o.ranking.countsTickets() || !(lease{o.ranking.at, rankingLife}).covers(o.cluster.Now) {
		return true
	}
	for g := range o.backlog.changed {
		if comesOrGoes := g.jobs == 0 || g.turn.class == nil; comesOrGoes && !o.ranking.unmovedBy(g) {
			return true
		}
	}
	return false
}

// cursor gives a walk through the order as it is now. It leaves the order itself as it was.
func (o *order) cursor() *cursor {
	c := &cursor{backlog: o.backlog, policy: o.policy, promotions: o.promotions, ranking: o.ranking, moved: map[*group]turn{}}
	if o.isStale() {
		c.ranking, c.sortedTurns = newRanking(o.cluster, o.backlog.groups), newSortedTurns()
		for _, g := range o.backlog.groups {
			c.enter(g, 0)
		}
		return c
	}
	c.sortedTurns = o.turns.clone()
	users := maps.Clone(o.changedUsers)
	// All leave before any enters, since a job that was altered has the same key in its old group and in its new one.
	for g := range o.backlog.changed {
		c.leave(g)
		if user := g.sample.user.Name; c.predicts(user) {
			users[user] = true
		}
	}
	for user := range users {
		for _, g := range o.backlog.groupsOf[user] {
			c.leave(g)
		}
	}
	for g := range c.moved {
		c.enter(g, 0)
	}
	return c
}

// update is cursor, but also keeps what had to be worked out.
func (o *order) update() *cursor {
	c := o.cursor()
	o.ranking, o.turns, o.changedUsers = c.ranking, c.clone(), emptied(o.changedUsers)
	for g, t := range c.moved {
		g.turn = t
	}
	c.moved = emptied(c.moved)
	o.backlog.settle()
	return c
}

// among gives a walk through some of the groups, with promotions of its own.
func (o *order) among(picks func(*group) bool, ahead promotions) *cursor {
	c := o.update()
	c.promotions, c.sortedTurns, c.passed, c.picks = ahead, newSortedTurns(), map[*class]bool{}, picks
	for _, g := range o.backlog.groups {
		if picks(g) {
			c.enter(g, 0)
		}
	}
	return c
}

// cursor is one walk through the order, by a pass or a query.
type cursor struct {
	backlog *Backlog
	policy  Policy
	ranking *ranking
	promotions
	sortedTurns
	// moved has the turns that differ from the groups' own.
	moved map[*group]turn
	// passed has the classes that have not started, and skipped the shapes that need not be tried.
	passed  map[*class]bool
	skipped map[*shape]bool
	// picks is nil in a walk through all groups.
	picks func(*group) bool
	// weights belongs to weight.
	weights map[string]float64
}

func (c *cursor) turnOf(cl *class) turn {
	t := turn{class: cl, job: cl.oldest(), preference: int64(cl.spec.Preference)}
	if sample := cl.group.sample; c.policy == FairShare {
		t.score, t.ownScore = c.ranking.score(sample, c.ranking.factors(sample, cl.since()))
		t.occupancy = c.ranking.occupancy(sample.user.Name)
		t.weighted = t.occupancy * c.weight(sample.user.Name)
	}
	return t
}

func (c *cursor) starving(cl *class) bool { return c.starvingSince(cl.since()) }

func (c *cursor) starvingSince(submitted time.Time) bool {
	return c.policy == FairShare && c.ranking.at.Sub(submitted) > starvingAfter
}

func (c *cursor) current(g *group) turn {
	if t, moved := c.moved[g]; moved {
		return t
	}
	return g.turn
}

// enter puts a group in with its first class, from a job on, that is still to be tried.
func (c *cursor) enter(g *group, from id.Job) {
	var t turn
	g.classes.Ascend(from, func(_ id.Job, cl *class) bool {
		c.ranking.cluster.Work++
		if !c.passed[cl] && !c.skipped[cl.shape] {
			t = c.turnOf(cl)
			c.byRank.Set(t)
			c.byAge.Set(t)
		}
		return t.class == nil
	})
	c.moved[g] = t
}

func (c *cursor) leave(g *group) turn {
	t := c.current(g)
	if t.class != nil {
		c.byRank.Delete(t)
		c.byAge.Delete(t)
	}
	c.moved[g] = turn{}
	return t
}

// advance moves a group on, once one of its classes has started a job or has been passed over.
func (c *cursor) advance(g *group) {
	if t := c.leave(g); t.class != nil {
		c.enter(g, t.job)
	}
}

func (c *cursor) passOver(cl *class) {
	c.passed[cl] = true
	c.advance(cl.group)
}

// next gives the class whose oldest job is to be tried, or nil.
func (c *cursor) next() *class {
	first, found := c.byRank.Min()
	// A start only ever moves a group back, so it is enough to look again at the group in front.
	for ; found && (first.class.jobs.len() == 0 || c.turnOf(first.class) != first); first, found = c.byRank.Min() {
		c.advance(first.class.group)
	}
	if !found {
		return nil
	}
	for cl := range c.promoted {
		return cl
	}
	if oldest, _ := c.byAge.Min(); c.starvingNext && oldest.class.jobs.len() > 0 && c.starving(oldest.class) && oldest.ownScore >= first.ownScore {
		return oldest.class
	}
	for _, job := range c.promised {
		if cl := c.untried(job); cl != nil && c.turnOf(cl).unweighted().before(first.unweighted()) {
			return cl
		}
	}
	return first.class
}

// Priorities tells where jobs stand, as a pass would find them now.
type Priorities struct {
	cursor   *cursor
	promoted []*class
	// ranks has one turn for each place. Groups that differ only in the age of their oldest job share a place.
	ranks []turn
}

// Priorities numbers the order once, for any number of questions.
func (s *Scheduler) Priorities() *Priorities {
	c := s.order.cursor()
	return &Priorities{c, slices.Collect(c.promoted), slices.CompactFunc(c.byRank.Items(), func(a, b turn) bool { return a.compareRank(b) == 0 })}
}

// Waiting gives the priority of a job in the backlog, or nil.
func (p *Priorities) Waiting(job id.Job) *pb.JobPriority {
	cl := p.cursor.backlog.find(job)
	if cl == nil || cl.group == nil {
		return nil
	}
	ahead := slices.Index(p.promoted, cl)
	if ahead < 0 {
		ahead, _ = slices.BinarySearchFunc(p.ranks, p.cursor.current(cl.group), turn.compareRank)
		ahead += len(p.promoted)
	}
	priority := p.cursor.ranking.describe(cl.group.sample, cl.since())
	priority.Place = uint32(ahead + 1)
	return priority
}

// Running gives the priority of a job that is not in the backlog.
func (p *Priorities) Running(r *Request, submitted time.Time) *pb.JobPriority {
	return p.cursor.ranking.describe(r, submitted)
}
