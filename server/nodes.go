package server

import (
	"context"
	"crypto/x509"
	"errors"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/relay"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/core"
)

// nodesService answers exec daemons.
type nodesService struct {
	rpc.UnsafeNodesServer
	*api
}

// asHost runs decide for the enrolled host behind a call.
func (s nodesService) asHost(ctx context.Context, decide func(*core.Core, trust.Caller) error) error {
	who, err := trust.Identify(ctx)
	if err != nil {
		return err
	}
	return s.do(ctx, func(c *core.Core) error {
		if err := c.Enrolled(who); err != nil {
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
	certificate, err := s.authority.ForHost(request.Host, application.PublicKey)
	if err != nil {
		return nil, err
	}
	caller, _ := peer.FromContext(ctx)
	from, to := caller.Addr.(*net.TCPAddr), caller.LocalAddr.(*net.TCPAddr)
	applicant := core.Applicant{
		Host: request.Host, Secret: request.Secret, Fingerprint: trust.Fingerprint(certificate), OnHead: from.IP.IsLoopback() || from.IP.Equal(to.IP),
	}
	if err := s.do(ctx, func(c *core.Core) error { return c.Join(applicant) }); err != nil {
		s.log.Warn("refused a host", "host", request.Host, "from", from, "error", err)
		return nil, err
	}
	s.log.Info("host joined", "host", request.Host, "from", from)
	return &pb.JoinResponse{Certificate: certificate.Raw, Authority: s.authority.Certificate.Raw}, nil
}

func (s nodesService) Renew(ctx context.Context, _ *pb.RenewRequest) (*pb.JoinResponse, error) {
	if err := s.asHost(ctx, func(*core.Core, trust.Caller) error { return nil }); err != nil {
		return nil, err
	}
	caller, _ := peer.FromContext(ctx)
	old := caller.AuthInfo.(credentials.TLSInfo).State.PeerCertificates[0]
	certificate, err := s.authority.ForHost(old.Subject.CommonName, old.PublicKey)
	if err != nil {
		return nil, err
	}
	return &pb.JoinResponse{Certificate: certificate.Raw, Authority: s.authority.Certificate.Raw}, nil
}

func (s nodesService) Fetch(ctx context.Context, request *pb.FetchRequest) (*pb.FetchResponse, error) {
	if err := s.asHost(ctx, func(c *core.Core, who trust.Caller) error { return c.MayFetch(who.Host, request) }); err != nil {
		return nil, err
	}
	content, err := s.store.Blob(request.Digest)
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

// link is the stream to one exec daemon.
type link struct {
	*wire.Link[*pb.Order]
	drop context.CancelCauseFunc
}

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
	defer func() { _ = s.enqueue(s.daemon, func() { s.unlink(who.Host, l) }) }()
	if err := s.asHost(ctx, func(c *core.Core, _ trust.Caller) error {
		return s.greet(c, who.Host, l, opening.Reports[0].GetHello())
	}); err != nil {
		return err
	}
	// The first message tells the daemon that it is accepted.
	if err := stream.Send(&pb.Orders{}); err != nil {
		return err
	}
	s.log.Info("host connected", "host", who.Host)
	s.hear(ctx, who, l, opening.Reports[1:])

	err = l.Run(ctx, func(orders []*pb.Order) error { return stream.Send(&pb.Orders{Orders: orders}) }, func() error {
		message, err := stream.Recv()
		if err == nil {
			s.hear(ctx, who, l, message.Reports)
		}
		return err
	})
	if s.daemon.Err() == nil {
		s.log.Warn("host disconnected", "host", who.Host, "error", err)
	}
	return err
}

func (e *engine) greet(c *core.Core, host string, l *link, hello *pb.Hello) error {
	if err := c.Greet(host, hello); err != nil {
		return err
	}
	if old := e.links[host]; old != nil {
		old.drop(errors.New("the host has connected again"))
	}
	e.links[host] = l
	return nil
}

// hear does not wait for the disk: the orders that come of the reports are their answer.
func (e *engine) hear(ctx context.Context, who trust.Caller, l *link, reports []*pb.Report) {
	if err := e.enqueue(ctx, func() {
		if err := e.core.Enrolled(who); err != nil {
			l.drop(err)
		} else if e.links[who.Host] == l {
			e.core.Hear(who.Host, reports)
		}
	}); err != nil {
		l.drop(err)
	}
}

func (e *engine) unlink(host string, l *link) {
	if e.links[host] == l {
		delete(e.links, host)
		e.core.Part(host)
	}
}

// remoteService carries the sessions of interactive jobs that were submitted on the head.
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
		return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "job %d does not run on host %s", target.Job, s.head.Name)
	}
	route, err := ask(stream.Context(), s.engine, func(c *core.Core, caller core.Caller) (relay.Route, error) {
		contact, err := c.Locate(caller.Host, id.Job(target.GetJob()))
		return relay.Route{Identity: s.identity, To: contact, User: caller.User, Target: target}, err
	})
	if err != nil {
		return err
	}
	return relay.Pass(s.daemon, stream, route)
}
