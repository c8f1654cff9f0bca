package page

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gridiron/proto/pb"
	"gridiron/server/summary"
)

// hostsEachPage is how many hosts the overview and the list show at once. The list names so many jobs of each.
const hostsEachPage, jobsEachHost = 48, 6

// sortedHosts puts node2 before node10.
func sortedHosts(snapshot *summary.Snapshot) []summary.Host {
	stem := func(name string) string { return name[:strings.IndexAny(name+"0", "0123456789")] }
	return slices.SortedFunc(slices.Values(snapshot.Hosts), func(a, b summary.Host) int {
		return cmp.Or(cmp.Compare(stem(a.Name), stem(b.Name)), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
}

type healthCount struct {
	Health summary.Health
	Hosts  int
}

// countHealths leaves out the states that no host is in, unless that is Up, which comes first.
func countHealths(hosts []summary.Host) (counts []healthCount) {
	sums := map[summary.Health]int{}
	for _, host := range hosts {
		sums[host.Health]++
	}
	for _, health := range summary.Healths {
		if sums[health] > 0 || health == summary.Up {
			counts = append(counts, healthCount{health, sums[health]})
		}
	}
	return counts
}

type hostsPage struct {
	Counts []healthCount
	// Health is the state that is listed, or "" for all.
	Health summary.Health
	Lines  []hostLine
	// Next is the number of the next page, or 0.
	Next int
}

type hostLine struct {
	summary.Host
	Jobs []summary.JobSlots
	More int
}

func (v visit) hosts() (view, error) {
	snapshot, err := v.Snapshot()
	if err != nil {
		return view{}, err
	}
	page := hostsPage{Counts: countHealths(snapshot.Hosts), Health: summary.Health(v.form.Get("state"))}
	hosts := slices.DeleteFunc(sortedHosts(snapshot), func(host summary.Host) bool { return page.Health != "" && host.Health != page.Health })
	number, _ := strconv.ParseUint(v.form.Get("page"), 10, 16) // anything else is the first
	hosts = hosts[min(len(hosts), int(number)*hostsEachPage):]
	if len(hosts) > hostsEachPage {
		hosts, page.Next = hosts[:hostsEachPage], int(number)+1
	}
	onHosts, err := v.Survey.JobsOn(v.cluster.Viewer, hosts)
	for _, host := range hosts {
		jobs := onHosts[host.Name]
		page.Lines = append(page.Lines, hostLine{tileOf(host, jobs).Host, jobs[:min(len(jobs), jobsEachHost)], max(0, len(jobs)-jobsEachHost)})
	}
	return view{template: "hosts.html", Title: "Hosts", Section: "hosts", Now: snapshot.Taken, Body: page}, err
}

type hostPage struct {
	tile
	Status *pb.HostStatus
	Queues []*pb.QueueStatus
}

// Next says what has been ordered for the host, if anything.
func (p hostPage) Next() string {
	switch {
	case p.Status.Rebooting:
		return "it has been told to reboot"
	case p.Status.WhenEmpty == pb.WhenEmpty_WHEN_EMPTY_REBOOT:
		return "it reboots once it has no jobs"
	case p.Status.WhenEmpty == pb.WhenEmpty_WHEN_EMPTY_REMOVE:
		return "it leaves the cluster once it has no jobs"
	}
	return ""
}

// Load is empty if the host has not reported one.
func (p hostPage) Load() string {
	if len(p.Queues) == 0 || p.Queues[0].Load == nil {
		return ""
	}
	return fmt.Sprintf("%.2f, or %.2f for each processor", p.Queues[0].GetLoad(), p.Queues[0].GetLoadPerProcessor())
}

func (v visit) host(name string) (view, error) {
	unknown := missing("host", "The cluster has no execution host of that name.")
	host, found, err := v.Survey.Host(name)
	if !found {
		return unknown, err
	}
	onHosts, err := v.Survey.JobsOn(v.cluster.Viewer, []summary.Host{host})
	if err != nil {
		return view{}, err
	}
	status, err := v.cluster.Status(v.ctx, &pb.StatusRequest{Hosts: true, Queues: true, Place: &pb.Place{Hosts: []string{name}}})
	at := slices.IndexFunc(status.GetHosts(), func(other *pb.HostStatus) bool { return other.Name == name })
	if at < 0 {
		return unknown, err
	}
	page := hostPage{tileOf(host, onHosts[name]), status.Hosts[at], status.Queues}
	return view{template: "host.html", Title: name, Section: "hosts", Body: page}, nil
}

// queueStates says what keeps a queue instance from taking jobs.
func queueStates(queue *pb.QueueStatus) (states []string) {
	for _, flag := range []struct {
		set   bool
		words string
	}{
		{queue.Unreachable, "out of reach"}, {queue.Disabled && queue.Closures == nil, "disabled"}, {queue.Suspended, "suspended"},
		{queue.CalendarDisabled, "disabled by its calendar"}, {queue.CalendarSuspended, "suspended by its calendar"},
		{queue.Subordinated, "suspended while a queue above it is busy"},
	} {
		if flag.set {
			states = append(states, flag.words)
		}
	}
	for _, alarm := range slices.Concat(queue.Alarms, queue.SuspendAlarms) {
		states = append(states, fmt.Sprint("overloaded: ", alarm))
	}
	return slices.Concat(states, queue.Closures, queue.Errors)
}
