// Scale measures the real server, over real gRPC, with exec daemons that start no process.
//
//	go run ./deploy/bench/scale backlog throughput crowd history page
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
)

var (
	fraction = flag.Float64("size", 1, "the part of the full size to run at")
	folder   = flag.String("dir", os.TempDir(), "where the server's state goes; that disk decides what a commit costs")
	profiles = flag.String("profile", "", "a folder for profiles of the server, one for each measured stretch")
)

var scenarios = map[string]func(context.Context){
	"backlog": backlog, "throughput": throughput, "crowd": crowd, "history": history, "page": page,
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	switch flag.Arg(0) {
	case serveSubcommand:
		check(serve(ctx, flag.Arg(1), flag.Arg(2), flag.Arg(3)))
		return
	case timeSubcommand:
		timeCommand(flag.Arg(1), flag.Arg(2), flag.Args()[3:])
		return
	}
	if flag.NArg() == 0 || slices.ContainsFunc(flag.Args(), func(name string) bool { return scenarios[name] == nil }) {
		check(errors.New("name any of these: " + strings.Join(slices.Sorted(maps.Keys(scenarios)), " ")))
	}
	// Real exec daemons would be on other machines, so this process's garbage collector should take little from the server's cores.
	debug.SetGCPercent(300)
	for _, name := range flag.Args() {
		fmt.Printf("== %s\n", name)
		scenarios[name](ctx)
	}
}

// check ends the benchmark at an error. The server dies with its parent.
func check(err error) {
	if err != nil {
		log.Fatal("scale: ", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func scaled(full int) int { return max(1, int(float64(full)**fraction)) }

// median times something often enough, with pauses so that the tries fall at all moments of the server's second.
func median(tries int, do func(try int)) time.Duration {
	times := make([]time.Duration, tries)
	for try := range times {
		time.Sleep(7 * time.Millisecond)
		start := time.Now()
		do(try)
		times[try] = time.Since(start)
	}
	return medianOf(times)
}

func medianOf(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

func compare(what string, small, large time.Duration) {
	fmt.Printf("%-44s %9.2f ms %9.2f ms %6.2f x\n", what, small.Seconds()*1000, large.Seconds()*1000, float64(large)/float64(small))
}

// inParallel calls do for each number below count.
func inParallel(count, workers int, do func(int)) {
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			for i := worker; i < count; i += workers {
				do(i)
			}
		})
	}
	running.Wait()
}

// inBackground has so many workers call do over and over, until stop is called.
func inBackground(workers int, do func(worker int)) (stop func()) {
	var running sync.WaitGroup
	var stopped atomic.Bool
	for worker := range workers {
		running.Go(func() {
			for !stopped.Load() {
				do(worker)
			}
		})
	}
	return func() { stopped.Store(true); running.Wait() }
}

// user calls through a login host, which names them to the server.
type user struct {
	ctx         context.Context
	cluster     rpc.ClusterClient
	name        string
	environment *pb.Environment
}

func newUsers(ctx context.Context, f *fakeNodes, count int) (users []*user) {
	cluster := rpc.NewClusterClient(f.join(ctx, "login"))
	for i := range count {
		u := &user{cluster: cluster, name: fmt.Sprintf("user%04d", i), environment: &pb.Environment{}}
		u.ctx = must(trust.OnBehalfOf(ctx, &pb.User{Name: u.name, Uid: uint32(10_000 + i), Group: "users", Gid: 100, Groups: []string{"users"}}))
		for n := range 40 { // 4 KB, as -V gives
			u.environment.Exported = append(u.environment.Exported, &pb.Variable{Name: fmt.Appendf(nil, "VARIABLE_%02d", n), Value: []byte(strings.Repeat(u.name, 11))})
		}
		users = append(users, u)
	}
	return users
}

// spec gives a job with a name and an argument of its own. Of each ten requests, one is for four slots on a host and one for twelve anywhere.
func (u *user) spec(serial, request int) *pb.JobSpec {
	home := []byte("/home/" + u.name + "/project")
	spec := &pb.JobSpec{
		Name: fmt.Appendf(nil, "sample_%d", serial), Origin: home, Files: &pb.Files{Directory: home, Merge: true}, Account: "sge", ExitStatusSteers: true,
		Command: &pb.Command{Kind: pb.Command_KIND_SCRIPT, Path: []byte("analyse.sh"), Arguments: [][]byte{fmt.Appendf(nil, "data/%d.in", serial)}},
		Hard:    &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "h_rt", Value: fmt.Sprint(3600 + 60*request)}, {Name: "h_vmem", Value: fmt.Sprint(1+request%4, "G")}}},
	}
	switch request % 10 {
	case 4:
		spec.Parallelism = &pb.Parallelism{Environment: "smp", Slots: []*pb.Range{{First: 4, Last: 4, Step: 1}}}
	case 9:
		spec.Parallelism = &pb.Parallelism{Environment: "mpi", Slots: []*pb.Range{{First: 12, Last: 12, Step: 1}}}
	}
	return spec
}

var script = []byte("#!/bin/sh\n./analyse \"$1\"\n")

func (u *user) submit(spec *pb.JobSpec, holds ...pb.Hold) uint64 {
	request := &pb.SubmitRequest{RequestId: make([]byte, 16), Spec: spec, Script: script, Environment: u.environment, Holds: holds}
	rand.Read(request.RequestId)
	return must(u.cluster.Submit(u.ctx, request)).Job
}

// timeSubmits gives the median and the longest time of 1,000 submits.
func (u *user) timeSubmits(holds ...pb.Hold) (usual, slowest time.Duration) {
	usual = median(1000, func(try int) {
		began := time.Now()
		u.submit(u.spec(try, 0), holds...)
		slowest = max(slowest, time.Since(began))
	})
	return usual, slowest
}

// status gives the number of jobs in the answer.
func (u *user) status(request *pb.StatusRequest) (jobs int) {
	stream := must(u.cluster.Status(u.ctx, request))
	for page, err := stream.Recv(); !errors.Is(err, io.EOF); page, err = stream.Recv() {
		check(err)
		jobs += len(page.Jobs)
	}
	return jobs
}

// detail asks what qstat -j does.
func (u *user) detail(job uint64) {
	if u.status(&pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_FULL, Advice: true, Jobs: [][]byte{fmt.Append(nil, job)}}) != 1 {
		check(fmt.Errorf("job %d is missing", job))
	}
}
