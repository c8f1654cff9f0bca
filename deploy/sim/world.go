package main

import (
	"fmt"
	"gridiron/proto/pb"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"
)

const (
	stepsPerSeed = 300
	slotsPerHost = 2
)

var (
	hostNames = []string{"node1", "node2", "node3"}
	epoch     = time.Unix(1e9, 0)
)

// world is one seed's cluster. Whatever can happen next is a step, and the seed picks among them.
type world struct {
	*env
	checker *checker
	servers *serverSet
	hosts   *hostSet
	network *network
	users   *userSet
	power   *powerSupply
}

func newWorld(seed uint64, trace io.Writer) *world {
	e := &env{random: rand.New(rand.NewPCG(seed, 0)), now: epoch, happened: eventCounts{}, trace: trace} //nolint:gosec // it must be repeatable
	e.harsh = e.chance(2)
	e.site = site{reschedules: e.harsh && e.chance(2), hasOwners: e.chance(3), savesPower: e.chance(3)}
	d := e.firstDisk()
	checks := newChecker(e, d)
	servers, hosts := &serverSet{env: e, disk: d, checker: checks}, &hostSet{env: e, checker: checks}
	for i := range 1 + 2*e.random.IntN(2) {
		servers.all = append(servers.all, &server{name: fmt.Sprint("head", i+1)})
	}
	for _, name := range hostNames {
		hosts.all = append(hosts.all, &host{env: e, checker: checks, name: name, boot: 1, spool: map[uint64]*spooled{}, machine: machine{cannotReboot: e.chance(4)}})
	}
	links, people := &network{env: e, checker: checks, servers: servers, hosts: hosts}, &userSet{env: e, disk: d, checker: checks, servers: servers}
	servers.elected, servers.onStepDown = servers.all[0], func(s *server) { links.dropLinksOf(s); people.failCallsTo(s) }
	power := &powerSupply{env: e, checker: checks, servers: servers, hosts: hosts, network: links}
	servers.onRelease = power.start
	return &world{e, checks, servers, hosts, links, people, power}
}

// step is something that can happen. The steps that have a name are counted.
type step struct {
	name   string
	weight int
	// take reports whether it found anything to do.
	take func() bool
}

// work is what a cluster does by itself.
func (w *world) work() []step {
	return []step{
		{"", 40, w.servers.write}, {"", 40, w.servers.completeWrite}, {"", 60, w.network.deliverReports}, {"", 60, w.network.deliverOrders},
		{"", 20, w.network.dial}, {"", 15, w.network.noticeAtHost}, {"", 10, w.network.noticeAtServer}, {"", 60, w.hosts.advanceRun},
		{"", 10, w.hosts.clearSpool}, {"", 12, w.users.sendSubmit}, {"", 12, w.hosts.startDaemon}, {"", 12, w.servers.startServer},
		{"", 4, w.servers.noticeNewLeader}, {"", 15, w.power.advanceProgram}, {"", 10, w.power.advanceMachine},
	}
}

// workload is what users, jobs and time do, and the end of faults.
func (w *world) workload() []step {
	return []step{
		{"submits", 12, w.users.submitAny}, {"", 20, w.hosts.endCommand}, {"", 10, w.passSeconds}, {"commands", 5, w.users.commandAny},
		{"", 3, w.servers.freeDisk}, {"", 4, w.network.heal},
	}
}

// faults must never cost a job its run.
func (w *world) faults() []step {
	return []step{
		{"server crashes", 3, w.servers.crashServer}, {"elections", 3, w.servers.elect}, {"exec daemon crashes", 4, w.hosts.crashDaemon},
		{"broken links", 6, w.network.breakLink}, {"repeated messages", 4, w.network.repeatMessage}, {"partitions", 2, w.network.partition},
		{"full disks", 2, w.servers.fillDisk}, {"failed syncs", 2, w.servers.failSync}, {"clock jumps", 2, w.jumpClock},
		{"paused servers", 2, w.pauseServers}, {"long partitions", 2, w.longPartition}, {"hung disks", 2, w.servers.hangDisk},
		{"long waits for a disk", 4, w.waitForDisk}, {"abandoned submits", 6, w.users.hangUp}, {"drains", 6, w.users.drainAny},
	}
}

// harshFaults may cost a job its run.
func (w *world) harshFaults() []step {
	return []step{{"reboots", 3, w.hosts.reboot}, {"dead shepherds", 2, w.hosts.killShepherd}}
}

func simulate(seed uint64, trace io.Writer) (happened eventCounts, err error) {
	w := newWorld(seed, trace)
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("seed %d, step %d: %v", seed, w.steps, fault)
		default:
			err = fmt.Errorf("seed %d, step %d: %v\n%s", seed, w.steps, fault, debug.Stack())
		}
	}()
	if w.hasOwners {
		w.admitGuests()
	}
	w.takeSteps(w.mixSteps())
	w.drain()
	w.checker.checkEnd(w.hosts.all)
	return w.happened, nil
}

// admitGuests fills the hosts, and has an owner about to submit. Otherwise few runs would be preempted before the faults had ended.
func (w *world) admitGuests() {
	w.users.submit(&pb.JobSpec{Tasks: upTo(4), Hard: inQueue(guestQueue)})
	w.users.submit(&pb.JobSpec{Parallelism: mpi(3), Hard: inQueue(guestQueue)})
	w.settle()
	w.users.submit(&pb.JobSpec{Parallelism: mpi(1 + w.random.Uint32N(4)), Hard: inQueue(ownerQueue)})
}

// mixSteps leaves some faults out and makes some steps slow, differently for each seed. An even mix would never starve anything.
func (w *world) mixSteps() []step {
	faults := w.faults()
	if w.harsh {
		faults = append(faults, w.harshFaults()...)
	}
	steps := slices.Concat(w.work(), w.workload(), slices.DeleteFunc(faults, func(step) bool { return w.chance(2) }))
	for i := range steps {
		steps[i].weight *= pick(w.env, []int{1, 4, 4, 8})
	}
	return steps
}

func (w *world) takeSteps(steps []step) {
	total := 0
	for _, s := range steps {
		total += s.weight
	}
	for w.steps < stepsPerSeed {
		lot := w.random.IntN(total)
		w.take(steps[slices.IndexFunc(steps, func(s step) bool { lot -= s.weight; return lot < 0 })])
	}
}

func (w *world) take(s step) bool {
	if !s.take() {
		return false
	}
	w.steps++
	if s.name != "" {
		w.happened[s.name]++
	}
	w.servers.turn()
	w.checker.checkSlots(w.hosts.all)
	return true
}

// drain mends everything, and lets every job end.
func (w *world) drain() {
	w.mended = true
	w.servers.freeDisk()
	for _, h := range w.hosts.all {
		h.isolated, h.cannotReboot = false, false
	}
	for round := 0; round == 0 || len(w.users.submits) > 0 || w.servers.elected.engine.StoreError() != nil || w.servers.elected.engine.Core().State.Jobs.Len() > 0; round++ {
		if round == 200 {
			w.describeStandstill()
			require(false, "some jobs never end")
		}
		w.settle()
		w.users.unblock()
		w.switchOnByHand()
		w.passSeconds()
		w.settle()
		for w.hosts.exit(0) {
			w.steps++
		}
		w.settle()
	}
}

func (w *world) describeStandstill() {
	s := w.servers.elected.engine.Core().State
	for _, job := range s.Jobs.Values() {
		w.say("job %d has %d runs, and %d tasks that wait: %v", job.ID, len(job.Runs), job.Waiting.Len(), job.SchedSpec)
	}
	for _, name := range hostNames {
		w.say("%s has %d runs, connected %t: %v", name, len(s.OnHost[name]), s.Connected(name), s.Cluster.HostStates[name])
	}
}

// switchOnByHand is for the hosts that a jump of the clock has had given a run on their way down. No server starts those.
func (w *world) switchOnByHand() {
	for _, h := range w.hosts.all {
		if w.checker.clockJumped && w.servers.elected.engine.Core().State.OnHost[h.name] != nil {
			w.power.switchOn(h)
		}
	}
}

func (w *world) settle() {
	for limit := w.steps + 100_000; w.workRound(); {
		require(w.steps < limit, "the cluster never comes to rest")
	}
}

func (w *world) workRound() (busy bool) {
	for _, s := range w.work() {
		busy = w.take(s) || busy
	}
	return busy
}

// env is what every part of one seed's world shares: its random numbers, its clock, its rules and its trace.
type env struct {
	random *rand.Rand
	now    time.Time
	// harsh allows what may rightly cost a job its run: reboots, dead shepherds and deletions. Without it, nothing may.
	harsh bool
	site
	// mended is set once the faults have ended.
	mended bool

	steps    int
	happened eventCounts
	trace    io.Writer
}

func (e *env) say(format string, args ...any) {
	if e.trace != nil {
		fmt.Fprintf(e.trace, "%4d  %s\n", e.steps, fmt.Sprintf(format, args...))
	}
}

// chance is true once in so many calls.
func (e *env) chance(in int) bool { return e.random.IntN(in) == 0 }

func pick[T any](e *env, among []T) T { return among[e.random.IntN(len(among))] }

// withOne calls do for a random one of those that fit, and reports whether there was one.
func withOne[T any](e *env, among []T, fits func(T) bool, do func(T)) bool {
	if len(among) == 0 {
		return false
	}
	for i, from := 0, e.random.IntN(len(among)); i < len(among); i++ {
		if one := among[(from+i)%len(among)]; fits(one) {
			do(one)
			return true
		}
	}
	return false
}

// violation is what a failed check panics with.
type violation string

func require(holds bool, format string, args ...any) {
	if !holds {
		panic(violation(fmt.Sprintf(format, args...)))
	}
}

func must[T any](value T, err error) T {
	require(err == nil, "%v", err)
	return value
}
