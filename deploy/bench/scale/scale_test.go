package main

import (
	"os"
	"testing"
	"time"

	"gridiron/proto/pb"
)

// The benchmark starts its own program as the server.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == serveSubcommand {
		main()
		return
	}
	m.Run()
}

func TestFakeNodesRunEveryTaskOnce(t *testing.T) {
	const tasks = 50
	h := newHead()
	h.start(t.Context())
	defer h.remove()
	nodes := newFakeNodes(t.Context(), h, 2, slotsPerHost, true)
	defer nodes.close()
	u := newUsers(t.Context(), nodes, 1)[0]
	spec := u.spec(0, 0)
	spec.Tasks = []*pb.Range{{First: 1, Last: tasks, Step: 1}}
	job := u.submit(spec)
	for u.status(&pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SUMMARY}) > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	ended := map[uint32]bool{}
	for record, err := range h.manager.Accounting(t.Context(), &pb.AccountingRequest{Job: job}) {
		if err != nil || ended[record.Task] {
			t.Fatalf("got %v and %v", record, err)
		}
		ended[record.Task] = true
	}
	if len(ended) != tasks {
		t.Errorf("%d of %d tasks are accounted", len(ended), tasks)
	}
}
