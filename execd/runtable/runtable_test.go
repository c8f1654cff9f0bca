package runtable_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gridiron/execd/runtable"
	"gridiron/proto/pb"
)

// host is a table with one run, number 1, and a log of all that the table does.
type host struct {
	*runtable.Table[*runner]
	log []string
}

type runner struct {
	runtable.Run
	host *host
}

func (r *runner) Cancel() { r.host.note("cancel") }
func (r *runner) Clear()  { r.host.note("clear") }
func (r *runner) Instruct(order *pb.Order) {
	r.host.note(fmt.Sprint("instruct ", order.Want, " ", order.Signal))
}

func newHost() *host {
	h := new(host)
	h.Table = runtable.New(func(run runtable.Run) *runner { h.note("begin"); return &runner{run, h} }, time.Now)
	h.Link(h.post)
	return h
}

func (h *host) note(text string) { h.log = append(h.log, text) }

func (h *host) post(reports ...*pb.Report) {
	for _, report := range reports {
		h.note(strings.TrimPrefix(fmt.Sprintf("%T", report.Report), "*pb.Report_"))
	}
}

func (h *host) order(want pb.Order_Want) { h.Obey(&pb.Order{Run: 1, Want: want}) }

func (h *host) finish(problem string) {
	h.Finish(h.Runs[1], &pb.Result{Run: 1}, []*pb.Output{{Problem: problem}}, problem != "")
}

// expect checks what has been logged since the last call.
func (h *host) expect(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(h.log, want) {
		t.Errorf("got %q, want %q", h.log, want)
	}
	h.log = nil
}

func TestOrdersWaitForTheShepherd(t *testing.T) {
	h := newHost()
	h.order(pb.Order_WANT_RUN)
	h.Obey(&pb.Order{Run: 1, Signal: 10})
	h.order(pb.Order_WANT_SUSPEND)
	h.expect(t, "begin")
	h.Assigned(h.Runs[1])
	h.expect(t, "instruct WANT_UNSPECIFIED 10", "instruct WANT_SUSPEND 0")
}

func TestAStopCancelsThePreparationAndStillReachesAShepherd(t *testing.T) {
	h := newHost()
	h.order(pb.Order_WANT_RUN)
	h.order(pb.Order_WANT_STOP)
	h.Assigned(h.Runs[1])
	h.expect(t, "begin", "cancel", "instruct WANT_STOP 0")
}

func TestOnlyAStopOfAnUnknownRunIsAnswered(t *testing.T) {
	h := newHost()
	h.order(pb.Order_WANT_FORGET)
	h.order(pb.Order_WANT_SUSPEND)
	h.expect(t)
	h.order(pb.Order_WANT_STOP)
	h.expect(t, "Result")
}

func TestANewLinkHearsAgainWhatTheLastMayHaveLost(t *testing.T) {
	h := newHost()
	h.order(pb.Order_WANT_RUN)
	h.Unlink()
	h.Ready(h.Runs[1])
	h.Link(h.post)
	h.expect(t, "begin", "Ready")
	h.finish("")
	h.Link(h.post)
	h.expect(t, "Result", "Result", "Delivery")
}

func TestARunStaysUntilTheServerHasHeardThatItsFilesArrived(t *testing.T) {
	h := newHost()
	h.order(pb.Order_WANT_RUN)
	h.finish("the disk is full")
	h.finish("the disk is full")
	h.order(pb.Order_WANT_FORGET)
	h.finish("the host is down")
	h.expect(t, "begin", "Result", "Delivery")
	var hello pb.Hello
	h.List(&hello)
	if !slices.Equal(hello.Runs, []uint64{1}) || !slices.Equal(hello.Deliveries, []uint64{1}) {
		t.Error("the Hello is", &hello)
	}
	h.Unlink()
	h.finish("")
	h.expect(t)
	h.Link(h.post)
	h.order(pb.Order_WANT_FORGET)
	h.expect(t, "Delivery", "clear")
}

// Orders repeat and links break at random. The server never orders a run again that it has told the host to forget.
func TestARunBeginsOnceAndIsClearedOnlyWhenAllIsDone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, forgotten, delivered := newHost(), false, false
		h.order(pb.Order_WANT_RUN)
		r := h.Runs[1]
		for len(h.Runs) > 0 && rapid.IntRange(0, 40).Draw(t, "more") > 0 {
			switch step := rapid.IntRange(0, 6).Draw(t, "step"); {
			case step == 0 && !forgotten:
				h.order(rapid.SampledFrom([]pb.Order_Want{pb.Order_WANT_RUN, pb.Order_WANT_SUSPEND, pb.Order_WANT_STOP}).Draw(t, "want"))
			case step == 1:
				forgotten = true
				h.order(pb.Order_WANT_FORGET)
			case step == 2:
				h.Unlink()
			case step == 3:
				h.Link(h.post)
			case step == 4 && r.Phase == runtable.Preparing:
				h.Assigned(r)
			case step == 5:
				h.finish("not yet")
			case step == 6:
				delivered = true
				h.finish("")
			}
			if slices.Contains(h.log, "clear") != (len(h.Runs) == 0) || len(h.Runs) == 0 && (!forgotten || !delivered) {
				t.Fatalf("forgotten %v, delivered %v, after %q", forgotten, delivered, h.log)
			}
		}
		if len(h.Runs) > 0 {
			h.finish("")
			h.Link(h.post)
			h.order(pb.Order_WANT_FORGET)
		}
		if all := strings.Join(h.log, " "); strings.Count(all, "begin") != 1 || strings.Count(all, "clear") != 1 || len(h.Runs) > 0 {
			t.Fatal(all)
		}
	})
}
