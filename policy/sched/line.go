package sched

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// seniority is how long a job waits before it is served ahead of its user's turn.
const seniority = 24 * time.Hour

// line is the order in which classes are tried during one pass: by score, then
// the user who has had least of the cluster lately, then the owner's preference, then the oldest job.
// Unless
// a higher priority or urgency stands against it, two kinds of job go ahead:
//
//   - at every second start, the oldest senior. At every start would let a backlog
//     that is days old shut a newcomer out;
//   - one that has been reserved for, if it is a senior or nobody knows when its slots
//     come free. It could otherwise lose them at the last moment, again and again.
type line struct {
	*ranking
	backlog  *Backlog
	turns    map[*class]turn
	byTurn   *btree.BTreeG[turn]
	seniors  btree.Map[id.Job, *class]
	occupied map[string]float64
}

type turn struct {
	*class
	score, ownScore, occupancy float64
	job                        id.Job
}

func (t turn) before(other turn) bool {
	return cmp.Or(cmp.Compare(other.score, t.score), cmp.Compare(t.occupancy, other.occupancy),
		cmp.Compare(other.spec.Preference, t.spec.Preference), cmp.Compare(t.job, other.job)) < 0
}

func (b *Backlog) newLine(c *Cluster) *line {
	classes := b.readable(c.Site)
	l := &line{
		ranking: c.newRanking(classes), backlog: b, turns: make(map[*class]turn, len(classes)), occupied: map[string]float64{},
		byTurn: btree.NewBTreeGOptions(turn.before, btree.Options{NoLocks: true}),
	}
	for _, cl := range classes {
		l.enter(cl)
	}
	return l
}

func (l *line) turnOf(cl *class) turn {
	t := turn{class: cl, job: cl.oldest()}
	if l.backlog.Policy == FirstCome {
		return t
	}
	if _, known := l.occupied[cl.user.Name]; !known {
		l.occupied[cl.user.Name] = l.occupancy(cl.user.Name)
	}
	t.score, t.ownScore = l.score(cl.request, l.standing(cl.request, cl.since()))
	t.occupancy = l.occupied[cl.user.Name]
	return t
}

func (l *line) senior(cl *class) bool {
	return l.backlog.Policy == FairShare && l.Now.Sub(cl.since()) > seniority
}

func (l *line) enter(cl *class) {
	t := l.turnOf(cl)
	l.turns[cl] = t
	l.byTurn.Set(t)
	if l.senior(cl) {
		l.seniors.Set(t.job, cl)
	}
}

func (l *line) leave(cl *class) *class {
	l.byTurn.Delete(l.turns[cl])
	l.seniors.Delete(l.turns[cl].job)
	delete(l.turns, cl)
	return cl
}

// next takes the first class out of the line, or gives nil.
func (l *line) next() *class {
	first, found := l.byTurn.Min()
	// A start only ever moves a class back, so it is enough to look again at the one in front.
	for ; found && l.turnOf(first.class) != first; first, found = l.byTurn.Min() {
		l.enter(l.leave(first.class))
	}
	if !found {
		return nil
	}
	for _, job := range l.backlog.promised {
		if t, waits := l.turns[l.backlog.classFor(job)]; waits && t.job == job && t.ownScore >= first.ownScore {
			return l.leave(t.class)
		}
	}
	if _, senior, found := l.seniors.Min(); found && l.backlog.seniorsTurn && l.turns[senior].ownScore >= first.ownScore {
		return l.leave(senior)
	}
	return l.leave(first.class)
}

// Schedule yields what to give one task after another, until nothing more fits. Before it takes the
// next, the caller must charge the cluster, and remove a job that has no more to start.
func (b *Backlog) Schedule(c *Cluster) iter.Seq[Holding] {
	return func(yield func(Holding) bool) {
		if !c.full() {
			b.newLine(c).serve(yield)
		}
	}
}

func (l *line) serve(yield func(Holding) bool) {
	b, plan := l.backlog, planner{Cluster: l.Cluster, settled: map[string]bool{}}
	for cl := l.next(); cl != nil; cl = l.next() {
		if l.atRunLimit(cl.user) {
			continue
		}
		job := cl.oldest()
		holding, admitted := plan.admit(job, cl.request, l.senior(cl))
		if !admitted {
			continue
		}
		b.promised, b.seniorsTurn = slices.DeleteFunc(b.promised, func(other id.Job) bool { return other == job }), !b.seniorsTurn
		if holding.Job = job; !yield(holding) || l.full() {
			break
		}
		l.started(cl.request, Slots(holding.Allocation))
		delete(l.occupied, cl.user.Name)
		if cl.jobs.Len() > 0 {
			l.enter(cl)
		}
	}
	if plan.promises != nil {
		b.promised = nil
	}
	for _, p := range plan.promises {
		if p.moment.IsZero() || l.senior(b.classFor(p.job)) {
			b.promised = append(b.promised, p.job)
		}
	}
}

// Standings tells where jobs stand, as a pass would find them now.
type Standings struct {
	*ranking
	backlog *Backlog
	ofClass map[*class]*pb.Standing
}

// Standings works out the line once, for any number of questions.
func (b *Backlog) Standings(c *Cluster) *Standings {
	l := b.newLine(c)
	s := &Standings{l.ranking, b, map[*class]*pb.Standing{}}
	var last turn
	for place := uint32(0); l.byTurn.Len() > 0; {
		front, _ := l.byTurn.Min()
		cl := l.next()
		// Classes that differ only in the age of their oldest job go in the order of job numbers.
		if cl != front.class {
			front = turn{}
		}
		if front.class == nil || last.class == nil || front.score != last.score || front.occupancy != last.occupancy ||
			front.spec.Preference != last.spec.Preference {
			place++
		}
		last, s.ofClass[cl] = front, l.describe(cl.request, cl.since())
		s.ofClass[cl].Place = place
	}
	return s
}

// Waiting gives the standing of a job in the backlog, or nil.
func (s *Standings) Waiting(job id.Job) *pb.Standing { return s.ofClass[s.backlog.classOf[job]] }

// Running gives the standing of a job that is not in it.
func (s *Standings) Running(r *Request, submitted time.Time) *pb.Standing {
	return s.describe(r, submitted)
}
