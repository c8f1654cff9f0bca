package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/credentials/insecure"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
)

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
