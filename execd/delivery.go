package execd

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"gridiron/execd/fsguard"
	"gridiron/execd/runtable"
	"gridiron/execd/staging"
	"gridiron/execd/systemd"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

const (
	// A result waits this long for a host that is away, and for a transfer that does not move.
	awayPatience  = 5 * time.Second
	stallPatience = 20 * time.Second
	// Staging in waits longer for a host, since the job cannot do without.
	stageInPatience = 30 * time.Second
	// stuckAfter ends a try that has not moved.
	stuckAfter = 5 * time.Minute
	// Tries come at an eighth of a parcel's age, within these bounds.
	shortestRetry, longestRetry = 250 * time.Millisecond, 10 * time.Minute
	// retriesAtOnce keeps a host's backlog from falling on another all together.
	retriesAtOnce = 8
	// keepDisowned is how long files stay that the server does not let this host deliver.
	keepDisowned = 7 * 24 * time.Hour
)

// settle delivers the files of a run that has ended and reports its result, in that order if it can.
// It returns when they have all arrived, or the daemon stops.
func (d *daemon) settle(r *run, result *pb.Result) {
	p, err := d.openParcel(r, result)
	if err != nil {
		d.Log.Error("cannot deliver a run's files, which stay in the spool", "run", r.ID, "error", err)
	}
	d.mu.Lock()
	d.runs.End(r, p != nil)
	if r.shepherd, r.damaged = nil, err != nil; result.Outputs != nil {
		r.streams = result.Outputs
	} else if r.streams == nil && p != nil {
		r.streams = p.Streams()
	}
	written := r.streams
	d.mu.Unlock()

	if p == nil {
		d.conclude(r, result, written, false)
		return
	}
	defer systemd.LockFolder(p.Scratch()).Release()
	if damage := p.Damage(); damage != "" && result.Verdict.Cause == pb.Cause_CAUSE_EXITED {
		result.Verdict.Cause, result.Verdict.Detail = pb.Cause_CAUSE_SPOOL_FAILED, fmt.Sprintf("its output was damaged in the spool on %s: %s", d.node.Host, damage)
	}
	tell := func(keeping bool) {
		if keeping {
			d.secure(r, p)
		}
		d.conclude(r, result, p.Outputs(written), keeping)
	}
	stalled := time.AfterFunc(stallPatience, func() { tell(true) })
	defer stalled.Stop()
	carrier := d.carrier(r, func() { stalled.Reset(stallPatience) })
	p.Finalize(result, carrier)
	d.deliver(r, p, carrier, func() { stalled.Stop() }, tell)
}

// openParcel does not let a spool that hangs keep a run which it has not let start.
func (d *daemon) openParcel(r *run, result *pb.Result) (*staging.Files, error) {
	root, number, manifest := string(d.node.Spool), r.ID, r.manifest
	open := func() (*staging.Files, error) { return staging.OpenEnded(root, number, manifest) }
	if result.Verdict.Step == pb.Step_STEP_HOST {
		p, _ := fsguard.Guard(root, open) // it has nothing worth keeping
		return p, nil
	}
	return open()
}

func (d *daemon) secure(r *run, p *staging.Files) {
	if err := p.Sync(); err != nil {
		d.Log.Warn("cannot sync undelivered files", "run", r.ID, "error", err)
	}
}

// deliver calls rest after each try, and tell when the server should hear how it stands.
func (d *daemon) deliver(r *run, p *staging.Files, carrier staging.Transport, rest func(), tell func(keeping bool)) {
	patience := time.Now().Add(awayPatience)
	for {
		relinked := d.nextLink()
		away := d.try(p, carrier)
		if rest(); p.Disowned() > keepDisowned {
			d.Log.Warn("removing files that the server has not known of for a week", "run", r.ID)
			p.Abandon()
		}
		if p.Done() {
			tell(false)
			return
		}
		d.secure(r, p)
		retry := time.After(min(max(p.Age()/8, shortestRetry), longestRetry) + rand.N(shortestRetry)) //nolint:gosec // it only spreads the tries out
		if _, err := d.linked(); err != nil || d.alive.Err() != nil {
			retry = nil // without the server nothing can move, and nobody hears of the result
		} else if !away || time.Now().After(patience) {
			tell(true)
		} else {
			retry = time.After(shortestRetry)
		}
		select {
		case <-retry:
		case <-relinked:
			patience = time.Now().Add(awayPatience)
		case <-d.alive.Done():
			return
		}
	}
}

func (d *daemon) try(p *staging.Files, carrier staging.Transport) (away bool) {
	if p.Age() > stallPatience {
		d.retries <- struct{}{}
		defer func() { <-d.retries }()
	}
	ctx, cancel := watched(d.alive, &carrier)
	defer cancel()
	return p.Deliver(ctx, carrier)
}

// watched gives a context that ends if the carrier does not move.
func watched(ctx context.Context, carrier *staging.Transport) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stuck, moving := time.AfterFunc(stuckAfter, cancel), carrier.Progress
	carrier.Progress = func() { stuck.Reset(stuckAfter); moving() }
	return ctx, func() { stuck.Stop(); cancel() }
}

func (d *daemon) conclude(r *run, result *pb.Result, outputs []*pb.Output, keeping bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r.Phase != runtable.Finished {
		d.events.endings.WithLabelValues(string(explain.Verdict(result.Verdict))).Inc()
	}
	d.runs.Finish(r, result, outputs, keeping)
}

// beginStageIn gives a function that interrupts it, and waits unless it is caught in a dead file system.
func (d *daemon) beginStageIn(r *run, shepherd *shepherdLink) (stop func()) {
	ctx, interrupt := context.WithCancel(d.alive)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		d.stageIn(ctx, r, shepherd)
	}()
	return func() {
		interrupt()
		select {
		case <-stopped:
		case <-time.After(awayPatience):
		}
	}
}

// stageIn answers a shepherd that waits for files. It gives up when ctx ends.
func (d *daemon) stageIn(ctx context.Context, r *run, shepherd *shepherdLink) {
	p, err := staging.Open(string(d.node.Spool), r.ID)
	for patience := time.Now().Add(stageInPatience); p != nil && ctx.Err() == nil; time.Sleep(shortestRetry) {
		carrier := d.carrier(r, func() {})
		try, cancel := watched(ctx, &carrier)
		err = p.StageIn(try, carrier)
		cancel()
		failure, _ := errors.AsType[*staging.Failure](err)
		if _, unlinked := d.linked(); unlinked != nil || failure != nil && failure.Unanswered {
			patience = time.Now().Add(stageInPatience)
		}
		if failure == nil || !failure.Unreachable || time.Now().After(patience) {
			break
		}
	}
	verdict := &pb.Verdict{}
	if err != nil {
		verdict = &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_STAGE_IN, Detail: wire.Text(err.Error())}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if r.shepherd == shepherd && ctx.Err() == nil {
		_ = shepherd.Send(&pb.Instruction{Instruction: &pb.Instruction_StagedIn{StagedIn: verdict}}) // its death is noticed by whoever follows it
	}
}

// streamsOf is as courier.Service needs it.
func (d *daemon) streamsOf(number uint64) ([]*pb.Output, bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.runs.Runs[id.Run(number)]
	if r == nil {
		return nil, false, wire.Refuse(pb.Problem_KIND_NOT_FOUND, "host %s does not have it", d.node.Host)
	}
	return r.streams, r.Phase >= runtable.Ended, nil
}
