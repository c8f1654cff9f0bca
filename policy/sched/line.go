package sched

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// seniority is how long a job waits before it is served ahead of its user's turn.
const seniority = 24 * time.Hour

// rankingLife is how long the line is judged as of one moment. Between those, only what changes is moved.
const rankingLife = time.Second

// line is the order in which classes are tried: by score, then the user who has had
// least of the cluster lately, then the owner's preference, then the oldest job.
// Unless a higher priority or urgency stands against it, two kinds of job go ahead:
//
//   - at every second start, the oldest senior. At every start would let a backlog
//     that is days old shut a newcomer out;
//   - one that has been reserved for, if it is a senior or nobody knows when its slots
//     come free. It could otherwise lose them at the last moment, again and again.
type line struct {
	backlog *Backlog
	// ranking is nil when the whole line must be judged again.
	*ranking
	byTurn, byAge *btree.BTreeG[turn]
	ofUser        map[string][]*band
	// touched bands go back to their proper place before the next pass.
	touched map[*band]bool
	pass    uint64
	// skipsMisfits is set once the pass needs to hear of no more jobs that cannot fit.
	skipsMisfits bool
	// promised holds the jobs that were last reserved for.
	promised []id.Job
	// seniorsTurn changes with every start.
	seniorsTurn bool
	// numbered is set while the places of bands are true.
	numbered bool
}

// turn is that of a band's oldest class which has not been passed over in this pass.
type turn struct {
	*class
	score, ownScore, occupancy float64
	job                        id.Job
}

func (t turn) before(other turn) bool {
	return cmp.Or(cmp.Compare(other.score, t.score), cmp.Compare(t.occupancy, other.occupancy),
		cmp.Compare(other.spec.Preference, t.spec.Preference), cmp.Compare(t.job, other.job)) < 0
}

func (l *line) touch(b *band) {
	if l.touched == nil {
		l.touched = map[*band]bool{}
	}
	l.touched[b] = true
}

func (l *line) welcome(b *band) {
	name := b.owner.user.Name
	if l.ofUser[name] = append(l.ofUser[name], b); l.ranking != nil && !l.unmovedBy(b) {
		l.ranking = nil
	}
}

func (l *line) dismiss(b *band) {
	name := b.owner.user.Name
	delete(l.backlog.bands, b.bandKey)
	if l.ofUser[name] = slices.DeleteFunc(l.ofUser[name], func(other *band) bool { return other == b }); len(l.ofUser[name]) == 0 {
		delete(l.ofUser, name)
	}
	if l.ranking != nil && !l.unmovedBy(b) {
		l.ranking = nil
	}
}

// form brings the line up to date.
func (l *line) form(c *Cluster) {
	l.pass, l.skipsMisfits = l.pass+1, false
	l.backlog.file(c.Site)
	for user := range c.changedUsers {
		for _, b := range l.ofUser[user] {
			l.touch(b)
		}
	}
	for b := range l.touched {
		if l.leave(b); b.jobs == 0 {
			l.dismiss(b)
		}
	}
	if l.ranking == nil || l.Cluster != c || c.usageCleared || l.countsTickets() || c.Now.Sub(l.Now).Abs() >= rankingLife {
		l.ranking = c.newRanking(l.backlog.bands)
		l.byTurn, l.byAge = newTree(turn.before), newTree(func(a, b turn) bool { return a.job < b.job })
		for _, b := range l.backlog.bands {
			b.inLine = false
			l.enter(b, 0)
		}
	} else {
		for b := range l.touched {
			l.enter(b, 0)
		}
	}
	if l.touched, c.usageCleared = nil, false; len(c.changedUsers) > 0 {
		c.changedUsers = map[string]bool{}
	}
}

// Rerank judges the line afresh if that is soon due. Called once a second, it spares the passes that, unless tickets count.
func (b *Backlog) Rerank(c *Cluster) {
	if l := &b.line; l.ranking != nil && !l.countsTickets() && c.Now.Sub(l.Now).Abs() >= rankingLife/2 {
		l.ranking = nil
		l.form(c)
	}
}

func (l *line) turnOf(cl *class) turn {
	t := turn{class: cl, job: cl.oldest()}
	if l.backlog.Policy == FairShare {
		like := cl.band.like
		t.score, t.ownScore = l.score(like, l.standing(like, cl.since()))
		t.occupancy = l.occupancy(like.user.Name, l.Now)
	}
	return t
}

func (l *line) senior(cl *class) bool {
	return l.backlog.Policy == FairShare && l.Now.Sub(cl.since()) > seniority
}

// enter puts a band in line with its first class, from a job on, that has not been passed over.
func (l *line) enter(b *band, from id.Job) {
	l.leave(b)
	b.classes.Ascend(from, func(_ id.Job, cl *class) bool {
		l.Work++
		if b.inLine = cl.passedIn != l.pass && (!l.skipsMisfits || cl.misfitIn != l.pass); b.inLine {
			b.turn = l.turnOf(cl)
			l.byTurn.Set(b.turn)
			l.byAge.Set(b.turn)
		}
		return !b.inLine
	})
}

func (l *line) leave(b *band) {
	if l.numbered = false; b.inLine {
		l.byTurn.Delete(b.turn)
		l.byAge.Delete(b.turn)
		b.inLine = false
	}
}

// advance moves a band on, once one of its classes has started a job or has been passed over.
func (l *line) advance(b *band) {
	if l.touch(b); b.inLine {
		l.enter(b, b.turn.job)
	}
}

func (l *line) passOver(cl *class) {
	cl.passedIn = l.pass
	l.advance(cl.band)
}

// next gives the class to try, or nil.
func (l *line) next() *class {
	first, found := l.byTurn.Min()
	// A start only ever moves a band back, so it is enough to look again at the one in front.
	for ; found && (first.jobs.len() == 0 || l.turnOf(first.class) != first); first, found = l.byTurn.Min() {
		l.advance(first.band)
	}
	if !found {
		return nil
	}
	for _, job := range l.promised {
		if cl := l.backlog.classFor(job); cl != nil && cl.band != nil && cl.passedIn != l.pass && cl.oldest() == job && l.turnOf(cl).ownScore >= first.ownScore {
			return cl
		}
	}
	if oldest, _ := l.byAge.Min(); l.seniorsTurn && oldest.jobs.len() > 0 && l.senior(oldest.class) && oldest.ownScore >= first.ownScore {
		return oldest.class
	}
	return first.class
}

// Standings tells where jobs stand, as a pass would find them now.
type Standings struct {
	*line
	// promoted has the places of the classes that go ahead of all bands.
	promoted map[*class]uint32
}

// Standings numbers the line once, for any number of questions.
func (b *Backlog) Standings(c *Cluster) *Standings {
	l := &b.line
	l.form(c)
	s := &Standings{l, map[*class]uint32{}}
	first, _ := l.byTurn.Min()
	for _, job := range l.promised {
		if cl := b.classOf[job]; cl != nil && cl.band != nil && cl.oldest() == job && l.turnOf(cl).ownScore >= first.ownScore {
			s.promoted[cl] = uint32(len(s.promoted) + 1)
		}
	}
	if !l.numbered {
		l.number()
	}
	return s
}

func (l *line) number() {
	place, last := uint32(0), turn{}
	for t := range l.byTurn.Scan {
		// Bands that differ only in the age of their oldest job go in the order of job numbers.
		if last.class == nil || t.score != last.score || t.occupancy != last.occupancy || t.spec.Preference != last.spec.Preference {
			place++
		}
		last, t.band.place = t, place
	}
	l.numbered = true
}

// Waiting gives the standing of a job in the backlog, or nil.
func (s *Standings) Waiting(job id.Job) *pb.JobPriority {
	cl := s.backlog.classOf[job]
	if cl == nil || cl.band == nil {
		return nil
	}
	standing := s.describe(cl.band.like, cl.since())
	standing.Place = cmp.Or(s.promoted[cl], uint32(len(s.promoted))+cl.band.place)
	return standing
}

// Running gives the standing of a job that is not in it.
func (s *Standings) Running(r *Request, submitted time.Time) *pb.JobPriority {
	return s.describe(r, submitted)
}
