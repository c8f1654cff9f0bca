package main

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/client/remote"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

const slotsPerHost = 8

type latencies struct{ submit, qstat, detail, start time.Duration }

// backlog compares a full cluster that has a million jobs waiting with one of a hundredth the size.
func backlog(ctx context.Context) {
	built := buildCommands()
	defer built.remove()
	// The large one takes minutes to fill, so it goes first: a machine's speed may drift between the two.
	large, small := measureBacklog(ctx, built, 1), measureBacklog(ctx, built, 100)
	compare("submit", small.submit, large.submit)
	compare("qstat -j", small.qstat, large.qstat)
	compare("its call alone", small.detail, large.detail)
	compare("from a freed slot to the next start", small.start, large.start)
}

// configure changes one attribute.
func configure(ctx context.Context, h *head, key config.Key, attribute, value string) {
	old := must(remote.ReadConfig(ctx, h.manager, key.Kind)).Config[key]
	changed := proto.CloneOf(old)
	config.Set(changed, attribute, value)
	must(h.manager.Configure(ctx, &pb.ConfigureRequest{Changes: []*pb.Change{{Old: old, New: changed}}}))
}

// fill gives a cluster its hosts, and so many jobs beyond one for each slot.
func fill(ctx context.Context, h *head, jobs, hosts, kinds int) (f *fakeNodes, users []*user, total int) {
	configure(ctx, h, config.Key{Kind: pb.Kind_KIND_RESOURCE, Name: "h_vmem"}, "consumable", "YES")
	configure(ctx, h, config.Key{Kind: pb.Kind_KIND_QUEUE, Name: "all.q"}, "complex_values", "h_vmem=32G")
	for _, environment := range []string{"mpi", "smp"} {
		configure(ctx, h, config.Key{Kind: pb.Kind_KIND_PARALLEL_ENVIRONMENT, Name: environment}, config.Slots, "999999")
	}
	began := time.Now()
	f = newFakeNodes(ctx, h, hosts, slotsPerHost, false)
	users = newUsers(ctx, f, kinds)
	fmt.Printf("%d hosts joined in %.0f s\n", hosts, time.Since(began).Seconds())

	// Every user makes every request. The cluster takes fewer jobs than it has slots.
	began, total = time.Now(), jobs+hosts*slotsPerHost
	time.AfterFunc(20*time.Second, func() { h.profile(fmt.Sprint("submitting", hosts)) })
	inParallel(total, 250, func(i int) {
		u := users[i%kinds]
		u.submit(u.spec(i, (i/kinds+i)%kinds))
	})
	fmt.Printf("%d jobs of %d users with %d requests submitted in %.0f s\n", total, kinds, kinds, time.Since(began).Seconds())
	return f, users, total
}

func measureBacklog(ctx context.Context, built commands, divisor int) (l latencies) {
	hosts, kinds := max(scaled(10_000)/divisor, 2), max(scaled(1000)/divisor, 10)
	h := newHead()
	h.start(ctx)
	defer h.remove()
	f, users, total := fill(ctx, h, scaled(1_000_000)/divisor, hosts, kinds)
	defer f.close()

	h.profile(fmt.Sprint("submit", hosts))
	l.submit = median(1000, func(try int) { users[try%kinds].submit(users[try%kinds].spec(try, try%kinds)) })
	h.profile(fmt.Sprint("detail", hosts))
	waiting := func(try int) uint64 { return uint64(total - try%(total/2)) }
	l.detail = median(2500, func(try int) { users[try%kinds].detail(waiting(try)) })
	l.qstat = built.timeQuery(h, "qstat", 1000, waiting)
	h.profile(fmt.Sprint("start", hosts))
	l.start = f.timeToNextStart(200)
	_, peak := h.memory()
	fmt.Printf("%d links broke on the way\n", f.breaks.Load())
	f.close()
	h.kill()
	fmt.Printf("the server's memory reached %d MiB, and it restarts in %.2f s\n", peak, h.start(ctx).Seconds())
	return l
}

// timeToNextStart gives the median time from a run's result to the next start. It leaves out the ends whose slots are kept for a wider job.
func (f *fakeNodes) timeToNextStart(tries int) time.Duration {
	var times []time.Duration
	for range tries {
		time.Sleep(20 * time.Millisecond)
		select {
		case <-f.started:
		default:
		}
		f.endAny()
		select {
		case took := <-f.started:
			times = append(times, took)
		case <-time.After(time.Second / 2):
		}
	}
	fmt.Printf("%d of %d endings let a job start\n", len(times), tries)
	if times == nil {
		return 0
	}
	return medianOf(times)
}
