// Package server is the daemon that keeps a cluster's queues and jobs, and decides what runs where.
//
// One goroutine, the loop, owns the engine and the core inside it. The gRPC handlers run in goroutines of their own, and
// reach the loop through the queue of the present term of leadership. submit.go follows a job along that way.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"gridiron/execd/host/filetransfer"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/nss"
	"gridiron/execd/host/passwd"
	"gridiron/execd/host/ping"
	"gridiron/execd/host/relay"
	"gridiron/execd/host/web"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/authority"
	"gridiron/server/engine"
	"gridiron/server/mail"
	"gridiron/server/metrics"
	"gridiron/server/page"
	"gridiron/server/quorum"
	"gridiron/server/statedir"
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
	// Explain gives the status page its answers about a job.
	Explain page.Explainer
	Log     *slog.Logger
}

// Run serves until ctx ends. Jobs go on without the server.
func Run(ctx context.Context, config Config) (err error) {
	tuneCollector()
	disk, member, err := statedir.Open(ctx, config.StateDir, config.Log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, disk.Close()) }()
	if member != nil {
		config.Host = member.Host
	}
	return statedir.Advise(serve(ctx, config, disk, member), member)
}

func serve(ctx context.Context, config Config, disk *storage.Storage, member *quorum.Member) error {
	keyring, err := authority.OpenKeyring(filepath.Join(config.StateDir, storage.AuthorityFile), config.Host)
	if err != nil {
		return err
	}
	nss.KeepHistory(config.StateDir)
	go passwd.ProbeDirectories(ctx)
	network, err := nss.Listen(config.Listen)
	if err != nil {
		return err
	}
	defer network.Close()
	config.Advertise = cmp.Or(config.Advertise, wire.Advertised(config.Host, network))

	group, ctx := errgroup.WithContext(ctx)
	s, err := assemble(ctx, config, disk, keyring)
	if err != nil {
		return err
	}
	defer s.loop.mail.Close()
	defer s.loop.verifier.stop()
	socket, err := hostfs.ListenLocal(filepath.Join(config.RuntimeDir, hostfs.ServerSocket))
	if err != nil {
		return err
	}
	// This comes before serving. A command would otherwise take this server for a lone one, and wait for it to lead.
	if err := s.loop.servers.open(ctx, member); err != nil {
		return errors.Join(err, socket.Close())
	}

	limits, measured := s.monitor.limits, s.loop.events.Interceptors()
	local := limits.LocalServer(grpcserver.WithFastSubmit(ctx, trust.PeerCredentials(passwd.Caller), s.local.fastSubmit), append(s.local.forwarding(), measured...)...)
	rpc.RegisterClusterServer(local, s.cluster)
	rpc.RegisterRemoteServer(local, s.local)
	pings := ping.New(keyring.Identity, limits, s.examine)
	rpc.RegisterPingsServer(local, pings)
	health := grpcserver.NewHealth(true)
	health.Register(local)
	remote := limits.NetworkServer(keyring.Identity.ServingJoins(), append(measured, relay.Keepalive...)...)
	rpc.RegisterClusterServer(remote, s.cluster)
	rpc.RegisterRemoteServer(remote, s.local)
	rpc.RegisterPingsServer(remote, pings)
	rpc.RegisterNodesServer(remote, s.nodes)
	rpc.RegisterPeersServer(remote, s.peers)
	rpc.RegisterFileTransferServer(remote, s.cluster.files)

	config.Log.Info("serving", "address", config.Advertise, "version", wire.Version)
	// The port outlasts the loop, since a leader needs it to hand over the lead.
	reachable, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { defer hangUp(); return s.loop.run(ctx) })
	group.Go(func() error { return local.Serve(ctx, socket) })
	group.Go(func() error { return remote.Serve(reachable, network) })
	group.Go(func() error { return keyring.KeepCertified(ctx) })
	group.Go(func() error { return s.monitor.run(health) })
	return group.Wait()
}

// parts are what a running server consists of.
type parts struct {
	loop    *loop
	monitor *monitor
	cluster clusterService
	local   localService
	nodes   nodesService
	peers   peersService
}

// assemble builds the parts, and gives each the others that it uses. The context ends when the server stops.
func assemble(ctx context.Context, config Config, disk *storage.Storage, keyring *authority.Keyring) (*parts, error) {
	head, headErr := statedir.Head(config.Host)
	verifier, err := newVerifierQueue(ctx, config.RuntimeDir, config.Log)
	if err := cmp.Or(headErr, err); err != nil {
		return nil, err
	}
	log, events, watchers := config.Log, metrics.NewEvents(), jobWatchers{}
	dialect := &dialectFile{dir: config.RuntimeDir, log: log}
	keys := &keys{Keyring: keyring, disk: disk, log: log}
	servers := &membership{host: config.Host, joinRequested: make(chan struct{}, 1), Config: quorum.Config{
		Address: config.Advertise, Storage: disk, Identity: keyring.Identity, Log: log,
		CheckedIn: func(leader *pb.CheckInResponse) error {
			dialect.publish(leader.Dialect)
			return keys.adopt(leader.Authority)
		},
	}}
	leadership := &leadership{servers: servers, began: make(chan struct{})}
	users := &userCalls{leadership: leadership}
	hosts := hostCaller{daemon: ctx, identity: keyring.Identity}
	submit := submitService{users, verifier, disk.Ledger}
	local := localService{daemon: ctx, users: users, servers: servers, submit: submit, events: events}

	l := &loop{
		leadership: leadership, servers: servers, disk: disk, keyring: keyring, hosts: hosts, watchers: watchers, powerCalls: semaphore.NewWeighted(powerCallsAtOnce),
		verifier: verifier, dialect: dialect, mail: mail.NewSender(log), events: events, log: log,
	}
	l.engine = &engine.Engine{Head: head, Store: filepath.Join(config.StateDir, storage.StoreFile), Released: l.released}
	monitor := newMonitor(ctx, config, leadership, disk.Ledger, events)
	return &parts{
		loop: l, local: local, monitor: monitor,
		nodes: nodesService{daemon: ctx, leadership: leadership, keyring: keyring, store: disk.Store, links: new(sync.Map), log: log},
		peers: peersService{leadership: leadership, servers: servers, keys: keys, dialect: dialect, pages: monitor.pages},
		cluster: clusterService{
			submitService:  submit,
			commandService: commandService{users},
			importService:  importService{users, disk.Ledger, new(sync.Mutex)},
			statusService:  statusService{users, disk, keyring.Identity, watchers},
			historyService: historyService{users, disk.Ledger},
			runService:     runService{users, hosts, disk.Ledger, watchers, &filetransfer.Service{Permit: local.permit}},
			keyService:     keyService{users, keys, servers, hosts},
			serversService: serversService{users, servers, keyring, l.engine},
		},
	}, nil
}

// dialectFile tells the commands on this host which dialect the cluster speaks.
type dialectFile struct {
	dir     string
	log     *slog.Logger
	dialect atomic.Value
}

func (f *dialectFile) publish(dialect string) {
	if f.dialect.Load() == dialect {
		return
	}
	f.dialect.Store(dialect)
	if hostfs.PublishDialect(f.dir, dialect) != nil {
		f.log.Error("cannot tell this host's commands the dialect", "folder", f.dir)
	}
}
