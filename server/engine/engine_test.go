package engine_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/state"
)

// These are the faults that the simulation has found, each at its shortest.

var node = trust.Caller{Host: "node1", Fingerprint: []byte("key")}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// link keeps the runs that it is told to start.
type link struct{ started []uint64 }

func (l *link) Drop(error) {}

func (l *link) Post(orders ...*pb.Order) {
	for _, order := range orders {
		if order.Want == pb.Order_WANT_RUN {
			l.started = append(l.started, order.Run)
		}
	}
}

type driver struct {
	engine.Engine
	root auth.Caller
	now  time.Time
}

func newDriver() *driver {
	d := &driver{Engine: engine.Engine{Head: state.Head{Name: "head", User: "root"}, Released: func(*core.Output) {}}, now: time.Unix(1e9, 0)}
	none := slices.Values([]*pb.Row{})
	d.Load(must(state.Restore(none, none, slices.Values([]*pb.Record{}))), 0, d.now)
	d.root = must(auth.Authorize(d.Core().State, trust.Caller{User: &pb.User{Name: "root"}}))
	must(0, d.Core().Enrolment.IssueToken(d.root, &pb.IssueTokenRequest{Lifetime: durationpb.New(time.Hour)}, nil))
	must(0, d.Core().Enrolment.Join(core.Applicant{Host: node.Host, Fingerprint: node.Fingerprint}))
	return d
}

func (d *driver) commit() {
	for d.Next() != nil {
		d.Complete(nil)
	}
}

func (d *driver) jump(by time.Duration) {
	d.now = d.now.Add(by)
	d.Core().SetTime(d.now)
}

func (d *driver) connect(boot string) *link {
	l := new(link)
	d.HostConnected(node, l, &pb.Hello{Protocol: wire.Protocol, Boot: boot, Slots: 1}, func(err error) { must(0, err) })
	return l
}

func request(id byte) *pb.SubmitRequest {
	spec := &pb.JobSpec{Name: []byte("job"), Command: &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte("true")}, ExitStatusSteers: true}
	return &pb.SubmitRequest{RequestId: append(make([]byte, 15), id), Spec: spec}
}

func inputs() admission.Inputs {
	return admission.Inputs{Environment: must(admission.EnvironmentBlob(nil))}
}

func (d *driver) submit(id byte) uint64 {
	return must(d.Core().Jobs.Submit(d.root, request(id), inputs(), admission.Verification{})).Job
}

func TestAnOrderForAHostsLastBootDoesNotGoDownItsNewLink(t *testing.T) {
	for _, committing := range []bool{false, true} {
		d := newDriver()
		d.connect("first")
		d.commit()
		d.submit(1)
		d.Schedule()
		if committing {
			d.Next()
		}
		d.jump(time.Minute)
		rebooted := d.connect("second")
		if committing {
			d.Complete(nil)
		}
		d.commit()
		if rebooted.started != nil {
			t.Errorf("runs %v started, which the server takes for lost", rebooted.started)
		}
	}
}

func TestAClockThatJumpsForwardDoesNotDoubleASubmit(t *testing.T) {
	d := newDriver()
	job := d.submit(1)
	d.jump(time.Hour)
	d.submit(2)
	if d.submit(1) != job {
		t.Error("the repeat became another job")
	}
}

func TestAClockThatIsSetBackDoesNotKeepARequeuedTaskWaiting(t *testing.T) {
	d := newDriver()
	l := d.connect("first")
	d.submit(1)
	d.commit()
	d.HostReported(node, l, []*pb.Report{{Report: &pb.Report_Result{Result: &pb.Result{Run: 1, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 99}}}}})
	d.jump(-time.Hour)
	d.commit()
	if !slices.Equal(l.started, []uint64{1, 2}) {
		t.Errorf("runs %v started", l.started)
	}
}

func TestTheScriptsOfDeletedJobsDoNotPileUpUntilTheNextMinute(t *testing.T) {
	d, stored := newDriver(), 0
	for serial := range byte(20) {
		spec := &pb.JobSpec{Name: []byte("job"), Command: &pb.Command{Kind: pb.Command_KIND_SCRIPT, Path: []byte("job.sh")}}
		inputs := admission.Inputs{Script: must(admission.ScriptBlob(append(make([]byte, 16<<20), serial))), Environment: must(admission.EnvironmentBlob(nil))}
		must(d.Core().Jobs.Submit(d.root, &pb.SubmitRequest{RequestId: append(make([]byte, 15), serial), Spec: spec}, inputs, admission.Verification{}))
		must(d.Core().Control.Jobs(d.root, &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Selectors: []*pb.Selector{{Job: spec.Name}}}))
		commit := d.Next().Commit
		d.Complete(nil)
		stored += len(commit.Blobs) - len(commit.Checkpoint.GetUnused())
		if stored > 5 {
			t.Fatalf("%d scripts of deleted jobs are on disk", stored)
		}
	}
}

// call is a submit that has been handed to the engine. All calls carry the same request.
type call struct {
	job     uint64
	hungUp  bool
	answers []error
}

func (d *driver) call() *call {
	c := new(call)
	submission := &engine.Submission{Who: trust.Caller{User: &pb.User{Name: "root"}}, Request: request(1), Inputs: inputs()}
	d.Submit(submission, engine.Client{Reply: func(err error) { c.answers = append(c.answers, err) }, Gone: func() bool { return c.hungUp }})
	c.job = must(submission.Response, submission.Refusal).Job
	return c
}

func TestAJobWhoseSubmitterLeavesDuringItsCommitNeverStartsAndItsRepeatDoes(t *testing.T) {
	d := newDriver()
	l := d.connect("first")
	d.commit()
	first := d.call()
	d.Next()
	first.hungUp = true
	d.Complete(nil)
	d.commit()
	if l.started != nil {
		t.Fatalf("runs %v started", l.started)
	}
	d.HostReported(node, l, []*pb.Report{{Report: &pb.Report_Result{Result: &pb.Result{Run: 1}}}})
	again := d.call()
	d.commit()
	if again.job == first.job || d.Core().State.Jobs.Len() != 1 || len(l.started) != 1 {
		t.Errorf("the repeat is job %d, of %d, and runs %v started", again.job, d.Core().State.Jobs.Len(), l.started)
	}
}

func TestAJobStaysIfARepeatOfItsRequestIsAnswered(t *testing.T) {
	d := newDriver()
	first := d.call()
	d.Next()
	first.hungUp = true
	again := d.call()
	d.Complete(nil)
	d.commit()
	if again.job != first.job || again.answers[0] != nil || d.Core().State.Jobs.Len() != 1 {
		t.Errorf("the repeat is job %d, answered with %v; %d jobs are left", again.job, again.answers, d.Core().State.Jobs.Len())
	}
}

func TestADiskThatIsMerelySlowIsNamedAndStillTakesJobs(t *testing.T) {
	d := newDriver()
	d.Store = "/state/server.db"
	slowly := func() {
		for d.Next() != nil {
			d.jump(2 * engine.StallTimeout)
			d.Tick()
			d.Complete(nil)
		}
	}
	first := d.call()
	slowly()
	if len(first.answers) != 1 || status.Code(first.answers[0]) != codes.Unavailable || !strings.Contains(first.answers[0].Error(), "/state/server.db for 10s") {
		t.Errorf("the first try is answered with %v", first.answers)
	}
	again := d.call()
	slowly()
	if len(again.answers) != 1 || again.answers[0] != nil || d.Core().State.Jobs.Len() != 1 {
		t.Errorf("the second try is answered with %v, and there are %d jobs", again.answers, d.Core().State.Jobs.Len())
	}
}
