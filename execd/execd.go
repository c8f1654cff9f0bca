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
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"gridiron/execd/contain"
	"gridiron/execd/fsguard"
	"gridiron/execd/gpu"
	"gridiron/execd/host/filetransfer"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/nss"
	"gridiron/execd/host/passwd"
	"gridiron/execd/host/ping"
	"gridiron/execd/host/relay"
	"gridiron/execd/host/web"
	"gridiron/execd/hostinfo"
	"gridiron/execd/mompriv"
	"gridiron/execd/runtable"
	"gridiron/execd/shm"
	"gridiron/execd/spawn"
	"gridiron/execd/systemd"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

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
	// SharesMachine says that other daemons run jobs on the same processors.
	SharesMachine bool
	// NoGPUs leaves the machine's GPUs to another daemon on it.
	NoGPUs bool
	// NoDeviceFilter lets a job open devices that it was not given.
	NoDeviceFilter bool
	// EndJobs ends the host's jobs when the daemon stops. They otherwise outlive it.
	EndJobs bool
	Log     *slog.Logger
}

const (
	spareThreads = 16
	// upkeepPeriod is how often the daemon does its chores. It also reports the load that often, until the server says otherwise.
	upkeepPeriod = 5 * time.Second
)

// daemon joins the parts together. Each part has its own state and its own lock.
type daemon struct {
	Config
	// alive ends when the daemon stops.
	alive    context.Context
	node     *pb.Node
	identity *trust.Identity
	// boot is as in pb.Hello.
	boot string
	// rebooting is set once the site's program has been called.
	rebooting atomic.Bool
	// results is a folder of this daemon's that lasts until the host boots.
	results  string
	topology hostinfo.Topology
	// publishing guards what changes in status once the daemon serves.
	publishing sync.Mutex
	status     Status

	link       *serverLink
	runs       *runRegistry
	pool       *shepherdPool
	supervisor *supervisor
	files      fileAccess
	gpus       *gpu.Monitor
	health     *health
	renewer    *renewer
	counters   counters
}

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) error {
	group, ctx := errgroup.WithContext(ctx)
	identity, servers, err := loadEnrolment(config.StateDir)
	if err != nil {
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

	d := &daemon{Config: config, alive: ctx, identity: identity, status: statusOf(config.StateDir, identity, servers)}
	d.Advertise = cmp.Or(d.Advertise, wire.Advertised(d.status.Host, network))
	if err := d.prepare(socket.Addr().String()); err != nil {
		return err
	}
	if err := d.survey(); err != nil {
		return err
	}
	d.assemble(servers)
	defer d.health.sensors.Close()
	adopted, err := d.supervisor.recover()
	if err != nil {
		return err
	}
	d.gpus.Start(ctx, d.supervisor.devices.anyHeld(d.runs))
	d.publishStatus()

	limiter := grpcserver.NewLimiter("the exec daemon on "+d.node.Host, d.Log)
	local := limiter.LocalServer(grpcserver.WithFastSubmit(ctx, trust.PeerCredentials(passwd.Caller), d.link.forwardSubmit), grpc.UnknownServiceHandler(d.link.forward))
	rpc.RegisterRemoteServer(local, outboundStreams{alive: ctx, link: d.link, runs: d.runs})
	rpc.RegisterLoginsServer(local, logins{runs: d.runs})
	d.link.serving.Register(local)
	remote := limiter.NetworkServer(identity.Serving(), relay.Keepalive...)
	rpc.RegisterRemoteServer(remote, inboundStreams{runs: d.runs})
	rpc.RegisterFileTransferServer(remote, &filetransfer.Service{Permit: d.files.permit, Streams: d.files.streamsOf})
	rpc.RegisterInspectorServer(remote, inspector{runs: d.runs})
	rpc.RegisterNotificationsServer(remote, d.link)
	pings := ping.New(identity, limiter, d.examine)
	rpc.RegisterPingsServer(local, pings)
	rpc.RegisterPingsServer(remote, pings)

	d.Log.Info("serving", "host", d.node.Host, "servers", servers, "runs", adopted, "version", wire.Version)
	group.Go(func() error { return local.Serve(ctx, socket) })
	group.Go(func() error { return remote.Serve(ctx, network) })
	group.Go(func() error { return d.link.run(ctx, d) })
	group.Go(d.upkeep)
	group.Go(d.health.reportLoad)
	go d.health.momPriv.Run(ctx)
	group.Go(func() error { return d.HTTP.Serve(ctx, d.Advertise, d.metrics(limiter), d.Log) })
	err = group.Wait()
	if d.EndJobs {
		d.supervisor.stopAll()
	}
	// A run that goes on needs its cgroup, even while that is empty.
	if busy := d.pool.close(); !busy || d.EndJobs {
		d.status.Cgroup.RemoveAll()
	}
	return err
}

// prepare makes the daemon's folders and its cgroup, and works out what every run on this host has in common.
func (d *daemon) prepare(socket string) (err error) {
	s := &d.status
	d.node = &pb.Node{Host: s.Host, Prefix: []byte(d.Prefix), Spool: []byte(s.Spool), Socket: []byte(socket), SharesMachine: d.SharesMachine}
	if lang, set := os.LookupEnv("LANG"); set {
		d.node.Defaults = []*pb.Variable{{Name: []byte("LANG"), Value: []byte(lang)}}
	}
	for name, value := range d.Variables {
		d.node.Defaults = append(d.node.Defaults, &pb.Variable{Name: []byte(name), Value: []byte(value)})
	}
	// Daemons in containers or private clusters may share a cgroup, and even a host name and a folder. Two clusters also
	// number their runs alike. So what a daemon keeps is named after its key, which is new whenever a host joins.
	key := fmt.Sprintf("%.4x", trust.Fingerprint(d.identity.Certificate().Leaf))
	d.results = filepath.Join(d.RuntimeDir, "results-"+key)
	d.pool = newShepherdPool(filepath.Join(d.Prefix, "lib/gridiron/libexec/gridiron-shepherd"), filepath.Join(d.RuntimeDir, "shepherds"), d.namespaces())
	if err := errors.Join(os.MkdirAll(s.Spool, 0o711), os.MkdirAll(d.pool.dir, 0o700), os.MkdirAll(d.results, 0o700)); err != nil {
		return err
	}
	if s.Cgroup, err = contain.Delegate("gridiron-" + key); err != nil {
		s.NoCgroup = err.Error()
		d.Log.Info("no cgroup, so jobs are followed through /proc", "reason", err)
	}
	d.node.Cgroup = []byte(s.Cgroup)
	nss.KeepHistory(d.StateDir)
	if !d.EndJobs {
		if err := s.Cgroup.Enable(contain.MemoryController); err != nil {
			s.NoMemoryController = err.Error()
			d.Log.Info("memory limits are kept by sampling", "reason", err)
		}
		if err := s.Cgroup.Enable(contain.CPUController); err != nil {
			s.NoCPUController = err.Error()
			d.Log.Info("processor time is shared by nice values", "reason", err)
		}
		spawn.RelaxTimers()
		spawn.ReserveThreads(2*runtime.GOMAXPROCS(0) + spareThreads)
		d.node.Results = []byte(d.results)
		if err := keepIPC(d.Slots); err != nil {
			s.NoLogind = err.Error()
			d.Log.Warn("cannot turn logind's RemoveIPC off, so a logout may remove a job's shared memory", "error", err)
		}
	}
	d.boot, err = bootID(filepath.Join(d.RuntimeDir, "boot"), d.results)
	return err
}

// namespaces finds out whether jobs can have a /dev/shm of their own.
func (d *daemon) namespaces() *shm.Namespaces {
	namespaces := shm.Without(errors.New("the cluster is a private one"))
	if !d.EndJobs {
		namespaces = shm.NewNamespaces(d.Prefix, d.StateDir, d.RuntimeDir)
	}
	if err := namespaces.Unable(); err != nil {
		d.status.NoOwnShm = err.Error()
	}
	return namespaces
}

// keepIPC keeps a user's logout from removing the shared memory of their jobs.
func keepIPC(slots uint16) error {
	const logind = systemd.Logind("/")
	if removes, _ := logind.RemovesIPC(); !removes || slots == 0 || os.Getuid() != 0 || !logind.Installed() {
		return nil
	}
	return errors.Join(logind.KeepIPC(), systemd.ReloadLogind())
}

// survey finds the host's cores, and what it can and cannot do for jobs.
func (d *daemon) survey() (err error) {
	if d.topology, err = hostinfo.OwnTopology(); err != nil {
		return err
	}
	if err := d.checkDeviceFilter(); err != nil {
		d.status.NoDeviceFilter = err.Error()
		d.Log.Info("a job can open devices that it was not given", "reason", err)
	}
	return d.status.complete(d.Config)
}

// assemble makes the parts. Each needs only those above it.
func (d *daemon) assemble(servers []string) {
	d.counters = newCounters()
	d.link = newServerLink(d.Config, d.identity, servers)
	d.renewer = &renewer{link: d.link, renewed: d.publishStatus}
	d.runs = &runRegistry{node: d.node}
	d.gpus = gpu.NewMonitor(gpu.Config{
		Root: "/", Ignore: d.NoGPUs, Log: d.Log, Changed: func() { d.health.report(); d.publishStatus() },
		InventoryFile: filepath.Join(d.StateDir, "gpus.json"), UsageFile: filepath.Join(d.results, "gpus.json"),
	})
	d.health = newHealth(d.alive, d.runs, d.pool, d.gpus, d.topology, d.Log)
	d.files = fileAccess{d.link, d.runs}
	d.supervisor = &supervisor{
		alive: d.alive, log: d.Log, node: d.node, topology: d.topology, starts: d.counters.starts,
		runs: d.runs, pool: d.pool, health: d.health, devices: devices{d.node.Host, d.gpus, d.status.NoDeviceFilter == ""}, blobs: blobCache{link: d.link},
		deliverer: deliverer{d.alive, d.Log, d.link, d.runs, d.files, d.counters.endings, make(chan struct{}, retriesAtOnce)},
	}
	d.runs.table = runtable.New(d.supervisor.begin, time.Now)
}

// hello opens a link to the server.
func (d *daemon) hello() *pb.Hello {
	hello := &pb.Hello{
		Protocol: wire.Protocol, Boot: d.boot, Address: d.Advertise, Slots: uint32(d.Slots), Health: d.health.current(),
		Kernel: hostinfo.Kernel(), Metrics: d.HTTP.Reachable(d.Advertise), Authority: d.identity.Authorities().Fingerprint(),
	}
	d.runs.locked(func(t *runTable) { t.List(hello) })
	return hello
}

func (d *daemon) linked(post func(...*pb.Report)) { d.runs.locked(func(t *runTable) { t.Link(post) }) }

func (d *daemon) unlinked() { d.runs.locked((*runTable).Unlink) }

// obey takes an order from the server, which is about one run, the host's settings or a reboot.
func (d *daemon) obey(order *pb.Order) {
	settings := order.Settings
	if order.Reboot != nil {
		go d.reboot(order.Reboot)
		return
	}
	if settings == nil {
		d.runs.locked(func(t *runTable) { t.Obey(order) })
		return
	}
	if d.renewer.lacksAuthority(settings) {
		go d.renewer.renewIfDue(d.alive)
	}
	if err := hostfs.PublishDialect(d.RuntimeDir, settings.Dialect); err != nil {
		d.Log.Error("cannot tell this host's commands the dialect", "error", err)
	}
	d.pool.mounts.TurnOff(settings.SharedShm)
	d.publishing.Lock()
	d.status.SharedShm = settings.SharedShm
	d.publishing.Unlock()
	d.publishStatus()
	d.health.momPriv.Configure(d.momPrivFolder(settings), settings.DownOnError)
	d.health.configure(settings)
}

// momPrivFolder is "" for none. A private cluster may run beside a live Torque, whose scripts are not for it.
func (d *daemon) momPrivFolder(settings *pb.HostSettings) string {
	switch {
	case filepath.IsAbs(settings.MomPriv):
		return settings.MomPriv
	case settings.MomPriv == "" && !d.EndJobs && os.Getuid() == 0:
		return mompriv.Default
	}
	return ""
}

// upkeep does all that the daemon does by the clock, but for reporting the load.
func (d *daemon) upkeep() error {
	go passwd.ProbeDirectories(d.alive)
	for root := string(d.node.Spool); d.alive.Err() == nil; sleep(d.alive, upkeepPeriod) {
		d.health.recheck()
		if d.Slots > 0 {
			if err := d.pool.resize(); err != nil && d.alive.Err() == nil {
				d.health.addFault("can't start a shepherd: "+wire.Text(err.Error()), "")
			}
			go func() { _ = fsguard.Do(root, func() error { return d.supervisor.spares.Prune(root) }) }() // the next round tries again
		}
		hangUpAbandonedSessions(d.runs, d.link.connected())
		d.renewer.renewIfDue(d.alive)
	}
	return nil
}

// sleep returns early if ctx ends.
func sleep(ctx context.Context, delay time.Duration) {
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
}
