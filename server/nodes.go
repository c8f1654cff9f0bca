package server

import (
	"context"
	"crypto"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"gridiron/execd/host/relay"
	"gridiron/policy/id"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/authority"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/query"
	"gridiron/server/store"
)

// nodesService answers exec daemons.
type nodesService struct {
	rpc.UnsafeNodesServer
	daemon     context.Context
	leadership *leadership
	keyring    *authority.Keyring
	store      *store.Store
	// links has each open *link as a key.
	links *sync.Map
	log   *slog.Logger
}

// askAsHost runs a decision that changes nothing, for the enrolled host or the other server behind a call.
func askAsHost[Answer any](ctx context.Context, l *leadership, run func(*core.Core, trust.Caller) (Answer, error)) (none Answer, err error) {
	who, err := trust.Identify(ctx)
	if err != nil {
		return none, err
	}
	return decide(ctx, l, engine.Reads, func(c *core.Core) (Answer, error) {
		if err := auth.Enrolled(c.State, who); err != nil && !who.Server {
			return none, err
		}
		return run(c, who)
	})
}

func (s nodesService) Join(ctx context.Context, request *pb.JoinRequest) (*pb.JoinResponse, error) {
	certificateRequest, err := x509.ParseCertificateRequest(request.CertificateRequest)
	if err == nil {
		err = certificateRequest.CheckSignature()
	}
	if err != nil {
		return nil, wire.Invalid("a bad certificate request: %v", err)
	}
	if request.Host, err = decide(ctx, s.leadership, engine.Reads, func(c *core.Core) (string, error) { return c.State.Config().Unalias(request.Host), nil }); err != nil {
		return nil, err
	}
	response, fingerprint, err := s.certify(request.Host, certificateRequest.PublicKey)
	if err != nil {
		return nil, err
	}
	caller, _ := peer.FromContext(ctx)
	from, to := caller.Addr.(*net.TCPAddr), caller.LocalAddr.(*net.TCPAddr)
	applicant := core.Applicant{Host: request.Host, Secret: request.Secret, Fingerprint: fingerprint, OnHead: from.IP.IsLoopback() || from.IP.Equal(to.IP)}
	if _, err := decide(ctx, s.leadership, engine.Changes, func(c *core.Core) (struct{}, error) { return struct{}{}, c.Enrolment.Join(applicant) }); err != nil {
		s.log.Warn("refused a host", "host", request.Host, "from", from, "error", err)
		return nil, err
	}
	s.log.Info("host joined", "host", request.Host, "from", from)
	return response, nil
}

func (s nodesService) Renew(ctx context.Context, _ *pb.RenewRequest) (*pb.JoinResponse, error) {
	if _, err := askAsHost(ctx, s.leadership, func(c *core.Core, who trust.Caller) (struct{}, error) { return struct{}{}, auth.Enrolled(c.State, who) }); err != nil {
		return nil, err
	}
	caller, _ := peer.FromContext(ctx)
	old := caller.AuthInfo.(credentials.TLSInfo).State.PeerCertificates[0]
	response, _, err := s.certify(old.Subject.CommonName, old.PublicKey)
	return response, err
}

// certify signs a host's key. It also returns the key's fingerprint, by which the core knows the host.
func (s nodesService) certify(host string, key crypto.PublicKey) (*pb.JoinResponse, []byte, error) {
	signer := s.keyring.Present()
	certificate, err := signer.ForHost(host, key)
	if err != nil {
		return nil, nil, err
	}
	chain := signer.Chain()
	return &pb.JoinResponse{Certificate: certificate.Raw, Authority: chain[0], EarlierAuthorities: chain[1:]}, trust.Fingerprint(certificate), nil
}

func (s nodesService) Fetch(ctx context.Context, request *pb.FetchRequest) (*pb.FetchResponse, error) {
	response, err := askAsHost(ctx, s.leadership, func(c *core.Core, who trust.Caller) (*pb.FetchResponse, error) {
		return &pb.FetchResponse{}, query.MayFetch(c.State, who.Host, request)
	})
	if err == nil {
		response.Content, err = readBlob(ctx, s.store, request.Digest)
	}
	return response, err
}

func (s nodesService) Locate(ctx context.Context, request *pb.LocateRequest) (*pb.Contact, error) {
	return askAsHost(ctx, s.leadership, func(c *core.Core, who trust.Caller) (*pb.Contact, error) {
		return query.Locate(c.State, who.Host, id.Job(request.Job))
	})
}

func (s nodesService) Route(ctx context.Context, request *pb.RouteRequest) (*pb.RouteResponse, error) {
	return askAsHost(ctx, s.leadership, func(c *core.Core, who trust.Caller) (*pb.RouteResponse, error) {
		return c.Deliveries.Route(who.Host, request)
	})
}

func (s nodesService) Permit(ctx context.Context, request *pb.PermitRequest) (*pb.User, error) {
	return askAsHost(ctx, s.leadership, func(c *core.Core, who trust.Caller) (*pb.User, error) { return c.Deliveries.Permit(who.Host, request) })
}

// Seek answers anybody, since a host that is about to join must find the leader too.
func (s nodesService) Seek(ctx context.Context, _ *pb.SeekRequest) (*pb.SeekResponse, error) {
	_, err := s.leadership.await(ctx)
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
	defer func() {
		_, _ = s.leadership.enqueue(s.daemon, func(e *engine.Engine) { e.HostDisconnected(who.Host, l) })
	}()
	if err := s.leadership.call(ctx, func(e *engine.Engine, client engine.Client) {
		e.HostConnected(who, l, opening.Reports[0].GetHello(), client.Reply)
	}); err != nil {
		return err
	}
	grpcserver.Linked(ctx)
	s.links.Store(l, nil)
	defer s.links.Delete(l)
	// The first message tells the daemon that it is accepted.
	if err := stream.Send(&pb.Orders{}); err != nil {
		return err
	}
	s.log.Info("host connected", "host", who.Host)
	s.report(ctx, who, l, opening.Reports[1:])

	err = l.Run(ctx, func(orders []*pb.Order) error { return stream.Send(&pb.Orders{Orders: orders}) }, func() error {
		message, err := stream.Recv()
		if err == nil {
			s.report(ctx, who, l, message.Reports)
		}
		return err
	})
	if s.daemon.Err() == nil {
		s.log.Warn("host disconnected", "host", who.Host, "error", err)
	}
	return err
}

func (s nodesService) report(ctx context.Context, who trust.Caller, l *link, reports []*pb.Report) {
	if _, err := s.leadership.enqueue(ctx, func(e *engine.Engine) { e.HostReported(who, l, reports) }); err != nil {
		l.drop(err)
	}
}

// hostCaller makes the server's calls to other hosts' daemons.
type hostCaller struct {
	// daemon ends when the server stops.
	daemon   context.Context
	identity *trust.Identity
}

// call calls a host's daemon, for a command whose caller the core has checked.
//
// A host that does not answer comes back as a refusal of KIND_NOT_FOUND. The command would take
// codes.Unavailable for the server's own absence, and wait for that to end.
func (h hostCaller) call(contact *pb.Contact, call func(*grpc.ClientConn) error) error {
	conn, err := relay.DialHost(h.identity, contact)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = call(conn)
	if status.Code(err) == codes.Unavailable && h.daemon.Err() == nil {
		return wire.NotFound("host %s cannot be reached: %s", contact.Host, status.Convert(err).Message())
	}
	return err
}

// notify calls many hosts at once, and does not wait for the last answers.
func (h hostCaller) notify(ctx context.Context, contacts []*pb.Contact, request *pb.NotifyRequest) {
	var group errgroup.Group
	group.SetLimit(256)
	for _, contact := range contacts {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			return h.call(contact, func(conn *grpc.ClientConn) error { // nobody reads the error, since a host may well be down
				_, err := rpc.NewNotificationsClient(conn).Notify(ctx, request)
				return err
			})
		})
	}
}
