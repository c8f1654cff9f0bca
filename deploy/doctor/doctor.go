// Package doctor checks the host that it runs on, as any user, and changes nothing.
package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"gridiron/client"
	"gridiron/execd"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
)

// Grade is how a check came out.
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

// checks are in the order of the report. One that does not apply to a host finds nothing.
var checks = []struct {
	name string
	run  func(*patient, context.Context) []Finding
}{
	{"daemon", (*patient).daemons},
	{"server", (*patient).server},
	{"certificate", (*patient).certificates},
	{"clock", (*patient).clock},
	{"health", (*patient).health},
	{"limits", (*patient).limits},
	{"cgroups", (*patient).cgroups},
	{"spool", (*patient).spool},
	{"scratch", (*patient).scratch},
	{"ipc", (*patient).ipc},
	{"names", (*patient).names},
	{"users", (*patient).users},
	{"mpi", (*patient).launchers},
	{"debugger", (*patient).debugger},
	{"ptrace", (*patient).ptrace},
	{"cores", (*patient).cores},
	{"crashes", (*patient).crashes},
}

// patience is for each thing that may not answer.
const patience = 5 * time.Second

// patient is what is known of the host before the checks begin.
type patient struct {
	stateDir string
	// The sockets are those that exist.
	serverSocket, execdSocket string
	// card is nil without an exec daemon, and cardError then says why.
	card      *execd.Status
	cardError error
	// status is nil if the server is out of reach, and statusError then says why.
	status      *pb.StatusResponse
	statusError error
	// The server read its clock between these two.
	asked, answered time.Time
	environments    []*pb.Object
}

// Examine runs every check. stateDir is consulted only where no daemon has run since the host booted.
func Examine(ctx context.Context, stateDir string) []Finding {
	p := &patient{stateDir: stateDir}
	p.findDaemons()
	p.statusError = p.consultServer(ctx)
	findings := make([][]Finding, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() {
			findings[i] = check.run(p, ctx)
			for j := range findings[i] {
				findings[i][j].Check = check.name
			}
		})
	}
	running.Wait()
	return slices.Concat(findings...)
}

func existing(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

func (p *patient) findDaemons() {
	if socket, err := hostfs.FindSocket(); err == nil {
		dir := filepath.Dir(socket)
		p.serverSocket = existing(filepath.Join(dir, hostfs.ServerSocket))
		// The nodes of a private cluster are alike, and lie below its server.
		for _, dir := range []string{dir, filepath.Join(dir, "node1")} {
			if p.execdSocket = existing(filepath.Join(dir, hostfs.ExecdSocket)); p.execdSocket != "" {
				p.card, p.cardError = execd.ReadStatus(dir)
				return
			}
		}
	}
	p.card, p.cardError = execd.EnrolledStatus(p.stateDir)
}

// consultServer goes through the exec daemon if that listens, so as to try its link and its certificate.
func (p *patient) consultServer(ctx context.Context) error {
	socket := p.execdSocket
	if listens(socket) != nil {
		socket = p.serverSocket
	}
	if listens(socket) != nil {
		return nil
	}
	cluster, err := client.DialSocket(socket)
	if err != nil {
		return err
	}
	defer cluster.Close()
	cluster.SetPatience(patience / 2)
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	config, err := cluster.GetConfig(ctx, &pb.GetConfigRequest{Kinds: []pb.Kind{pb.Kind_KIND_PARALLEL_ENVIRONMENT}})
	if err != nil {
		return err
	}
	p.environments, p.asked = config.Objects, time.Now()
	status, err := cluster.Status(ctx, &pb.StatusRequest{Hosts: true})
	if p.answered = time.Now(); err != nil {
		return err
	}
	if p.card != nil && slices.ContainsFunc(status.Hosts, func(h *pb.HostStatus) bool { return h.Name == p.card.Host }) {
		here, err := cluster.Status(ctx, &pb.StatusRequest{Queues: true, Offers: true, Place: &pb.Place{Hosts: []string{p.card.Host}}})
		if err != nil {
			return err
		}
		status.Queues = here.Queues
	}
	p.status = status
	return nil
}

// runsJobs reports whether an exec daemon with slots has described the host.
func (p *patient) runsJobs() bool {
	return p.card != nil && p.card.Ceilings != nil && (p.card.Slots > 0 || len(p.status.GetQueues()) > 0)
}
