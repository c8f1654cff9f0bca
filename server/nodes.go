package server

import (
	"context"
	"crypto/x509"
	"errors"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"gridiron/execd/host/relay"
	"gridiron/policy/id"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/core"
	"gridiron/server/engine"
)

// nodesService answers exec daemons.
type nodesService struct {
	rpc.UnsafeNodesServer
	*api
}

// asHost runs decide for the enrolled host, or the other server, behind a call.
func (s nodesService) asHost(ctx context.Context, decide func(*core.Core, trust.Caller) error) error {
	who, err := trust.Identify(ctx)
	if err != nil {
		return err
	}
	return s.do(ctx, engine.Reads, func(c *core.Core) error {
		if err := c.Enrolled(who); err != nil && !who.Server {
			return err
		}
		return decide(c, who)
	})
}

func (s nodesService) Join(ctx context.Context, request *pb.JoinRequest) (*pb.JoinResponse, error) {
	application, err := x509.ParseCertificateRequest(request.CertificateRequest)
	if err == nil {
		err = application.CheckSignature()
	}
	if err != nil {
		return nil, wire.Refuse(pb.Problem_KIND_INVALID, "a bad certificate request: %v", err)
	}
	authority := s.keyring.Present()
	certificate, err := authority.ForHost(request.Host, application.PublicKey)
	if err != nil {
		return nil, err
	}
	caller, _ := peer.FromContext(ctx)
	from, to := caller.Addr.(*net.TCPAddr), caller.LocalAddr.(*net.TCPAddr)
	applicant := core.Applicant{
		Host: request.Host, Secret: request.Secret, Fingerprint: trust.Fingerprint(certificate), OnHead: from.IP.IsLoopback() || from.IP.Equal(to.IP),
	}
	if err := s.do(ctx, engine.Changes, func(c *core.Core) error { return c.Join(applicant) }); err != nil {
		s.Log.Warn("refused a host", "host", request.Host, "from", from, "error", err)
		return nil, err
	}
	s.Log.Info("host joined", "host", request.Host, "from", from)
	return certified(certificate, authority.Authorities), nil
}

func (s nodesService) Renew(ctx context.Context, _ *pb.RenewRequest) (*pb.JoinResponse, error) {
	if err := s.asHost(ctx, func(c *core.Core, who trust.Caller) error { return c.Enrolled(who) }); err != nil {
		return nil, err
	}
	caller, _ := peer.FromContext(ctx)
	old := caller.AuthInfo.(credentials.TLSInfo).State.PeerCertificates[0]
	authority := s.keyring.Present()
	certificate, err := authority.ForHost(old.Subject.CommonName, old.PublicKey)
	if err != nil {
		return nil, err
	}
	return certified(certificate, authority.Authorities), nil
}

func certified(certificate *x509.Certificate, by trust.Authorities) *pb.JoinResponse {
	chain := by.Chain()
	return &pb.JoinResponse{Certificate: certificate.Raw, Authority: chain[0], EarlierAuthorities: chain[1:]}
}

func (s nodesService) Fetch(ctx context.Context, request *pb.FetchRequest) (*pb.FetchResponse, error) {
	if err := s.asHost(ctx, func(c *core.Core, who trust.Caller) error { return c.MayFetch(who.Host, request) }); err != nil {
		return nil, err
	}
	content, err := s.blob(ctx, request.Digest)
	return &pb.FetchResponse{Content: content}, err
}

func (s nodesService) Locate(ctx context.Context, request *pb.LocateRequest) (*pb.Contact, error) {
	var contact *pb.Contact
	if err := s.asHost(ctx, func(c *core.Core, who trust.Caller) (err error) {
		contact, err = c.Locate(who.Host, id.Job(request.Job))
		return err
	}); err != nil {
		return nil, err
	}
	return contact, nil
}

func (s nodesService) Route(ctx context.Context, request *pb.RouteRequest) (route *pb.RouteResponse, err error) {
	err = s.asHost(ctx, func(c *core.Core, who trust.Caller) (err error) {
		route, err = c.Route(who.Host, request)
		return err
	})
	return route, err
}

func (s nodesService) Permit(ctx context.Context, request *pb.PermitRequest) (owner *pb.User, err error) {
	err = s.asHost(ctx, func(c *core.Core, who trust.Caller) (err error) {
		owner, err = c.Permit(who.Host, request)
		return err
	})
	return owner, err
}

// Seek answers anybody, since a host that is about to join must find the leader too.
func (s nodesService) Seek(ctx context.Context, _ *pb.SeekRequest) (*pb.SeekResponse, error) {
	_, err := s.throne.await(ctx)
	return &pb.SeekResponse{}, err
}

// link is the stream to one exec daemon.
type link struct {
	*wire.Link[*pb.Order]
	drop context.CancelCauseFunc
}

func (l *link) Drop(cause error) { l.drop(cause) }

func (s nodesService) Link(stream rpc.Nodes_LinkServer) error {
	who, err := trust.Identify(stream.Context())
	if err != nil {
		return err
	}
	opening, err := stream.Recv()
	if err != nil || len(opening.Reports) == 0 {
		return errors.Join(errors.New("a link begins with Hello"), err)
	}
	ctx, drop := context.WithCancelCause(stream.Context())
	defer drop(nil)
	l := &link{wire.NewLink[*pb.Order](), drop}
	defer func() { _, _ = s.enqueue(s.daemon, func() { s.engine.HostDisconnected(who.Host, l) }) }()
	if err := s.call(ctx, func(reply func(error)) { s.engine.HostConnected(who, l, opening.Reports[0].GetHello(), reply) }); err != nil {
		return err
	}
	grpcserver.Linked(ctx)
	// The first message tells the daemon that it is accepted.
	if err := stream.Send(&pb.Orders{}); err != nil {
		return err
	}
	s.Log.Info("host connected", "host", who.Host)
	s.hear(ctx, who, l, opening.Reports[1:])

	err = l.Run(ctx, func(orders []*pb.Order) error { return stream.Send(&pb.Orders{Orders: orders}) }, func() error {
		message, err := stream.Recv()
		if err == nil {
			s.hear(ctx, who, l, message.Reports)
		}
		return err
	})
	if s.daemon.Err() == nil {
		s.Log.Warn("host disconnected", "host", who.Host, "error", err)
	}
	return err
}

func (a *api) hear(ctx context.Context, who trust.Caller, l *link, reports []*pb.Report) {
	if _, err := a.enqueue(ctx, func() { a.engine.HostReported(who, l, reports) }); err != nil {
		l.drop(err)
	}
}

// remoteService carries the sessions of interactive jobs that were submitted on this host.
type remoteService struct {
	rpc.UnsafeRemoteServer
	*api
}

func (s remoteService) Attach(stream rpc.Remote_AttachServer) error {
	opening, err := stream.Recv()
	if err != nil {
		return err
	}
	target := opening.Target
	if target.GetLaunch() != nil {
		return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "job %d does not run on host %s", target.Job, s.Host)
	}
	who, err := trust.IdentifyUser(stream.Context())
	if err != nil {
		return err
	}
	contact, err := s.locate(stream.Context(), target.GetJob())
	if err != nil {
		return err
	}
	return relay.Attach(s.daemon, stream, relay.Route{Identity: s.identity, To: contact, User: who.User, Target: target})
}

func (a *api) locate(ctx context.Context, job uint64) (*pb.Contact, error) {
	if leader, follows, err := a.leader(); err != nil {
		return nil, err
	} else if follows {
		contact, err := rpc.NewNodesClient(leader).Locate(ctx, &pb.LocateRequest{Job: job})
		return contact, relay.Retriable(err)
	}
	return ask(ctx, a, func(c *core.Core, caller core.Caller) (*pb.Contact, error) { return c.Locate(caller.Host, id.Job(job)) })
}
