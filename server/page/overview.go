package page

import (
	"cmp"
	"slices"
	"strconv"

	"gridiron/policy/explain"
	"gridiron/server/summary"
)

// The overview shows so many jobs in the map's key, waiting jobs, failed jobs, users, and hosts that take no jobs.
const shownInKey, shownWaiting, shownFailures, shownUsers, shownTroubled = 12, 12, 5, 8, 6

// mostCells bounds the squares of one host. Beyond that, each square stands for several slots.
const mostCells = 256

type overview struct {
	*summary.Snapshot
	Running, Waiting summary.Count
	Healths          []healthCount

	Tiles []tile
	Key   []summary.JobSlots
	// Each of the Blocks stands for a page of hosts. There are none if all hosts fit on one page.
	Blocks []block
	Block  int
	// Troubled has the first hosts that are closed or faulty, the faulty ones first.
	Troubled     []summary.Host
	MoreTroubled int

	Queue  []summary.Job
	Why    []reasonCount
	Failed []endedJob
	Heavy  []summary.User

	Span  Span
	Spans []Span
	Chart chart
}

type tile struct {
	summary.Host
	Jobs []tileJob
	// These count squares.
	FreeCells, UnavailableCells int
}

type tileJob struct {
	summary.JobSlots
	Cells int
}

type block struct {
	Number      int
	First, Last string
	summary.Slots
	// Heat is from 0 for idle to 4 for full.
	Heat   int
	Faulty bool
}

type reasonCount struct {
	wording
	Tasks int
}

func (v visit) overview() (view, error) {
	snapshot, err := v.Snapshot()
	if err != nil {
		return view{}, err
	}
	o := &overview{Snapshot: snapshot, Spans: Spans, Healths: countHealths(snapshot.Hosts)}
	if v.cluster.Viewer.SeesAll() {
		o.Heavy = snapshot.Users[:min(len(snapshot.Users), shownUsers)]
	}
	o.Span = o.Spans[max(0, slices.IndexFunc(o.Spans, func(span Span) bool { return span.Name == v.form.Get("span") }))]
	o.Chart = draw(v.Timeline.Line(o.Span), o.Span, snapshot.Taken)
	o.sumUp()
	o.Queue = v.nextToStart(snapshot.Pending)
	if o.Failed, err = v.latestFailures(snapshot); err != nil {
		return view{}, err
	}

	asked, _ := strconv.Atoi(v.form.Get("hosts")) // anything else is the first page
	hosts := sortedHosts(snapshot)
	o.listTroubled(hosts)
	shown := o.divideHosts(hosts, asked)
	onHosts, err := v.Survey.JobsOn(v.cluster.Viewer, shown)
	for _, host := range shown {
		o.Tiles = append(o.Tiles, tileOf(host, onHosts[host.Name]))
	}
	o.Key = largest(onHosts)
	return view{template: "overview.html", Title: v.cluster.Name, Section: "overview", Now: snapshot.Taken, Body: o}, err
}

// largest returns the jobs that have the most slots on some hosts.
func largest(onHosts map[string][]summary.JobSlots) (jobs []summary.JobSlots) {
	slots := map[summary.Label]int{}
	for _, onHost := range onHosts {
		for _, job := range onHost {
			slots[job.Label] += job.Slots
		}
	}
	delete(slots, summary.Label{})
	for label, sum := range slots {
		jobs = append(jobs, summary.JobSlots{Label: label, Slots: sum})
	}
	slices.SortFunc(jobs, func(a, b summary.JobSlots) int { return cmp.Or(cmp.Compare(b.Slots, a.Slots), cmp.Compare(a.ID, b.ID)) })
	return jobs[:min(len(jobs), shownInKey)]
}

func (o *overview) sumUp() {
	for place, count := range o.States {
		if place.State == summary.Running || place.State == summary.Suspended {
			o.Running = o.Running.Plus(count)
		}
	}
	for _, reason := range append(slices.Clone(explain.WaitReasons), summary.Unjudged) {
		count := o.Reasons[reason]
		o.Waiting = o.Waiting.Plus(count)
		if reason == explain.Quota {
			o.Why, count.Tasks = append(o.Why, reasonCount{taskLimitWording, o.AtTaskLimit}), count.Tasks-o.AtTaskLimit
		}
		o.Why = append(o.Why, reasonCount{wordings[reason], count.Tasks})
	}
	o.Why = slices.DeleteFunc(o.Why, func(count reasonCount) bool { return count.Tasks == 0 })
}

// nextToStart returns the waiting jobs that will start first. Those with no start estimate follow, oldest first.
func (v visit) nextToStart(line []summary.Job) []summary.Job {
	line = slices.DeleteFunc(slices.Clone(line), func(job summary.Job) bool { return !v.cluster.Viewer.Sees(job.Owner) })
	for i := range line {
		v.addStartEstimate(&line[i])
	}
	slices.SortStableFunc(line, func(a, b summary.Job) int {
		if a.Start.IsZero() != b.Start.IsZero() {
			return b.Start.Compare(a.Start)
		}
		return a.Start.Compare(b.Start)
	})
	line = line[:min(len(line), shownWaiting)]
	for i := range line {
		v.addUnforeseen(&line[i])
	}
	return line
}

func (o *overview) listTroubled(hosts []summary.Host) {
	for _, tone := range []tone{toneBad, toneWait} {
		for _, host := range hosts {
			if healthWordings[host.Health].Tone == tone {
				o.Troubled = append(o.Troubled, host)
			}
		}
	}
	o.MoreTroubled = max(0, len(o.Troubled)-shownTroubled)
	o.Troubled = o.Troubled[:len(o.Troubled)-o.MoreTroubled]
}

// divideHosts divides the hosts into pages, and returns those of one page.
func (o *overview) divideHosts(hosts []summary.Host, page int) (shown []summary.Host) {
	for some := range slices.Chunk(hosts, hostsEachPage) {
		b := block{Number: len(o.Blocks), First: some[0].Name, Last: some[len(some)-1].Name}
		for _, host := range some {
			b.Add(host.Slots)
			b.Faulty = b.Faulty || healthWordings[host.Health].Tone == toneBad
		}
		b.Heat = cells(4*b.Used, max(b.All(), 1))
		if b.Number == 0 || b.Number == page {
			shown, o.Block = some, b.Number
		}
		o.Blocks = append(o.Blocks, b)
	}
	if len(o.Blocks) == 1 {
		o.Blocks = nil
	}
	return shown
}

func cells(slots, each int) int { return (slots + each - 1) / each }

// tileOf counts the used slots from the jobs, since those may be a moment newer than the snapshot that the host is from.
func tileOf(host summary.Host, jobs []summary.JobSlots) tile {
	all := host.All()
	each := max(1, cells(all, mostCells))
	t := tile{Host: host}
	t.Used = 0
	for _, job := range jobs {
		t.Used += job.Slots
		if len(t.Jobs) < mostCells {
			t.Jobs = append(t.Jobs, tileJob{job, min(cells(job.Slots, each), mostCells)})
		}
	}
	idle := max(0, all-t.Used)
	t.Unavailable = min(t.Unavailable, idle)
	if host.Health != summary.Up && host.Free == 0 {
		t.Unavailable = idle
	}
	t.Free = idle - t.Unavailable
	t.FreeCells, t.UnavailableCells = cells(t.Free, each), cells(t.Unavailable, each)
	return t
}
