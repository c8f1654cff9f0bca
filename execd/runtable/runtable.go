// Package runtable is a host's side of the protocol in node.proto: which runs the host has, what the server
// wants of each, and what the server has still to hear. It does no I/O, and is not safe for concurrent use.
package runtable

import (
	"cmp"
	"maps"
	"slices"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Phase is how far a run has come on this host. It only goes forward, and may skip.
type Phase int

// The phases of a run.
const (
	Preparing Phase = iota // its accounts and its script are being fetched
	Running                // a shepherd has it
	Ended                  // its processes are gone, and its files get their first try
	Finished               // it has a result for the server
)

// Run is what the protocol needs to know of a run. Only the Table changes it.
type Run struct {
	ID id.Run
	// Grant is nil for a run that was over before this daemon started.
	Grant  *pb.Grant
	Phase  Phase
	Want   pb.Order_Want
	Result *pb.Result
	// Undelivered is set while the run has files to deliver.
	Undelivered bool

	ready bool
	// held are the orders that came before the run had a shepherd.
	held []*pb.Order
}

// Entry gives the Run that a Runner embeds.
func (r *Run) Entry() *Run { return r }

// Runner carries a run out, and embeds its Run. No method may block or call the Table.
type Runner interface {
	Entry() *Run
	// Cancel gives up preparing the run.
	Cancel()
	// Instruct passes an order to the run's shepherd.
	Instruct(*pb.Order)
	// Clear removes what is left of the run on the disk.
	Clear()
}

// Table holds each run until the server has its result and its files have arrived.
type Table[R Runner] struct {
	Runs  map[id.Run]R
	begin func(Run) R
	now   func() time.Time
	// post is nil while there is no link to the server.
	post func(...*pb.Report)
}

// New makes an empty table. It calls begin to start preparing a new run.
func New[R Runner](begin func(Run) R, now func() time.Time) *Table[R] {
	return &Table[R]{Runs: map[id.Run]R{}, begin: begin, now: now}
}

// Adopt takes over a run that an earlier daemon has left.
func (t *Table[R]) Adopt(runner R) { t.Runs[runner.Entry().ID] = runner }

// List adds the runs to a Hello.
func (t *Table[R]) List(hello *pb.Hello) {
	for _, number := range slices.Sorted(maps.Keys(t.Runs)) {
		hello.Runs = append(hello.Runs, uint64(number))
		if t.Runs[number].Entry().Undelivered {
			hello.Deliveries = append(hello.Deliveries, uint64(number))
		}
	}
}

// Link starts to use a link that the server has accepted, and repeats every report that an earlier link may have lost.
func (t *Table[R]) Link(post func(...*pb.Report)) {
	t.post = post
	for _, number := range slices.Sorted(maps.Keys(t.Runs)) {
		r := t.Runs[number].Entry()
		t.reportState(r)
		if r.Phase == Finished && r.Want != pb.Order_WANT_FORGET {
			t.reportDelivery(r) // the server may have an earlier form of the result
		}
	}
}

// Unlink notes that the link has broken.
func (t *Table[R]) Unlink() { t.post = nil }

// Report sends a report to the server, or drops it while there is no link.
func (t *Table[R]) Report(report *pb.Report) {
	if t.post != nil {
		t.post(report)
	}
}

func (t *Table[R]) reportState(r *Run) {
	switch {
	case r.Phase == Finished && r.Want == pb.Order_WANT_FORGET:
		t.reportDelivery(r)
	case r.Phase == Finished:
		t.Report(&pb.Report{Report: &pb.Report_Result{Result: r.Result}})
	case r.ready:
		t.Report(&pb.Report{Report: &pb.Report_Ready{Ready: uint64(r.ID)}})
	}
}

func (t *Table[R]) reportDelivery(r *Run) {
	t.Report(&pb.Report{Report: &pb.Report_Delivery{Delivery: &pb.Delivery{Run: uint64(r.ID), Outputs: r.Result.Outputs}}})
}

// Stopped is the result of a run that was told to stop before a shepherd had it.
func Stopped(run id.Run, now time.Time) *pb.Result {
	return &pb.Result{Run: uint64(run), Verdict: &pb.Verdict{ExitStatus: wire.StatusKilled, Signal: uint32(syscall.SIGKILL)}, Ended: timestamppb.New(now)}
}

// Obey takes an order about a run. A repeated order does no harm.
func (t *Table[R]) Obey(order *pb.Order) {
	number := id.Run(order.Run)
	switch runner, known := t.Runs[number]; {
	case known:
		t.apply(runner, order)
	case order.Want == pb.Order_WANT_RUN:
		t.Runs[number] = t.begin(Run{ID: number, Grant: order.Grant, Want: order.Want})
		if order.RunTime != nil {
			t.apply(t.Runs[number], order)
		}
	case order.Want == pb.Order_WANT_STOP:
		t.Report(&pb.Report{Report: &pb.Report_Result{Result: Stopped(number, t.now())}})
	}
}

func (t *Table[R]) apply(runner R, order *pb.Order) {
	r := runner.Entry()
	if r.Want != pb.Order_WANT_FORGET {
		r.Want = cmp.Or(order.Want, r.Want)
	}
	order = &pb.Order{
		Want: order.Want, RunTime: order.RunTime, ClockRuns: order.ClockRuns, KillDelay: order.KillDelay, Signal: order.Signal, Verdict: order.Verdict, Checkpoint: order.Checkpoint,
	}
	if r.Want == pb.Order_WANT_FORGET {
		order.Checkpoint = pb.Order_CHECKPOINT_KEEP // the task may be running from it elsewhere by now
	}
	stopping := r.Want == pb.Order_WANT_STOP || r.Want == pb.Order_WANT_FORGET
	switch r.Phase {
	case Preparing:
		r.held = append(r.held, order)
		if stopping {
			runner.Cancel()
		}
	case Running:
		if stopping {
			order.Want = pb.Order_WANT_STOP
		}
		runner.Instruct(order)
	case Finished:
		t.forget(runner)
	}
}

// Assigned notes that a shepherd has the run, and passes on the orders that came meanwhile.
func (t *Table[R]) Assigned(runner R) {
	runner.Entry().Phase = Running
	for _, order := range runner.Entry().held {
		t.apply(runner, order)
	}
}

// Ready notes that the run accepts launches.
func (t *Table[R]) Ready(runner R) {
	runner.Entry().ready = true
	t.reportState(runner.Entry())
}

// End notes that no process of the run is left.
func (t *Table[R]) End(runner R, undelivered bool) {
	runner.Entry().Phase, runner.Entry().Undelivered = Ended, undelivered
}

// Finish reports a run's result. Called again, it reports only what has changed about the run's files.
func (t *Table[R]) Finish(runner R, result *pb.Result, outputs []*pb.Output, undelivered bool) {
	r := runner.Entry()
	again := r.Phase == Finished
	if again && (!r.Undelivered || undelivered && slices.EqualFunc(outputs, r.Result.Outputs, func(a, b *pb.Output) bool { return proto.Equal(a, b) })) {
		return
	}
	r.Phase, r.Result, r.Undelivered = Finished, result.CloneVT(), undelivered
	r.Result.Outputs = outputs
	if again {
		t.reportDelivery(r)
	} else {
		t.reportState(r)
	}
	t.forget(runner)
}

// forget drops a run that the server is done with. The run stays until its files have arrived and the server can hear of that.
func (t *Table[R]) forget(runner R) {
	if r := runner.Entry(); r.Want == pb.Order_WANT_FORGET && !r.Undelivered && t.post != nil {
		delete(t.Runs, r.ID)
		runner.Clear()
	}
}
