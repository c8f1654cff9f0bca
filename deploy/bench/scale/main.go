// Scale measures the real server, over real gRPC, with exec daemons that start no process.
//
//	go run ./deploy/bench/scale backlog throughput crowd history page
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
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
