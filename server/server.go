// Package server is the daemon that keeps a cluster's queues and jobs, and decides what runs where.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"gridiron/execd/host/filetransfer"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/nss"
	"gridiron/execd/host/passwd"
	"gridiron/execd/host/relay"
	"gridiron/execd/host/web"
	"gridiron/policy/id"
	"gridiron/proto/grpcserver"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/authority"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/mail"
	"gridiron/server/metrics"
	"gridiron/server/quorum"
	"gridiron/server/storage"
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

// api is what the gRPC services share.
type api struct {
	Config
	// daemon ends when the server stops.
	daemon    context.Context
	vault     *storage.Storage
	keyring   *authority.Keyring
	identity  *trust.Identity
	courier   *filetransfer.Service
	post      *mail.Sender
	gate      *gate
	events    *metrics.Events
	limits    *grpcserver.Limiter
	turnstile turnstile
	throne    throne
	// quorum is nil while the server is alone, and company tells it that another wants to join.
	quorum  atomic.Pointer[quorum.Quorum]
	company chan struct{}
	dialect atomic.Value
	// rotating keeps tokens from being issued, and servers from enlisting, while the authority's key is replaced.
	rotating sync.RWMutex

	// These belong to the engine's goroutine.
	engine   *engine.Engine
	watchers map[id.Job]chan struct{}
}

// Run serves until ctx ends. Jobs go on without it.
func Run(ctx context.Context, config Config) (err error) {
	tuneCollector()
	a := &api{Config: config, events: metrics.NewEvents(), company: make(chan struct{}, 1), watchers: map[id.Job]chan struct{}{}}
	a.throne.set(nil)
	member, err := quorum.Find(config.StateDir)
	if err != nil {
		return advise(err, nil)
	} else if member != nil {
		a.Host = member.Host
	}
	head, err := headOn(a.Host)
	if err != nil {
		return err
	}
	a.engine = &engine.Engine{Head: head, Store: filepath.Join(config.StateDir, storage.StoreFile), Released: a.released}
	if a.vault, err = openVault(ctx, config.StateDir, member, config.Log); err != nil {
		return advise(err, member)
	}
	defer func() { err = errors.Join(err, a.vault.Close()) }()
	if a.keyring, err = authority.OpenKeyring(filepath.Join(a.StateDir, storage.AuthorityFile), a.Host); err != nil {
		return err
	}
	a.identity, a.courier = a.keyring.Identity, &filetransfer.Service{Permit: a.permit}
	a.post = mail.NewSender(config.Log)
	defer a.post.Close()
	if a.gate, err = newGate(config.RuntimeDir, config.Log); err != nil {
		return err
	}
	defer a.gate.dismiss()
	return advise(a.serve(ctx, member), member)
}

func headOn(host string) (core.Head, error) {
	manager, err := passwd.ByUID(context.Background(), uint32(os.Getuid()))
	return core.Head{Name: host, User: manager.GetUser().GetName(), FirstUserUID: firstUserUID()}, err
}

func (a *api) serve(ctx context.Context, member *quorum.Member) error {
	nss.KeepHistory(a.StateDir)
	go passwd.ProbeDirectories(ctx)
	network, err := nss.Listen(a.Listen)
	if err != nil {
		return err
	}
	defer network.Close()
	socket, err := hostfs.ListenLocal(filepath.Join(a.RuntimeDir, hostfs.ServerSocket))
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	a.daemon, a.Advertise = ctx, cmp.Or(a.Advertise, wire.Advertised(a.Host, network))
	// A command that came sooner would take this server for one that is alone, and wait for it to lead.
	if err := a.convene(ctx, member); err != nil {
		return errors.Join(err, socket.Close())
	}

	a.limits = grpcserver.NewLimiter("the server on "+a.Host, a.Log)
	local := a.limits.LocalServer(grpcserver.WithFastSubmit(ctx, trust.PeerCredentials(passwd.Caller), a.submitExpress), append(a.forwarding(), a.events.Interceptors()...)...)
	rpc.RegisterClusterServer(local, clusterService{api: a})
	rpc.RegisterRemoteServer(local, remoteService{api: a})
	health := grpcserver.NewHealth(true)
	health.Register(local)
	remote := a.limits.NetworkServer(a.identity.ServingJoins(), append(a.events.Interceptors(), relay.Keepalive...)...)
	rpc.RegisterClusterServer(remote, clusterService{api: a})
	rpc.RegisterNodesServer(remote, nodesService{api: a})
	rpc.RegisterPeersServer(remote, peersService{api: a})
	rpc.RegisterFileTransferServer(remote, a.courier)

	a.Log.Info("serving", "address", a.Advertise, "version", wire.Version)
	// A leader needs its port to hand over.
	reachable, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	past := a.openTimeline()
	group.Go(func() error { defer hangUp(); return a.lead(ctx) })
	group.Go(func() error { return local.Serve(ctx, socket) })
	group.Go(func() error { return remote.Serve(reachable, network) })
	group.Go(func() error { return a.keepCertificateFresh(ctx) })
	group.Go(func() error { return a.keepHealth(ctx, health) })
	group.Go(func() error { return a.keepTimeline(ctx, past) })
	group.Go(func() error { return a.serveHTTP(ctx, past) })
	return group.Wait()
}

func (a *api) publishDialect(dialect string) {
	if a.dialect.Load() == dialect {
		return
	}
	if a.dialect.Store(dialect); hostfs.PublishDialect(a.RuntimeDir, dialect) != nil {
		a.Log.Error("cannot tell this host's commands the dialect", "folder", a.RuntimeDir)
	}
}

func (a *api) keepCertificateFresh(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Hour):
		}
		if a.identity.RenewalDue(time.Now()) {
			if err := a.keyring.Recertify(); err != nil {
				return err
			}
		}
	}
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
