package execd

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"gridiron/execd/host/relay"
	"gridiron/execd/hostinfo"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
)

// uplink is one connection to the server. When its link breaks, every call on it is ended too.
type uplink struct {
	*wire.Link[*pb.Report]
	conn  *grpc.ClientConn
	nodes rpc.NodesClient
	// These two are as in pb.HostSettings, once the server has said. They are under the daemon's lock.
	leader    string
	authority []byte
	renewing  sync.Mutex
}

var errRung = errors.New("a server has started, or taken the lead")

func (d *daemon) stayLinked(ctx context.Context) error {
	const shortestPause, longestPause = 50 * time.Millisecond, 2 * time.Second
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		err := d.link(ctx, func() { pause = shortestPause })
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the daemon is stopping
		}
		d.unlink(err)
		if errors.Is(err, errRung) {
			continue
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)): //nolint:gosec // it only spreads the hosts out
		case <-d.doorbell:
		case <-ctx.Done():
		}
	}
}

// relink drops the link, and seeks the leader at once.
func (d *daemon) relink() {
	select {
	case d.doorbell <- struct{}{}:
	default:
	}
}

// link connects, and serves the link until it breaks.
func (d *daemon) link(ctx context.Context, accepted func()) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-d.doorbell:
			cancel(errRung)
		case <-ctx.Done():
		}
	}()
	conn, err := relay.DialLeader(ctx, d.knownServers(), d.identity.CallingServer())
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer conn.Close()

	up := &uplink{Link: wire.NewLink[*pb.Report](), conn: conn, nodes: rpc.NewNodesClient(conn)}
	unanswered := time.AfterFunc(wire.LinkTimeout, func() { cancel(errors.New("it does not answer")) })
	defer unanswered.Stop()
	stream, err := up.nodes.Link(ctx)
	if err == nil {
		_ = stream.Send(&pb.Reports{Reports: []*pb.Report{d.hello()}}) // Recv tells why, if this failed
		_, err = stream.Recv()
	}
	if unanswered.Stop(); err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	accepted()
	d.adopt(up)
	return up.Run(ctx, func(reports []*pb.Report) error { return stream.Send(&pb.Reports{Reports: reports}) }, func() error {
		orders, err := stream.Recv()
		d.obey(up, orders.GetOrders())
		return err
	})
}

func (d *daemon) hello() *pb.Report {
	d.mu.Lock()
	defer d.mu.Unlock()
	hello := &pb.Hello{Protocol: wire.Protocol, Boot: d.boot, Address: d.Advertise, Slots: uint32(d.Slots), Gpus: d.gpus, Health: d.health()}
	hello.Kernel, hello.Metrics = hostinfo.Kernel(), d.HTTP.Reachable(d.Advertise)
	hello.Authority = d.identity.Authorities().Fingerprint()
	d.runs.List(hello)
	return &pb.Report{Report: &pb.Report_Hello{Hello: hello}}
}

func (d *daemon) adopt(up *uplink) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.uplink, d.linkError = up, nil
	d.serving.Set(true)
	close(d.relinked)
	d.relinked = make(chan struct{})
	d.Log.Info("connected to the server", "address", strings.TrimPrefix(up.conn.Target(), "passthrough:///"))
	d.runs.Link(up.Post)
}

func (d *daemon) unlink(cause error) {
	if refusal := wire.RefusalOf(cause); refusal != nil {
		cause = refusal
	} else {
		cause = errors.New(status.Convert(cause).Message())
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.linkError == nil || d.linkError.Error() != cause.Error() {
		d.Log.Warn("no link to the server; jobs go on", "servers", d.servers, "error", cause)
	}
	d.uplink, d.linkError = nil, cause
	d.runs.Unlink()
	d.serving.Set(false)
}

func (d *daemon) linked() (*uplink, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if refusal := wire.RefusalOf(d.linkError); refusal != nil && refusal.Kind == pb.Problem_KIND_DENIED {
		return nil, refusal
	}
	if d.uplink == nil {
		return nil, status.Errorf(codes.Unavailable, "host %s has no link to %s: %v", d.node.Host, strings.Join(d.servers, " or "), d.linkError)
	}
	return d.uplink, nil
}

// passOn relays any call of the Cluster service.
func (d *daemon) passOn(_ any, command grpc.ServerStream) error {
	if method, _ := grpc.MethodFromServerStream(command); !relay.IsCommand(method) {
		return status.Errorf(codes.Unimplemented, "unknown method %s", method)
	}
	up, err := d.linked()
	if err != nil {
		return err
	}
	return relay.Forward(command, up.conn)
}

func (d *daemon) passOnSubmit(ctx context.Context, request *pb.SubmitRequest) (proto.Message, error) {
	up, err := d.linked()
	if err != nil {
		return nil, err
	}
	return relay.ForwardUnary(ctx, rpc.Cluster_Submit_FullMethodName, request, up.conn)
}

// learnServers needs the lock. The list is kept, for a host that starts while the server that it joined is gone.
func (d *daemon) learnServers(addresses []string) {
	if len(addresses) == 0 || slices.Equal(addresses, d.servers) {
		return
	}
	d.servers = addresses
	go func() {
		d.saving.Lock()
		defer d.saving.Unlock()
		if err := saveServers(d.StateDir, d.knownServers()); err != nil {
			d.Log.Warn("cannot note the servers' addresses", "error", err)
		}
	}()
}

func (d *daemon) knownServers() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.servers
}
