// Package doctor checks the host that it runs on, as any user, and changes nothing.
package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/execd"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
)

type Grade string

// With a Warning jobs run, but some feature is missing or a failure is near.
const (
	OK      Grade = "ok"
	Warning Grade = "warning"
	Failure Grade = "failure"
)

// Finding is one line of the report.
type Finding struct {
	Check  string `json:"check"`
	Grade  Grade  `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

func ok(format string, args ...any) Finding {
	return Finding{Grade: OK, Detail: fmt.Sprintf(format, args...)}
}

func (g Grade) with(remedy, format string, args ...any) Finding {
	return Finding{Grade: g, Detail: fmt.Sprintf(format, args...), Remedy: remedy}
}

func one(f Finding) []Finding { return []Finding{f} }

// A check gives no finding if it does not apply to the host.
type check func(context.Context, *facts) []Finding

// onNode makes a check that applies to the hosts that run jobs.
func onNode(judge func(*facts) Finding) check {
	return func(_ context.Context, f *facts) []Finding {
		if !f.runsJobs() {
			return nil
		}
		return one(judge(f))
	}
}

// checks are in the order of the report.
var checks = []struct {
	name string
	run  check
}{
	{"daemon", checkDaemons},
	{"server", checkServer},
	{"certificate", checkCertificates},
	{"clock", checkClock},
	{"health", checkHealth},
	{"limits", onNode(checkLimits)},
	{"cgroups", onNode(checkCgroups)},
	{"gpus", checkGPUs},
	{"devices", onNode(checkDeviceFilter)},
	{"spool", checkSpool},
	{"scratch", checkScratch},
	{"ipc", checkIPC},
	{"shm", onNode(checkSharedMemory)},
	{"names", checkNames},
	{"users", checkUsers},
	{"mpi", checkLaunchers},
	{"debugger", onNode(checkDebugger)},
	{"ptrace", onNode(checkPtrace)},
	{"cores", onNode(checkCores)},
	{"crashes", onNode(checkCrashes)},
}

// timeout is how long a check waits for anything that may not answer.
const timeout = 5 * time.Second

// facts are what is found out about the host before the checks begin.
type facts struct {
	stateDir string
	// A socket is "" if its file does not exist.
	serverSocket, execdSocket string
	// node is the exec daemon's description of the host. It is nil if there is none, and nodeError then says why.
	node      *execd.Status
	nodeError error
	// status is nil if the server is out of reach, and statusError then says why.
	status      *pb.StatusResponse
	statusError error
	// The server read its clock between asked and answered.
	asked, answered time.Time
	environments    []*pb.Object
}

// Examine runs every check. stateDir is consulted only where no daemon has run since the host booted.
func Examine(ctx context.Context, stateDir string) []Finding {
	f := &facts{stateDir: stateDir}
	f.findDaemons()
	f.statusError = f.askServer(ctx)
	findings := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() {
			findings[i] = check.run(ctx, f)
			for j := range findings[i] {
				findings[i][j].Check = check.name
			}
		})
	}
	running.Wait()
	return slices.Concat(findings...)
}

// Report prints the findings, and fails if any of them is a Failure.
func Report(out io.Writer, findings []Finding, asJSON bool) error {
	if asJSON {
		if err := json.NewEncoder(out).Encode(map[string][]Finding{"checks": findings}); err != nil {
			return err
		}
	} else {
		for _, f := range findings {
			fmt.Fprintf(out, "%-8s %-12s %s\n", f.Grade, f.Check, cli.Printable(f.Detail+render.If(f.Remedy != "", ". To do: "+f.Remedy)))
		}
	}
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Grade == Failure }) {
		return errors.New("this host has failed a check")
	}
	return nil
}

// existing gives the path, or "" if nothing is there.
func existing(path string) string {
	if !hostfs.Exists(path) {
		return ""
	}
	return path
}

func (f *facts) findDaemons() {
	if socket, err := hostfs.FindSocket(); err == nil {
		dir := filepath.Dir(socket)
		f.serverSocket = existing(filepath.Join(dir, hostfs.ServerSocket))
		// In a private cluster the nodes' folders lie below the server's. They are alike, so the first will do.
		for _, dir := range []string{dir, filepath.Join(dir, "node1")} {
			f.execdSocket = existing(filepath.Join(dir, hostfs.ExecdSocket))
			if f.execdSocket != "" {
				f.node, f.nodeError = execd.ReadStatus(dir)
				return
			}
		}
	}
	f.node, f.nodeError = execd.EnrolledStatus(f.stateDir)
}

// askServer goes through the exec daemon if that is running, so that its link and its certificate are tested too.
func (f *facts) askServer(ctx context.Context) error {
	socket := f.execdSocket
	if !hostfs.Listening(socket) {
		socket = f.serverSocket
	}
	if !hostfs.Listening(socket) {
		return nil
	}
	cluster, err := client.DialSocket(socket)
	if err != nil {
		return err
	}
	defer cluster.Close()
	cluster.SetPatience(timeout / 2)
	ctx, cancel := context.WithTimeout(ctx, 2*timeout)
	defer cancel()
	config, err := cluster.GetConfig(ctx, &pb.GetConfigRequest{Kinds: []pb.Kind{pb.Kind_KIND_PARALLEL_ENVIRONMENT}})
	if err != nil {
		return err
	}
	f.environments, f.asked = config.Objects, time.Now()
	status, err := cluster.Status(ctx, &pb.StatusRequest{Hosts: true})
	f.answered = time.Now()
	if err != nil {
		return err
	}
	if f.node != nil && slices.ContainsFunc(status.Hosts, func(h *pb.HostStatus) bool { return h.Name == f.node.Host }) {
		here, err := cluster.Status(ctx, &pb.StatusRequest{Queues: true, Offers: true, Place: &pb.Place{Hosts: []string{f.node.Host}}})
		if err != nil {
			return err
		}
		status.Queues = here.Queues
	}
	f.status = status
	return nil
}

// runsJobs reports whether an exec daemon with slots has described the host.
func (f *facts) runsJobs() bool {
	return f.node != nil && f.node.Ceilings != nil && (f.node.Slots > 0 || len(f.status.GetQueues()) > 0)
}
