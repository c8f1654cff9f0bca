package execd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/execd/fsguard"
	"gridiron/execd/host/relay"
	"gridiron/execd/runtable"
	"gridiron/execd/staging"
	"gridiron/execd/systemd"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
)

const (
	// A result is held back this long for a host that cannot be reached, and for a transfer that makes no progress.
	unreachableTimeout, stallTimeout = 5 * time.Second, 20 * time.Second
	// stageInTimeout is the wait for an unreachable host when staging in. It is longer, since the job cannot do without the files.
	stageInTimeout = 30 * time.Second
	// tryTimeout ends a try that makes no progress.
	tryTimeout = 5 * time.Minute
	// The pause between tries is an eighth of the time since the run ended, within these bounds.
	shortestRetry, longestRetry = 250 * time.Millisecond, 10 * time.Minute
	// retriesAtOnce keeps a host's backlog from falling on another host all together.
	retriesAtOnce = 8
	// keepDisowned is how long files stay that the server does not let this host deliver.
	keepDisowned = 7 * 24 * time.Hour
)

// deliverer decides when a run's files are moved and tried again, and when the server hears of the run's result.
type deliverer struct {
	alive   context.Context
	log     *slog.Logger
	link    *serverLink
	runs    *runRegistry
	access  fileAccess
	endings *prometheus.CounterVec
	// retries holds a token for each late delivery under way.
	retries chan struct{}
}

// finish delivers the files of a run that has ended and reports its result, in that order if it can.
// It returns when the files have all arrived, or the daemon stops.
func (d deliverer) finish(r *run, result *pb.Result) {
	files, err := d.open(r, result)
	if err != nil {
		d.log.Error("cannot deliver a run's files, which stay in the spool", "run", r.ID, "error", err)
	}
	var written []*pb.Output
	d.runs.locked(func(t *runTable) {
		t.End(r, files != nil)
		if result.Outputs != nil {
			r.streams = result.Outputs
		} else if r.streams == nil && files != nil {
			r.streams = files.Streams()
		}
		r.shepherd, r.damaged, written = nil, err != nil, r.streams
	})
	if files == nil {
		d.report(r, result, written, false)
		return
	}
	defer systemd.LockFolder(files.Scratch()).Release()
	if damage := files.Damage(); damage != "" && result.Verdict.Cause == pb.Cause_CAUSE_EXITED {
		result.Verdict.Cause, result.Verdict.Detail = pb.Cause_CAUSE_SPOOL_FAILED, fmt.Sprintf("its output was damaged in the spool on %s: %s", d.runs.node.Host, damage)
	}
	d.deliver(r, result, files, func(undelivered bool) { d.report(r, result, files.Outputs(written), undelivered) })
}

// open gives nil if the run has no files to deliver. A spool that hangs must not hold up the run that it has kept from starting.
func (d deliverer) open(r *run, result *pb.Result) (*staging.Files, error) {
	root, number, manifest := string(d.runs.node.Spool), r.ID, r.manifest
	open := func() (*staging.Files, error) { return staging.OpenEnded(root, number, manifest) }
	if result.Verdict.Step == pb.Step_STEP_HOST {
		files, _ := fsguard.Guard(root, open) // such a run has nothing worth keeping
		return files, nil
	}
	return open()
}

// deliver tries until all has arrived. It calls report whenever the server should hear how things stand.
func (d deliverer) deliver(r *run, result *pb.Result, files *staging.Files, report func(undelivered bool)) {
	sync := func() {
		if err := files.Sync(); err != nil {
			d.log.Warn("cannot sync undelivered files", "run", r.ID, "error", err)
		}
	}
	stalled := time.AfterFunc(stallTimeout, func() { sync(); report(true) })
	transport := d.access.transport(r, func() { stalled.Reset(stallTimeout) })
	files.Finalize(result, transport)
	for deadline := time.Now().Add(unreachableTimeout); ; {
		relinked := d.link.next()
		unreachable := d.try(files, transport)
		stalled.Stop()
		if files.Disowned() > keepDisowned {
			d.log.Warn("removing files that the server has not known of for a week", "run", r.ID)
			files.Abandon()
		}
		if files.Done() {
			report(false)
			return
		}
		sync()
		var retry <-chan time.Time
		switch {
		case !d.link.connected() || d.alive.Err() != nil: // without the server nothing can move, and nobody hears of the result
		case unreachable && time.Now().Before(deadline):
			retry = time.After(shortestRetry)
		default:
			retry = time.After(min(max(files.Age()/8, shortestRetry), longestRetry) + rand.N(shortestRetry)) //nolint:gosec // it only spreads the tries out
			report(true)
		}
		select {
		case <-retry:
		case <-relinked:
			deadline = time.Now().Add(unreachableTimeout)
		case <-d.alive.Done():
			return
		}
	}
}

func (d deliverer) try(files *staging.Files, transport staging.Transport) (unreachable bool) {
	if files.Age() > stallTimeout {
		d.retries <- struct{}{}
		defer func() { <-d.retries }()
	}
	ctx, cancel := withTryTimeout(d.alive, &transport)
	defer cancel()
	return files.Deliver(ctx, transport)
}

// withTryTimeout gives a context that ends if the transport makes no progress.
func withTryTimeout(ctx context.Context, transport *staging.Transport) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stuck, progress := time.AfterFunc(tryTimeout, cancel), transport.Progress
	transport.Progress = func() { stuck.Reset(tryTimeout); progress() }
	return ctx, func() { stuck.Stop(); cancel() }
}

func (d deliverer) report(r *run, result *pb.Result, outputs []*pb.Output, undelivered bool) {
	d.runs.locked(func(t *runTable) {
		if r.Phase != runtable.Finished {
			d.endings.WithLabelValues(string(explain.Verdict(result.Verdict))).Inc()
		}
		t.Finish(r, result, outputs, undelivered)
	})
}

// beginStageIn stages in in the background. stop interrupts that, and waits for it unless it is caught in a dead file system.
func (d deliverer) beginStageIn(r *run, shepherd *shepherdConn) (stop func()) {
	ctx, interrupt := context.WithCancel(d.alive)
	running, stopped := context.WithCancel(context.Background())
	go func() {
		defer stopped()
		d.stageIn(ctx, r, shepherd)
	}()
	return func() {
		interrupt()
		sleep(running, unreachableTimeout)
	}
}

// stageIn fetches the files that a shepherd waits for, and tells it how that went. It gives up when ctx ends.
func (d deliverer) stageIn(ctx context.Context, r *run, shepherd *shepherdConn) {
	files, err := staging.Open(string(d.runs.node.Spool), r.ID)
	for deadline := time.Now().Add(stageInTimeout); files != nil && ctx.Err() == nil; time.Sleep(shortestRetry) {
		transport := d.access.transport(r, func() {})
		try, cancel := withTryTimeout(ctx, &transport)
		err = files.StageIn(try, transport)
		cancel()
		failure, _ := errors.AsType[*staging.Failure](err)
		if !d.link.connected() || failure != nil && failure.Unanswered {
			deadline = time.Now().Add(stageInTimeout)
		}
		if failure == nil || !failure.Unreachable || time.Now().After(deadline) {
			break
		}
	}
	verdict := &pb.Verdict{}
	if err != nil {
		verdict = failed(r.ID, pb.Step_STEP_STAGE_IN, err).Verdict
	}
	d.runs.locked(func(*runTable) {
		if r.shepherd == shepherd && ctx.Err() == nil {
			_ = shepherd.Send(&pb.Instruction{Instruction: &pb.Instruction_StagedIn{StagedIn: verdict}}) // follow notices a dead shepherd
		}
	})
}

// fileAccess finds the way to other hosts for this host's transfers, and says what other hosts' transfers may touch here.
type fileAccess struct {
	link *serverLink
	runs *runRegistry
}

// server gives every error as Unavailable. If the server's refusal of this host were passed on, it would be taken for a refusal of the run.
func (f fileAccess) server() (*serverConn, error) {
	conn, err := f.link.current()
	if err != nil {
		return nil, status.Error(codes.Unavailable, status.Convert(err).Message())
	}
	return conn, nil
}

func (f fileAccess) transport(r *run, progress func()) staging.Transport {
	return staging.Transport{Call: f.call, Progress: progress, Others: func() []*staging.Files { return f.stagedInBesides(r) }}
}

// call gives use a connection to a host's daemon.
func (f fileAccess) call(ctx context.Context, run id.Run, host string, use func(rpc.FileTransferClient) error) error {
	server, err := f.server()
	if err != nil {
		return err
	}
	route := &pb.RouteResponse{}
	if host != server.settings.Load().GetLeader() {
		if route, err = server.nodes.Route(ctx, &pb.RouteRequest{Run: uint64(run), Host: host}); err != nil {
			return err
		}
	}
	// Most files go to the head, to which there is a connection already.
	if route.Contact == nil {
		return use(rpc.NewFileTransferClient(server))
	}
	conn, err := relay.DialHost(f.link.identity, route.Contact)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(rpc.NewFileTransferClient(conn))
}

// stagedInBesides gives the files of the other runs that are at work here and stage files in.
func (f fileAccess) stagedInBesides(own *run) (all []*staging.Files) {
	var others []id.Run
	f.runs.each(func(r *run) {
		if r != own && r.shepherd != nil && len(r.Grant.Spec.Files.GetStageIn()) > 0 {
			others = append(others, r.ID)
		}
	})
	for _, number := range others {
		if files, _ := staging.Open(string(f.runs.node.Spool), number); files != nil {
			all = append(all, files)
		}
	}
	return all
}

// permit asks the server as which user this host may read and write for another host.
func (f fileAccess) permit(ctx context.Context, request *pb.PermitRequest) (*pb.User, error) {
	server, err := f.server()
	if err != nil {
		return nil, err
	}
	owner, err := server.nodes.Permit(ctx, request)
	return owner, relay.Retriable(err)
}

// streamsOf gives the files that a run writes to, and whether the run has ended.
func (f fileAccess) streamsOf(number uint64) (streams []*pb.Output, ended bool, _ error) {
	if !f.runs.with(number, func(r *run) { streams, ended = r.streams, r.Phase >= runtable.Ended }) {
		return nil, false, wire.Refuse(pb.Problem_KIND_NOT_FOUND, "host %s does not have it", f.runs.node.Host)
	}
	return streams, ended, nil
}
