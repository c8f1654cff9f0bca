package grpcserver

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	oldreflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// connectionsOf charges a call for the connections, files and threads that its handler may open, here or on a node.
var connectionsOf = map[string]int{
	rpc.Remote_Attach_FullMethodName:     1,
	rpc.Pings_Ping_FullMethodName:        1,
	rpc.Cluster_Logs_FullMethodName:      16,
	rpc.Cluster_Broadcast_FullMethodName: 64,
	rpc.Cluster_Inspect_FullMethodName:   128,
	rpc.FileTransfer_Get_FullMethodName:  16,
}

// listings build their answers a page at a time, and hold the page for as long as their caller does not read.
var listings = []string{rpc.Cluster_Status_FullMethodName, rpc.Cluster_Accounting_FullMethodName, rpc.Cluster_History_FullMethodName, rpc.Cluster_Report_FullMethodName}

// Server is a gRPC server whose callers are limited.
type Server struct {
	*grpc.Server
	limiter *Limiter
	window  int64
}

// LocalServer makes a server for a Unix socket. With no round trip to cover, gRPC's smallest window is enough.
func (l *Limiter) LocalServer(creds credentials.TransportCredentials, options ...grpc.ServerOption) *Server {
	return l.newServer(creds, 64<<10, 4<<10, options)
}

// NetworkServer makes a server for a TCP port. It allows large headers, since they list all the groups of a call's user.
func (l *Limiter) NetworkServer(creds credentials.TransportCredentials, options ...grpc.ServerOption) *Server {
	return l.newServer(chargeByCertificate(creds), 512<<10, 512<<10, options)
}

func (l *Limiter) newServer(creds credentials.TransportCredentials, window int32, headers uint32, options []grpc.ServerOption) *Server {
	const readBuffer = 4 << 10 // small, since a server may have twenty thousand connections
	own := []grpc.ServerOption{
		grpc.Creds(creds), grpc.MaxRecvMsgSize(wire.MaxMessage), grpc.ReadBufferSize(readBuffer), grpc.StaticConnWindowSize(rpc.ConnWindow),
		grpc.InTapHandle(l.begin), grpc.ChainStreamInterceptor(serveStream), grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(protocodec.Name)}),
		grpc.StaticStreamWindowSize(window), grpc.MaxHeaderListSize(headers), grpc.MaxConcurrentStreams(4 * maxCalls),
	}
	return &Server{grpc.NewServer(append(own, options...)...), l, int64(window)}
}

// Serve serves until ctx ends.
func (s *Server) Serve(ctx context.Context, from net.Listener) error {
	defer context.AfterFunc(ctx, s.Stop)()
	if err := s.Server.Serve(listener{from, s, newUncharged()}); ctx.Err() == nil {
		return err
	}
	return nil
}

// RegisterService wraps the unary methods, since gRPC would read their requests before any interceptor runs.
func (s *Server) RegisterService(service *grpc.ServiceDesc, implementation any) {
	limited := *service
	limited.Methods = slices.Clone(service.Methods)
	for i, method := range service.Methods {
		limited.Methods[i].Handler = func(server any, ctx context.Context, _ func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			s, err := newStream(ctx, nil)
			defer s.end()
			if err != nil {
				return nil, err
			}
			response, err := method.Handler(server, ctx, s.RecvMsg, intercept)
			if err != nil {
				return nil, err
			}
			return s.answer(response.(proto.Message))
		}
	}
	s.Server.RegisterService(&limited, implementation)
}

// begin charges a call as soon as its headers have come, before it has a goroutine. gRPC does not allow it to block.
func (l *Limiter) begin(ctx context.Context, info *tap.Info) (context.Context, error) {
	remote, _ := peer.FromContext(ctx)
	found, open := l.conns.Load(remote.Addr)
	if !open {
		return nil, status.Error(codes.Unavailable, "the connection has closed")
	}
	c := &call{conn: found.(*conn)}
	c.who = c.conn.identify(ctx, info.FullMethodName)
	if c.who.role != anonymous && !c.conn.charge() {
		return nil, l.refuse(l.connections, c.who)
	}
	headers := 0
	for name, values := range info.Header {
		for _, value := range values {
			headers += len(name) + len(value) + fieldBytes
		}
	}
	held, err := c.take(l.calls, 1+int64(headers)/callBytes)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { c.conn.ended(held) })
	c.ctx, c.cancel = context.WithCancel(context.WithValue(ctx, callKey{}, c))
	return c.ctx, nil
}

func (c *conn) identify(ctx context.Context, method string) caller {
	host := c.who
	if host.role == localUser || host.role == anonymous {
		return caller{principal: host}
	}
	who, _ := trust.Identify(ctx) // the handler refuses a user that cannot be read
	switch {
	case who.User != nil:
		user := principal{remoteUser, who.User.Name, host.key}
		// Root on one host is not root on another, so root's share stays tied to the host.
		if who.User.Uid != 0 && (who.Server || c.linked(host.key)) {
			user.key = ""
		}
		return caller{user, principal{hostUsers, host.name, host.key}}
	case who.Server:
	case method == rpc.Nodes_Link_FullMethodName:
		host.role = hostLink
	default:
		host.role = hostCalls
	}
	return caller{principal: host}
}

// transport is gRPC's own stream. Reading from it is the only way to learn a request's size before the request is in memory.
type transport interface {
	Method() string
	ReadMessageHeader([]byte) error
	Read(size int) (mem.BufferSlice, error)
}

// stream reads requests and sends answers within the limits.
type stream struct {
	grpc.ServerStream // nil for a unary method
	*call
	transport transport
}

func serveStream(server any, inner grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	s, err := newStream(inner.Context(), inner)
	defer s.end()
	if err != nil {
		return err
	}
	return handle(server, s)
}

// newStream gives a stream on which the caller must call end, even after an error.
func newStream(ctx context.Context, inner grpc.ServerStream) (*stream, error) {
	s := &stream{ServerStream: inner, call: ctx.Value(callKey{}).(*call), transport: grpc.ServerTransportStreamFromContext(ctx).(transport)}
	method := s.transport.Method()
	s.clientStreams = streamsRequests(method)
	if s.clientStreams {
		unread, err := s.take(s.conn.calls, s.conn.window/callBytes)
		if err != nil {
			return s, err
		}
		s.keep(&s.kept, unread)
	}
	count := connectionsOf[method]
	if count == 0 {
		return s, nil
	}
	// A launch's own connection is charged to its host. Charging the user for it too makes the user reach the limit before the host does.
	if s.who.role == remoteUser {
		count++
	}
	return s, HoldConnections(ctx, count)
}

// streamsRequests looks in the protobuf definition, since a node forwards calls without registering their methods.
func streamsRequests(method string) bool {
	found, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")))
	definition, known := found.(protoreflect.MethodDescriptor)
	return !known || definition.IsStreamingClient()
}

func (s *stream) RecvMsg(request any) error {
	if s.received && !s.clientStreams {
		return io.EOF
	}
	s.release(&s.latest)
	size, err := s.nextSize()
	if err != nil {
		return err
	}
	if err := s.receive(size, s.read, request.(proto.Message)); err != nil || !slices.Contains(listings, s.transport.Method()) {
		return err
	}
	turn, err := s.await(s.conn.listings, 1, 0)
	s.keep(&s.kept, turn)
	return err
}

// nextSize reads the header of a request: whether it is compressed, and its length.
func (s *stream) nextSize() (uint64, error) {
	var header [5]byte
	err := s.transport.ReadMessageHeader(header[:])
	if err == nil && header[0] != 0 {
		err = wire.Invalid("the request is compressed")
	}
	return uint64(binary.BigEndian.Uint32(header[1:])), err
}

// read reads a request. If the call takes only one, it also waits for the end of the stream, so that no uncharged bytes can follow.
func (s *stream) read(size int) (mem.BufferSlice, error) {
	pieces, err := s.transport.Read(size)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil || s.clientStreams {
		return pieces, err
	}
	if _, err := s.nextSize(); !errors.Is(err, io.EOF) {
		return nil, cmp.Or(err, error(wire.Invalid("the call takes one request")))
	}
	return pieces, nil
}

func (s *stream) SendMsg(message any) error {
	a, err := s.answer(message.(proto.Message))
	if err != nil {
		return err
	}
	return s.ServerStream.SendMsg(a)
}

// Health answers gRPC's standard health checks. A daemon is serving while calls to the cluster can be answered.
type Health struct{ statuses *health.Server }

func NewHealth(serving bool) *Health {
	h := &Health{health.NewServer()}
	// Remote is always serving, since launches go from host to host without the server.
	h.statuses.SetServingStatus(rpc.Remote_ServiceDesc.ServiceName, healthpb.HealthCheckResponse_SERVING)
	h.Set(serving)
	return h
}

// Set changes the status of the Cluster service, and of the daemon as a whole.
func (h *Health) Set(serving bool) {
	status := healthpb.HealthCheckResponse_NOT_SERVING
	if serving {
		status = healthpb.HealthCheckResponse_SERVING
	}
	h.statuses.SetServingStatus("", status)
	h.statuses.SetServingStatus(rpc.Cluster_ServiceDesc.ServiceName, status)
}

// Register adds health and reflection to a server.
func (h *Health) Register(local reflection.GRPCServer) {
	healthpb.RegisterHealthServer(local, h.statuses)
	options := reflection.ServerOptions{Services: withCluster{local}}
	reflectionpb.RegisterServerReflectionServer(local, reflection.NewServerV1(options))
	oldreflectionpb.RegisterServerReflectionServer(local, reflection.NewServer(options))
}

// withCluster lists the Cluster service even on a node, which forwards those calls without registering the service.
type withCluster struct{ reflection.GRPCServer }

func (s withCluster) GetServiceInfo() map[string]grpc.ServiceInfo {
	services := s.GRPCServer.GetServiceInfo()
	services[rpc.Cluster_ServiceDesc.ServiceName] = grpc.ServiceInfo{} // reflection reads only the names
	return services
}
