package sched_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// twinCharging is the twin's part of usage_weight_list, fair_urgency_list and job_load_adjustments.
type twinCharging struct {
	gigabyteWeight, licenceWeight float64
	fairLicences                  bool
	// loadThreshold, unless it is 0, closes a host on which each new slot adds a load of 1 for loadDecay seconds.
	loadThreshold float64
}

const loadDecay = 450

func (t *twin) price(r twinRun) float64 {
	return float64(r.slots())*(1+t.gigabyteWeight*float64(r.memory)) + t.licenceWeight*float64(r.licences)
}

func (t *twin) urgency(j *twinJob) float64 {
	if !t.fairLicences {
		return t.leastUrgency(j)
	}
	return float64(j.licences*t.licenceUrgency) / float64(1+len(where(t.runs, func(r twinRun) bool { return r.licences > 0 })))
}

func (t *twin) leastUrgency(j *twinJob) float64 {
	if t.fairLicences {
		return 0
	}
	return float64(j.licences * t.licenceUrgency)
}

func (t *twin) overloaded(host int) bool {
	if t.loadThreshold == 0 {
		return false
	}
	load := 0
	for _, r := range t.runs {
		for _, s := range r.shares {
			if s.host == host {
				load += s.slots * max(loadDecay-(t.now-r.since), 0)
			}
		}
	}
	return float64(load)/loadDecay >= t.loadThreshold
}

func TestSitesThatWeighResourcesAndAdjustLoadAreScheduledAsByTheTwin(t *testing.T) {
	closed := 0
	for seed := range uint64(150) {
		w := newWorld(t, seed, 1+int(seed%6), 6)
		w.twin.twinCharging = twinCharging{oneOf(w, 0, 0.25, 2), oneOf(w, 0.0, 8), oneOf(w, true, false), oneOf(w, 0, 1.5, 2.5)}
		w.edit(pb.Kind_KIND_SCHEDULER, config.Global, fmt.Sprintf("usage_weight_list cpu=1,mem=%g,lic=%g", w.twin.gigabyteWeight, w.twin.licenceWeight))
		if w.twin.fairLicences {
			w.edit(pb.Kind_KIND_SCHEDULER, config.Global, "fair_urgency_list lic")
		}
		for _, queue := range queueNames {
			if w.twin.loadThreshold > 0 && w.stored[config.Key{Kind: pb.Kind_KIND_QUEUE, Name: queue}] != nil {
				w.edit(pb.Kind_KIND_SCHEDULER, config.Global, "job_load_adjustments load_avg=1")
				w.edit(pb.Kind_KIND_QUEUE, queue, fmt.Sprint("load_thresholds load_avg=", w.twin.loadThreshold))
			}
		}
		w.reconfigure()
		for range 12 {
			w.stir()
			w.comparePass()
			if w.twin.overloaded(0) {
				closed++
			}
		}
	}
	if closed == 0 {
		t.Error("no host was ever closed by its new runs")
	}
}

func TestEveryKindOfFairShareChargesWhatWasHeld(t *testing.T) {
	policies := map[string]func(*bench){
		"default": func(*bench) {},
		"share tree": func(b *bench) {
			b.set(pb.Kind_KIND_SCHEDULER, config.Global, "weight_tickets_share 1000")
			b.set(pb.Kind_KIND_SHARE_TREE, config.Global, "node Root 1\nRoot/default 1")
		},
		"maui.cfg": func(b *bench) {
			b.parameters("FSPOLICY DEDICATEDPS", "FSUSERWEIGHT 10", "QUEUETIMEWEIGHT 0")
			b.set(pb.Kind_KIND_CREDENTIAL, "USERCFG[DEFAULT]", "FSTARGET 50")
		},
	}
	for policy, turnOn := range policies {
		for weights, first := range map[string]string{"cpu=1": "alice", "cpu=1,gpu=0.5": "alice", "cpu=1,gpu=8": "bob", "cpu=1,mem=0.5": "bob", "wallclock=1": "alice"} {
			for _, ended := range []bool{false, true} {
				b := newBench(t, 8)
				b.stored = b.stored.With(config.SetGPUs(b.stored, "n1", 1))
				b.set(pb.Kind_KIND_SCHEDULER, config.Global, "usage_weight_list "+weights)
				turnOn(b)
				runs := []id.Job{b.add("alice", job("", 1, "gpu=1", "h_vmem=16G")), b.add("bob", job("smp", 2))}
				b.schedule()
				b.Now = b.Now.Add(10 * time.Hour)
				for _, run := range runs {
					if ended {
						b.Refund(id.Run(run))
						b.Remember(b.Consume(b.running[run], b.running[run].FullUse(b.Now), b.Now))
					}
				}
				next := []id.Job{b.add("alice", job("", 1)), b.add("bob", job("", 1))}
				if first == "alice" { // the one who is to go first is not the older
					b.scheduler.Backlog.Remove(next[0])
					b.add("alice", job("", 1))
				}
				if got := b.running[b.schedule()[0]].User.Name; got != first {
					t.Errorf("%s with %s, ended %t: %s goes first", policy, weights, ended, got)
				}
			}
		}
	}
}

func TestEachKindOfUsageHalvesInItsOwnTime(t *testing.T) {
	b := newBench(t, 1)
	b.set(pb.Kind_KIND_SCHEDULER, config.Global, "weight_tickets_share 1000", "halftime 4", "halflife_decay_list cpu=60:io=-1")
	b.set(pb.Kind_KIND_SHARE_TREE, config.Global, "node Root 1\nRoot/default 1")
	number := b.add("alice", job("", 1))
	b.wantStarts(number)
	b.Refund(id.Run(number))
	b.Remember(b.Consume(b.running[number], &pb.Usage{UserTime: durationpb.New(160 * time.Second), MemoryByteSeconds: 8 << 30, BlocksIn: 1 << 30}, b.Now))
	b.Now = b.Now.Add(4 * time.Hour)
	if root := b.scheduler.Priorities().ShareTree()[0]; root.CpuSeconds != 10 || root.MemoryGigabyteSeconds != 4 || root.IoGigabytes != 0 || root.Usage != 10 {
		t.Errorf("after four hours: %v", root)
	}
}

// The tickets are those that Grid Engine 8.1.9 gives the last job.
func TestThePolicyHierarchySaysWhetherOverrideTicketsJumpTheLineForOthers(t *testing.T) {
	for hierarchy, want := range map[string]string{"OFS": "1010 [3 1 2]", "OF": "1010 [3 1 2]", "NONE": "343 [1 2 3]", "FO": "343 [1 2 3]"} {
		b := newBench(t, 3)
		b.set(pb.Kind_KIND_SCHEDULER, config.Global, "weight_tickets_functional 4000", "policy_hierarchy "+hierarchy)
		b.set(pb.Kind_KIND_USER, "alice", "fshare 100")
		b.addMany("alice", 2, job("", 1))
		number := b.add("alice", &pb.JobSpec{OverrideTickets: 10})
		tickets := b.scheduler.Priorities().Waiting(number)
		if got := fmt.Sprint(math.Round(tickets.FunctionalTickets+tickets.OverrideTickets), b.schedule()); got != want {
			t.Errorf("%s: got %s, want %s", hierarchy, got, want)
		}
	}
}

func TestUnlessFunctionalTicketsComeFirstAProjectsJobsGoByAge(t *testing.T) {
	for hierarchy, first := range map[string]id.Job{"OFS": 2, "OS": 1} {
		b := newBench(t, 1)
		b.set(pb.Kind_KIND_PROJECT, "big")
		b.set(pb.Kind_KIND_USER, "bob", "fshare 1")
		b.set(pb.Kind_KIND_SHARE_TREE, config.Global, "node Root 1\nRoot/big 1")
		b.set(pb.Kind_KIND_SCHEDULER, config.Global, "weight_tickets_share 1000", "weight_tickets_functional 100", "policy_hierarchy "+hierarchy)
		b.add("alice", &pb.JobSpec{Project: "big"})
		b.add("bob", &pb.JobSpec{Project: "big"})
		b.wantStarts(first)
	}
}

func TestFairUrgencySpreadsRunsOverTheResources(t *testing.T) {
	for list, want := range map[string][]id.Job{"NONE": {1, 2, 3, 4}, "filer1,filer2": {1, 5, 2, 6}} {
		b := newBench(t, 4)
		for _, name := range []string{"filer1", "filer2"} {
			b.set(pb.Kind_KIND_RESOURCE, name, "shortcut "+name, "type BOOL", "relop ==", "requestable YES", "consumable NO", "default 0", "urgency 1000")
		}
		b.set(pb.Kind_KIND_EXEC_HOST, config.Global, "complex_values filer1=true,filer2=true")
		b.addMany("alice", 4, job("", 1, "filer1=true"))
		b.addMany("alice", 4, job("", 1, "filer2=true"))
		b.set(pb.Kind_KIND_SCHEDULER, config.Global, "fair_urgency_list "+list)
		b.wantStarts(want...)
	}
}

func TestNewRunsCloseAHostUntilTheyAgeOrEnd(t *testing.T) {
	b := newBench(t, 8)
	b.Hosts["n1"].Load = map[string]resource.Value{"np_load_avg": {Number: 1}, "num_proc": resource.Count(2)}
	b.set(pb.Kind_KIND_SCHEDULER, config.Global, "job_load_adjustments np_load_avg=0.50")
	b.set(pb.Kind_KIND_QUEUE, "all.q", "load_thresholds np_load_avg=1.75", "suspend_thresholds np_load_avg=1.5")
	b.addMany("alice", 8, job("", 1))
	b.wantStarts(1, 2, 3)
	state := b.State(b.Config.Instances[0])
	if alarms := state.LoadAlarms(); len(alarms) != 1 || !strings.Contains(alarms[0], "allowing 0.75") || state.SuspendAlarms() != nil {
		t.Errorf("the alarms are %q and %q", alarms, state.SuspendAlarms())
	}
	b.end(1)
	b.wantStarts(4)
	b.Now = b.Now.Add(225 * time.Second)
	b.wantStarts(5, 6)
}

func TestGridEnginesStockAdjustmentLetsABusyHostFillAgainAndAgain(t *testing.T) {
	b := newBench(t, 16)
	b.Hosts["n1"].Load = map[string]resource.Value{"np_load_avg": {Number: 1.1}, "num_proc": resource.Count(16)}
	b.set(pb.Kind_KIND_SCHEDULER, config.Global, "job_load_adjustments np_load_avg=0.50")
	b.set(pb.Kind_KIND_QUEUE, "all.q", "load_thresholds np_load_avg=1.75")
	for range 20 {
		b.addMany("alice", 16, job("", 1))
		started := b.schedule()
		if len(started) != 16 {
			t.Fatalf("only %d start", len(started))
		}
		b.Now = b.Now.Add(time.Second)
		for _, number := range started {
			b.end(number)
		}
	}
}

func TestTheOrderOfHostsFollowsAdjustmentsAsTheyDecay(t *testing.T) {
	b := newBench(t, 4, 4)
	b.Hosts["n1"].Load = map[string]resource.Value{"mem_free": {Number: 10 << 30}}
	b.Hosts["n2"].Load = map[string]resource.Value{"mem_free": {Number: 9 << 30}}
	b.set(pb.Kind_KIND_SCHEDULER, config.Global, "load_formula -mem_free", "job_load_adjustments mem_free=4G")
	var hosts []string
	for _, pause := range []time.Duration{0, time.Second, time.Second, time.Second, 450 * time.Second} {
		b.Now = b.Now.Add(pause)
		b.add("alice", job("", 1))
		hosts = append(hosts, b.hostsOf(b.schedule()[0]))
	}
	if !slices.Equal(hosts, []string{"n1", "n2", "n1", "n2", "n1"}) {
		t.Errorf("the jobs run on %v", hosts)
	}
}

func BenchmarkAShareTreeWithALeafForEachUser(b *testing.B) {
	for _, leaves := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(leaves), func(b *testing.B) {
			site := newBench(b, 1)
			site.set(pb.Kind_KIND_SCHEDULER, config.Global, "weight_tickets_share 1000")
			site.Config.ShareTree = &config.ShareNode{}
			for i := range leaves {
				user := fmt.Sprint("user", i)
				site.Config.ShareTree.Children = append(site.Config.ShareTree.Children, &config.ShareNode{Name: user, Shares: 1})
				site.used(user, "", time.Hour)
			}
			site.add("user0", job("", 1))
			for b.Loop() {
				site.scheduler.Priorities()
			}
		})
	}
}
