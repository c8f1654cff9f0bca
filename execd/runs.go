package execd

import (
	"cmp"
	"context"
	"sync"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/execd/runtable"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// run is what the daemon knows of one run. The registry's lock guards it.
type run struct {
	runtable.Run
	supervisor *supervisor
	cancel     context.CancelFunc
	// shepherd is nil unless the phase is runtable.Running.
	shepherd *shepherdConn
	// usage, scratch, pid and health are from the shepherd's latest sample.
	scratch uint64
	usage   *pb.Usage
	pid     uint32
	health  *pb.RunHealth
	// streams are the files on this host that the run writes to.
	streams []*pb.Output
	// manifest is as in pb.Spooled. Only the goroutine that supervises the run uses it.
	manifest *pb.Manifest
	// damaged is set if there is no telling which files the run has to deliver. Its spool folder is then kept.
	damaged bool
	// killDelay is what a deletion has asked for, as the server or another of the run's hosts has told.
	killDelay *durationpb.Duration
	session   session
}

func (r *run) Cancel() { r.cancel() }

func (r *run) Instruct(order *pb.Order) {
	r.killDelay = cmp.Or(order.KillDelay, r.killDelay)
	r.shepherd.instruct(order)
}

func (r *run) Clear() { r.supervisor.clear(r.ID, r.damaged) }

type runTable = runtable.Table[*run]

// runRegistry shares the table of runs between goroutines. No other lock of the daemon's may be taken while its lock is held.
type runRegistry struct {
	node  *pb.Node
	mu    sync.Mutex
	table *runTable
}

func (g *runRegistry) locked(use func(*runTable)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	use(g.table)
}

// each visits every run, with the lock held.
func (g *runRegistry) each(visit func(*run)) {
	g.locked(func(t *runTable) {
		for _, r := range t.Runs {
			visit(r)
		}
	})
}

// with visits one run with the lock held, and reports whether the host has that run.
func (g *runRegistry) with(number uint64, visit func(*run)) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.table.Runs[id.Run(number)]
	if r != nil {
		visit(r)
	}
	return r != nil
}

// activeRun is what may be used, without the lock, of a run that a shepherd has.
type activeRun struct {
	*pb.Grant
	run    uint64
	socket string
}

// active gives nil unless a shepherd has the run.
func (r *run) active() *activeRun {
	if r.shepherd == nil {
		return nil
	}
	return &activeRun{r.Grant, uint64(r.ID), r.shepherd.socket}
}
