package grpcserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// daemon answers a submit at once, a watch never, and a listing or a log without end.
type daemon struct {
	rpc.UnimplementedClusterServer
	*Limiter
	t      *testing.T
	socket string
}

func (*daemon) Submit(_ context.Context, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	return &pb.SubmitResponse{Job: uint64(len(request.Script))}, nil
}

func (*daemon) GetConfig(context.Context, *pb.GetConfigRequest) (*pb.GetConfigResponse, error) {
	return &pb.GetConfigResponse{Objects: []*pb.Object{{Name: strings.Repeat("x", 2*mib)}}}, nil
}

func (*daemon) Watch(_ *pb.WatchRequest, stream rpc.Cluster_WatchServer) error {
	err := stream.Send(&pb.WatchResponse{})
	<-stream.Context().Done()
	return err
}

func (*daemon) Status(_ *pb.StatusRequest, stream rpc.Cluster_StatusServer) (err error) {
	for err == nil {
		err = stream.Send(&pb.StatusResponse{User: strings.Repeat("x", 256<<10)})
	}
	return err
}

// start also checks that all is given back once the test's callers have gone.
func start(t *testing.T, adjust func(*Limiter)) *daemon {
	d := &daemon{Limiter: NewLimiter("the test", slog.New(slog.DiscardHandler)), t: t, socket: filepath.Join(t.TempDir(), "s")}
	d.connections = &pool{name: "max_connections", each: 100, total: unlimited}
	adjust(d.Limiter)
	server, socket := d.LocalServer(trust.PeerCredentials(lookUpUser)), must(net.Listen("unix", d.socket))
	rpc.RegisterClusterServer(server, d)
	ctx, stop := context.WithCancel(context.Background())
	go func() { _ = server.Serve(ctx, socket) }()
	t.Cleanup(func() {
		defer stop()
		for _, p := range []*pool{d.connections, d.calls, d.listings, d.requests, d.decoded, d.answers} {
			d.awaitUse(p, 0)
		}
	})
	return d
}

func (d *daemon) awaitUse(p *pool, amount int64) {
	d.t.Helper()
	used := func() int64 {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.used
	}
	for deadline := time.Now().Add(time.Minute); used() != amount; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			d.t.Fatalf("%s: %d are used, want %d", p.name, used(), amount)
		}
	}
}

func (d *daemon) dial() *grpc.ClientConn {
	conn := must(rpc.Dial("localhost", insecure.NewCredentials(), grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
		return net.Dial("unix", d.socket)
	})))
	d.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func watch(ctx context.Context, conn *grpc.ClientConn) error {
	stream, err := rpc.NewClusterClient(conn).Watch(ctx, &pb.WatchRequest{})
	if err == nil {
		_, err = stream.Recv()
	}
	return err
}

func wantLimit(t *testing.T, err error, name string) {
	t.Helper()
	if wire.KindOf(err) != pb.Problem_KIND_LIMIT || !strings.Contains(err.Error(), name) {
		t.Errorf("got %v, want a refusal that names %s", err, name)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAConnectionPastTheLimitIsToldSoUntilThereIsRoom(t *testing.T) {
	d := start(t, func(l *Limiter) { l.connections.each = 1 })
	first, second := d.dial(), d.dial()
	if err := watch(t.Context(), first); err != nil {
		t.Fatal(err)
	}
	wantLimit(t, watch(t.Context(), second), "max_connections")
	_ = first.Close()
	d.awaitUse(d.connections, 0)
	if err := watch(t.Context(), second); err != nil {
		t.Error(err)
	}
}

func TestCallsAreCountedAcrossConnections(t *testing.T) {
	d := start(t, func(l *Limiter) { l.calls.each = 10 })
	for i := range int64(10) {
		if err := watch(t.Context(), d.dial()); err != nil {
			t.Fatal(err)
		}
		d.awaitUse(d.calls, i+1)
	}
	wantLimit(t, watch(t.Context(), d.dial()), "max_calls")
}

func TestLargeRequestsTakeTurns(t *testing.T) {
	d := start(t, func(l *Limiter) { l.requests.each = 4 * mib })
	cluster, errs := rpc.NewClusterClient(d.dial()), make(chan error)
	for range 20 {
		go func() {
			response, err := cluster.Submit(t.Context(), &pb.SubmitRequest{Script: make([]byte, mib)})
			if err == nil && response.Job != mib {
				err = errors.New("the script did not arrive whole")
			}
			errs <- err
		}()
	}
	for range 20 {
		if err := <-errs; err != nil {
			t.Error(err)
		}
	}
	_, err := cluster.Submit(t.Context(), &pb.SubmitRequest{Script: make([]byte, 2*mib)})
	wantLimit(t, err, "max_request_bytes")
}

func TestARequestIsChargedBeforeItIsDecoded(t *testing.T) {
	d := start(t, func(*Limiter) {})
	bomb := &pb.SubmitRequest{Spec: &pb.JobSpec{Tasks: slices.Repeat([]*pb.Range{{}}, 2_000_000)}}
	_, err := rpc.NewClusterClient(d.dial()).Submit(t.Context(), bomb)
	wantLimit(t, err, "max_decoded_bytes")
}

func TestTheOverheadOfDecodingIsNotUnderestimated(t *testing.T) {
	const many = 100_000
	for name, request := range map[string]proto.Message{
		"messages": &pb.SubmitRequest{Spec: &pb.JobSpec{Tasks: slices.Repeat([]*pb.Range{{}}, many)}},
		"records":  &pb.ImportRequest{Records: slices.Repeat([]*pb.AccountingRecord{{Verdict: &pb.Verdict{}}}, many)},
		"words":    &pb.SubmitRequest{Spec: &pb.JobSpec{Command: &pb.Command{Arguments: make([][]byte, many)}}},
		"numbers":  &pb.Hello{Runs: make([]uint64, many)},
	} {
		encoded, decoded := must(proto.Marshal(request)), request.ProtoReflect().New().Interface()
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		if err := proto.Unmarshal(encoded, decoded); err != nil {
			t.Fatal(err)
		}
		runtime.GC()
		runtime.ReadMemStats(&after)
		taken, estimate := int64(after.HeapAlloc-before.HeapAlloc), overhead(decoded.ProtoReflect().Descriptor(), encoded, maxDepth)
		if taken > estimate {
			t.Errorf("%s take %d bytes, and were put at %d", name, taken, estimate)
		}
		runtime.KeepAlive(decoded)
	}
}

func TestAnAnswerCountsUntilItIsReadOrItsCallerLeaves(t *testing.T) {
	const unread = 3
	cost := answerCopies * int64(proto.Size(must(new(daemon).GetConfig(t.Context(), nil))))
	d := start(t, func(l *Limiter) { l.answers.each, l.answers.queue = unread*cost, 0 })
	conn := d.dial()
	var streams []grpc.ClientStream
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	for _, ctx := range [unread]context.Context{t.Context(), ctx, t.Context()} {
		stream := must(conn.NewStream(ctx, &grpc.StreamDesc{}, rpc.Cluster_GetConfig_FullMethodName))
		if err := stream.SendMsg(&pb.GetConfigRequest{}); err != nil {
			t.Fatal(err)
		}
		streams = append(streams, stream)
	}
	d.awaitUse(d.answers, unread*cost)
	_, err := rpc.NewClusterClient(conn).GetConfig(t.Context(), &pb.GetConfigRequest{})
	wantLimit(t, err, "max_answer_bytes")
	if _, err := rpc.NewClusterClient(conn).Submit(t.Context(), &pb.SubmitRequest{}); err != nil {
		t.Errorf("the answer to a change was withheld: %v", err)
	}
	if err := streams[0].RecvMsg(new(pb.GetConfigResponse)); err != nil {
		t.Fatal(err)
	}
	d.awaitUse(d.answers, 2*cost)
	leave()
	d.awaitUse(d.answers, cost)
}

func TestListingsThatNobodyReadsAreFew(t *testing.T) {
	d := start(t, func(l *Limiter) { l.listings.each, l.listings.queue = 2, 0 })
	cluster := rpc.NewClusterClient(d.dial())
	list := func() error {
		_, err := must(cluster.Status(t.Context(), &pb.StatusRequest{})).Recv()
		return err
	}
	if err := errors.Join(list(), list()); err != nil {
		t.Fatal(err)
	}
	wantLimit(t, list(), "max_listings")
}

func TestASecondRequestIsNotLeftLyingUnread(t *testing.T) {
	d := start(t, func(*Limiter) {})
	stream := must(d.dial().NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, rpc.Cluster_Watch_FullMethodName))
	_, _ = stream.SendMsg(&pb.WatchRequest{}), stream.SendMsg(&pb.WatchRequest{}) // RecvMsg tells why, if these fail
	if err := stream.RecvMsg(new(pb.WatchResponse)); wire.KindOf(err) != pb.Problem_KIND_INVALID {
		t.Errorf("got %v", err)
	}
}

func TestRefusalsAreLoggedOnceAMinute(t *testing.T) {
	var log bytes.Buffer
	l := NewLimiter("the test", slog.New(slog.NewTextHandler(&log, nil)))
	for range 100 {
		wantLimit(t, l.refuse(l.calls, user(1001)), "max_calls")
	}
	if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), `limit=max_calls caller="uid 1001"`) {
		t.Errorf("the log has %s", &log)
	}
}

func TestTheOldestUnchargedConnectionMakesRoom(t *testing.T) {
	port := LimitAnonymous(must(net.Listen("tcp", "127.0.0.1:0"))).(anonymousListener)
	defer port.Close()
	port.uncharged.size = manyPerAddress
	var callers []net.Conn
	for range manyPerAddress + 1 {
		conn := must(net.Dial("tcp", port.Addr().String()))
		defer conn.Close()
		defer must(port.Accept()).Close()
		callers = append(callers, conn)
	}
	for i, want := range []error{io.EOF, os.ErrDeadlineExceeded} {
		_ = callers[i].SetDeadline(time.Now().Add([]time.Duration{time.Minute, 10 * time.Millisecond}[i]))
		if _, err := callers[i].Read(make([]byte, 1)); !errors.Is(err, want) {
			t.Errorf("connection %d: got %v, want %v", i, err, want)
		}
	}
}

func lookUpUser(_ context.Context, uid uint32) (*pb.User, error) {
	return &pb.User{Name: fmt.Sprint("user", uid), Uid: uid}, nil
}
