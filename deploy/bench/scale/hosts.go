package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/hostinfo"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// fakeNodes stand in for exec daemons. Each joins, has its own connection, and sends heartbeats and load as a real one does.
type fakeNodes struct {
	token trust.Token
	// instant makes every run end as soon as it arrives.
	instant bool
	load    map[string]string

	starts, breaks atomic.Int64
	// started gets, for each start, the time since the last result. It drops what nobody receives.
	started chan time.Duration

	mu         sync.Mutex
	lastResult time.Time
	// running has the link of each run's first host.
	running map[uint64]*wire.Link[*pb.Report]
	conns   []*grpc.ClientConn
}

func newFakeNodes(ctx context.Context, h *head, hosts int, slots uint32, instant bool) *fakeNodes {
	issued := must(h.manager.IssueToken(ctx, &pb.IssueTokenRequest{Lifetime: durationpb.New(time.Hour), Reusable: true}))
	f := &fakeNodes{
		token: must(trust.ParseToken(issued.Token)), instant: instant, load: must(hostinfo.NewGauge(hostinfo.Topology{}).Read()),
		started: make(chan time.Duration, 1), running: map[uint64]*wire.Link[*pb.Report]{},
	}
	inParallel(hosts, 32, func(i int) { f.link(ctx, f.join(ctx, fmt.Sprintf("node%05d", i)), slots) })
	for len(must(h.manager.GetConfig(ctx, &pb.GetConfigRequest{Kinds: []pb.Kind{pb.Kind_KIND_NODE}})).Objects) < hosts {
		time.Sleep(200 * time.Millisecond)
	}
	return f
}

func (f *fakeNodes) close() {
	for _, conn := range f.conns {
		_ = conn.Close()
	}
}

func (f *fakeNodes) join(ctx context.Context, name string) *grpc.ClientConn {
	_, key, err := ed25519.GenerateKey(nil)
	check(err)
	first := must(rpc.Dial(f.token.Addresses[0], trust.Joining(f.token)))
	defer first.Close()
	request := must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key))
	joined := must(rpc.NewNodesClient(first).Join(ctx, &pb.JoinRequest{Secret: f.token.Secret, Host: name, CertificateRequest: request}))
	certificate := &tls.Certificate{Certificate: [][]byte{joined.Certificate}, PrivateKey: key, Leaf: must(x509.ParseCertificate(joined.Certificate))}
	conn := must(rpc.Dial(f.token.Addresses[0], trust.NewIdentity(must(trust.AuthoritiesIn([][]byte{joined.Authority})), certificate).CallingServer()))
	f.mu.Lock()
	defer f.mu.Unlock()
	f.conns = append(f.conns, conn)
	return conn
}

// link connects a host, and connects it again after a break, as a real one does.
func (f *fakeNodes) link(ctx context.Context, conn *grpc.ClientConn, slots uint32) {
	health := &pb.Health{Load: f.load}
	hello := &pb.Hello{Protocol: wire.Protocol, Boot: "first", Slots: slots, Health: health}
	s := &fakeExecd{fakeNodes: f, link: wire.NewLink[*pb.Report](), period: time.Hour}
	s.reports = time.AfterFunc(s.period, func() { s.report(health) })
	go func() {
		defer s.reports.Stop()
		for s.serve(ctx, conn, hello); ctx.Err() == nil && conn.GetState() != connectivity.Shutdown; s.serve(ctx, conn, hello) {
			f.breaks.Add(1)
			time.Sleep(time.Second)
		}
	}()
}

// serve runs one link. Its Hello lists no runs, so the server sends them all again.
func (s *fakeExecd) serve(ctx context.Context, conn *grpc.ClientConn, hello *pb.Hello) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := rpc.NewNodesClient(conn).Link(ctx, grpc.WaitForReady(true))
	if err == nil {
		_ = stream.Send(&pb.Reports{Reports: []*pb.Report{{Report: &pb.Report_Hello{Hello: hello}}}}) // Recv fails if this has
		_, err = stream.Recv()
	}
	if err == nil {
		_ = s.link.Run(ctx, func(reports []*pb.Report) error { return stream.Send(&pb.Reports{Reports: reports}) }, func() error {
			orders, err := stream.Recv()
			s.handle(orders.GetOrders())
			return err
		})
	}
}

type fakeExecd struct {
	*fakeNodes
	link    *wire.Link[*pb.Report]
	reports *time.Timer
	period  time.Duration
}

func (s *fakeExecd) report(health *pb.Health) {
	s.link.Post(&pb.Report{Report: &pb.Report_Health{Health: health}})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reports.Reset(s.period)
}

// result makes the report of a run's end. It needs the lock.
func (f *fakeNodes) result(run uint64, cause pb.Cause) *pb.Report {
	f.lastResult = time.Now()
	now := timestamppb.New(f.lastResult)
	usage := &pb.Usage{UserTime: durationpb.New(time.Millisecond), SystemTime: durationpb.New(time.Millisecond), MaxRssBytes: 1 << 20, MinorFaults: 100}
	return &pb.Report{Report: &pb.Report_Result{Result: &pb.Result{Run: run, Verdict: &pb.Verdict{Cause: cause}, Started: now, Ended: now, Usage: usage}}}
}

func (s *fakeExecd) handle(orders []*pb.Order) {
	var answers []*pb.Report
	s.mu.Lock()
	for _, order := range orders {
		switch {
		case order.Settings != nil:
			s.period = order.Settings.LoadReportTime.AsDuration()
			s.reports.Reset(s.period)
		case order.Want == pb.Order_WANT_STOP:
			answers = append(answers, s.result(order.Run, pb.Cause_CAUSE_UNSPECIFIED))
		case order.Want == pb.Order_WANT_RUN:
			answers = append(answers, s.start(order)...)
		}
	}
	s.mu.Unlock()
	if answers != nil {
		s.link.Post(answers...)
	}
}

// start answers an order to run. It needs the lock. A parallel run is later ended by whichever host got it last.
func (s *fakeExecd) start(order *pb.Order) []*pb.Report {
	s.starts.Add(1)
	select {
	case s.started <- time.Since(s.lastResult):
	default:
	}
	if s.instant {
		return []*pb.Report{s.result(order.Run, pb.Cause_CAUSE_EXITED)}
	}
	s.running[order.Run] = s.link
	if len(order.Grant.Allocation.Shares) > 1 {
		return []*pb.Report{{Report: &pb.Report_Ready{Ready: order.Run}}}
	}
	return nil
}

// endAny ends a run, picked at random.
func (f *fakeNodes) endAny() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for run, link := range f.running {
		delete(f.running, run)
		link.Post(f.result(run, pb.Cause_CAUSE_EXITED))
		return
	}
}
