// Sim puts the server's engine and core, and the exec daemon's run table, through random faults
// on a fake clock, network and disk, and checks the promises of docs/admin/reliability.md at every step.
//
//	go run ./deploy/sim -seeds 100000
//	go run ./deploy/sim -first 4711 -seeds 1 -v     replays one, step by step
package main

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
)

func main() {
	first := flag.Uint64("first", 1, "the first seed")
	seeds := flag.Uint64("seeds", 1000, "how many seeds")
	verbose := flag.Bool("v", false, "print every step")
	flag.Parse()
	debug.SetGCPercent(2000) // worlds are small and short-lived
	var trace io.Writer
	if *verbose {
		trace = os.Stdout
	}
	total, err := simulateAll(*first, *seeds, trace)
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Printf("%d seeds, and no promise broken\n", *seeds)
	for _, event := range slices.Sorted(maps.Keys(total)) {
		fmt.Printf("%12d  %s\n", total[event], event)
	}
}

// eventCounts counts what has happened.
type eventCounts map[string]int

// simulateAll stops at the first seed that fails.
func simulateAll(first, seeds uint64, trace io.Writer) (total eventCounts, failure error) {
	var (
		taken   atomic.Uint64
		mu      sync.Mutex
		workers sync.WaitGroup
	)
	total = eventCounts{}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= seeds; n = taken.Add(1) {
				happened, err := simulate(first+n-1, trace)
				mu.Lock()
				if err != nil && failure == nil {
					failure = err
					taken.Store(seeds)
				}
				for event, count := range happened {
					total[event] += count
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return total, failure
}
