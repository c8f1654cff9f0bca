package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/credentials/insecure"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
)

// throughput times an array from its submission until its last task is in the accounting file.
func throughput(ctx context.Context) {
	tasks := scaled(500_000)
	h := newHead()
	h.start(ctx)
	defer h.remove()
	f := newFakeNodes(ctx, h, 64, 64, true)
	defer f.close()
	u := newUsers(ctx, f, 1)[0]
	spec := u.spec(0, 0)
	spec.Tasks = []*pb.Range{{First: 1, Last: uint32(tasks), Step: 1}}

	h.profile("throughput")
	began := time.Now()
	u.submit(spec)
	file := must(os.Open(filepath.Join(h.dir, "accounting")))
	defer file.Close()
	for lines, buffer := -strings.Count(accounting.Header, "\n"), make([]byte, 1<<20); lines < tasks; check(ctx.Err()) {
		n, _ := file.Read(buffer) // at the end of the file, wait for the server to add more
		lines += bytes.Count(buffer[:n], []byte("\n"))
		if n == 0 {
			time.Sleep(20 * time.Millisecond)
		}
	}
	fmt.Printf("%.0f array tasks a second, over %d tasks on 64 hosts of 64 slots\n", float64(tasks)/time.Since(began).Seconds(), f.starts.Load())
}

// crowd measures what a huge array, many waiting commands and one user's flood do to everybody else.
func crowd(ctx context.Context) {
	h := newHead()
	h.start(ctx)
	defer h.remove()
	f := newFakeNodes(ctx, h, 4, slotsPerHost, false)
	defer f.close()
	users := newUsers(ctx, f, 2)
	quiet, flooder := users[0], users[1]
	submits := func(tasks uint32) time.Duration {
		return median(300, func(try int) {
			spec := quiet.spec(try, 0)
			if tasks > 0 {
				spec.Tasks = []*pb.Range{{First: 1, Last: tasks, Step: 1}}
			}
			quiet.detail(quiet.submit(spec, pb.Hold_HOLD_USER))
		})
	}
	submits(0) // the first take longer
	alone := submits(0)
	before, _ := h.memory()
	compare("submit and details: a job, ten million tasks", alone, submits(10_000_000))
	after, _ := h.memory()
	fmt.Printf("300 such arrays took the server from %d to %d MiB\n", before, after)

	waiters, leave := context.WithCancel(ctx)
	inParallel(scaled(10_000), 32, func(i int) {
		conn := must(rpc.Dial("unix:"+h.socket(), insecure.NewCredentials()))
		context.AfterFunc(waiters, func() { _ = conn.Close() })
		must(rpc.NewClusterClient(conn).Watch(waiters, &pb.WatchRequest{Job: flooder.submit(flooder.spec(i, 0), pb.Hold_HOLD_USER)}))
	})
	compare("the same: alone, beside 10,000 that wait", alone, submits(0))
	after, _ = h.memory()
	fmt.Printf("with them the server has %d MiB\n", after)
	leave()

	var answered atomic.Int64
	defer inBackground(500, func(i int) {
		if i%100 == 0 {
			flooder.status(&pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SUMMARY})
		} else {
			flooder.submit(flooder.spec(i, 0), pb.Hold_HOLD_USER)
		}
		answered.Add(1)
	})()
	h.profile("flood")
	began := time.Now()
	compare("the same: alone, beside 500 requests at once", alone, submits(0))
	fmt.Printf("the flood had %.0f answers a second\n", float64(answered.Load())/time.Since(began).Seconds())
}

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

	usual, slowest := users[0].timeSubmits()
	defer inBackground(len(paths), func(i int) {
		h.fetch(paths[i])
		time.Sleep(100 * time.Millisecond)
	})()
	usualBeside, slowestBeside := users[0].timeSubmits()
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
