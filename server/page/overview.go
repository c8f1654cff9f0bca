package page

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"gridiron/policy/explain"
	"gridiron/server/core"
	"gridiron/server/summary"
	"gridiron/server/timeline"
)

// The overview shows so many hosts, jobs in the map's key, waiting jobs, users and troubled hosts.
const hostsEachPage, shownInKey, shownInLine, shownUsers, shownTroubled = 48, 12, 12, 8, 12

// mostCells bounds the squares of one host. Past it, each stands for several slots.
const mostCells = 256

type overview struct {
	*summary.Snapshot
	Running, Waiting summary.Count
	HostsUp          int

	Tiles []tile
	Key   []summary.JobSlots
	// Blocks stand for a page of hosts each. There are none if all fit on one.
	Blocks   []block
	Block    int
	Troubled []trouble

	Queue []summary.Job
	Why   []reasonCount
	Heavy []summary.User

	Span  timeline.Span
	Spans []timeline.Span
	Chart chart
}

type tile struct {
	summary.Host
	Lodgers []lodger
	// These count squares.
	FreeCells, UnavailableCells int
}

type lodger struct {
	summary.JobSlots
	Cells int
}

type block struct {
	Number      int
	First, Last string
	summary.Slots
	// Heat is from 0 for idle to 4 for full.
	Heat     int
	Troubled bool
}

type trouble struct {
	summary.Host
	Block int
}

type reasonCount struct {
	Reason explain.Reason
	summary.Count
}

func (s *site) overview(r *http.Request, viewer core.Viewer) (view, error) {
	count, err := s.Census()
	if err != nil {
		return view{}, err
	}
	o := &overview{Snapshot: count, Spans: timeline.Spans}
	if viewer.SeesAll() {
		o.Heavy = count.Users[:min(len(count.Users), shownUsers)]
	}
	o.Span = o.Spans[max(0, slices.IndexFunc(o.Spans, func(span timeline.Span) bool { return span.Name == r.FormValue("span") }))]
	o.Chart = draw(s.Timeline.Line(o.Span), o.Span, count.Taken)
	o.sumUp()
	o.Queue = s.front(viewer, count.Pending)

	asked, _ := strconv.Atoi(r.FormValue("hosts")) // anything else is the first page
	shown := o.divideHosts(asked)
	tenants, err := s.Survey.JobsOn(viewer, shown)
	for _, host := range shown {
		o.Tiles = append(o.Tiles, tileOf(host, tenants[host.Name]))
	}
	o.Key = largest(tenants)
	return view{template: "overview.html", Title: s.Head, Now: count.Taken, Body: o}, err
}

// largest gives the jobs that have the most slots on some hosts.
func largest(tenants map[string][]summary.JobSlots) (jobs []summary.JobSlots) {
	slots := map[summary.Label]int{}
	for _, onHost := range tenants {
		for _, tenant := range onHost {
			slots[tenant.Label] += tenant.Slots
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

// front gives the waiting jobs that start first and, as far as nobody knows, the oldest.
func (s *site) front(viewer core.Viewer, line []summary.Job) []summary.Job {
	line = slices.DeleteFunc(slices.Clone(line), func(job summary.Job) bool { return !viewer.Sees(job.Owner) })
	for i := range line {
		s.expect(&line[i])
	}
	slices.SortStableFunc(line, func(a, b summary.Job) int {
		if a.Start.IsZero() != b.Start.IsZero() {
			return b.Start.Compare(a.Start)
		}
		return a.Start.Compare(b.Start)
	})
	return line[:min(len(line), shownInLine)]
}

// divideHosts gives those of one page.
func (o *overview) divideHosts(page int) (shown []summary.Host) {
	hosts := slices.Clone(o.Hosts)
	slices.SortFunc(hosts, func(a, b summary.Host) int { return compareNames(a.Name, b.Name) })
	for some := range slices.Chunk(hosts, hostsEachPage) {
		b := block{Number: len(o.Blocks), First: some[0].Name, Last: some[len(some)-1].Name}
		for _, host := range some {
			if b.Add(host.Slots); host.Health == summary.Up || host.Health == summary.Closed {
				o.HostsUp++
			} else if b.Troubled = true; len(o.Troubled) < shownTroubled {
				o.Troubled = append(o.Troubled, trouble{host, b.Number})
			}
		}
		if b.Heat = cells(4*b.Used, max(b.All(), 1)); b.Number == 0 || b.Number == page {
			shown, o.Block = some, b.Number
		}
		o.Blocks = append(o.Blocks, b)
	}
	if len(o.Blocks) == 1 {
		o.Blocks, o.Troubled = nil, nil
	}
	return shown
}

// compareNames puts node2 before node10.
func compareNames(a, b string) int {
	stem := func(name string) string {
		for i, r := range name {
			if '0' <= r && r <= '9' {
				return name[:i]
			}
		}
		return name
	}
	return cmp.Or(cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func cells(slots, each int) int { return (slots + each - 1) / each }

// tileOf goes by the tenants, who may be a moment younger than the census.
func tileOf(host summary.Host, tenants []summary.JobSlots) tile {
	all := host.All()
	each := max(1, cells(all, mostCells))
	t := tile{Host: host}
	t.Used = 0
	for _, tenant := range tenants {
		if t.Used += tenant.Slots; len(t.Lodgers) < mostCells {
			t.Lodgers = append(t.Lodgers, lodger{tenant, min(cells(tenant.Slots, each), mostCells)})
		}
	}
	idle := max(0, all-t.Used)
	if t.Unavailable = min(t.Unavailable, idle); host.Health != summary.Up && host.Free == 0 {
		t.Unavailable = idle
	}
	t.Free = idle - t.Unavailable
	t.FreeCells, t.UnavailableCells = cells(t.Free, each), cells(t.Unavailable, each)
	return t
}
