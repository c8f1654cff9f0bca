// Package runtable is a host's side of the protocol in node.proto: which runs it has, what the server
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

// An Ended run's files are being tried for the first time; a Concluded one has its result.
const (
	Preparing Phase = iota
	Shepherded
	Ended
	Concluded
)

// Run is what the protocol needs to know of one. Only the Book changes it.
type Run struct {
	ID id.Run
	// Grant is nil for one that was over before this daemon heard of it.
	Grant  *pb.Grant
	Phase  Phase
	Want   pb.Order_Want
	Result *pb.Result
	// Keeping is set while it has files to deliver.
	Keeping bool

	ready bool
	// held are the orders that came before it had a shepherd.
	held []*pb.Order
}

// Entry gives the Run within a Page.
func (r *Run) Entry() *Run { return r }

// Page is a Run, embedded in whatever carries it out. No call may block or come back to the Book.
type Page interface {
	Entry() *Run
	// Cancel gives up the preparations.
	Cancel()
	// Instruct tells its shepherd.
	Instruct(*pb.Order)
	// Clear removes what is left of it.
	Clear()
}

// Book has a page for each run until the server has its result and its files have arrived.
type Book[P Page] struct {
	Pages map[id.Run]P
	begin func(Run) P
	now   func() time.Time
	// post is nil while there is no link.
	post func(...*pb.Report)
}

// New takes the function that starts to prepare a new run.
func New[P Page](begin func(Run) P, now func() time.Time) *Book[P] {
	return &Book[P]{Pages: map[id.Run]P{}, begin: begin, now: now}
}

// Inherit takes over a run that an earlier daemon has left.
func (b *Book[P]) Inherit(p P) { b.Pages[p.Entry().ID] = p }

// Declare lists the runs in a Hello.
func (b *Book[P]) Declare(hello *pb.Hello) {
	for _, number := range slices.Sorted(maps.Keys(b.Pages)) {
		if hello.Runs = append(hello.Runs, uint64(number)); b.Pages[number].Entry().Keeping {
			hello.Deliveries = append(hello.Deliveries, uint64(number))
		}
	}
}

// Link starts to use a link that the server has accepted, and tells it all that an earlier one may have lost.
func (b *Book[P]) Link(post func(...*pb.Report)) {
	b.post = post
	for _, number := range slices.Sorted(maps.Keys(b.Pages)) {
		r := b.Pages[number].Entry()
		if b.reportOn(r); r.Phase == Concluded && r.Want != pb.Order_WANT_FORGET {
			b.reportParcel(r) // the server may have an earlier form of the result
		}
	}
}

// Unlink notes that it has broken.
func (b *Book[P]) Unlink() { b.post = nil }

// Report drops what it cannot send.
func (b *Book[P]) Report(report *pb.Report) {
	if b.post != nil {
		b.post(report)
	}
}

func (b *Book[P]) reportOn(r *Run) {
	switch {
	case r.Phase == Concluded && r.Want == pb.Order_WANT_FORGET:
		b.reportParcel(r)
	case r.Phase == Concluded:
		b.Report(&pb.Report{Report: &pb.Report_Result{Result: r.Result}})
	case r.ready:
		b.Report(&pb.Report{Report: &pb.Report_Ready{Ready: uint64(r.ID)}})
	}
}

func (b *Book[P]) reportParcel(r *Run) {
	b.Report(&pb.Report{Report: &pb.Report_Delivery{Delivery: &pb.Delivery{Run: uint64(r.ID), Outputs: r.Result.Outputs}}})
}

// Stopped is the result of a run that was told to stop before a shepherd had it.
func Stopped(run id.Run, now time.Time) *pb.Result {
	return &pb.Result{Run: uint64(run), Verdict: &pb.Verdict{ExitStatus: wire.StatusKilled, Signal: uint32(syscall.SIGKILL)}, Ended: timestamppb.New(now)}
}

// Obey takes an order about a run. A repeat does no harm.
func (b *Book[P]) Obey(order *pb.Order) {
	number := id.Run(order.Run)
	switch p, known := b.Pages[number]; {
	case known:
		b.steer(p, order)
	case order.Want == pb.Order_WANT_RUN:
		p = b.begin(Run{ID: number, Grant: order.Grant, Want: order.Want})
		if b.Pages[number] = p; order.RunTime != nil {
			b.steer(p, order)
		}
	case order.Want == pb.Order_WANT_STOP:
		b.Report(&pb.Report{Report: &pb.Report_Result{Result: Stopped(number, b.now())}})
	}
}

func (b *Book[P]) steer(p P, order *pb.Order) {
	r := p.Entry()
	if r.Want != pb.Order_WANT_FORGET {
		r.Want = cmp.Or(order.Want, r.Want)
	}
	order = &pb.Order{Want: order.Want, RunTime: order.RunTime, KillDelay: order.KillDelay, Signal: order.Signal, Verdict: order.Verdict}
	ending := r.Want == pb.Order_WANT_STOP || r.Want == pb.Order_WANT_FORGET
	switch r.Phase {
	case Preparing:
		if r.held = append(r.held, order); ending {
			p.Cancel()
		}
	case Shepherded:
		if ending {
			order.Want = pb.Order_WANT_STOP
		}
		p.Instruct(order)
	case Concluded:
		b.forget(p)
	}
}

// Assigned notes that a shepherd has the run, and passes on what has been ordered meanwhile.
func (b *Book[P]) Assigned(p P) {
	r := p.Entry()
	r.Phase = Shepherded
	for _, order := range r.held {
		b.steer(p, order)
	}
}

// Ready notes that the run accepts launches.
func (b *Book[P]) Ready(p P) {
	p.Entry().ready = true
	b.reportOn(p.Entry())
}

// End notes that no process of the run is left.
func (b *Book[P]) End(p P, keeping bool) { p.Entry().Phase, p.Entry().Keeping = Ended, keeping }

// Conclude reports a result or, if that has been done, what has changed about its files.
func (b *Book[P]) Conclude(p P, result *pb.Result, outputs []*pb.Output, keeping bool) {
	r := p.Entry()
	told := r.Phase == Concluded
	if told && (!r.Keeping || keeping && slices.EqualFunc(outputs, r.Result.Outputs, func(a, b *pb.Output) bool { return proto.Equal(a, b) })) {
		return
	}
	r.Phase, r.Result, r.Keeping = Concluded, proto.CloneOf(result), keeping
	if r.Result.Outputs = outputs; told {
		b.reportParcel(r)
	} else {
		b.reportOn(r)
	}
	b.forget(p)
}

// forget keeps a run that has files to deliver, or whose server cannot hear that they have arrived.
func (b *Book[P]) forget(p P) {
	if r := p.Entry(); r.Want == pb.Order_WANT_FORGET && !r.Keeping && b.post != nil {
		delete(b.Pages, r.ID)
		p.Clear()
	}
}
