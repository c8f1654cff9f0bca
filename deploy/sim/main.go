// Sim puts the server's engine and core, and the exec daemon's run table, through random faults
// on a fake clock, network and disk, and checks the promises of docs/admin/reliability.md at every step.
//
//	go run ./deploy/sim -seeds 100000
//	go run ./deploy/sim -first 4711 -seeds 1 -v     replays one, step by step
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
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
	var mu sync.Mutex
	total = eventCounts{}
	workers, failed := errgroup.WithContext(context.Background())
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for seed := first; seed < first+seeds && failed.Err() == nil; seed++ {
		workers.Go(func() error {
			happened, err := simulate(seed, trace)
			mu.Lock()
			defer mu.Unlock()
			for event, count := range happened {
				total[event] += count
			}
			return err
		})
	}
	return total, workers.Wait()
}
