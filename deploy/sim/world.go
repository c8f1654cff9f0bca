package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"
)

const (
	stepsEach = 300
	slotsEach = 2
)

var (
	hostNames = []string{"node1", "node2", "node3"}
	epoch     = time.Unix(1e9, 0)
)

// world is one seed's cluster. Whatever can happen next is a step, and the seed picks among them.
type world struct {
	random *rand.Rand
	now    time.Time
	// harsh allows what may rightly cost a job its run: reboots, dead shepherds and deletions. Without it, nothing may.
	harsh bool
	// reschedules is set in some harsh worlds, where the site has set reschedule_unknown.
	reschedules bool

	disk    *disk
	servers []*server
	// elected is the one that may commit. Another may believe that it still is.
	elected *server
	hosts   []*host
	links   []*link
	// submits have not been acknowledged yet.
	submits []*submit
	witness

	steps    int
	happened tally
	trace    io.Writer
}

// A step reports whether it found anything to do.
type step struct {
	name   string
	weight int
	take   func(*world) bool
}

// work is what a cluster does by itself, and mishaps and disasters are what is done to it.
var (
	work = []step{
		{"", 40, (*world).write}, {"", 40, (*world).conclude}, {"", 60, (*world).carryUp}, {"", 60, (*world).carryDown},
		{"", 20, (*world).dial}, {"", 15, (*world).noticeAtHost}, {"", 10, (*world).noticeAtServer}, {"", 60, (*world).advanceRun},
		{"", 10, (*world).clearSpool}, {"", 12, (*world).sendSubmit}, {"", 12, (*world).startDaemon}, {"", 12, (*world).startServer},
		{"", 4, (*world).noticeDeposal},
	}
	life = []step{
		{"submits", 12, (*world).submitAny}, {"", 20, (*world).endCommand}, {"", 10, (*world).passSeconds}, {"commands", 5, (*world).commandAny},
		{"", 3, (*world).freeDisk}, {"", 4, (*world).heal},
	}
	mishaps = []step{
		{"server crashes", 3, (*world).crashServer}, {"elections", 3, (*world).elect}, {"exec daemon crashes", 4, (*world).crashDaemon},
		{"broken links", 6, (*world).breakLink}, {"repeated messages", 4, (*world).repeatMessage}, {"partitions", 2, (*world).partition},
		{"full disks", 2, (*world).fillDisk}, {"failed syncs", 2, (*world).failSync}, {"clock jumps", 2, (*world).jumpClock},
		{"paused servers", 2, (*world).pauseServers}, {"long partitions", 2, (*world).longPartition}, {"hung disks", 2, (*world).hangDisk},
		{"long waits for a disk", 4, (*world).waitForDisk}, {"abandoned submits", 6, (*world).hangUp},
	}
	disasters = []step{{"reboots", 3, (*world).reboot}, {"dead shepherds", 2, (*world).killShepherd}}
)

// broken is what a failed check panics with.
type broken string

func require(holds bool, format string, args ...any) {
	if !holds {
		panic(broken(fmt.Sprintf(format, args...)))
	}
}

func must[T any](value T, err error) T {
	require(err == nil, "%v", err)
	return value
}

func simulate(seed uint64, trace io.Writer) (happened tally, err error) {
	w := &world{random: rand.New(rand.NewPCG(seed, 0)), now: epoch, disk: defaultCluster().clone(), witness: newWitness(), happened: tally{}, trace: trace} //nolint:gosec // it must be repeatable
	defer func() {
		if fault, checked := recover(), false; fault != nil {
			if _, checked = fault.(broken); !checked {
				fault = fmt.Sprintf("%v\n%s", fault, debug.Stack())
			}
			err = fmt.Errorf("seed %d, step %d: %v", seed, w.steps, fault)
		}
	}()
	w.harsh = w.chance(2)
	if w.harsh && w.chance(2) {
		w.reschedules, w.disk = true, reschedulingCluster().clone()
	}
	for i := range 1 + 2*w.random.IntN(2) {
		w.servers = append(w.servers, &server{name: fmt.Sprint("head", i+1)})
	}
	for _, name := range hostNames {
		w.hosts = append(w.hosts, &host{world: w, name: name, boot: 1, spool: map[uint64]*spooled{}})
	}
	w.elected = w.servers[0]
	w.live(w.weather())
	w.drain()
	w.checkEnd()
	return w.happened, nil
}

// weather leaves some faults out and makes some steps slow, differently for each seed. An even mix would never starve anything.
func (w *world) weather() []step {
	faults := slices.Clone(mishaps)
	if w.harsh {
		faults = append(faults, disasters...)
	}
	steps := slices.Concat(work, life, slices.DeleteFunc(faults, func(step) bool { return w.chance(2) }))
	for i := range steps {
		steps[i].weight *= pick(w, []int{1, 4, 4, 8})
	}
	return steps
}

func (w *world) live(steps []step) {
	total := 0
	for _, s := range steps {
		total += s.weight
	}
	for w.steps < stepsEach {
		lot := w.random.IntN(total)
		w.take(steps[slices.IndexFunc(steps, func(s step) bool { lot -= s.weight; return lot < 0 })])
	}
}

func (w *world) take(s step) bool {
	if !s.take(w) {
		return false
	}
	if w.steps++; s.name != "" {
		w.happened[s.name]++
	}
	w.turn()
	w.checkSlots()
	return true
}

func (w *world) turn() {
	for _, server := range w.servers {
		server.turn()
	}
}

// drain mends everything, and lets every job end.
func (w *world) drain() {
	w.freeDisk()
	for _, h := range w.hosts {
		h.isolated = false
	}
	for round := 0; round == 0 || len(w.submits) > 0 || w.elected.engine.StoreError() != nil || w.elected.engine.Core().State.Jobs.Len() > 0; round++ {
		require(round < 200, "some jobs never end")
		w.settle()
		w.unblock()
		w.passSeconds()
		w.settle()
		for w.exit(0) {
			w.steps++
		}
		w.settle()
	}
}

func (w *world) settle() {
	for limit := w.steps + 100_000; w.workRound(); {
		require(w.steps < limit, "the cluster never comes to rest")
	}
}

func (w *world) workRound() (busy bool) {
	for _, s := range work {
		busy = w.take(s) || busy
	}
	return busy
}

func (w *world) say(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%4d  %s\n", w.steps, fmt.Sprintf(format, args...))
	}
}

// chance is true once in so many times.
func (w *world) chance(in int) bool { return w.random.IntN(in) == 0 }

func pick[T any](w *world, among []T) T { return among[w.random.IntN(len(among))] }

// some does something to one of those that suit, and reports whether there was one.
func some[T any](w *world, among []T, suits func(T) bool, do func(T)) bool {
	if len(among) == 0 {
		return false
	}
	for i, from := 0, w.random.IntN(len(among)); i < len(among); i++ {
		if one := among[(from+i)%len(among)]; suits(one) {
			do(one)
			return true
		}
	}
	return false
}
