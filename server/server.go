// Package server is the daemon that keeps a cluster's queues and jobs, and decides what runs where.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"gridiron/policy/id"
	"gridiron/proto/courier"
	"gridiron/proto/introspect"
	"gridiron/proto/passwd"
	"gridiron/proto/pb"
	"gridiron/proto/relay"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/web"
	"gridiron/proto/wire"
	"gridiron/server/authority"
	"gridiron/server/core"
	"gridiron/server/ledger"
	"gridiron/server/mail"
	"gridiron/server/metrics"
	"gridiron/server/store"
)

// Config says where a server lives.
type Config struct {
	// Host is the name of this host.
	Host                 string
	StateDir, RuntimeDir string
	// Listen is where exec daemons connect. Tokens name Advertise, by default Host and Listen's port.
	Listen, Advertise string
	// HTTP serves the status page and the metrics, unless it is nil.
	HTTP *web.Port
	Log  *slog.Logger
}

// Run serves until ctx ends. Jobs go on without it.
func Run(ctx context.Context, config Config) (err error) {
	if err := os.MkdirAll(config.StateDir, 0o755); err != nil {
		return err
	}
	tuneCollector()
	manager, err := passwd.ByUID(uint32(os.Getuid()))
	if err != nil {
		return err
	}
	e := &engine{
		head: core.Head{Name: config.Host, User: manager.User.Name, FirstUserUID: firstUserUID()}, log: config.Log, runtimeDir: config.RuntimeDir,
		requests: make(chan func(), 256), stopped: make(chan struct{}), committed: make(chan error, 1),
		links: map[string]*link{}, watchers: map[id.Job]chan struct{}{}, events: metrics.NewEvents(),
	}
	if e.store, err = store.Open(filepath.Join(config.StateDir, "server.db")); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.store.Close()) }()
	if e.ledger, err = ledger.Open(config.StateDir, config.Log); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.ledger.Close()) }()
	e.post = mail.NewPost(config.Log)
	defer e.post.Close()
	if e.gate, err = newGate(config.RuntimeDir, config.Log); err != nil {
		return err
	}
	defer e.gate.dismiss()
	if err := e.load(); err != nil {
		return err
	}
	return serve(ctx, config, e)
}

// api is what the gRPC services share.
type api struct {
	*engine
	// daemon ends when the server stops.
	daemon    context.Context
	authority *authority.Authority
	identity  *trust.Identity
	address   string
	courier   *courier.Service
}

func serve(ctx context.Context, config Config, e *engine) error {
	ca, err := authority.Open(filepath.Join(config.StateDir, "authority.pem"))
	if err != nil {
		return err
	}
	certificate, err := ca.ForServer(config.Host)
	if err != nil {
		return err
	}
	network, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return err
	}
	defer network.Close()
	socket, err := wire.ListenLocal(filepath.Join(config.RuntimeDir, wire.ServerSocket))
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	a := &api{e, ctx, ca, trust.NewIdentity(ca.Certificate, certificate), cmp.Or(config.Advertise, wire.Advertised(config.Host, network)), nil}
	a.courier = &courier.Service{Permit: a.permit}
	local := wire.NewServer(trust.PeerCredentials(), e.events.Interceptors()...)
	rpc.RegisterClusterServer(local, clusterService{api: a})
	rpc.RegisterRemoteServer(local, remoteService{api: a})
	introspect.NewHealth(true).Offer(local)
	remote := wire.NewServer(a.identity.Serving(tls.VerifyClientCertIfGiven), append(e.events.Interceptors(), relay.Keepalive...)...)
	rpc.RegisterClusterServer(remote, clusterService{api: a})
	rpc.RegisterNodesServer(remote, nodesService{api: a})
	rpc.RegisterCourierServer(remote, a.courier)

	config.Log.Info("serving", "address", a.address, "jobs", e.core.Jobs.Len(), "version", wire.Version)
	contacts, past := e.core.Contacts(), e.openTimeline(config.StateDir)
	group.Go(func() error { return e.run(ctx) })
	group.Go(func() error { return wire.Serve(ctx, local, socket) })
	group.Go(func() error { return wire.Serve(ctx, remote, network) })
	group.Go(func() error { return a.keepCertificateFresh(ctx) })
	group.Go(func() error { return a.ring(ctx, contacts) })
	group.Go(func() error { return e.keepTimeline(ctx, past) })
	group.Go(func() error { return a.serveHTTP(ctx, config.HTTP, past) })
	return group.Wait()
}

func (a *api) keepCertificateFresh(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Hour):
		}
		if a.identity.Due(time.Now()) {
			certificate, err := a.authority.ForServer(a.head.Name)
			if err != nil {
				return err
			}
			a.identity.Replace(certificate)
		}
	}
}

// ring tells the hosts that the server is back. They would find out by
// themselves, but only once their old connections and ARP entries had timed out.
func (a *api) ring(ctx context.Context, contacts []*pb.Contact) error {
	var group errgroup.Group
	group.SetLimit(256)
	for _, contact := range contacts {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			if conn, err := wire.Dial(contact.Address, a.identity.CallingHost(contact)); err == nil {
				defer conn.Close()
				_, _ = rpc.NewDoorbellClient(conn).Ring(ctx, &pb.RingRequest{}) // a host that is down calls when it is up
			}
			return nil
		})
	}
	return group.Wait()
}

// firstUserUID is where this host's useradd starts numbering people.
func firstUserUID() uint32 {
	definitions, _ := os.ReadFile("/etc/login.defs")
	if match := regexp.MustCompile(`(?m)^\s*UID_MIN\s+(\d+)`).FindSubmatch(definitions); match != nil {
		if uid, err := strconv.ParseUint(string(match[1]), 10, 32); err == nil {
			return max(uint32(uid), 1)
		}
	}
	return 1000
}
