package sched_test

import (
	"cmp"
	"maps"
	"math"
	"path"
	"slices"
	"sort"

	"gridiron/policy/id"
)

// This file is the default policy written the slow way. It uses nothing of package sched, and remembers only what the policy itself
// says to: which jobs were last reserved for, and whether a starving job is next. Every question is answered from the runs and the jobs.
// Times are in seconds.

const (
	never         = math.MaxInt
	day           = 24 * 3600
	starvation    = 3 * day / 2
	halftime      = 7 * day
	priorityPart  = 1
	urgencyPart   = 0.1
	mostForSlots  = 4
	mostProjected = 16
)

// rule is how a job's slots lie on hosts. Each is also the name of a parallel environment, but for the first and the last.
type rule string

const (
	serial     rule = ""
	oneHost    rule = "smp"
	fillUp     rule = "mpi"
	roundRobin rule = "round"
	pairs      rule = "pairs"
	chunked    rule = "chunks"
)

var queueNames = [2]string{"all.q", "extra.q"}

type twinHost struct {
	name   string
	slots  [2]int // in each queue
	memory int
	down   bool
	barred string // a user
}

// ask is what a job requests.
type ask struct {
	rule rule
	// fewest and most are slots. A job with chunks takes perHost on each of its hosts.
	fewest, most, perHost int
	// memory is for each slot, and licences for the job.
	memory, licences int
	limit, priority  int
	// queue and softQueue are names or "", and hosts is a pattern or "".
	queue, softQueue, hosts string
}

// kind is shared by one user's jobs with equal requests.
type kind struct {
	user string
	ask
}

type twinJob struct {
	kind
	id               id.Job
	submitted, tasks int
}

type share struct{ host, queue, slots int }

// twinRun is a run, or an advance reservation, which has no user.
type twinRun struct {
	kind
	job          id.Job
	number       id.Run
	shares       []share
	since, until int
}

func (r twinRun) slots() (sum int) {
	for _, s := range r.shares {
		sum += s.slots
	}
	return sum
}

type twin struct {
	hosts []twinHost
	// These are settings. userSlots is a quota, and userRuns is maxujobs; 0 is none. extraSeqNo is that of the second queue.
	licences, licenceUrgency, userSlots, userRuns, defaultLimit, extraSeqNo int
	twinCharging

	now                       int
	waiting                   []*twinJob
	runs, ended, reservations []twinRun

	reservedFor, promised []id.Job
	starvingNext          bool
}

// load is what is in use at one time.
type load struct {
	slots    [][2]int
	memory   []int
	licences int
	byUser   map[string]int
}

func (t *twin) loadOf(lists ...[]twinRun) load {
	l := load{slots: make([][2]int, len(t.hosts)), memory: make([]int, len(t.hosts)), byUser: map[string]int{}}
	for _, runs := range lists {
		for _, r := range runs {
			l.licences += r.licences
			for _, s := range r.shares {
				l.slots[s.host][s.queue] += s.slots
				l.memory[s.host] += s.slots * r.memory
				l.byUser[r.user] += s.slots
			}
		}
	}
	return l
}

func where(runs []twinRun, keep func(twinRun) bool) []twinRun {
	return slices.DeleteFunc(slices.Clone(runs), func(r twinRun) bool { return !keep(r) })
}

func peakOf(loads []load, of func(load) int) (most int) {
	for _, l := range loads {
		most = max(most, of(l))
	}
	return most
}

// end is when a job would be over if it started now.
func (t *twin) end(a ask) int {
	if limit := cmp.Or(a.limit, t.defaultLimit); limit > 0 {
		return t.now + limit
	}
	return never
}

// besideReservations gives the load at each time before the job's end at which advance reservations hold more than just before.
func (t *twin) besideReservations(a ask, runs []twinRun) (loads []load) {
	for _, reservation := range t.reservations {
		if at := max(reservation.since, t.now); at < t.end(a) {
			loads = append(loads, t.loadOf(
				where(runs, func(r twinRun) bool { return at == t.now || r.until > at }),
				where(t.reservations, func(r twinRun) bool { return r.since <= at && at < r.until })))
		}
	}
	return loads
}

// offer is what a host can give a job.
type offer struct {
	host, free, misses, seqNo, scarcity, size int
	load                                      float64
	queues                                    []share // the preferred first
}

// filter gives what each host can give the job.
func (t *twin) filter(k kind, loads []load) (offers []offer) {
	now := t.loadOf(t.runs)
	for i, h := range t.hosts {
		if matches, _ := path.Match(cmp.Or(k.hosts, "*"), h.name); !matches || h.down || t.overloaded(i) || h.barred == k.user {
			continue
		}
		o, most := offer{host: i}, never
		if k.memory > 0 {
			most = (h.memory - peakOf(loads, func(l load) int { return l.memory[i] })) / k.memory
		}
		order := []int{0, 1}
		if k.softQueue == queueNames[1] {
			order = []int{1, 0}
		}
		for _, q := range order {
			free := min(most, h.slots[q]-peakOf(loads, func(l load) int { return l.slots[i][q] }))
			if free > 0 && cmp.Or(k.queue, queueNames[q]) == queueNames[q] {
				o.queues, o.free = append(o.queues, share{i, q, free}), min(most, o.free+free)
			}
		}
		if o.queues == nil {
			continue
		}
		best := o.queues[0].queue
		if cmp.Or(k.softQueue, queueNames[best]) != queueNames[best] {
			o.misses = 1
		}
		o.seqNo = best * t.extraSeqNo
		o.load = float64(peakOf(loads, func(l load) int { return l.slots[i][0] + l.slots[i][1] })) / float64(h.slots[0]+h.slots[1])
		if k.rule == chunked || k.rule == oneHost || k.most == 1 {
			o.load, o.size = -float64(now.slots[i][0]+now.slots[i][1])/float64(h.slots[0]+h.slots[1]), h.slots[0]+h.slots[1]
		}
		o.scarcity = int(math.Round(math.Log2(float64(h.memory))))
		offers = append(offers, o)
	}
	return offers
}

// score sorts the hosts, the best first.
func (t *twin) score(offers []offer) []offer {
	slices.SortFunc(offers, func(a, b offer) int {
		return cmp.Or(a.misses-b.misses, a.scarcity-b.scarcity, cmp.Compare(a.load, b.load), a.seqNo-b.seqNo, a.size-b.size, cmp.Compare(t.hosts[a.host].name, t.hosts[b.host].name))
	})
	return offers
}

// spread gives the slots to take on each host, or nil if just so many cannot be had.
func spread(a ask, slots int, offers []offer) []int {
	taken := make([]int, len(offers))
	unit := map[rule]int{serial: 1, oneHost: slots, pairs: 2, chunked: a.perHost}[a.rule]
	for before := -1; slots > 0 && slots != before; {
		before = slots
		for i, o := range offers {
			step := min(slots, o.free-taken[i])
			switch {
			case a.rule == roundRobin:
				step = min(step, 1)
			case unit > 0 && (step < unit || taken[i] > 0):
				step = 0
			case unit > 0:
				step = unit
			}
			taken[i], slots = taken[i]+step, slots-step
		}
	}
	if slots > 0 {
		return nil
	}
	return taken
}

// place gives the job as many slots as it can have beside each of the loads, or nil. The quota is held against other loads.
func (t *twin) place(k kind, loads, forQuota []load) (shares []share) {
	if peakOf(loads, func(l load) int { return l.licences })+k.licences > t.licences && k.licences > 0 {
		return nil
	}
	most := k.most
	if t.userSlots > 0 {
		most = min(most, t.userSlots-peakOf(forQuota, func(l load) int { return l.byUser[k.user] }))
	}
	offers := t.score(t.filter(k, loads))
	for slots := most; slots >= k.fewest && shares == nil; slots-- {
		for i, n := range spread(k.ask, slots, offers) {
			for _, q := range offers[i].queues {
				q.slots = min(q.slots, n)
				if q.slots > 0 {
					shares, n = append(shares, q), n-q.slots
				}
			}
		}
	}
	return shares
}

// fits reports whether some shares are a placement of a job, though maybe not the best, beside each of the loads.
func (t *twin) fits(k kind, shares []share, loads, forQuota []load) bool {
	offers, onHost := t.filter(k, loads), map[int]int{}
	for _, s := range shares {
		onHost[s.host] += s.slots
		i := slices.IndexFunc(offers, func(o offer) bool { return o.host == s.host })
		if i < 0 || onHost[s.host] > offers[i].free || !slices.ContainsFunc(offers[i].queues, func(q share) bool { return q.queue == s.queue && q.slots >= s.slots }) {
			return false
		}
	}
	slots := twinRun{shares: shares}.slots()
	unit := map[rule]int{serial: 1, oneHost: slots, pairs: 2, chunked: k.perHost}[k.rule]
	return k.fewest <= slots && slots <= twinRun{shares: t.place(k, loads, forQuota)}.slots() &&
		!slices.ContainsFunc(slices.Collect(maps.Values(onHost)), func(n int) bool { return unit > 0 && n != unit })
}

func (t *twin) present(k kind) []load {
	return append(t.besideReservations(k.ask, t.runs), t.loadOf(t.runs))
}

// backfillReservation is a job's place after some runs have ended. Its since is 0 if nobody knows when that is.
type backfillReservation struct {
	twinRun
	after     []twinRun
	quotaOnly bool
}

// reserve finds the fewest runs that must end for a job. It gives no shares if the job waits for no run.
func (t *twin) reserve(j *twinJob) (r backfillReservation, hopeless bool) {
	runs := slices.SortedFunc(slices.Values(t.runs), func(a, b twinRun) int { return cmp.Or(cmp.Compare(a.until, b.until), cmp.Compare(a.number, b.number)) })
	placeAfter := func(count int) []share {
		loads := append(t.besideReservations(j.ask, nil), t.loadOf(runs[count:]))
		return t.place(j.kind, loads, loads)
	}
	count := sort.Search(len(runs)+1, func(count int) bool { return placeAfter(count) != nil })
	if count == 0 || count > len(runs) {
		return r, count > 0
	}
	r.kind, r.job = j.kind, j.id
	if at := runs[count-1].until; at != never {
		r.since, count = at, len(where(runs, func(r twinRun) bool { return r.until <= at }))
	}
	r.shares, r.after = placeAfter(count), runs[:count]
	r.quotaOnly = t.userSlots > 0 && t.place(j.kind, append(t.besideReservations(j.ask, nil), t.loadOf(t.runs)), nil) != nil
	return r, false
}

// loadAt is what will be in use once a job that is reserved for has started.
func (t *twin) loadAt(r backfillReservation) load {
	gone := map[id.Run]bool{}
	for _, run := range r.after {
		gone[run.number] = true
	}
	return t.loadOf(where(t.runs, func(run twinRun) bool { return !gone[run.number] && run.until > r.since }), []twinRun{r.twinRun})
}

// twinPass is the state of one pass.
type twinPass struct {
	*twin
	passed      map[kind]bool
	blocked     []*twinJob
	reserved    []backfillReservation
	projected   int
	least, most float64 // urgency
	usedByEnded map[string]float64
}

func (t *twin) newPass() *twinPass {
	p := &twinPass{twin: t, passed: map[kind]bool{}, least: never, usedByEnded: map[string]float64{}}
	for _, j := range t.waiting {
		p.least, p.most = min(p.least, t.leastUrgency(j)), max(p.most, t.urgency(j))
	}
	for _, r := range t.ended {
		p.usedByEnded[r.user] += t.price(r) * float64(r.until-r.since) * math.Exp2(-float64(t.now-r.until)/halftime)
	}
	return p
}

func (p *twinPass) scoreOf(j *twinJob) float64 {
	urgency := 0.5
	if p.most > p.least {
		urgency = (p.urgency(j) - p.least) / (p.most - p.least)
	}
	return priorityPart*float64(j.priority+1024)/2048 + urgencyPart*urgency
}

func (t *twin) starving(j *twinJob) bool { return t.now-j.submitted > starvation }

// order gives the job whose turn it is, or nil.
func (p *twinPass) order() *twinJob {
	jobs := slices.DeleteFunc(slices.Clone(p.waiting), func(j *twinJob) bool { return p.passed[j.kind] })
	if len(jobs) == 0 {
		return nil
	}
	used := maps.Clone(p.usedByEnded)
	for _, r := range p.runs {
		used[r.user] += p.price(r) * float64(p.now-r.since+3600)
	}
	weighted := map[string]float64{}
	for user := range used {
		used[user] = math.Round(used[user])
		weighted[user] = used[user] * p.weight(user)
	}
	compare := func(a, b *twinJob, use map[string]float64) int {
		return cmp.Or(cmp.Compare(p.scoreOf(b), p.scoreOf(a)), cmp.Compare(use[a.user], use[b.user]), cmp.Compare(a.id, b.id))
	}
	first := slices.MinFunc(jobs, func(a, b *twinJob) int { return compare(a, b, weighted) })
	for _, number := range p.reservedFor {
		if j := nextOfItsKind(jobs, number); j != nil && p.scoreOf(j) >= p.scoreOf(first) {
			return j
		}
	}
	if oldest := jobs[0]; p.starvingNext && p.starving(oldest) && p.scoreOf(oldest) >= p.scoreOf(first) {
		return oldest
	}
	for _, number := range p.promised {
		if j := nextOfItsKind(jobs, number); j != nil && compare(j, first, used) < 0 {
			return j
		}
	}
	return first
}

// nextOfItsKind finds a job, unless an older one of its kind is there too.
func nextOfItsKind(jobs []*twinJob, number id.Job) *twinJob {
	i := slices.IndexFunc(jobs, func(j *twinJob) bool { return j.id == number })
	if i < 0 || slices.ContainsFunc(jobs[:i], func(j *twinJob) bool { return j.kind == jobs[i].kind }) {
		return nil
	}
	return jobs[i]
}

// weight is the run time that is predicted for a user, less a quarter of their longest wait, and at least a minute.
func (t *twin) weight(user string) float64 {
	typical, longest := 0.0, 0
	for _, r := range t.ended {
		if ran := float64(max(r.until-r.since, 1)); r.user == user && typical == 0 {
			typical = ran
		} else if r.user == user {
			typical = math.Sqrt(typical * ran)
		}
	}
	for _, j := range t.waiting {
		if j.user == user {
			longest = max(longest, t.now-j.submitted)
		}
	}
	return max(math.Round(typical-float64(longest)/4), 60)
}

func (p *twinPass) reserveForBlocked() {
	for _, j := range p.blocked {
		claimed, forSlots := map[int]bool{}, 0
		for _, r := range p.reserved {
			if !r.quotaOnly {
				forSlots++
				for _, s := range r.shares {
					claimed[s.host] = claimed[s.host] || r.since != 0
				}
			}
		}
		maps.DeleteFunc(claimed, func(_ int, is bool) bool { return !is })
		if forSlots == mostForSlots || p.projected == mostProjected || !p.starving(j) && len(claimed) == len(p.hosts) {
			continue
		}
		r, hopeless := p.reserve(j)
		if !hopeless {
			p.projected++
		}
		if r.shares != nil && (p.starving(j) || !slices.ContainsFunc(r.shares, func(s share) bool { return claimed[s.host] })) {
			p.reserved = append(p.reserved, r)
		}
	}
	p.blocked = nil
}

// twinStart is a start, with the loads that it had to fit beside.
type twinStart struct {
	job             *twinJob
	shares          []share
	loads, forQuota []load
}

// next gives the next start of the pass, or nil. The caller must make it so with twin.start.
func (p *twinPass) next() *twinStart {
	for j := p.order(); j != nil; j = p.order() {
		p.passed[j.kind] = true
		if p.userRuns > 0 && len(where(p.runs, func(r twinRun) bool { return r.user == j.user })) >= p.userRuns {
			continue
		}
		s := &twinStart{job: j, loads: p.present(j.kind), forQuota: p.present(j.kind)}
		if p.place(j.kind, s.loads, s.forQuota) == nil {
			p.blocked = append(p.blocked, j)
			continue
		}
		p.reserveForBlocked()
		for _, r := range p.reserved {
			if p.end(j.ask) > r.since {
				s.forQuota = append(s.forQuota, p.loadAt(r))
				if !r.quotaOnly {
					s.loads = append(s.loads, p.loadAt(r))
				}
			}
		}
		s.shares = p.place(j.kind, s.loads, s.forQuota)
		if s.shares != nil {
			delete(p.passed, j.kind)
			return s
		}
	}
	return nil
}

func (p *twinPass) finish() {
	if p.reserved != nil {
		p.reservedFor, p.promised = nil, nil
	}
	for _, r := range p.reserved {
		like := slices.DeleteFunc(slices.Clone(p.waiting), func(j *twinJob) bool { return j.kind != r.kind })
		p.promised = append(p.promised, r.job)
		if r.since == 0 || p.starving(like[0]) {
			p.reservedFor = append(p.reservedFor, r.job)
		}
		if len(like) > 1 && p.starving(like[1]) {
			p.reservedFor = append(p.reservedFor, like[1].id)
		}
	}
}

func (t *twin) start(j *twinJob, number id.Run, shares []share) {
	t.runs = append(t.runs, twinRun{j.kind, j.id, number, shares, t.now, t.end(j.ask)})
	t.reservedFor = slices.DeleteFunc(t.reservedFor, func(other id.Job) bool { return other == j.id })
	t.promised = slices.DeleteFunc(t.promised, func(other id.Job) bool { return other == j.id })
	t.starvingNext = !t.starvingNext
	j.tasks--
	t.waiting = slices.DeleteFunc(t.waiting, func(j *twinJob) bool { return j.tasks == 0 })
}
