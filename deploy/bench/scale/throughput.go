package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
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
