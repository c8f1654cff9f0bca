package execd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/contain"
	"gridiron/execd/host/passwd"
	"gridiron/execd/hostinfo"
	"gridiron/execd/plan"
	"gridiron/execd/runtable"
	"gridiron/execd/spawn"
	"gridiron/execd/spool"
	"gridiron/execd/staging"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// supervisor takes each run, on a goroutine of its own, from the server's order to a shepherd and on to its result.
type supervisor struct {
	alive     context.Context
	log       *slog.Logger
	node      *pb.Node
	topology  hostinfo.Topology
	starts    prometheus.Histogram
	runs      *runRegistry
	pool      *shepherdPool
	health    *health
	devices   devices
	deliverer deliverer
	blobs     blobCache
	spares    spool.Spares
	// busy counts the runs that have no result yet, or have files to deliver.
	busy sync.WaitGroup
}

func failed(run id.Run, step pb.Step, err error) *pb.Result {
	return &pb.Result{Run: uint64(run), Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: step, Detail: wire.Text(err.Error())}, Ended: timestamppb.Now()}
}

// begin starts on a run that the table has just heard of.
func (s *supervisor) begin(entry runtable.Run) *run {
	ctx, cancel := context.WithCancel(s.alive)
	r := &run{Run: entry, supervisor: s, cancel: cancel}
	s.busy.Add(1)
	spawn.Go(func() {
		defer s.busy.Done()
		s.finish(r, s.start(ctx, r))
	})
	return r
}

// start hands a new run to a shepherd, and waits for its result. It gives nil if the daemon stops first.
func (s *supervisor) start(ctx context.Context, r *run) *pb.Result {
	defer r.cancel()
	began := time.Now()
	assignment, failure := s.prepare(ctx, r.ID, r.Grant)
	switch {
	case s.alive.Err() != nil:
		return nil
	case ctx.Err() != nil:
		return runtable.Stopped(r.ID, time.Now())
	case failure != nil:
		return failure
	}
	assignment.Spare = []byte(s.spares.Take())
	shepherd, err := s.pool.assign(assignment)
	if err != nil {
		return failed(r.ID, pb.Step_STEP_HOST, fmt.Errorf("can't start a shepherd: %w", err))
	}
	s.starts.Observe(time.Since(began).Seconds())
	s.runs.locked(func(t *runTable) {
		r.shepherd = shepherd
		t.Assigned(r)
	})
	return s.follow(r, shepherd)
}

// prepare gathers all that a shepherd needs for a run, or gives the result of a run that cannot start.
func (s *supervisor) prepare(ctx context.Context, number id.Run, grant *pb.Grant) (*pb.Assignment, *pb.Result) {
	folder, err := s.health.momPriv.BeforeJob(s.alive) // other jobs may share the check, so this job's end must not cut it short
	if err != nil {
		return nil, failed(number, pb.Step_STEP_HOST, err)
	}
	if len(folder.Scripts) > 0 {
		grant = folder.AddHooks(grant, s.node.Host, ownAccount(ctx).User.Name)
	}
	accounts, err := s.lookUpAccounts(ctx, grant)
	if err != nil {
		result := failed(number, pb.Step_STEP_USER, err)
		result.Verdict.Unfit = true
		if passwd.Unavailable(err) {
			result.Verdict.Step = pb.Step_STEP_HOST // this step costs no job, however often it fails
		}
		return nil, result
	}
	assignment := &pb.Assignment{Run: uint64(number), Grant: grant, Node: s.node, Accounts: accounts}
	if grant.InheritVariables {
		assignment.Inherited = inheritable(os.Environ())
	}
	if cores := plan.DevicesOn(grant.Allocation, s.node.Host).GetCores(); len(cores) > 0 {
		assignment.Processors = s.topology.Processors(cores)
	}
	if assignment.DeviceAccess, err = s.devices.accessFor(ctx, grant); err != nil {
		result := failed(number, pb.Step_STEP_HOST, err)
		result.Verdict.Unfit = true // the host's other GPUs go on
		return nil, result
	}
	assignment.Environment, err = s.blobs.fetch(ctx, number, grant.Environment)
	if err == nil && grant.Script != nil && grant.Allocation.Shares[0].Host == s.node.Host {
		assignment.Script, err = s.blobs.fetch(ctx, number, grant.Script)
	}
	if err != nil {
		return nil, failed(number, pb.Step_STEP_EXEC, fmt.Errorf("can't fetch the job from the server: %w", err))
	}
	return assignment, nil
}

// lookUpAccounts waits only briefly for the name service, since a batch job can go back to the queue. A session cannot, and waits on.
func (s *supervisor) lookUpAccounts(ctx context.Context, grant *pb.Grant) (map[string]*pb.Account, error) {
	brief, cancel := context.WithTimeout(ctx, passwd.OwnerTimeout)
	defer cancel()
	accounts, err := accountsFor(brief, grant)
	if passwd.Unavailable(err) && ctx.Err() == nil {
		s.health.holdOwner(grant, err)
		if grant.Spec.Session != nil {
			return awaitAccounts(ctx, grant)
		}
	}
	return accounts, err
}

// follow listens to a shepherd until its run ends. It gives nil if the daemon stops first.
func (s *supervisor) follow(r *run, shepherd *shepherdConn) *pb.Result {
	if gpus := s.devices.gpusOf(r.Grant); len(gpus) > 0 {
		s.devices.gpus.Begin(r.ID, gpus, shepherd.pid)
	}
	stagingIn := false
	for heard := false; ; heard = true {
		var event pb.Event
		if err := shepherd.Receive(&event); err != nil {
			if !s.pool.drop(shepherd) {
				return nil
			}
			if _, err := os.Stat(string(spool.Of(string(s.node.Spool), r.ID))); !heard && errors.Is(err, os.ErrNotExist) {
				return failed(r.ID, pb.Step_STEP_HOST, errors.New("a shepherd died before it had begun"))
			}
			return s.salvage(r, "its shepherd died", nil)
		}
		s.devices.gpus.Fill(r.ID, event.GetUsage())
		crashed := false
		s.runs.locked(func(t *runTable) {
			switch e := event.Event.(type) {
			case *pb.Event_Ready:
				t.Ready(r)
			case *pb.Event_Begun:
				t.Report(&pb.Report{Report: &pb.Report_Begun{Begun: uint64(r.ID)}})
			case *pb.Event_Usage:
				crashed = !slices.EqualFunc(r.health.GetCrashes(), event.Health.GetCrashes(), func(a, b *pb.Crash) bool { return proto.Equal(a, b) })
				r.usage, r.scratch, r.pid, r.health = e.Usage, event.ScratchBytes, event.Pid, event.Health
			case *pb.Event_Streams:
				r.streams = e.Streams.Outputs
			case *pb.Event_Result:
				r.shepherd, r.manifest = nil, event.Manifest
				t.End(r, false)
			}
		})
		switch {
		case crashed:
			s.health.report() // a crash does not wait for the next report of the load
		case event.GetStageIn() && !stagingIn:
			stagingIn = true
			defer s.deliverer.beginStageIn(r, shepherd)()
		case event.GetResult() != nil:
			s.pool.release(shepherd)
			s.health.momPriv.AfterJob(s.alive) // the server must hear of a failure before it hears of the freed slot
			return event.GetResult()
		}
	}
}

// finish passes on a result, unless it is nil.
func (s *supervisor) finish(r *run, result *pb.Result) {
	if result == nil {
		return
	}
	if result.Verdict.Step == pb.Step_STEP_HOST && !result.Verdict.Unfit {
		// The server must hear of the fault before it hears of the freed slot.
		s.health.addFault(result.Verdict.Detail, r.Grant.ScratchParent)
	}
	s.devices.gpus.End(result)
	s.deliverer.finish(r, result)
}

// clear removes, in the background, what a forgotten run has left on the disk.
func (s *supervisor) clear(run id.Run, keepFolder bool) {
	spawn.Go(func() {
		s.devices.gpus.Forget(run)
		spool.Results(s.node.Results).Remove(run)
		if keepFolder {
			return
		}
		if err := s.spares.Retire(spool.Of(string(s.node.Spool), run)); err != nil {
			s.log.Warn("cannot clear the spool", "error", err)
		}
	})
}

// stopAll ends every run, and waits until all are over.
func (s *supervisor) stopAll() {
	s.runs.locked(func(t *runTable) {
		for number := range t.Runs {
			t.Obey(&pb.Order{Run: uint64(number), Want: pb.Order_WANT_STOP})
		}
	})
	s.busy.Wait()
}

// recover takes over the runs that an earlier daemon left, and counts them.
// It asks the shepherds before it reads the spool, since a shepherd writes its result there before it exits.
func (s *supervisor) recover() (count int, _ error) {
	if err := spool.CheckFormats(string(s.node.Spool)); err != nil {
		return 0, err
	}
	busy, err := s.pool.adopt()
	if err != nil {
		return 0, err
	}
	spooled, err := spool.List(string(s.node.Spool))
	if err != nil {
		return 0, err
	}
	s.runs.locked(func(t *runTable) {
		inUse := map[string]bool{}
		for shepherd, greeting := range busy {
			assignment := greeting.Assignment
			inUse[string(greeting.Notes.GetCgroup())], inUse[string(greeting.Notes.GetScratch())] = true, true
			r := &run{Run: runtable.Run{ID: id.Run(assignment.Run), Grant: assignment.Grant, Phase: runtable.Running}, supervisor: s, shepherd: shepherd}
			t.Adopt(r)
			s.busy.Go(func() { s.finish(r, s.follow(r, shepherd)) })
		}
		delete(inUse, "")
		for _, number := range append(spooled, spool.Results(s.node.Results).Runs()...) {
			if t.Runs[number] == nil {
				r := &run{Run: runtable.Run{ID: number, Phase: runtable.Ended}, supervisor: s}
				result := s.salvage(r, "the host was restarted, or its shepherd died", inUse)
				s.devices.gpus.End(result)
				t.Adopt(r)
				s.busy.Go(func() { s.deliverer.finish(r, result) })
			}
		}
		count = len(t.Runs)
	})
	return count, nil
}

// salvage gives the result of a run that has no shepherd. If none was saved, the run is lost, and what is left of it is removed.
// Stale notes may name a cgroup or a scratch folder that is now another run's, so those inUse are left alone.
func (s *supervisor) salvage(r *run, why string, inUse map[string]bool) *pb.Result {
	run := r.ID
	notes, err := spool.Of(string(s.node.Spool), run).Notes()
	if saved := cmp.Or(spool.Results(s.node.Results).Load(run), notes); saved.GetResult() != nil {
		r.manifest = saved.Manifest
		return saved.Result
	}
	if inUse[string(notes.GetCgroup())] || inUse[string(notes.GetScratch())] {
		notes = nil
	}
	cgroup := contain.Cgroup(notes.GetCgroup())
	cgroup.Kill()
	if cgroup == "" && len(notes.GetScratch()) > 0 {
		contain.KillOrphans(string(notes.Scratch))
	}
	for deadline := time.Now().Add(wire.LinkTimeout); cgroup.Remove() != nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	scratch := string(notes.GetScratch())
	if files, _ := staging.Open(string(s.node.Spool), run); files.Scratch() != "" {
		scratch = ""
	}
	if err := errors.Join(err, cgroup.Remove(), os.RemoveAll(scratch)); err != nil {
		s.log.Warn("cannot clean up after a lost run", "run", run, "error", err)
	}
	return &pb.Result{Run: uint64(run), Verdict: &pb.Verdict{
		Cause: pb.Cause_CAUSE_HOST_LOST, ExitStatus: wire.StatusKilled, Detail: fmt.Sprintf("it was lost on host %s: %s", s.node.Host, why),
	}}
}
