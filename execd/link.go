package execd

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"gridiron/execd/host/relay"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

var errNewLeader = errors.New("a server has started, or taken the lead")

// serverLink keeps the host connected to whichever server leads.
type serverLink struct {
	rpc.UnsafeNotificationsServer
	stateDir string
	identity *trust.Identity
	log      *slog.Logger
	// serving tells probes whether there is a link.
	serving *grpcserver.Health
	wake    chan struct{}
	// saving keeps writes of the servers' addresses in order.
	saving sync.Mutex

	mu sync.Mutex
	// servers are the addresses at which to seek the leader.
	servers []string
	// conn is nil while the server is out of reach, and err then says why.
	conn *serverConn
	err  error
	// relinked is closed and replaced whenever the server accepts this host.
	relinked chan struct{}
}

// serverConn is one connection to the server. When its link breaks, every call on it is ended too.
type serverConn struct {
	*grpc.ClientConn
	nodes   rpc.NodesClient
	reports *wire.Link[*pb.Report]
	// settings are the latest that came over this connection, or nil.
	settings atomic.Pointer[pb.HostSettings]
}

// linkHandler is the host's side of the protocol in node.proto. Its methods are called one at a time.
type linkHandler interface {
	hello() *pb.Hello
	linked(post func(...*pb.Report))
	obey(*pb.Order)
	unlinked()
}

func newServerLink(config Config, identity *trust.Identity, servers []string) *serverLink {
	return &serverLink{
		stateDir: config.StateDir, identity: identity, log: config.Log, serving: grpcserver.NewHealth(false), wake: make(chan struct{}, 1),
		servers: servers, err: errors.New("not connected yet"), relinked: make(chan struct{}),
	}
}

// run connects again and again, until ctx ends.
func (l *serverLink) run(ctx context.Context, handler linkHandler) error {
	const shortestPause, longestPause = 50 * time.Millisecond, 2 * time.Second
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		err := l.connect(ctx, handler)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the daemon is stopping
		}
		if l.connected() {
			pause = shortestPause
		}
		l.setDown(err)
		handler.unlinked()
		if errors.Is(err, errNewLeader) {
			continue
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)): //nolint:gosec // it only spreads the hosts out
		case <-l.wake:
		case <-ctx.Done():
		}
	}
}

// connect makes one link, and serves it until it breaks.
func (l *serverLink) connect(ctx context.Context, handler linkHandler) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-l.wake:
			cancel(errNewLeader)
		case <-ctx.Done():
		}
	}()
	leader, err := relay.DialLeader(ctx, l.knownServers(), l.identity.CallingServer())
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer leader.Close()

	conn := &serverConn{ClientConn: leader, nodes: rpc.NewNodesClient(leader), reports: wire.NewLink[*pb.Report]()}
	timeout := time.AfterFunc(wire.LinkTimeout, func() { cancel(errors.New("it does not answer")) })
	stream, err := conn.nodes.Link(ctx)
	if err == nil {
		_ = stream.Send(&pb.Reports{Reports: []*pb.Report{{Report: &pb.Report_Hello{Hello: handler.hello()}}}}) // Recv tells why, if this failed
		_, err = stream.Recv()
	}
	timeout.Stop()
	if err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	handler.linked(conn.reports.Post)
	l.setUp(conn)

	// The receiver may outlive this call. Its last orders must not overtake those of the next link.
	var obeying sync.Mutex
	defer func() { obeying.Lock(); cancel(nil); obeying.Unlock() }()
	return conn.reports.Run(ctx, func(batch []*pb.Report) error { return stream.Send(&pb.Reports{Reports: batch}) }, func() error {
		orders, err := stream.Recv()
		obeying.Lock()
		defer obeying.Unlock()
		if ctx.Err() != nil {
			return err
		}
		for _, order := range orders.GetOrders() {
			if order.Settings != nil {
				conn.settings.Store(order.Settings)
				l.updateServers(func([]string) []string { return order.Settings.Servers })
			}
			handler.obey(order)
		}
		return err
	})
}

func (l *serverLink) setUp(conn *serverConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.relinked)
	l.conn, l.err, l.relinked = conn, nil, make(chan struct{})
	l.serving.Set(true)
	l.log.Info("connected to the server", "address", strings.TrimPrefix(conn.Target(), "passthrough:///"))
}

func (l *serverLink) setDown(cause error) {
	if refusal := wire.RefusalOf(cause); refusal != nil {
		cause = refusal
	} else {
		cause = errors.New(status.Convert(cause).Message())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil || l.err.Error() != cause.Error() {
		l.log.Warn("no link to the server; jobs go on", "servers", l.servers, "error", cause)
	}
	l.conn, l.err = nil, cause
	l.serving.Set(false)
}

// current gives the connection to the server, or an error that is fit for a command.
func (l *serverLink) current() (*serverConn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		return l.conn, nil
	}
	if refusal := wire.RefusalOf(l.err); refusal != nil && refusal.Kind == pb.Problem_KIND_DENIED {
		return nil, refusal
	}
	host := l.identity.Certificate().Leaf.Subject.CommonName
	return nil, status.Errorf(codes.Unavailable, "host %s has no link to %s: %v", host, strings.Join(l.servers, " or "), l.err)
}

func (l *serverLink) connected() bool {
	_, err := l.current()
	return err == nil
}

// next gives a channel that is closed when the server next accepts this host.
func (l *serverLink) next() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.relinked
}

// reconnect drops the link, and seeks the leader at once.
func (l *serverLink) reconnect() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Notify hears from a server that has started, or taken the lead.
func (l *serverLink) Notify(ctx context.Context, request *pb.NotifyRequest) (*pb.NotifyResponse, error) {
	if who, err := trust.Identify(ctx); err != nil || !who.Server {
		return nil, wire.Refuse(pb.Problem_KIND_DENIED, "denied: only the server sends notifications")
	}
	unknown := l.updateServers(func(known []string) []string {
		if request.Address == "" || slices.Contains(known, request.Address) {
			return known
		}
		return append([]string{request.Address}, known...)
	})
	if unknown || !request.Reminder {
		l.reconnect()
	}
	return &pb.NotifyResponse{}, nil
}

// updateServers reports whether the list has changed. It saves the list, for a host that starts while the server that it joined is gone.
func (l *serverLink) updateServers(update func(known []string) []string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	addresses := update(l.servers)
	if len(addresses) == 0 || slices.Equal(addresses, l.servers) {
		return false
	}
	l.servers = addresses
	go func() {
		l.saving.Lock()
		defer l.saving.Unlock()
		if err := saveServers(l.stateDir, l.knownServers()); err != nil {
			l.log.Warn("cannot note the servers' addresses", "error", err)
		}
	}()
	return true
}

func (l *serverLink) knownServers() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.servers
}

// forward passes any call of the Cluster service on to the server.
func (l *serverLink) forward(_ any, command grpc.ServerStream) error {
	if method, _ := grpc.MethodFromServerStream(command); !relay.IsCommand(method) {
		return status.Errorf(codes.Unimplemented, "unknown method %s", method)
	}
	conn, err := l.current()
	if err != nil {
		return err
	}
	return relay.Forward(command, conn.ClientConn)
}

func (l *serverLink) forwardSubmit(ctx context.Context, request *pb.SubmitRequest) (proto.Message, error) {
	conn, err := l.current()
	if err != nil {
		return nil, err
	}
	return relay.ForwardUnary(ctx, rpc.Cluster_Submit_FullMethodName, request, conn.ClientConn)
}
