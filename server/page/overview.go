package page

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"gridiron/policy/explain"
	"gridiron/server/auth"
	"gridiron/server/summary"
)

// The overview shows so many hosts, jobs in the map's key, waiting jobs, users and faulty hosts.
const hostsEachPage, shownInKey, shownWaiting, shownUsers, shownFaulty = 48, 12, 12, 8, 12

// mostCells bounds the squares of one host. Beyond that, each square stands for several slots.
const mostCells = 256

type overview struct {
	*summary.Snapshot
	Running, Waiting summary.Count
	HostsUp          int

	Tiles []tile
	Key   []summary.JobSlots
	// Each of the Blocks stands for a page of hosts. There are none if all hosts fit on one page.
	Blocks []block
	Block  int
	Faulty []faultyHost

	Queue []summary.Job
	Why   []reasonCount
	Heavy []summary.User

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

type faultyHost struct {
	summary.Host
	Block int
}

type reasonCount struct {
	Reason explain.Reason
	summary.Count
}

func (s *pages) overview(r *http.Request, viewer auth.Viewer) (view, error) {
	snapshot, err := s.Snapshot()
	if err != nil {
		return view{}, err
	}
	o := &overview{Snapshot: snapshot, Spans: Spans}
	if viewer.SeesAll() {
		o.Heavy = snapshot.Users[:min(len(snapshot.Users), shownUsers)]
	}
	o.Span = o.Spans[max(0, slices.IndexFunc(o.Spans, func(span Span) bool { return span.Name == r.FormValue("span") }))]
	o.Chart = draw(s.Timeline.Line(o.Span), o.Span, snapshot.Taken)
	o.sumUp()
	o.Queue = s.nextToStart(viewer, snapshot.Pending)

	asked, _ := strconv.Atoi(r.FormValue("hosts")) // anything else is the first page
	shown := o.divideHosts(asked)
	onHosts, err := s.Survey.JobsOn(viewer, shown)
	for _, host := range shown {
		o.Tiles = append(o.Tiles, tileOf(host, onHosts[host.Name]))
	}
	o.Key = largest(onHosts)
	return view{template: "overview.html", Title: s.Head, Now: snapshot.Taken, Body: o}, err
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
		if count := o.Reasons[reason]; count.Tasks > 0 {
			o.Waiting, o.Why = o.Waiting.Plus(count), append(o.Why, reasonCount{reason, count})
		}
	}
}

// nextToStart returns the waiting jobs that will start first. Those with no start estimate follow, oldest first.
func (s *pages) nextToStart(viewer auth.Viewer, line []summary.Job) []summary.Job {
	line = slices.DeleteFunc(slices.Clone(line), func(job summary.Job) bool { return !viewer.Sees(job.Owner) })
	for i := range line {
		s.addStartEstimate(&line[i])
	}
	slices.SortStableFunc(line, func(a, b summary.Job) int {
		if a.Start.IsZero() != b.Start.IsZero() {
			return b.Start.Compare(a.Start)
		}
		return a.Start.Compare(b.Start)
	})
	return line[:min(len(line), shownWaiting)]
}

// divideHosts divides the hosts into pages, and returns those of one page.
func (o *overview) divideHosts(page int) (shown []summary.Host) {
	hosts := slices.Clone(o.Hosts)
	slices.SortFunc(hosts, func(a, b summary.Host) int { return compareNames(a.Name, b.Name) })
	for some := range slices.Chunk(hosts, hostsEachPage) {
		b := block{Number: len(o.Blocks), First: some[0].Name, Last: some[len(some)-1].Name}
		for _, host := range some {
			b.Add(host.Slots)
			if host.Health == summary.Up || host.Health == summary.Closed {
				o.HostsUp++
				continue
			}
			b.Faulty = true
			if len(o.Faulty) < shownFaulty {
				o.Faulty = append(o.Faulty, faultyHost{host, b.Number})
			}
		}
		b.Heat = cells(4*b.Used, max(b.All(), 1))
		if b.Number == 0 || b.Number == page {
			shown, o.Block = some, b.Number
		}
		o.Blocks = append(o.Blocks, b)
	}
	if len(o.Blocks) == 1 {
		o.Blocks, o.Faulty = nil, nil
	}
	return shown
}

// compareNames puts node2 before node10.
func compareNames(a, b string) int {
	stem := func(name string) string { return name[:strings.IndexAny(name+"0", "0123456789")] }
	return cmp.Or(cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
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
