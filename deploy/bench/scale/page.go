package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"
)

// page times the status page and a scrape of a full cluster with 100,000 jobs waiting, and what they do to a user meanwhile.
func page(ctx context.Context) {
	h := newHead()
	h.start(ctx)
	defer h.remove()
	f, users, total := fill(ctx, h, scaled(100_000), max(scaled(1000), 2), max(scaled(100), 10))
	defer f.close()

	h.profile("page")
	paths := []string{"/", "/metrics", fmt.Sprint("/jobs?from=", total/2), fmt.Sprint("/jobs/", total)}
	fmt.Printf("%-24s %12s %12s\n", "", "afresh", "again")
	for _, path := range paths {
		var size int64
		fresh, again := make([]time.Duration, 3), make([]time.Duration, 3)
		for try := range fresh {
			fresh[try], size = h.fetch(path)
			again[try], _ = h.fetch(path)
			time.Sleep(time.Second + 10*fresh[try]) // until the server has forgotten what it counted
		}
		fmt.Printf("%-24s %9.1f ms %9.1f ms %6d KiB\n", path, medianOf(fresh).Seconds()*1000, medianOf(again).Seconds()*1000, size>>10)
	}

	submits := func() (usual, slowest time.Duration) {
		return median(1000, func(try int) {
			began := time.Now()
			users[0].submit(users[0].spec(try, 0))
			slowest = max(slowest, time.Since(began))
		}), slowest
	}
	usual, slowest := submits()
	defer inBackground(len(paths), func(i int) {
		h.fetch(paths[i])
		time.Sleep(100 * time.Millisecond)
	})()
	usualBeside, slowestBeside := submits()
	compare("submit: alone, beside 40 views a second", usual, usualBeside)
	compare("the slowest of 1,000", slowest, slowestBeside)
}

func (h *head) fetch(path string) (took time.Duration, size int64) {
	began := time.Now()
	response := must(http.Get("http://" + h.page + path))
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		check(fmt.Errorf("%s: %s", path, response.Status))
	}
	size = must(io.Copy(io.Discard, response.Body))
	return time.Since(began), size
}
