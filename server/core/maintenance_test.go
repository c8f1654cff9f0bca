package core_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/server/core"
)

// withRestarts runs a test three times. Where it calls interrupt, the server goes on, restarts from its log, or restarts from a checkpoint.
func withRestarts(t *testing.T, test func(t *testing.T, r *cluster, interrupt func())) {
	for _, how := range []string{"running", "log", "checkpoint"} {
		t.Run(how, func(t *testing.T) {
			r := newCluster(t)
			test(t, r, func() {
				r.settle()
				switch how {
				case "running":
					return
				case "checkpoint":
					r.checkpoint()
				}
				up := slices.DeleteFunc(slices.Sorted(maps.Keys(r.hosts)), func(name string) bool { return !r.hosts[name].connected })
				r.restart()
				for _, name := range up {
					r.connect(name)
				}
				r.settle()
			})
		})
	}
}

func (r *cluster) drainNode1(request *pb.DrainRequest) {
	r.t.Helper()
	request.Hosts = []string{"node1"}
	_, err := r.Maintenance.Drain(r.as(root), request)
	r.must(err)
	r.wait(time.Second)
	r.settle()
}

func (r *cluster) in(d time.Duration) *timestamppb.Timestamp { return timestamppb.New(r.now.Add(d)) }

// pbsnodes edits node1 as it is shown.
func (r *cluster) pbsnodes(edit func(offline *bool, note *string)) {
	shown := r.State.Shown(config.NodeKey("node1"))
	offline, note := config.ClosureOf(shown)
	edit(&offline, &note)
	r.apply(&pb.Change{Old: shown, New: config.WithClosure(shown, "node1", offline, note)})
}

func (r *cluster) qmod(action pb.ControlQueuesRequest_Action, pattern string) pb.QueueOutcome_Result {
	response, err := r.Control.Queues(r.as(root), &pb.ControlQueuesRequest{Action: action, Patterns: []string{pattern}})
	r.must(err)
	r.commit()
	return response.Outcomes[0].Result
}

// wantNode1 takes "open" or "closed", and then any note. The commands and the scheduler must agree.
func (r *cluster) wantNode1(want string) {
	r.t.Helper()
	offline, note := config.ClosureOf(r.State.Shown(config.NodeKey("node1")))
	got := strings.TrimSpace(map[bool]string{false: "open ", true: "closed "}[offline] + note)
	why := r.State.Cluster.State(r.State.Config().Hosts["node1"].Instances[0]).Closed(r.now)
	if got != want || r.hosts["node1"].connected && offline != (why != "") {
		r.t.Fatalf("node1 is %q, and the scheduler says %q; want %q", got, why, want)
	}
}

func (r *cluster) wantRebootOrder(want bool) {
	r.t.Helper()
	r.settle()
	if h := r.hosts["node1"]; (h.toldToReboot == h.boot) != want {
		r.t.Fatalf("node1 is in boot %q, and was told to end %q", h.boot, h.toldToReboot)
	}
}

func (r *cluster) bootNode1Again() {
	r.reboot("node1")
	r.connect("node1")
	r.wait(time.Second)
	r.settle()
}

func rebootRequest() *pb.DrainRequest {
	return &pb.DrainRequest{Reason: "driver", WhenEmpty: pb.WhenEmpty_WHEN_EMPTY_REBOOT}
}

func onNode1For(seconds string) *pb.JobSpec {
	spec := onNode1()
	spec.Hard.Resources = []*pb.Resource{{Name: "h_rt", Value: seconds}}
	return spec
}

const node1Slot = "all.q@node1*1"

func TestAnyCommandOpensAHostThatAnyHasClosed(t *testing.T) {
	closers := []func(*cluster){
		func(r *cluster) { r.qmod(pb.ControlQueuesRequest_ACTION_DISABLE, "*@node1") },
		func(r *cluster) { r.pbsnodes(func(offline *bool, _ *string) { *offline = true }) },
		func(r *cluster) { r.drainNode1(&pb.DrainRequest{}) },
		func(r *cluster) { r.drainNode1(&pb.DrainRequest{End: r.in(time.Hour)}) },
	}
	openers := []func(*cluster){
		func(r *cluster) { r.qmod(pb.ControlQueuesRequest_ACTION_ENABLE, "*@node1") },
		func(r *cluster) { r.pbsnodes(func(offline *bool, _ *string) { *offline = false }) },
		func(r *cluster) { r.drainNode1(&pb.DrainRequest{Resume: true}) },
	}
	withRestarts(t, func(_ *testing.T, r *cluster, interrupt func()) {
		for _, first := range closers {
			for _, second := range closers {
				for _, open := range openers {
					first(r)
					second(r)
					job := r.submit(alice, onNode1())
					interrupt()
					r.wantNode1("closed")
					r.wantPlace(job, "")
					open(r)
					r.wantPlace(job, node1Slot)
					interrupt()
					r.wantNode1("open")
					r.exit(job, 0)
				}
			}
		}
	})
}

func TestEnablingOneOfAClosedHostsQueuesSaysThatItStaysClosed(t *testing.T) {
	r := newCluster(t)
	r.openQueue("batch")
	r.drainNode1(&pb.DrainRequest{Reason: "memory"})
	if result := r.qmod(pb.ControlQueuesRequest_ACTION_ENABLE, "all.q@node1"); result != pb.QueueOutcome_RESULT_STAYS_CLOSED {
		t.Errorf("got %s", result)
	}
	r.wantNode1("closed memory")
}

func TestResumeDropsOnlyTheNoteOfAClosedHost(t *testing.T) {
	r := newCluster(t)
	r.pbsnodes(func(_ *bool, note *string) { *note = "rack 4" })
	r.drainNode1(&pb.DrainRequest{Resume: true})
	r.wantNode1("open rack 4")
	r.drainNode1(&pb.DrainRequest{Reason: "memory"})
	r.drainNode1(&pb.DrainRequest{Resume: true})
	r.wantNode1("open")
}

// The first release stored no HostState.
func TestAHostIsClosedByItsNodeOrItsQueuesAlone(t *testing.T) {
	for _, closer := range []func(*cluster){
		func(r *cluster) { r.set(pb.Kind_KIND_NODE, "node1", config.Offline+" True") },
		func(r *cluster) { r.qmod(pb.ControlQueuesRequest_ACTION_DISABLE, "*@node1") },
	} {
		r := newCluster(t)
		r.set(pb.Kind_KIND_NODE, "node1", config.Note+" fans")
		closer(r)
		r.checkpoint()
		maps.DeleteFunc(r.rows, func(_ string, row *pb.Row) bool { return row.GetHost() != nil })
		r.restart()
		r.connect("node1")
		r.wait(time.Minute)
		r.wantNode1("closed fans")
		r.drainNode1(&pb.DrainRequest{Resume: true})
		r.wantNode1("open")
	}
}

func TestOnlyAJobThatEndsInTimeStartsBeforeAWindow(t *testing.T) {
	withRestarts(t, func(t *testing.T, r *cluster, interrupt func()) {
		r.drainNode1(&pb.DrainRequest{Reason: "switches", Start: r.in(2 * time.Minute), End: r.in(3 * time.Minute)})
		interrupt()
		long, endless, short := r.submit(alice, onNode1For("200")), r.submit(alice, onNode1()), r.submit(alice, onNode1For("30"))
		r.exit(short, 0)
		r.wantPlace(long, "")
		if why := fmt.Sprint(r.advice(long, nil).Obstacles); !strings.Contains(why, "(switches), and the job might not end before then") {
			t.Errorf("the job is told %s", why)
		}
		r.wantNode1("open")
		r.wait(2 * time.Minute)
		interrupt()
		r.wantNode1("closed switches")
		r.wantPlace(endless, "")
		r.wait(time.Minute)
		r.wantNode1("open")
		r.wantPlace(long, node1Slot)
		r.wantPlace(endless, node1Slot)
		if states := r.State.Cluster.HostStates; len(states) > 0 {
			t.Errorf("the window has left %v", states)
		}
	})
}

func TestAHostRebootsOnceItIsEmptyAndGetsNoJobUntilItIsBack(t *testing.T) {
	withRestarts(t, func(t *testing.T, r *cluster, interrupt func()) {
		r.pbsnodes(func(_ *bool, note *string) { *note = "rack 4" })
		running := r.submit(alice, onNode1())
		r.drainNode1(rebootRequest())
		waiting := r.submit(alice, onNode1())
		interrupt()
		r.wait(time.Minute)
		r.wantRebootOrder(false)
		r.exit(running, 0)
		r.wait(time.Second)
		r.connect("node1") // the order is lost with the link
		r.wantRebootOrder(true)
		interrupt()

		r.drainNode1(&pb.DrainRequest{Resume: true})
		r.pbsnodes(func(offline *bool, _ *string) { *offline = false })
		if result := r.qmod(pb.ControlQueuesRequest_ACTION_ENABLE, "*@node1"); result != pb.QueueOutcome_RESULT_STAYS_CLOSED {
			t.Errorf("qmod -e: %s", result)
		}
		r.wantNode1("closed driver")
		r.wantPlace(waiting, "")

		r.bootNode1Again()
		interrupt()
		r.wantRebootOrder(false)
		r.wantNode1("open rack 4")
		r.wantPlace(waiting, node1Slot)
	})
}

func TestOfflineOrANewNoteOutlastsAWindow(t *testing.T) {
	for want, edit := range map[string]func(*bool, *string){
		"closed switches": func(offline *bool, _ *string) { *offline = true },
		"closed memory":   func(_ *bool, note *string) { *note = "memory" },
		"open":            func(_ *bool, note *string) { *note = "" },
	} {
		r := newCluster(t)
		r.drainNode1(&pb.DrainRequest{Reason: "switches", End: r.in(5 * time.Second)})
		r.pbsnodes(edit)
		r.wait(5 * time.Second)
		r.wantNode1(want)
	}
}

func TestARebootOutlastsItsWindow(t *testing.T) {
	r := newCluster(t)
	request := rebootRequest()
	request.End = r.in(time.Minute)
	r.drainNode1(request)
	r.wait(2 * time.Minute)
	r.wantNode1("closed driver")
	r.bootNode1Again()
	r.wantNode1("open")
}

func TestARebootOpensNoHostThatIsClosedForAnotherReason(t *testing.T) {
	for name, closer := range map[string]func(*cluster){
		"drain":    func(r *cluster) { r.drainNode1(&pb.DrainRequest{Reason: "memory"}) },
		"window":   func(r *cluster) { r.drainNode1(&pb.DrainRequest{Reason: "memory", Start: r.in(0)}) },
		"pbsnodes": func(r *cluster) { r.pbsnodes(func(offline *bool, note *string) { *offline, *note = true, "memory" }) },
	} {
		for _, first := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " first=", first), func(t *testing.T) {
				r := newCluster(t)
				job := r.submit(alice, onNode1())
				if first {
					closer(r)
				}
				r.drainNode1(rebootRequest())
				if !first {
					closer(r)
				}
				r.exit(job, 0)
				r.wait(time.Second)
				r.wantRebootOrder(true)
				r.bootNode1Again()
				r.wantNode1("closed memory")
			})
		}
	}
}

func TestAPlannedRebootWaitsForItsOwnWindow(t *testing.T) {
	withRestarts(t, func(_ *testing.T, r *cluster, interrupt func()) {
		for _, start := range []time.Duration{time.Minute, 3 * time.Minute} { // the second replaces the first
			request := rebootRequest()
			request.Start = r.in(start)
			r.drainNode1(request)
		}
		r.drainNode1(&pb.DrainRequest{Reason: "fans", End: r.in(time.Minute)})
		interrupt()
		r.wait(2 * time.Minute)
		r.wantRebootOrder(false)
		r.wantNode1("open")
		r.wait(time.Minute)
		r.wantRebootOrder(true)
		r.bootNode1Again()
		r.wantNode1("open")
	})
}

func TestOpeningAHostCancelsARebootThatHasNotBegun(t *testing.T) {
	r := newCluster(t)
	job := r.submit(alice, onNode1())
	r.drainNode1(rebootRequest())
	r.qmod(pb.ControlQueuesRequest_ACTION_ENABLE, "*@node1")
	r.exit(job, 0)
	r.drainNode1(&pb.DrainRequest{})
	r.wantRebootOrder(false)
}

func TestAHostThatFailsToRebootStaysClosedAndSaysWhy(t *testing.T) {
	withRestarts(t, func(_ *testing.T, r *cluster, interrupt func()) {
		r.set(pb.Kind_KIND_SETTINGS, config.Global, "boot_timeout 00:01:00")
		r.drainNode1(rebootRequest())
		r.Hosts.Reported("node1", []*pb.Report{{Report: &pb.Report_RebootFailed{RebootFailed: "no image"}}})
		interrupt()
		r.wantNode1("closed driver; its reboot has failed: no image")

		r.drainNode1(&pb.DrainRequest{Resume: true})
		r.drainNode1(rebootRequest())
		r.reboot("node1")
		interrupt()
		r.wait(61 * time.Second)
		r.bootNode1Again()
		r.wantNode1("closed driver; its reboot has failed: it had not come back after 1m0s (boot_timeout)")
	})
}

func TestARebootDoesNotFailBecauseTheServerWasAway(t *testing.T) {
	r := newCluster(t)
	r.drainNode1(rebootRequest())
	r.now = r.now.Add(time.Hour)
	r.restart()
	r.wait(2 * time.Second)
	r.bootNode1Again()
	r.wantNode1("open")
}

func TestARebootEndsThoughTheClockIsSetBack(t *testing.T) {
	r := newCluster(t)
	r.drainNode1(rebootRequest())
	r.pass(-time.Hour)
	r.bootNode1Again()
	r.wantPlace(r.submit(alice, onNode1()), node1Slot)
}

func TestABadDrainChangesNothing(t *testing.T) {
	r := newCluster(t)
	r.drainNode1(rebootRequest())
	for words, request := range map[string]*pb.DrainRequest{
		"no execution host matches": {Hosts: []string{"node2", "node9"}},
		"must end after":            {Hosts: []string{"node2"}, Start: r.in(time.Hour), End: r.in(time.Minute)},
		"in the future":             {Hosts: []string{"node2"}, End: r.in(-time.Minute)},
		"the reason":                {Hosts: []string{"node2"}, Reason: "two\nlines"},
		"opened at once":            {Hosts: []string{"node2"}, Resume: true, End: r.in(time.Hour)},
		"is rebooting":              {Hosts: []string{"*"}, WhenEmpty: pb.WhenEmpty_WHEN_EMPTY_REMOVE},
	} {
		_, err := r.Maintenance.Drain(r.as(root), request)
		wantRefusal(t, err, words)
	}
	_, err := r.Maintenance.Drain(r.as(alice), &pb.DrainRequest{Hosts: []string{"node2"}})
	wantRefusal(t, err, "operator")
	if r.Pending() {
		t.Errorf("it has recorded %v", r.Take().Records)
	}
}

// tracesOf lists the stored rows that name a host, other than those of jobs.
func (r *cluster) tracesOf(host string) (rows []string) {
	r.checkpoint()
	for _, row := range r.rows {
		if text := fmt.Sprint(row); row.GetJob() == nil && strings.Contains(text, host) {
			rows = append(rows, text)
		}
	}
	return rows
}

func TestAHostThatIsDrainedForRemovalLeavesWithItsLastJob(t *testing.T) {
	withRestarts(t, func(t *testing.T, r *cluster, interrupt func()) {
		job := r.submit(alice, onNode1())
		r.drainNode1(&pb.DrainRequest{WhenEmpty: pb.WhenEmpty_WHEN_EMPTY_REMOVE})
		interrupt()
		r.wait(time.Minute)
		r.wantNode1("closed")
		r.exit(job, 0)
		r.wait(time.Second)
		r.cut("node1")
		interrupt()
		if traces := r.tracesOf("node1"); traces != nil {
			t.Errorf("it has left %q", traces)
		}
	})
}

func TestAnEphemeralHostLeavesOnceItIsUnreachableAndHasNoJobs(t *testing.T) {
	withRestarts(t, func(t *testing.T, r *cluster, interrupt func()) {
		r.set(pb.Kind_KIND_SETTINGS, config.Global, "max_unheard 00:00:30")
		r.drainNode1(&pb.DrainRequest{WhenEmpty: pb.WhenEmpty_WHEN_EMPTY_REMOVE})
		r.cut("node1")
		r.cut("node2")
		secret := []byte("image")
		r.must(r.Enrolment.IssueToken(r.as(root), &pb.IssueTokenRequest{Lifetime: durationpb.New(time.Hour), Reusable: true, Ephemeral: true}, secret))
		interrupt()
		// node2 has joined for good before, and the last one never connects.
		for _, name := range []string{"node1", "node2", "stillborn"} {
			r.must(r.Enrolment.Join(core.Applicant{Host: name, Secret: secret, Fingerprint: []byte(name)}))
		}
		r.connect("node1")
		job := r.submit(alice, onNode1())
		r.settle()
		r.cut("node1")
		interrupt()
		r.wait(time.Minute)
		r.wantPlace(job, node1Slot)

		r.qdel(alice, job)
		r.wait(2 * time.Second)
		interrupt()
		if traces := append(r.tracesOf("node1"), r.tracesOf("stillborn")...); traces != nil || r.State.Config().Hosts["node2"] == nil {
			t.Errorf("they have left %q, and the hosts are %v", traces, r.State.Hosts)
		}
	})
}
