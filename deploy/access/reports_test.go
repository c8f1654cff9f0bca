package access

import (
	"math"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
)

// fakeNode is a node with one slot, whose link says what a test has it say.
type fakeNode struct {
	*wire.Link[*pb.Report]
	nodes  rpc.NodesClient
	orders chan *pb.Order
	broken chan error
}

func (c *cluster) fakeNode(h host, edits ...func(*pb.Hello)) *fakeNode {
	check(c.join(h, c.joinToken))
	p := &fakeNode{wire.NewLink[*pb.Report](), rpc.NewNodesClient(c.from(h)), make(chan *pb.Order, 100), make(chan error, 1)}
	hello := &pb.Hello{Protocol: wire.Protocol, Boot: "once", Address: "127.0.0.1:0", Slots: 1}
	for _, edit := range edits {
		edit(hello)
	}
	stream := must(p.nodes.Link(c.t.Context()))
	check(stream.Send(&pb.Reports{Reports: []*pb.Report{{Report: &pb.Report_Hello{Hello: hello}}}}))
	must(stream.Recv())
	go func() {
		p.broken <- p.Run(c.t.Context(), func(reports []*pb.Report) error { return stream.Send(&pb.Reports{Reports: reports}) }, func() error {
			orders, err := stream.Recv()
			for _, order := range orders.GetOrders() {
				if order.Settings == nil {
					p.orders <- order
				}
			}
			return err
		})
	}()
	return p
}

func (p *fakeNode) next() *pb.Order {
	select {
	case order := <-p.orders:
		return order
	case err := <-p.broken:
		panic(err)
	}
}

// say returns once the server has heard the reports, with the orders that have come by then.
func (p *fakeNode) say(reports ...*pb.Report) (orders []*pb.Order) {
	const nobodys = math.MaxUint64
	p.Post(append(reports, result(nobodys))...)
	for order := p.next(); order.Run != nobodys; order = p.next() {
		orders = append(orders, order)
	}
	return orders
}

func result(run uint64, outputs ...*pb.Output) *pb.Report {
	return &pb.Report{Report: &pb.Report_Result{Result: &pb.Result{
		Run: run, Started: timestamppb.Now(), Ended: timestamppb.Now(), Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED}, Outputs: outputs,
	}}}
}

// In each of these the rightful host then says the same, to show that it would have had an effect.

func TestANodeCannotEndAnothersRun(t *testing.T) {
	c := newCluster(t)
	rightful := c.fakeNode(first)
	job := c.submit(&pb.JobSpec{Hard: on(first)})
	run := rightful.next().Run
	meddler := c.fakeNode(bystander, func(hello *pb.Hello) { hello.Runs = []uint64{run} })

	for _, order := range meddler.say(result(run)) {
		if order.Want != pb.Order_WANT_FORGET {
			t.Errorf("it is told %v", order)
		}
	}
	if orders := rightful.say(); orders != nil || c.run(job) == nil || c.run(job).Stopping {
		t.Errorf("the run is %v, and its host is told %v", c.run(job), orders)
	}
	rightful.say(result(run))
	if c.run(job) != nil {
		t.Error("its own host cannot end it")
	}
}

func TestANodeCannotSayThatAnothersPartIsReady(t *testing.T) {
	c := newCluster(t)
	leading, rightful, meddler := c.fakeNode(first), c.fakeNode(second), c.fakeNode(bystander)
	c.submit(across(first, second))
	ready := &pb.Report{Report: &pb.Report_Ready{Ready: rightful.next().Run}}

	meddler.say(ready)
	if orders := leading.say(); orders != nil {
		t.Errorf("the first host is told %v", orders)
	}
	rightful.say(ready)
	if orders := leading.say(); len(orders) != 1 || orders[0].Want != pb.Order_WANT_RUN {
		t.Errorf("once all are ready, the first host is told %v", orders)
	}
}

func TestANodeCannotReportTheUsageOfAnothersRun(t *testing.T) {
	c := newCluster(t)
	rightful, meddler := c.fakeNode(first), c.fakeNode(bystander)
	job := c.submit(&pb.JobSpec{Hard: on(first)})
	run := rightful.next().Run
	health := &pb.Report{Report: &pb.Report_Health{Health: &pb.Health{
		Usage: map[uint64]*pb.Usage{run: {MemoryBytes: 77}}, Pids: map[uint64]uint32{run: 7}, Runs: map[uint64]*pb.RunHealth{run: {Ranks: 7}},
	}}}

	meddler.say(health)
	if seen := c.run(job); seen.Usage != nil || seen.Pid != 0 || seen.Health != nil {
		t.Errorf("the run is %v", seen)
	}
	rightful.say(health)
	if seen := c.run(job); seen.Usage.GetMemoryBytes() != 77 || seen.Pid != 7 || len(seen.Health) != 1 {
		t.Errorf("after its own host's report, the run is %v", seen)
	}
}

func TestANodeCannotTouchAnothersDelivery(t *testing.T) {
	c := newCluster(t)
	rightful := c.fakeNode(first)
	c.submit(&pb.JobSpec{Hard: on(first)})
	run := rightful.next().Run
	rightful.say(result(run, &pb.Output{Kind: pb.Output_KIND_STANDARD_OUTPUT, Host: string(head), Path: []byte("out"), Problem: "no room"}))
	deliveries := func() []*pb.Delivery { return c.status(&pb.StatusRequest{Deliveries: true}).Deliveries }
	kept := deliveries()
	arrived := &pb.Report{Report: &pb.Report_Delivery{Delivery: &pb.Delivery{Run: run, Source: string(bystander)}}}

	meddler := c.fakeNode(bystander, func(hello *pb.Hello) { hello.Deliveries = []uint64{run} })
	meddler.say(arrived)
	if now := deliveries(); len(now) != 1 || !proto.Equal(now[0], kept[0]) {
		t.Errorf("the deliveries are %v, and were %v", now, kept)
	}
	_, err := meddler.nodes.Route(t.Context(), &pb.RouteRequest{Run: run, Host: string(head)})
	wantError(t, err, "has no files of run")
	rightful.say(arrived)
	if deliveries() != nil {
		t.Error("its keeper cannot say that it has arrived")
	}
}

func TestANodeCannotFetchAnothersScriptUnderItsOwnRun(t *testing.T) {
	c := newCluster(t)
	node := c.fakeNode(first)
	secret := submission(&pb.JobSpec{}, pb.Hold_HOLD_USER)
	secret.Script = []byte("password=secret")
	must(c.commands.Submit(c.by(other), secret))
	c.submit(&pb.JobSpec{})
	run := node.next().Run

	_, err := node.nodes.Fetch(t.Context(), &pb.FetchRequest{Run: run, Digest: digest(string(secret.Script))})
	wantError(t, err, "has no such run")
	if own := must(node.nodes.Fetch(t.Context(), &pb.FetchRequest{Run: run, Digest: digest(script)})); string(own.Content) != script {
		t.Errorf("its own is %q", own.Content)
	}
}

func TestANodeCannotPassForRootByNameUnderAnotherUID(t *testing.T) {
	c := newCluster(t)
	check(c.join(first, c.joinToken))
	c.set(pb.Kind_KIND_SERVER, "global", "query_other_jobs", "False")
	job := must(c.commands.Submit(c.by(root), submission(&pb.JobSpec{}))).Job
	commands, impostor := rpc.NewClusterClient(c.from(first)), c.by(user(root.Name, other.Uid))

	for _, page := range all(commands.Status(impostor, &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SCRIPT, AllUsers: true})) {
		if len(page.Jobs) > 0 {
			t.Errorf("it is shown job %d", job)
		}
	}
	_, err := commands.Submit(impostor, submission(&pb.JobSpec{}))
	wantError(t, err, "submit only from admin hosts")
}

func TestANodeOfAbsurdSizeDoesNotStopTheServer(t *testing.T) {
	c := newCluster(t)
	node := c.fakeNode(first, func(hello *pb.Hello) {
		hello.Slots = math.MaxUint32
		hello.Health = &pb.Health{ScratchBytes: proto.Uint64(math.MaxUint64), Gpus: &pb.Gpus{Found: []*pb.Gpu{{Number: math.MaxUint32}}}}
	})
	job := c.submit(&pb.JobSpec{})
	node.say(&pb.Report{}, &pb.Report{Report: &pb.Report_Result{Result: &pb.Result{Run: node.next().Run}}})
	if c.run(job) != nil {
		t.Error("an empty result has not ended the run")
	}
}
