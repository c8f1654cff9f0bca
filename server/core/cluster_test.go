package core_test

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/query"
	"gridiron/server/state"
)

var (
	hostNames = []string{"node1", "node2", "node3"}
	root      = &pb.User{Name: "root"}
	alice     = &pb.User{Name: "alice", Uid: 2001}
	bob       = &pb.User{Name: "bob", Uid: 2002}
)

// failer is what *testing.T and *rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

// cluster is a Core with a disk that is a few maps, and hosts that do as they are told when a test lets them.
type cluster struct {
	*core.Core
	t       failer
	now     time.Time
	rows    map[string]*pb.Row
	log     []*pb.Record
	records []*pb.AccountingRecord
	hosts   map[string]*host
	submits uint64
	// calls are the power programs that have been started, and that no test has asked about.
	calls []core.PowerCall
}

type host struct {
	boot      string
	connected bool
	orders    []*pb.Order
	// runs holds nil for one that has no result yet.
	runs map[uint64]*pb.Result
	// begun counts the starts of each run, across reboots.
	begun map[uint64]int
	// toldToReboot is the boot that the last such order named.
	toldToReboot string
}

func newCluster(t failer) *cluster {
	r := &cluster{t: t, now: time.Unix(1e9, 0), rows: map[string]*pb.Row{}, hosts: map[string]*host{}}
	r.restart()
	for _, name := range hostNames {
		secret := []byte(name)
		r.must(r.Enrolment.IssueToken(r.as(root), &pb.IssueTokenRequest{Lifetime: durationpb.New(time.Hour)}, secret))
		r.must(r.Enrolment.Join(core.Applicant{Host: name, Secret: secret, Fingerprint: secret}))
		r.hosts[name] = &host{boot: "first", runs: map[uint64]*pb.Result{}, begun: map[uint64]int{}}
		r.connect(name)
	}
	return r
}

func (r *cluster) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *cluster) as(user *pb.User) auth.Caller {
	caller, err := auth.Authorize(r.State, trust.Caller{User: user})
	r.must(err)
	return caller
}

func (r *cluster) from(host string, user *pb.User) auth.Caller {
	caller, err := auth.Authorize(r.State, trust.Caller{User: user, Host: host, Fingerprint: []byte(host)})
	r.must(err)
	return caller
}

// commit is what the engine does after every turn.
func (r *cluster) commit() {
	r.t.Helper()
	r.Dispatcher.Schedule()
	r.must(r.Check())
	out := r.Take()
	for _, record := range out.Records {
		r.log = append(r.log, proto.CloneOf(record))
	}
	r.records, r.calls = append(r.records, out.Accounting...), append(r.calls, out.Power...)
	for name, orders := range out.Orders {
		r.hosts[name].orders = append(r.hosts[name].orders, slices.DeleteFunc(orders, func(o *pb.Order) bool { return o.Settings != nil })...)
	}
}

func (r *cluster) checkpoint() {
	r.commit()
	for _, keyed := range r.State.Checkpoint().Rows {
		r.rows[string(keyed.Key)] = keyed.Row
	}
	maps.DeleteFunc(r.rows, func(_ string, row *pb.Row) bool { return row == nil })
	r.log = nil
}

// restart loses all that was not committed, and every link.
func (r *cluster) restart() {
	byKind := map[bool][]*pb.Row{}
	for _, key := range slices.Sorted(maps.Keys(r.rows)) {
		isJob := r.rows[key].GetJob() != nil
		byKind[isJob] = append(byKind[isJob], r.rows[key])
	}
	s, err := state.Restore(slices.Values(byKind[false]), slices.Values(byKind[true]), slices.Values(r.log))
	r.must(err)
	r.Core = core.New(s, state.Head{Name: "head", User: "root", FirstUserUID: 1000}, r.now)
	for _, h := range r.hosts {
		h.connected, h.orders = false, nil
	}
}

func (r *cluster) pass(d time.Duration) {
	r.now = r.now.Add(d)
	r.SetTime(r.now)
	r.Tick()
	r.commit()
}

// wait passes time as a running server sees it: in ticks, with a heartbeat from every connected host.
func (r *cluster) wait(d time.Duration) {
	for end := r.now.Add(d); r.now.Before(end); {
		for name, h := range r.hosts {
			if h.connected {
				r.Hosts.Reported(name, nil)
			}
		}
		r.pass(time.Second)
	}
}

func (r *cluster) connect(name string) {
	h := r.hosts[name]
	r.cut(name)
	r.must(r.Hosts.Connected(name, &pb.Hello{Protocol: wire.Protocol, Boot: h.boot, Slots: 2, Runs: slices.Sorted(maps.Keys(h.runs))}))
	h.connected = true
	for _, run := range slices.Sorted(maps.Keys(h.runs)) {
		r.report(name, run)
	}
	r.commit()
}

func (r *cluster) cut(name string) {
	r.Hosts.Disconnected(name)
	r.hosts[name].connected, r.hosts[name].orders = false, nil
}

func (r *cluster) reboot(name string) {
	r.cut(name)
	r.hosts[name].boot += "+"
	clear(r.hosts[name].runs)
}

func (r *cluster) report(name string, run uint64) {
	report := &pb.Report{Report: &pb.Report_Ready{Ready: run}}
	if result := r.hosts[name].runs[run]; result != nil {
		report.Report = &pb.Report_Result{Result: proto.CloneOf(result)}
	}
	if r.hosts[name].connected {
		r.Hosts.Reported(name, []*pb.Report{report})
	}
}

// obey carries out the orders that have reached a host.
func (r *cluster) obey(name string) {
	h := r.hosts[name]
	orders := h.orders
	h.orders = nil
	for _, order := range orders {
		result, known := h.runs[order.Run]
		switch {
		case order.Reboot != nil:
			h.toldToReboot = order.Reboot.Boot
		case order.Want == pb.Order_WANT_FORGET:
			delete(h.runs, order.Run)
		case order.Want == pb.Order_WANT_STOP && result == nil:
			r.end(name, order.Run, &pb.Verdict{ExitStatus: 137})
		case order.Want == pb.Order_WANT_RUN && !known:
			h.begun[order.Run]++
			if h.begun[order.Run] > 1 {
				r.t.Fatalf("run %d was started twice on %s", order.Run, name)
			}
			h.runs[order.Run] = nil
			r.report(name, order.Run)
		}
	}
}

func (r *cluster) end(name string, run uint64, verdict *pb.Verdict) {
	result := &pb.Result{Run: run, Verdict: verdict, Ended: timestamppb.New(r.now)}
	if r.hosts[name].begun[run] > 0 {
		result.Started = result.Ended
	}
	r.hosts[name].runs[run] = result
	r.report(name, run)
}

// settle lets the connected hosts and the server talk until they have nothing more to say.
func (r *cluster) settle() {
	for busy := true; busy; {
		busy = false
		r.commit()
		for _, name := range hostNames {
			busy = busy || len(r.hosts[name].orders) > 0
			r.obey(name)
		}
	}
}

func (r *cluster) trySubmit(caller auth.Caller, spec *pb.JobSpec, holds ...pb.Hold) (*pb.SubmitResponse, error) {
	r.submits++
	spec.Name, spec.Command = []byte(cmp.Or(string(spec.Name), "job")), &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte("true")}
	environment, err := admission.EnvironmentBlob(nil)
	r.must(err)
	request := &pb.SubmitRequest{RequestId: binary.BigEndian.AppendUint64(make([]byte, 8), r.submits), Spec: spec, Holds: holds}
	inputs := admission.Inputs{Environment: environment, History: admission.History{}}
	response, err := r.Jobs.Submit(caller, request, inputs, admission.Verification{})
	needs, lacking := errors.AsType[admission.NeedsHistory](err)
	if !lacking {
		return response, err
	}
	r.commit()
	for _, subject := range needs {
		inputs.History[subject] = &pb.TaskCounts{}
		for _, record := range r.records {
			if accounting.Matcher(subject.Query())(record) {
				inputs.History.Add(subject, record)
			}
		}
	}
	return r.Jobs.Submit(caller, request, inputs, admission.Verification{})
}

func (r *cluster) submit(user *pb.User, spec *pb.JobSpec, holds ...pb.Hold) uint64 {
	r.t.Helper()
	response, err := r.trySubmit(r.as(user), spec, holds...)
	r.must(err)
	r.commit()
	return response.Job
}

func (r *cluster) jobs() []*pb.JobStatus {
	page, err := r.status(r.as(root), &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SPEC, AllUsers: true, Ended: pb.StatusRequest_ENDED_LATELY})
	r.must(err)
	for _, job := range page.Jobs {
		job.Priorities = nil // whose turn it is does not outlast a restart
	}
	return page.Jobs
}

func slots(n uint32) *pb.Parallelism {
	return &pb.Parallelism{Environment: "mpi", Slots: []*pb.Range{{First: n, Last: n, Step: 1}}}
}

func (r *cluster) status(caller auth.Caller, request *pb.StatusRequest) (query.Page, error) {
	r.Dispatcher.Schedule()
	return query.Status(r.Core, caller, request, 0)
}
