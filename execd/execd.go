// Package execd is the daemon on each host. It takes runs from the server and
// hands them to shepherds, passes the commands of the host's users on to the
// server, and carries the streams of remote launches and interactive jobs.
//
// It keeps nothing that a restart cannot find again, in the spool or from a shepherd.
package execd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"gridiron/execd/contain"
	"gridiron/execd/host/filetransfer"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/nss"
	"gridiron/execd/host/passwd"
	"gridiron/execd/host/relay"
	"gridiron/execd/host/web"
	"gridiron/execd/hostinfo"
	"gridiron/execd/runtable"
	"gridiron/execd/sensor"
	"gridiron/execd/spawn"
	"gridiron/execd/spool"
	"gridiron/execd/systemd"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// Config says where an exec daemon lives.
type Config struct {
	// Prefix is where Gridiron is installed.
	Prefix               string
	StateDir, RuntimeDir string
	// Listen is where other daemons connect. They are told Advertise, by default this host's name and Listen's port.
	Listen, Advertise string
	// HTTP serves the metrics, unless it is nil.
	HTTP *web.Port
	// Slots counts only when the host first connects. 0 makes a login node.
	Slots uint16
	// Variables are set in every job that does not set them itself.
	Variables map[string]string
	// NoGPUs leaves the machine's GPUs to another daemon on it.
	NoGPUs bool
	// EndJobs ends the host's jobs when the daemon stops, which they otherwise outlive.
	EndJobs bool
	Log     *slog.Logger
}

const spareThreads = 16

type daemon struct {
	Config
	// alive ends when the daemon stops.
	alive    context.Context
	node     *pb.Node
	identity *trust.Identity
	boot     string
	flock    *flock
	blobs    blobCache
	spares   spool.Spares
	doorbell chan struct{}
	topology hostinfo.Topology
	// gpus is as in pb.Hello.
	gpus    *uint32
	card    Status
	sensors *sensor.Set
	// reports ticks when the server is due to hear of the load.
	reports *time.Ticker
	// supervising counts the runs that have no result yet, or files to deliver.
	supervising sync.WaitGroup
	// retries holds a token for each late delivery under way.
	retries chan struct{}
	events  events
	limits  *grpcserver.Limiter
	// serving tells probes whether there is a link.
	serving *grpcserver.Health

	// saving keeps writes of the servers' addresses in order.
	saving sync.Mutex

	mu    sync.Mutex
	gauge *hostinfo.Gauge
	runs  *runtable.Table[*run]
	// servers are the addresses at which to seek the leader.
	servers []string
	// uplink is nil while the server is out of reach, and linkError then says why.
	uplink    *uplink
	linkError error
	// relinked is closed and replaced whenever the server accepts this host.
	relinked chan struct{}
	// sickness is as in pb.Health.
	sickness map[string]string
	// unanswered is as in pb.Health.
	unanswered map[string]string
}

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) error {
	group, ctx := errgroup.WithContext(ctx)
	d := &daemon{
		Config: config, alive: ctx, reports: time.NewTicker(healthPeriod), sickness: map[string]string{}, unanswered: map[string]string{},
		doorbell: make(chan struct{}, 1), linkError: errors.New("not connected yet"),
		relinked: make(chan struct{}), retries: make(chan struct{}, retriesAtOnce), events: newEvents(),
		serving: grpcserver.NewHealth(false),
	}
	d.runs = runtable.New(d.begin, time.Now)
	var err error
	if d.identity, d.servers, err = loadEnrolment(config.StateDir); err != nil {
		return err
	}
	socket, err := hostfs.ListenLocal(filepath.Join(config.RuntimeDir, hostfs.ExecdSocket))
	if err != nil {
		return err
	}
	defer socket.Close()
	network, err := nss.Listen(config.Listen)
	if err != nil {
		return err
	}
	defer network.Close()
	if err := d.prepare(socket.Addr().String()); err != nil {
		return err
	}
	if err := d.survey(ctx); err != nil {
		return err
	}
	defer d.sensors.Close()
	d.Advertise = cmp.Or(d.Advertise, wire.Advertised(d.node.Host, network))
	if err := cmp.Or(d.fillCard(), d.recover()); err != nil {
		return err
	}
	d.publishCard()

	d.limits = grpcserver.NewLimiter("the exec daemon on "+d.node.Host, d.Log)
	local := d.limits.LocalServer(grpcserver.WithFastSubmit(ctx, trust.PeerCredentials(passwd.Caller), d.passOnSubmit), grpc.UnknownServiceHandler(d.passOn))
	rpc.RegisterRemoteServer(local, departures{daemon: d})
	rpc.RegisterLoginsServer(local, gate{daemon: d})
	d.serving.Register(local)
	remote := d.limits.NetworkServer(d.identity.Serving(), relay.Keepalive...)
	rpc.RegisterRemoteServer(remote, arrivals{daemon: d})
	rpc.RegisterFileTransferServer(remote, &filetransfer.Service{Permit: d.permit, Streams: d.streamsOf})
	rpc.RegisterInspectorServer(remote, inspector{daemon: d})
	rpc.RegisterNotificationsServer(remote, arrivals{daemon: d})

	d.Log.Info("serving", "host", d.node.Host, "servers", d.servers, "runs", len(d.runs.Runs), "version", wire.Version)
	group.Go(func() error { return local.Serve(ctx, socket) })
	group.Go(func() error { return remote.Serve(ctx, network) })
	group.Go(func() error { return d.stayLinked(ctx) })
	group.Go(func() error { return d.watchHealth(ctx) })
	group.Go(func() error { return d.reportLoad(ctx) })
	group.Go(func() error { return d.HTTP.Serve(ctx, d.Advertise, d.metrics(), d.Log) })
	err = group.Wait()
	if d.EndJobs {
		d.endJobs()
	}
	// A run that goes on needs its cgroup, even while that is empty.
	if busy := d.flock.dismiss(); !busy || d.EndJobs {
		contain.Cgroup(d.node.Cgroup).RemoveAll()
	}
	return err
}

// prepare makes the daemon's folders, and works out what every run on this host has in common.
func (d *daemon) prepare(socket string) error {
	spool := filepath.Join(d.StateDir, "spool")
	d.node = &pb.Node{
		Host: d.identity.Certificate().Leaf.Subject.CommonName, Prefix: []byte(d.Prefix), Spool: []byte(spool), Socket: []byte(socket),
	}
	if lang, set := os.LookupEnv("LANG"); set {
		d.node.Defaults = []*pb.Variable{{Name: []byte("LANG"), Value: []byte(lang)}}
	}
	for name, value := range d.Variables {
		d.node.Defaults = append(d.node.Defaults, &pb.Variable{Name: []byte(name), Value: []byte(value)})
	}
	d.flock = &flock{program: filepath.Join(d.Prefix, "lib/gridiron/libexec/gridiron-shepherd"), dir: filepath.Join(d.RuntimeDir, "shepherds")}
	if err := errors.Join(os.MkdirAll(spool, 0o711), os.MkdirAll(d.flock.dir, 0o700)); err != nil {
		return err
	}
	// Daemons in containers or private clusters may share a cgroup, and even a host name and a folder. Two clusters also
	// number their runs alike. So what a daemon keeps is named after its key, which is new whenever a host joins.
	key := fmt.Sprintf("%.4x", trust.Fingerprint(d.identity.Certificate().Leaf))
	cgroup, err := contain.Delegate("gridiron-" + key)
	if err != nil {
		d.card.NoCgroup = err.Error()
		d.Log.Info("no cgroup, so jobs are followed through /proc", "reason", err)
	}
	if d.node.Cgroup = []byte(cgroup); !d.EndJobs {
		if err := cgroup.EnableMemoryController(); err != nil {
			d.card.NoMemoryController = err.Error()
			d.Log.Info("memory limits are kept by sampling", "reason", err)
		}
		spawn.RelaxTimers()
		spawn.ReserveThreads(2*runtime.GOMAXPROCS(0) + spareThreads)
	}
	nss.KeepHistory(d.StateDir)
	results := filepath.Join(d.RuntimeDir, "results-"+key)
	if err := os.MkdirAll(results, 0o700); err != nil {
		return err
	}
	if !d.EndJobs {
		d.node.Results = []byte(results)
		d.card.NoLogind = textOf(d.keepIPC())
	}
	d.boot, err = bootID(filepath.Join(d.RuntimeDir, "boot"), results)
	return err
}

// keepIPC keeps a user's logout from removing the shared memory of their jobs.
func (d *daemon) keepIPC() error {
	const logind = systemd.Logind("/")
	if removes, _ := logind.RemovesIPC(); !removes || d.Slots == 0 || os.Getuid() != 0 || !logind.Installed() {
		return nil
	}
	err := errors.Join(logind.KeepIPC(), systemd.ReloadLogind())
	if err != nil {
		d.Log.Warn("cannot turn logind's RemoveIPC off, so a logout may remove a job's shared memory", "error", err)
	}
	return err
}
