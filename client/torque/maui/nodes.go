package maui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/render"
	"gridiron/client/torque/objects"
	"gridiron/policy/config"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

const operatingSystem = "linux"

// node is a node as pbsnodes knows it, and its queues if the snapshot has them.
type node struct {
	objects.NodeInfo
	queues    []*pb.QueueStatus
	partition string
	// moreFeatures are the properties that its NODECFG line adds.
	moreFeatures []string
}

func (n node) features() []string { return slices.Concat(n.Properties(), n.moreFeatures) }

type nodeState string

const (
	idle    nodeState = "Idle"
	partial nodeState = "Running"
	busy    nodeState = "Busy"
	drained nodeState = "Drained"
	down    nodeState = "Down"
)

func (n node) state() nodeState {
	switch states := n.States(); {
	case slices.Contains(states, objects.Down):
		return down
	case slices.Contains(states, objects.Offline):
		return drained
	case slices.Contains(states, objects.Exclusive):
		return busy
	case n.Used() > 0:
		return partial
	}
	return idle
}

func (n node) takesJobs() bool { return n.state() != down && n.state() != drained }

// free counts the processors that a job could have.
func (n node) free() int {
	return render.If(n.state() == idle || n.state() == partial, n.Processors()-n.Used())
}

func (n node) megabytes(name string) int64 { return int64(n.Reported(name).GetBytes()) >> 20 }

func (n node) load() float64 { return n.Reported("load_short").GetNumber() }

func (n node) queueNames() []string { return render.Map(n.queues, (*pb.QueueStatus).GetQueue) }

// classes gives each queue's free and configured slots, such as [batch 2:4].
func (n node) classes(separator string) string {
	return brackets(render.Map(n.queues, func(q *pb.QueueStatus) string {
		return fmt.Sprintf("%s%s%d:%d", q.Queue, separator, min(n.free(), int(q.Slots-min(q.Used, q.Slots))), min(n.Processors(), int(q.Slots)))
	}))
}

// fetchWithNodes is fetch with every node of the partition.
func (s *session) fetchWithNodes(request *pb.StatusRequest) ([]node, error) {
	cluster, err := objects.Read(s.Ctx, s.Cluster)
	if err != nil {
		return nil, err
	}
	request.Hosts = true
	if err := s.fetch(request); err != nil {
		return nil, err
	}
	cluster.SetStatus(s.snapshot)
	s.cluster = cluster
	queues := render.GroupBy(s.snapshot.Queues, (*pb.QueueStatus).GetHost)
	return render.Map(render.Filter(cluster.Nodes(), s.showsHost), func(name string) node {
		return node{cluster.Node(name), queues[name], s.partitionOf(name), config.Items(s.nodePolicy(name, "FEATURES"))}
	}), nil
}

// fetchNodes fetches the nodes that the words name or, without words, all; and the jobs and reservations that may be on them.
func (s *session) fetchNodes(words []string) ([]node, error) {
	request := reservationListing()
	request.Queues = true
	all, err := s.fetchWithNodes(request)
	if err != nil || len(words) == 0 || slices.Contains(words, "ALL") {
		return all, err
	}
	var named []node
	for _, word := range words {
		i := slices.IndexFunc(all, func(n node) bool { return n.Name == s.cluster.Host(word) })
		if i < 0 {
			return nil, fmt.Errorf("cannot locate node '%s'", word)
		}
		named = append(named, all[i])
	}
	return named, nil
}

// usage counts the nodes and processors that are up. Those of a node that takes no jobs count only while jobs still have them.
type usage struct{ configuredNodes, nodes, busyNodes, processors, busyProcessors int }

func usageOf(nodes []node) usage {
	u := usage{configuredNodes: len(nodes)}
	for _, n := range nodes {
		u.nodes += render.If(n.takesJobs() || n.Used() > 0, 1)
		u.busyNodes += render.If(n.Used() > 0, 1)
		u.processors += render.IfElse(n.takesJobs(), n.Processors(), n.Used())
		u.busyProcessors += n.Used()
	}
	return u
}

func (u usage) share() float64 { return percent(float64(u.busyProcessors), float64(u.processors)) }

// jobsByHost lists the running jobs on each host.
func jobsByHost(jobs []job) map[string][]job {
	running := map[string][]job{}
	for j := range each(inLists(jobs)[active]) {
		for _, host := range jobattr.Hosts(j.Allocation) {
			running[host.Name] = append(running[host.Name], j)
		}
	}
	return running
}

var checknode = command[struct{}]{name: "checknode", operands: "NODE... | ALL", hasXML: true, check: needs[struct{}]("a node"), body: checkNodes, options: alwaysVerbose[struct{}]()}

func checkNodes(_ *struct{}, s *session, words []string) error {
	nodes, err := s.fetchNodes(words)
	if err != nil {
		return err
	} else if s.xml {
		s.writeNodes(nodes)
		return nil
	}
	running, reserved := jobsByHost(s.jobs()), reservationsByHost(s.reservations())
	for _, n := range nodes {
		checkNode(s, n, running[n.Name], reserved[n.Name])
	}
	return nil
}

// size writes megabytes as 4579M or, from 10,000 on, as 23G.
func size(megabytes int64) string {
	return render.IfElse(megabytes < 10_000, fmt.Sprint(megabytes, "M"), fmt.Sprint(megabytes>>10, "G"))
}

func checkNode(s *session, n node, jobs []job, reservations []reservation) {
	s.skip(2)
	s.say("checking node %s", n.Name)
	s.skip(1)
	s.say("State: %9s", n.state())
	s.say("Configured Resources: PROCS: %d  MEM: %s  SWAP: %s", n.Processors(), size(n.megabytes("mem_total")), size(n.megabytes("virtual_total")))
	s.say("Utilized   Resources: MEM: %s  SWAP: %s", size(n.megabytes("mem_used")), size(n.megabytes("virtual_used")))
	s.say("Dedicated  Resources: %s", render.IfElse(n.Used() > 0, fmt.Sprint("PROCS: ", n.Used()), none))
	s.say("Opsys: %13s  Arch: %11s", operatingSystem, cmp.Or(n.Reported("arch").GetText(), none))
	s.say("Speed:      1.00  Load: %11.3f", n.load())
	s.say("Network:    [DEFAULT]")
	s.say("Features:   %s", brackets(n.features()))
	s.say("Attributes: [Batch]")
	s.say("Classes:    %s", n.classes(" "))
	s.skip(1)
	s.say("Reservations:")
	for _, r := range reservations {
		s.say("  %s '%s'(x%d)  %s -> %s (%s)", r.kind(), r.id, r.slots[n.Name], between(s.now, r.start), between(s.now, r.end), r.length())
	}
	if len(reservations) == 0 {
		s.say("NOTE:  no reservations on node")
	}
	if len(jobs) > 0 {
		s.say("JobList:  %s", render.Commas(jobs, job.name))
	}
	showNotes(s, slices.DeleteFunc([]string{n.Note(), n.Fault()}, func(note string) bool { return note == "" }))
	s.skip(1)
}

// diagnoseNodes shows each pair as free against configured. Disks are not measured, for which Maui shows 1:1.
func diagnoseNodes(s *session, words []string) error {
	nodes, err := s.fetchNodes(words)
	if err != nil {
		return err
	} else if s.xml {
		s.writeNodes(nodes)
		return nil
	}
	const pairs = "%-20s %8s %3d:%-3d %6d:%-6d %6d:%-6d %6d:%-6d"
	s.say("diagnosing node table (%s)", count(len(nodes), "slot"))
	s.say("Name                    State  Procs     Memory         Disk          Swap      Speed  Opsys   Arch Par   Load Res Classes                        Network                        Features")
	s.skip(1)
	reserved, states := reservationsByHost(s.reservations()), map[nodeState]int{}
	var sums [8]int64
	for _, n := range nodes {
		amounts := [...]int64{int64(n.free()), int64(n.Processors()), n.megabytes("mem_free"), n.megabytes("mem_total"), 1, 1, n.megabytes("virtual_free"), n.megabytes("virtual_total")}
		for i, amount := range amounts {
			sums[i] += amount
		}
		states[n.state()]++
		s.say("%s   1.00 %6s %6s %.3s %6.2f %03d %-30s %-30s %s", fmt.Sprintf(pairs, row(n.Name, string(n.state()), amounts[:])...),
			operatingSystem, cmp.Or(n.Reported("arch").GetText(), none), n.partition, n.load(), len(reserved[n.Name]), n.classes("_"), "[DEFAULT]", brackets(n.features()))
	}
	s.say("%s", fmt.Sprintf(pairs, row("-----", "---", sums[:])...))
	s.skip(1)
	s.say("Total Nodes: %d  (Active: %d  Idle: %d  Down: %d)", len(nodes), states[partial]+states[busy], states[idle], states[down]+states[drained])
	s.skip(1)
	return nil
}

func row(name, state string, amounts []int64) []any {
	return append([]any{name, state}, render.Map(amounts, func(amount int64) any { return amount })...)
}

var showstate = command[struct{}]{name: "showstate", check: atMost[struct{}](0), body: showState}

const (
	jobLetters    = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	nodesPerFrame = 16
)

// showState draws the nodes in the order of their names, since nothing says where they stand.
func showState(_ *struct{}, s *session, _ []string) error {
	nodes, err := s.fetchWithNodes(listing())
	if err != nil {
		return err
	}
	const row = "%-3s %-18s %s %9s %8s %5v %11s %20s"
	s.say("cluster state summary for %s", date(s.now))
	s.skip(2)
	s.say(row, "", "JobName", "S", "User", "Group", "Procs", "Remaining", "StartTime")
	s.say("    ------------------ - --------- -------- ----- -----------  -------------------")
	s.skip(1)
	jobs, marks := slices.Collect(each(inLists(s.jobs())[active])), map[string]string{}
	for i, j := range jobs {
		letter := "+"
		if i < len(jobLetters) {
			letter = jobLetters[i : i+1]
		}
		s.say(row, "("+letter+")", j.name(), j.state()[:1], word(j.Owner), word(j.group()), j.Processors, j.remaining(s.now), date(j.started()))
		for _, share := range j.Allocation.Shares {
			marks[share.Host] = cmp.Or(marks[share.Host], letter)
		}
	}
	s.skip(1)
	s.say("usage summary:  %s  %s", count(len(jobs), "active job"), count(usageOf(nodes).busyNodes, "active node"))
	s.skip(1)
	for i, frame := range slices.Collect(slices.Chunk(nodes, nodesPerFrame)) {
		drawn := brackets(render.Map(frame, func(n node) string { return n.mark(marks[n.Name]) }))
		s.say("Frame %7.2d: %s  %s", i+1, drawn, strings.Join(slices.Compact([]string{frame[0].Name, frame[len(frame)-1].Name}), " to "))
	}
	s.skip(1)
	s.say("Key:  [*]:Down w/Job [#]:Down [ ]:Idle [@] Busy w/Hidden Job [!] Drained")
	s.skip(1)
	return nil
}

// mark draws the node. Letter is that of its first job, if the caller may see one.
func (n node) mark(letter string) string {
	switch {
	case n.state() == down:
		return render.IfElse(n.Used() > 0, "*", "#")
	case n.Used() > 0:
		return cmp.Or(letter, "@")
	case n.state() == drained:
		return "!"
	}
	return " "
}
