package sched_test

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

type failer interface{ Fatalf(string, ...any) }

// bench is a cluster and a backlog, with jobs of one task each.
type bench struct {
	*sched.Cluster
	t         failer
	stored    config.Objects
	scheduler *sched.Scheduler
	last      id.Job
	// running has what each job holds. A job's run has the job's number.
	running map[id.Job]sched.Holding
	added   map[id.Job]sched.WaitingJob
}

// newBench has hosts n1, n2 and so on, with so many slots in all.q.
func newBench(t failer, slots ...int) *bench {
	b := &bench{
		Cluster: sched.NewCluster(nil), t: t, stored: config.Objects{}.With(config.Initial("head", "root")),
		running: map[id.Job]sched.Holding{}, added: map[id.Job]sched.WaitingJob{},
	}
	b.Now, b.scheduler = time.Unix(1e9, 0), sched.New(b.Cluster, sched.FairShare)
	for i, n := range slots {
		host := fmt.Sprint("n", i+1)
		b.stored = b.stored.With(config.AddHost(b.stored, host, n))
		b.Hosts[host] = &sched.Condition{Connected: true}
	}
	b.set(pb.Kind_KIND_QUEUE, "all.q")
	return b
}

// set changes or makes an object. Each setting is "NAME VALUE".
func (b *bench) set(kind pb.Kind, name string, settings ...string) {
	old := b.stored[config.Key{Kind: kind, Name: name}]
	object := &pb.Object{Kind: kind, Name: name}
	proto.Merge(object, old)
	for _, line := range settings {
		key, value, _ := strings.Cut(line, " ")
		object.Settings = append(slices.DeleteFunc(object.Settings, func(s *pb.Setting) bool { return s.Name == key }), &pb.Setting{Name: key, Value: value})
	}
	changes, revised, _, err := config.Validate(b.stored, []*pb.Change{{Old: old, New: object}})
	if err != nil {
		b.t.Fatalf("%s %v: %v", name, settings, err)
	}
	b.stored = b.stored.With(changes)
	b.SetConfig(revised)
}

// edit is set without compiling, which is slow for a large site.
func (b *bench) edit(kind pb.Kind, name string, settings ...string) {
	key := config.Key{Kind: kind, Name: name}
	object := proto.CloneOf(cmp.Or(b.stored[key], config.Template(key)))
	for _, line := range settings {
		attribute, value, _ := strings.Cut(line, " ")
		config.Set(object, attribute, value)
	}
	b.stored[key] = object
}

func (b *bench) compile() *config.Cluster {
	compiled, err := config.Compile(b.stored)
	if err != nil {
		b.t.Fatalf("%v", err)
	}
	return compiled
}

func (b *bench) query(user string, spec *pb.JobSpec) *sched.Query {
	request, err := sched.NewRequest(b.Config, &pb.User{Name: user}, spec)
	if err != nil {
		b.t.Fatalf("%v", err)
	}
	return b.Query(request)
}

// job makes a spec. Each resource is "NAME=VALUE".
func job(environment string, slots uint32, resources ...string) *pb.JobSpec {
	spec := &pb.JobSpec{Hard: &pb.ResourceRequest{}}
	if environment != "" {
		spec.Parallelism = &pb.Parallelism{Environment: environment, Slots: []*pb.Range{{First: slots, Last: slots, Step: 1}}}
	}
	for _, item := range resources {
		name, value, _ := strings.Cut(item, "=")
		spec.Hard.Resources = append(spec.Hard.Resources, &pb.Resource{Name: name, Value: value})
	}
	return spec
}

func (b *bench) add(user string, spec *pb.JobSpec) id.Job {
	b.last++
	b.added[b.last] = sched.WaitingJob{User: &pb.User{Name: user}, Spec: spec, Submitted: b.Now, Tasks: 1}
	b.scheduler.Backlog.Add(b.last, &pb.User{Name: user}, spec, b.Now)
	return b.last
}

func (b *bench) schedule() []id.Job { return b.start(b.scheduler.Schedule()) }

func (b *bench) start(pass iter.Seq[sched.Holding]) (started []id.Job) {
	for start := range pass {
		b.Charge(id.Run(start.Job), start)
		b.scheduler.Backlog.Remove(start.Job)
		b.running[start.Job] = start
		started = append(started, start.Job)
	}
	return started
}

func (b *bench) end(job id.Job) {
	b.Refund(id.Run(job))
	b.Remember(b.Consume(b.running[job], nil, b.Now))
	delete(b.running, job)
}

func (b *bench) wantStarts(want ...id.Job) {
	if got := b.schedule(); !slices.Equal(got, want) {
		b.t.Fatalf("jobs %v started, want %v", got, want)
	}
}

func TestNoQueueHostOrEnvironmentEverGivesMoreThanItHas(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		small := rapid.IntRange(1, 5)
		first, second, hostCap, poolCap := rapid.SliceOfN(small, 3, 3).Draw(t, "all.q"), small.Draw(t, "b.q"), small.Draw(t, "n1"), 3*small.Draw(t, "mpi")
		b := newBench(t, first...)
		b.set(pb.Kind_KIND_PARALLEL_ENVIRONMENT, "mpi", fmt.Sprint("slots ", poolCap),
			"allocation_rule "+rapid.SampledFrom([]string{"$fill_up", "$round_robin", "$pe_slots", "2"}).Draw(t, "rule"))
		b.set(pb.Kind_KIND_QUEUE, "b.q", "hostlist n1 n2", "pe_list mpi", fmt.Sprint("slots ", second))
		b.set(pb.Kind_KIND_RESOURCE, "h_vmem", "consumable YES", "default 1G")
		b.set(pb.Kind_KIND_EXEC_HOST, "n1", fmt.Sprint("complex_values h_vmem=9G,slots=", hostCap))
		b.set(pb.Kind_KIND_EXEC_HOST, "global", "complex_values h_vmem=30G")
		capacity := map[string]int{
			"all.q@n1": first[0], "all.q@n2": first[1], "all.q@n3": first[2], "b.q@n1": second, "b.q@n2": second,
			"n1": hostCap, "n2": 99, "n3": 99, "mpi": poolCap, "": 99, "memory n1": 9, "memory n2": 99, "memory n3": 99, "memory": 30,
		}

		type request struct {
			slots, gigabytes int
			master           string
		}
		requests := map[id.Job]request{}
		for range 12 {
			w := request{rapid.IntRange(1, 8).Draw(t, "slots"), rapid.IntRange(1, 3).Draw(t, "memory"), rapid.SampledFrom([]string{"", "", "b.q"}).Draw(t, "master")}
			spec := job("mpi", uint32(w.slots), fmt.Sprintf("h_vmem=%dG", w.gigabytes))
			if w.master != "" {
				spec.MasterQueues, spec.Hard.Queues = []string{w.master}, []string{"all.q"}
			}
			requests[b.add("alice", spec)] = w
			if victim := id.Job(rapid.IntRange(1, 12).Draw(t, "ends")); b.running[victim].User != nil {
				b.end(victim)
			}
			b.schedule()

			used := map[string]int{}
			for number, holding := range b.running {
				w, allocation := requests[number], holding.Allocation
				if sched.Slots(allocation) != w.slots || w.master != "" && (allocation.Shares[0].Queue != w.master || allocation.Shares[0].Slots != 1) {
					t.Fatalf("%+v got %v", w, allocation)
				}
				for _, s := range allocation.Shares {
					for _, at := range []string{s.Queue + "@" + s.Host, s.Host, allocation.ParallelEnvironment} {
						used[at] += int(s.Slots)
					}
					used["memory"] += int(s.Slots) * w.gigabytes
					used["memory "+s.Host] += int(s.Slots) * w.gigabytes
				}
			}
			for at, n := range used {
				if n > capacity[at] {
					t.Fatalf("%s gives %d of its %d", at, n, capacity[at])
				}
			}
		}
	})
}

func TestAQueuesLimitIsForEachJobButItsCapacityIsShared(t *testing.T) {
	b := newBench(t, 8)
	b.set(pb.Kind_KIND_RESOURCE, "h_vmem", "consumable YES", "default 1G")
	b.set(pb.Kind_KIND_QUEUE, "all.q", "h_vmem 1G", "complex_values h_vmem=3G")
	for range 4 {
		b.add("alice", job("", 1))
	}
	b.wantStarts(1, 2, 3)
}

func TestOnlyWhatEndsInTimeOrFitsBesideItPassesAWideJob(t *testing.T) {
	b := newBench(t, 4)
	b.add("alice", job("mpi", 1, "h_rt=100"))
	b.add("alice", job("mpi", 1, "h_rt=999"))
	b.wantStarts(1, 2)
	wide := b.add("alice", job("mpi", 3))
	b.add("alice", job("", 1))
	b.add("alice", job("", 1, "h_rt=101"))
	short := b.add("alice", job("", 1, "h_rt=100"))
	b.wantStarts(short)
	b.end(1)
	b.end(short)
	b.wantStarts(wide)
}

func TestAJobThatEndsInTimeLeavesItsSlotToOneThatFitsBesideTheReservation(t *testing.T) {
	b := newBench(t, 5)
	b.wantStarts(b.add("alice", job("mpi", 3, "h_rt=100")))
	b.add("alice", job("mpi", 4))
	b.wantStarts(b.add("alice", job("", 1, "h_rt=100")), b.add("alice", job("", 1, "h_rt=999")))
}

func TestAJobThatCanNeverRunHoldsNobodyUpAndSaysWhy(t *testing.T) {
	b := newBench(t, 4, 4)
	spec := job("smp", 5)
	b.add("alice", spec)
	b.wantStarts(b.add("alice", job("", 1)))
	request, err := sched.NewRequest(b.Config, &pb.User{Name: "alice"}, spec)
	if err != nil {
		t.Fatal(err)
	}
	if never := b.Query(request).Never(); len(never) != 1 || !strings.Contains(never[0].Reason, "at most 4 on one") {
		t.Errorf("got %v", never)
	}
}

func TestUsersTakeTurns(t *testing.T) {
	b := newBench(t, 4)
	for _, user := range []string{"alice", "alice", "alice", "alice", "bob", "bob"} {
		b.add(user, job("", 1))
	}
	b.wantStarts(1, 5, 2, 6)
}
