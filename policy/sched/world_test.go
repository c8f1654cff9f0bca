package sched_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// world is a random site, known both to the scheduler and to its twin. Each event happens to both.
type world struct {
	*bench
	twin     *twin
	random   *rand.Rand
	asks     []ask
	holdings map[id.Run]sched.Holding
	lastRun  id.Run
	// mixed is set if a host's score may depend on the job, through sequence numbers or soft requests.
	mixed bool
}

var users = []string{"alice", "bob", "carol", "dave"}

func oneOf[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) upTo(most int) int { return 1 + w.random.IntN(most) }

func newWorld(t failer, seed uint64, hosts, shapes int) *world {
	w := &world{bench: newBench(t), random: rand.New(rand.NewPCG(seed, 0)), holdings: map[id.Run]sched.Holding{}}
	w.mixed = oneOf(w, false, false, true)
	w.twin = &twin{
		now: int(w.Now.Unix()), licences: w.upTo(2 * hosts), userSlots: oneOf(w, 0, 0, w.upTo(3*hosts)), userRuns: oneOf(w, 0, 0, 0, w.upTo(2*hosts)),
		defaultLimit: oneOf(w, 0, 0, 3000),
	}
	slots, extra, extraSlots := map[string]int{}, "", w.upTo(3)
	for i := range hosts {
		h := twinHost{name: fmt.Sprint("n", i), slots: [2]int{w.upTo(4), oneOf(w, 0, extraSlots)}, memory: 2 + w.upTo(10), barred: oneOf(w, "", "", "", "", "dave")}
		if h.slots[1] > 0 {
			extra += " " + h.name
		}
		w.twin.hosts, slots[h.name], w.Hosts[h.name] = append(w.twin.hosts, h), h.slots[0], &sched.Condition{Connected: true}
	}
	if w.mixed {
		w.twin.extraSeqNo = 1
	}
	w.stored = w.stored.With(config.AddHosts(w.stored, slots))
	for _, h := range w.twin.hosts {
		w.edit(pb.Kind_KIND_EXEC_HOST, h.name, fmt.Sprintf("complex_values h_vmem=%dG", h.memory))
		if h.barred != "" {
			w.edit(pb.Kind_KIND_EXEC_HOST, h.name, "xuser_lists barred")
		}
	}
	w.edit(pb.Kind_KIND_USER_SET, "barred", "entries dave")
	w.edit(pb.Kind_KIND_PARALLEL_ENVIRONMENT, string(roundRobin), "slots 9999", "allocation_rule $round_robin")
	w.edit(pb.Kind_KIND_PARALLEL_ENVIRONMENT, string(pairs), "slots 9999", "allocation_rule 2")
	w.edit(pb.Kind_KIND_QUEUE, queueNames[0], "pe_list smp mpi round pairs")
	if extra != "" {
		w.edit(pb.Kind_KIND_QUEUE, queueNames[1], "pe_list smp mpi round pairs", "hostlist"+extra, fmt.Sprint("slots ", extraSlots), fmt.Sprint("seq_no ", w.twin.extraSeqNo))
	}
	w.edit(pb.Kind_KIND_RESOURCE, "h_vmem", "consumable YES")
	w.edit(pb.Kind_KIND_RESOURCE, "lic", "shortcut lic", "type INT", "relop <=", "requestable YES", "consumable JOB", "default 0")
	w.edit(pb.Kind_KIND_EXEC_HOST, "global", fmt.Sprint("complex_values lic=", w.twin.licences))
	w.edit(pb.Kind_KIND_SCHEDULER, "global", fmt.Sprint("maxujobs ", w.twin.userRuns))
	if w.twin.defaultLimit > 0 {
		w.edit(pb.Kind_KIND_SCHEDULER, "global", fmt.Sprint("default_duration ", w.twin.defaultLimit))
	}
	w.reconfigure()
	for range shapes {
		w.asks = append(w.asks, w.newAsk())
	}
	return w
}

// reconfigure picks an urgency for licences, which moves jobs in the order.
func (w *world) reconfigure() {
	w.twin.licenceUrgency = oneOf(w, 0, 100)
	w.edit(pb.Kind_KIND_RESOURCE, "lic", fmt.Sprint("urgency ", w.twin.licenceUrgency))
	compiled := w.compile()
	if w.twin.userSlots > 0 {
		compiled.Quotas = []*config.QuotaSet{{Rules: []*config.QuotaRule{{
			Label: "each", Users: config.QuotaFilter{Include: []string{"*"}, Each: true},
			Limits: []config.QuotaLimit{{Definition: compiled.Resources[config.Slots], Value: resource.Count(w.twin.userSlots)}},
		}}}}
	}
	w.SetConfig(compiled)
}

func (w *world) newAsk() ask {
	wide := 2 + len(w.twin.hosts)/oneOf(w, 1, 4, 16)
	a := ask{
		rule: oneOf(w, serial, serial, oneHost, fillUp, roundRobin, pairs, chunked), fewest: 1,
		memory: oneOf(w, 0, 1, 1, 2, 5), licences: oneOf(w, 0, 0, 0, 1, 2), limit: oneOf(w, 0, 100*w.upTo(9), 1000*w.upTo(9), 20_000*w.upTo(9)),
		priority: oneOf(w, 0, 0, 0, 0, 0, -100, 100), queue: oneOf(w, "", "", "", queueNames[0], queueNames[1]), hosts: oneOf(w, "", "", "", "*1", "n2*", "gone"),
	}
	switch a.rule {
	case serial:
	case oneHost:
		a.fewest = w.upTo(5)
	case chunked:
		a.perHost = w.upTo(3)
		a.fewest = a.perHost * w.upTo(wide/2)
	default:
		a.fewest = w.upTo(wide)
	}
	a.most = a.fewest
	if a.rule != serial && a.rule != chunked {
		a.most += oneOf(w, 0, 0, 3)
	}
	if w.mixed {
		a.softQueue = oneOf(w, "", "", queueNames[1])
	}
	return a
}

// spec is the only place that turns the twin's requests into the scheduler's.
func (a ask) spec() *pb.JobSpec {
	resources := []string{fmt.Sprintf("h_vmem=%dG", a.memory), fmt.Sprint("lic=", a.licences), fmt.Sprint("h_rt=", a.limit)}
	if a.hosts != "" {
		resources = append(resources, "hostname="+a.hosts)
	}
	spec := job(string(a.rule), uint32(a.fewest), resources...)
	if a.rule == chunked {
		spec.Parallelism = &pb.Parallelism{Chunks: []*pb.Chunk{{Hosts: uint32(a.fewest / a.perHost), SlotsPerHost: uint32(a.perHost)}}}
	} else if a.rule != serial {
		spec.Parallelism.Slots[0].Last = uint32(a.most)
	}
	if a.queue != "" {
		spec.Hard.Queues = []string{a.queue}
	}
	if a.softQueue != "" {
		spec.Soft = &pb.ResourceRequest{Queues: []string{a.softQueue}}
	}
	spec.Priority = int32(a.priority)
	return spec
}

func (w *world) submit(user string, a ask, tasks int) {
	w.twin.waiting = append(w.twin.waiting, &twinJob{kind{user, a}, w.add(user, a.spec()), w.twin.now, tasks})
}

func (w *world) sharesOf(allocation *pb.Allocation) (shares []share) {
	for _, s := range allocation.Shares {
		host := slices.IndexFunc(w.twin.hosts, func(h twinHost) bool { return h.name == s.Host })
		shares = append(shares, share{host, slices.Index(queueNames[:], s.Queue), int(s.Slots)})
	}
	return shares
}

func (w *world) waiting(number id.Job) *twinJob {
	return w.twin.waiting[slices.IndexFunc(w.twin.waiting, func(j *twinJob) bool { return j.id == number })]
}

// begin makes one of the scheduler's starts so.
func (w *world) begin(start sched.Holding) {
	j := w.waiting(start.Job)
	w.lastRun++
	w.holdings[w.lastRun] = start
	w.Charge(w.lastRun, start)
	w.twin.start(j, w.lastRun, w.sharesOf(start.Allocation))
	if j.tasks == 0 {
		w.scheduler.Backlog.Remove(j.id)
	}
}

func (w *world) endRuns(ends func(twinRun) bool) {
	w.twin.runs = slices.DeleteFunc(w.twin.runs, func(r twinRun) bool {
		if !ends(r) {
			return false
		}
		w.Refund(r.number)
		w.Remember(w.Consume(w.holdings[r.number], nil, w.Now))
		r.until = w.twin.now
		w.twin.ended = append(w.twin.ended, r)
		return true
	})
}

// wait moves the clock on, and ends the runs and advance reservations whose time is up.
func (w *world) wait(seconds int) {
	w.Now, w.twin.now = w.Now.Add(time.Duration(seconds)*time.Second), w.twin.now+seconds
	w.endRuns(func(r twinRun) bool { return r.until <= w.twin.now })
	w.twin.reservations = slices.DeleteFunc(w.twin.reservations, func(r twinRun) bool {
		if r.until <= w.twin.now {
			w.Unreserve(id.Reservation(r.number))
		}
		return r.until <= w.twin.now
	})
}

func (w *world) reserveInAdvance() {
	start, slots := w.Now.Add(time.Duration(w.upTo(5000))*time.Second), w.upTo(len(w.twin.hosts))
	end := start.Add(time.Hour)
	allocation, _ := w.query("alice", ask{rule: fillUp, fewest: slots, most: slots, limit: 3600}.spec()).PlaceReservation(start, end)
	if allocation != nil {
		w.lastRun++
		w.Reserve(&pb.Reservation{Id: uint64(w.lastRun), Start: timestamppb.New(start), End: timestamppb.New(end), Allocation: allocation})
		w.twin.reservations = append(w.twin.reservations, twinRun{number: w.lastRun, shares: w.sharesOf(allocation), since: int(start.Unix()), until: int(end.Unix())})
	}
}

// stir lets some random things happen between two passes.
func (w *world) stir() {
	hosts := len(w.twin.hosts)
	w.wait(oneOf(w, 0, 0, 0, 1, 5, 61, 700, 4000, 3*day/4))
	// The scheduler may take a minute to see that a job is no longer hopeless, so what bears on that happens only after a pause.
	switch oneOf(w, "host", "reservation", "configuration", "", "", "", "", "", "") {
	case "host":
		h := &w.twin.hosts[w.random.IntN(hosts)]
		h.down, w.Hosts[h.name].Connected = !h.down, h.down
		w.wait(61)
	case "reservation":
		w.reserveInAdvance()
	case "configuration":
		w.reconfigure()
	}
	if oneOf(w, true, false) {
		w.endRuns(func(twinRun) bool { return w.random.IntN(6) == 0 })
	}
	if len(w.twin.waiting) > 0 && oneOf(w, true, false, false) {
		i := w.random.IntN(len(w.twin.waiting))
		w.scheduler.Backlog.Remove(w.twin.waiting[i].id)
		w.twin.waiting = slices.Delete(w.twin.waiting, i, i+1)
	}
	for range w.random.IntN(2 + len(w.asks)/2) {
		w.submit(oneOf(w, users...), oneOf(w, w.asks...), oneOf(w, 1, 1, 1, w.upTo(hosts/2+1)))
	}
}
