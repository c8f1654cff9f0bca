package execd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/contain"
	"gridiron/execd/plan"
	"gridiron/execd/runtable"
	"gridiron/execd/spawn"
	"gridiron/execd/spool"
	"gridiron/execd/staging"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// run is what the daemon knows of one run. All of it is under the daemon's lock.
type run struct {
	runtable.Run
	daemon *daemon
	cancel context.CancelFunc
	// shepherd is nil unless the run is book.Shepherded.
	shepherd *shepherdLink
	usage    *pb.Usage
	pid      uint32
	vitals   *pb.RunHealth
	// streams are the files on this host that it writes to.
	streams []*pb.Output
	// manifest is as in pb.Spooled. Only the goroutine that supervises the run uses it.
	manifest *pb.Manifest
	// damaged is set if there is no telling which files it has to deliver.
	damaged bool
	// killDelay is what a deletion has asked for, as the server or another of the run's hosts has told.
	killDelay *durationpb.Duration
	session   attendance
}

func (r *run) Cancel() { r.cancel() }

func (r *run) Instruct(order *pb.Order) {
	r.killDelay = cmp.Or(order.KillDelay, r.killDelay)
	r.shepherd.instruct(order)
}

func (r *run) Clear() {
	d, damaged := r.daemon, r.damaged
	spawn.Go(func() {
		spool.Results(d.node.Results).Remove(r.ID)
		if damaged {
			return
		}
		if err := d.spares.Retire(spool.Of(string(d.node.Spool), r.ID)); err != nil {
			d.Log.Warn("cannot clear the spool", "error", err)
		}
	})
}

func failed(run id.Run, step pb.Step, err error) *pb.Result {
	return &pb.Result{Run: uint64(run), Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: step, Detail: wire.Text(err.Error())}, Ended: timestamppb.Now()}
}

func (d *daemon) obey(from *uplink, orders []*pb.Order) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.uplink != from {
		return // the last words of a broken link must not overtake the next one's
	}
	for _, order := range orders {
		if order.Settings != nil {
			d.configure(order.Settings)
		} else {
			d.runs.Obey(order)
		}
	}
}

// begin is for the book.
func (d *daemon) begin(entry runtable.Run) *run {
	ctx, cancel := context.WithCancel(d.alive)
	r := &run{Run: entry, daemon: d, cancel: cancel}
	d.supervising.Add(1)
	spawn.Go(func() {
		defer d.supervising.Done()
		d.finish(r, d.start(ctx, r))
	})
	return r
}

// start takes a new run to its end. It gives nil if the daemon stops first.
func (d *daemon) start(ctx context.Context, r *run) *pb.Result {
	defer r.cancel()
	began := time.Now()
	assignment := &pb.Assignment{Run: uint64(r.ID), Grant: r.Grant, Node: d.node}
	if cores := plan.DevicesOn(r.Grant.Allocation, d.node.Host).GetCores(); len(cores) > 0 {
		assignment.Processors = d.topology.Processors(cores)
	}
	accounts, refusal := d.accounts(ctx, r)
	if accounts == nil {
		return refusal
	}
	assignment.Accounts = accounts
	var err error
	assignment.Environment, err = d.fetch(ctx, r.ID, r.Grant.Environment)
	if err == nil && r.Grant.Script != nil && r.Grant.Allocation.Shares[0].Host == d.node.Host {
		assignment.Script, err = d.fetch(ctx, r.ID, r.Grant.Script)
	}
	switch {
	case d.alive.Err() != nil:
		return nil
	case ctx.Err() != nil:
		return runtable.Stopped(r.ID, time.Now())
	case err != nil:
		return failed(r.ID, pb.Step_STEP_EXEC, fmt.Errorf("can't fetch the job from the server: %w", err))
	}
	assignment.Spare = []byte(d.spares.Take())
	shepherd, err := d.flock.assign(assignment)
	if err != nil {
		return failed(r.ID, pb.Step_STEP_HOST, fmt.Errorf("can't start a shepherd: %w", err))
	}
	d.events.starts.Observe(time.Since(began).Seconds())
	d.mu.Lock()
	r.shepherd = shepherd
	d.runs.Assigned(r)
	d.mu.Unlock()
	return d.follow(r, shepherd)
}

// follow listens to a shepherd until its run ends.
func (d *daemon) follow(r *run, shepherd *shepherdLink) *pb.Result {
	var stopStaging func()
	for heard := false; ; heard = true {
		var event pb.Event
		if err := shepherd.Receive(&event); err != nil {
			if !d.flock.drop(shepherd) {
				return nil // the daemon is stopping, and has let go of it
			}
			if _, err := os.Stat(string(spool.Of(string(d.node.Spool), r.ID))); !heard && errors.Is(err, os.ErrNotExist) {
				return failed(r.ID, pb.Step_STEP_HOST, errors.New("a shepherd died before it had begun"))
			}
			return d.salvage(r, "its shepherd died", nil)
		}
		d.mu.Lock()
		switch e := event.Event.(type) {
		case *pb.Event_Ready:
			d.runs.Ready(r)
		case *pb.Event_Begun:
			d.runs.Report(&pb.Report{Report: &pb.Report_Begun{Begun: uint64(r.ID)}})
		case *pb.Event_Usage:
			r.usage, r.pid = e.Usage, event.Pid
			d.takeVitals(r, event.Health)
		case *pb.Event_StageIn:
			if stopStaging == nil {
				stopStaging = d.beginStageIn(r, shepherd)
				defer stopStaging()
			}
		case *pb.Event_Streams:
			r.streams = e.Streams.Outputs
		case *pb.Event_Result:
			r.shepherd, r.manifest = nil, event.Manifest
			d.runs.End(r, false)
		}
		d.mu.Unlock()
		if result := event.GetResult(); result != nil {
			d.flock.release(shepherd)
			return result
		}
	}
}

// salvage gives the result of a run that has no shepherd: the one that it has saved, or else that it is lost.
// Stale notes may name a cgroup or a scratch folder that is now another run's, so it leaves those in use alone.
func (d *daemon) salvage(r *run, why string, inUse map[string]bool) *pb.Result {
	run := r.ID
	notes, err := spool.Of(string(d.node.Spool), run).Notes()
	if saved := cmp.Or(spool.Results(d.node.Results).Load(run), notes); saved.GetResult() != nil {
		r.manifest = saved.Manifest
		return saved.Result
	}
	if inUse[string(notes.GetCgroup())] || inUse[string(notes.GetScratch())] {
		notes = nil
	}
	cgroup := contain.Cgroup(notes.GetCgroup())
	if cgroup.Kill(); cgroup == "" && len(notes.GetScratch()) > 0 {
		contain.KillOrphans(string(notes.Scratch))
	}
	for deadline := time.Now().Add(wire.LinkTimeout); cgroup.Remove() != nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	scratch := string(notes.GetScratch())
	if p, _ := staging.Open(string(d.node.Spool), run); p.KeepsScratch() {
		scratch = ""
	}
	if err := errors.Join(err, cgroup.Remove(), os.RemoveAll(scratch)); err != nil {
		d.Log.Warn("cannot clean up after a lost run", "run", run, "error", err)
	}
	return &pb.Result{Run: uint64(run), Verdict: &pb.Verdict{
		Cause: pb.Cause_CAUSE_HOST_LOST, ExitStatus: wire.StatusKilled, Detail: fmt.Sprintf("it was lost on host %s: %s", d.node.Host, why),
	}}
}

func (d *daemon) finish(r *run, result *pb.Result) {
	if result == nil {
		return
	}
	if result.Verdict.Step == pb.Step_STEP_HOST && !result.Verdict.Unfit {
		// The server must hear of this before it hears of the freed slot.
		d.fallSick(result.Verdict.Detail, r.Grant.ScratchParent)
	}
	d.settle(r, result)
}

// recover takes over what an earlier daemon left. Shepherds come first, since one writes its result before it goes.
func (d *daemon) recover() error {
	if err := spool.CheckFormats(string(d.node.Spool)); err != nil {
		return err
	}
	busy, err := d.flock.gather()
	if err != nil {
		return err
	}
	spooled, err := spool.List(string(d.node.Spool))
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	inUse := map[string]bool{}
	for shepherd, greeting := range busy {
		assignment := greeting.Assignment
		inUse[string(greeting.Notes.GetCgroup())], inUse[string(greeting.Notes.GetScratch())] = true, true
		r := &run{Run: runtable.Run{ID: id.Run(assignment.Run), Grant: assignment.Grant, Phase: runtable.Running}, daemon: d, shepherd: shepherd}
		d.runs.Adopt(r)
		d.supervising.Go(func() { d.finish(r, d.follow(r, shepherd)) })
	}
	delete(inUse, "")
	for _, number := range append(spooled, spool.Results(d.node.Results).Runs()...) {
		if d.runs.Runs[number] == nil {
			r := &run{Run: runtable.Run{ID: number, Phase: runtable.Ended}, daemon: d}
			result := d.salvage(r, "the host was restarted, or its shepherd died", inUse)
			d.runs.Adopt(r)
			d.supervising.Go(func() { d.settle(r, result) })
		}
	}
	return nil
}

func (d *daemon) endJobs() {
	d.mu.Lock()
	for number := range d.runs.Runs {
		d.runs.Obey(&pb.Order{Run: uint64(number), Want: pb.Order_WANT_STOP})
	}
	d.mu.Unlock()
	d.supervising.Wait()
}
