// Package private runs a whole cluster inside one process, for one user. Its
// daemons are the real ones, and talk to each other over TLS on the loopback.
package private

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/term"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/client"
	"gridiron/deploy/jobcmd"
	"gridiron/execd"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/web"
	"gridiron/execd/plan"
	"gridiron/execd/systemd"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server"
)

// MaxNodes keeps a slip of the finger from starting thousands of processes.
const MaxNodes = 512

// Loopback is the address of any free port on the loopback interface.
const Loopback = "127.0.0.1:0"

type Config struct {
	// Dir is emptied first, and removed in the end.
	Dir          string
	Prefix, Host string
	Nodes, Slots uint16
	// HTTP is the server's port. Unless it is nil, each node opens one too.
	HTTP *web.Port
	Log  *slog.Logger
}

// Run calls use once every node is up, and takes the cluster down, jobs and all, when that returns.
func Run(ctx context.Context, config Config, use func(ctx context.Context, socket string) error) error {
	socket := filepath.Join(config.Dir, hostfs.ServerSocket)
	if err := prepareDir(config.Dir, socket); err != nil {
		return err
	}
	defer os.RemoveAll(config.Dir)
	defer systemd.LockFolder(config.Dir).Release() // or else systemd-tmpfiles may clean it, since it is usually in /tmp
	if config.Nodes == 0 || config.Nodes > MaxNodes || config.Slots == 0 {
		return fmt.Errorf("a private cluster has from 1 to %d nodes, with at least 1 slot each", MaxNodes)
	}

	// The daemons outlast ctx, so that a command that is interrupted can still reach them.
	daemonsCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	daemons, daemonsCtx := errgroup.WithContext(daemonsCtx)
	ctx, cancel := context.WithCancel(ctx)
	defer context.AfterFunc(daemonsCtx, cancel)()
	daemons.Go(func() error {
		return server.Run(daemonsCtx, server.Config{
			Host: config.Host, StateDir: filepath.Join(config.Dir, "server"), RuntimeDir: config.Dir, Listen: Loopback,
			HTTP: config.HTTP, Explain: jobcmd.WhyForPage, Log: config.Log,
		})
	})
	err := startNodes(ctx, config, socket, func(node execd.Config) { daemons.Go(func() error { return execd.Run(daemonsCtx, node) }) })
	if err == nil {
		err = use(ctx, socket)
	}
	stop()
	return cmp.Or(daemons.Wait(), err)
}

// prepareDir makes dir empty and private, unless a cluster is running in it.
func prepareDir(dir, socket string) error {
	if err := hostfs.CheckPrivate(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if hostfs.Listening(socket) {
		return fmt.Errorf("your private cluster is up already, in %s", dir)
	}
	return errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700))
}

func startNodes(ctx context.Context, config Config, socket string, start func(execd.Config)) error {
	cluster, err := client.DialSocket(socket)
	if err != nil {
		return err
	}
	defer cluster.Close()
	issued, err := cluster.IssueToken(ctx, &pb.IssueTokenRequest{Reusable: true, Lifetime: durationpb.New(time.Minute)})
	if err != nil {
		return err
	}
	token, err := trust.ParseToken(issued.Token)
	if err != nil {
		return err
	}
	var scratch []*pb.Override
	var admins []*pb.Change
	for i := range config.Nodes {
		name := fmt.Sprint("node", i+1)
		dir := filepath.Join(config.Dir, name)
		tmp := filepath.Join(dir, "tmp")
		if err := errors.Join(os.MkdirAll(tmp, 0o700), execd.Join(ctx, dir, name, token)); err != nil {
			return err
		}
		scratch = append(scratch, &pb.Override{Target: name, Value: tmp})
		if name != config.Host {
			admins = append(admins, &pb.Change{New: &pb.Object{Kind: pb.Kind_KIND_ADMIN_HOST, Name: name}})
		}
		var port *web.Port
		if config.HTTP != nil {
			if port, err = web.Open(Loopback); err != nil {
				return err
			}
		}
		start(execd.Config{
			Prefix: config.Prefix, StateDir: dir, RuntimeDir: dir, Listen: Loopback, Slots: config.Slots, EndJobs: true, Log: config.Log.With("node", name),
			HTTP: port, SharesMachine: config.Nodes > 1, NoGPUs: i > 0, Variables: launcherSettings(tmp),
		})
	}
	if err := awaitNodes(ctx, cluster, int(config.Nodes)); err != nil {
		return err
	}
	queue, err := withScratch(ctx, cluster, scratch)
	if err == nil {
		// Every node is an admin host, so that jobs can submit jobs even if the user is root.
		_, err = cluster.Configure(ctx, &pb.ConfigureRequest{Changes: append(admins, queue)})
	}
	return err
}

// launcherSettings let Open MPI run on nodes that are one machine. It names its shared memory after the machine, so the ranks of
// two nodes collide and crash. A folder for each node is not enough, since mpirun passes its own to every rank. So the ranks use TCP.
func launcherSettings(tmp string) map[string]string {
	return map[string]string{
		"OMPI_MCA_btl_vader_backing_directory": tmp,
		"OMPI_MCA_btl":                         "self,tcp",
		"OMPI_MCA_btl_tcp_if_include":          "lo",
		"OMPI_MCA_oob_tcp_if_include":          "lo",
	}
}

func awaitNodes(ctx context.Context, cluster *client.Client, nodes int) error {
	for {
		status, err := cluster.Status(ctx, &pb.StatusRequest{Queues: true})
		if err != nil || len(status.Queues) == nodes {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// withScratch is the change that gives each node its own tmpdir in the only queue.
func withScratch(ctx context.Context, cluster *client.Client, scratch []*pb.Override) (*pb.Change, error) {
	queues, err := cluster.GetConfig(ctx, &pb.GetConfigRequest{Kinds: []pb.Kind{pb.Kind_KIND_QUEUE}})
	if err != nil {
		return nil, err
	}
	queue := proto.CloneOf(queues.Objects[0])
	queue.Settings = append(slices.DeleteFunc(queue.Settings, func(s *pb.Setting) bool { return s.Name == "tmpdir" }),
		&pb.Setting{Name: "tmpdir", Value: "/tmp", Overrides: scratch})
	return &pb.Change{Old: queues.Objects[0], New: queue}, nil
}

// Up runs a cluster until ctx ends or, if there is a command, until that ends. It chooses config.Dir.
func Up(ctx context.Context, config Config, command []string) (err error) {
	if len(command) == 0 {
		config.Dir = hostfs.PrivateDir()
		return Run(ctx, config, config.announce)
	}
	// A cluster for one command leaves the user's own folder free.
	if config.Dir, err = os.MkdirTemp("/tmp", "gridiron-up"); err != nil {
		return err
	}
	return Run(ctx, config, func(ctx context.Context, socket string) error { return config.runCommand(ctx, socket, command) })
}

func (config Config) announce(ctx context.Context, socket string) error {
	fmt.Printf("A cluster of %d nodes with %d slots each is up. Ctrl-C ends it and its jobs.\n", config.Nodes, config.Slots)
	if config.HTTP != nil {
		fmt.Printf("Its status page is at %s\n", config.HTTP.URL(config.Host))
	}
	if found, _ := hostfs.FindSocket(); found != socket {
		fmt.Printf("Your commands find another cluster first. To use this one:\n  export %s=%s\n", hostfs.SocketVariable, socket)
	}
	fmt.Printf("In another terminal, try:\n  export PATH=%s:$PATH\n  qrsh hostname\n", filepath.Join(config.Prefix, "bin"))
	<-ctx.Done()
	return nil
}

func (config Config) runCommand(ctx context.Context, socket string, args []string) error {
	var page string
	if config.HTTP != nil {
		page = config.HTTP.URL(config.Host)
	}
	if page != "" && term.IsTerminal(syscall.Stderr) {
		fmt.Fprintf(os.Stderr, "The cluster's status page is at %s\n", page)
	}
	for name, value := range map[string]string{
		"GRIDIRON_PAGE":       page,
		hostfs.SocketVariable: socket,
		"PATH":                filepath.Join(config.Prefix, "bin") + ":" + os.Getenv("PATH"),
		"SGE_ROOT":            filepath.Join(config.Prefix, "lib", "gridiron"),
		"SGE_CELL":            "default",
		"SGE_CLUSTER_NAME":    "gridiron",
		"DRMAA_LIBRARY_PATH":  filepath.Join(config.Prefix, "lib", "gridiron", "lib", plan.Arch, "libdrmaa.so"),
	} {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	process := exec.CommandContext(ctx, args[0], args[1:]...)
	process.Stdin, process.Stdout, process.Stderr = os.Stdin, os.Stdout, os.Stderr
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGHUP) }
	return process.Run()
}
