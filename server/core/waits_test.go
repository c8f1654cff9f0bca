package core_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/simulate"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// scene is a cluster in which one job of alice's waits for a known cause. It has three hosts of two slots. The job would run on the
// stage, and what happens on the other two hosts is of no use to it.
type scene struct {
	*cluster
	random *rand.Rand
	stage  string
	spec   *pb.JobSpec
	holds  []pb.Hold
	// culprits are the running jobs that are to blame, and ahead the waiting ones.
	culprits, ahead []uint64
}

func requesting(resources ...string) *pb.JobSpec {
	spec := &pb.JobSpec{Hard: &pb.ResourceRequest{}}
	for _, item := range resources {
		name, value, _ := strings.Cut(item, "=")
		spec.Hard.Resources = append(spec.Hard.Resources, &pb.Resource{Name: name, Value: value})
	}
	return spec
}

func onOneHost(count uint32, spec *pb.JobSpec) *pb.JobSpec {
	spec.Parallelism = slots(count)
	spec.Parallelism.Environment = "smp"
	return spec
}

func (s *scene) ask(resources ...string) {
	s.spec.Hard.Resources = append(s.spec.Hard.Resources, requesting(resources...).Hard.Resources...)
}

// blame starts a job that ends in ten minutes.
func (s *scene) blame(user *pb.User, spec *pb.JobSpec) {
	spec.Hard.Resources = append(spec.Hard.Resources, requesting("h_rt=600").Hard.Resources...)
	s.culprits = append(s.culprits, s.submit(user, spec))
}

func (s *scene) endCulprits() {
	for _, job := range s.culprits {
		s.exit(job, 0)
	}
}

func (s *scene) controlQueue(action pb.ControlQueuesRequest_Action, host string) {
	_, err := s.Control.Queues(s.as(root), &pb.ControlQueuesRequest{Action: action, Patterns: []string{"all.q@" + host}})
	s.must(err)
}

// obstruct keeps the job off a host in such a way that no single change would let it start there.
func (s *scene) obstruct(host string) {
	s.submit(bob, onOneHost(2, requesting("h="+host, "h_rt=9000")))
	switch s.random.IntN(4) {
	case 0:
		s.controlQueue(pb.ControlQueuesRequest_ACTION_DISABLE, host)
	case 1:
		s.set(pb.Kind_KIND_CALENDAR, "never", "week off")
		s.set(pb.Kind_KIND_QUEUE, "closed."+host, "hostlist "+host, "slots 2", "pe_list smp", "calendar never")
		fallthrough
	case 2:
		s.set(pb.Kind_KIND_USER_SET, "barred", "entries alice")
		s.set(pb.Kind_KIND_EXEC_HOST, host, "xuser_lists barred")
	default:
		s.submit(bob, requesting("h="+host, "h_rt=60")) // it is older, but wants only that host
		s.apply(s.revise(pb.Kind_KIND_NODE, host, config.Offline, "True"))
	}
}

// cause is one reason to wait. Its arrange gives what removes it.
type cause struct {
	reason explain.Reason
	// words are in each obstacle that binds.
	words   string
	arrange func(*scene) (remove func())
	// wait is how long the job should have to wait; 0 if nobody can tell.
	wait       time.Duration
	unforeseen pb.StartEstimate_Unforeseen
}

var causes = map[string]cause{
	"slots": {reason: explain.Resources, words: "slot", wait: 10 * time.Minute, arrange: func(s *scene) func() {
		s.blame(bob, onOneHost(2, requesting("h="+s.stage)))
		return s.endCulprits
	}},
	"run without a limit": {reason: explain.Resources, words: "slot", unforeseen: pb.StartEstimate_UNFORESEEN_RUN_WITHOUT_LIMIT, arrange: func(s *scene) func() {
		s.culprits = append(s.culprits, s.submit(bob, onOneHost(2, requesting("h="+s.stage))))
		return s.endCulprits
	}},
	"licence": {reason: explain.Resources, words: "lic", wait: 10 * time.Minute, arrange: func(s *scene) func() {
		s.set(pb.Kind_KIND_RESOURCE, "lic", "shortcut lic", "type INT", "relop <=", "requestable YES", "consumable JOB", "default 0", "urgency 0")
		s.set(pb.Kind_KIND_EXEC_HOST, []string{config.Global, s.stage}[s.random.IntN(2)], "complex_values lic=1")
		s.blame(bob, requesting("h="+s.stage, "lic=1"))
		s.submit(bob, requesting("h="+s.stage, "h_rt=300"))
		s.ask("lic=1")
		return s.endCulprits
	}},
	"quota": {reason: explain.Quota, words: "quota few/1", wait: 10 * time.Minute, arrange: func(s *scene) func() {
		s.blame(alice, onOneHost(2, requesting("h="+s.stage)))
		s.submit(bob, requesting("h="+s.stage, "h_rt=300"))
		s.set(pb.Kind_KIND_QUOTA_SET, "few", "enabled TRUE", "limit users alice to slots=2")
		return func() { s.set(pb.Kind_KIND_QUOTA_SET, "few", "enabled FALSE") }
	}},
	"cap": {reason: explain.Quota, words: "max_user_run", wait: 10 * time.Minute, arrange: func(s *scene) func() {
		s.blame(alice, requesting("h="+s.stage))
		s.rule("all.q", "max_user_run", "1")
		return func() { s.rule("all.q", "max_user_run", "9") }
	}},
	"maxujobs": {reason: explain.Quota, words: "maxujobs", wait: 10 * time.Minute, arrange: func(s *scene) func() {
		s.blame(alice, requesting("h="+s.stage))
		s.set(pb.Kind_KIND_SCHEDULER, config.Global, "maxujobs 1")
		return func() { s.set(pb.Kind_KIND_SCHEDULER, config.Global, "maxujobs 0") }
	}},
	"-tc": {reason: explain.Quota, words: "at most 1 of its tasks", wait: time.Hour, arrange: func(s *scene) func() {
		s.spec.Tasks, s.spec.TaskConcurrency = []*pb.Range{{First: 1, Last: 2, Step: 1}}, 1
		s.culprits = []uint64{uint64(s.State.LastJob) + 1}
		return func() { s.must(s.alter(alice, s.culprits[0], func(spec *pb.JobSpec) { spec.TaskConcurrency = 2 })) }
	}},
	"disabled queue": {reason: explain.Resources, words: "disabled", unforeseen: pb.StartEstimate_UNFORESEEN_CLOSED, arrange: func(s *scene) func() {
		s.controlQueue(pb.ControlQueuesRequest_ACTION_DISABLE, s.stage)
		return func() { s.controlQueue(pb.ControlQueuesRequest_ACTION_ENABLE, s.stage) }
	}},
	"calendar": {reason: explain.Resources, words: "calendar", wait: 3 * time.Hour, arrange: func(s *scene) func() {
		from := s.State.Cluster.Now.Add(time.Duration(s.random.IntN(2)) * 30 * time.Minute) // closed now, or before the job would end
		s.set(pb.Kind_KIND_CALENDAR, "works", "week "+from.Format(time.TimeOnly)+"-"+s.State.Cluster.Now.Add(3*time.Hour).Format(time.TimeOnly))
		s.set(pb.Kind_KIND_QUEUE, "all.q", "calendar works")
		return func() { s.set(pb.Kind_KIND_QUEUE, "all.q", "calendar NONE") }
	}},
	"advance reservation": {reason: explain.Priority, words: "advance reservation", wait: 70 * time.Minute, arrange: func(s *scene) func() {
		held := uint32(3 + s.random.IntN(2))
		if held == 3 {
			onOneHost(2, s.spec)
		}
		_, err := s.Reservations.Reserve(s.as(root), &pb.ReserveRequest{RequestId: make([]byte, 16), Duration: durationpb.New(time.Hour), Reservation: &pb.Reservation{
			Start: timestamppb.New(s.now.Add(10 * time.Minute)), Spec: onOneHost(held, requesting("h="+s.stage)),
		}})
		s.must(err)
		return func() {
			_, err := s.Reservations.Cancel(s.as(root), &pb.CancelReservationsRequest{Reservations: [][]byte{[]byte("1")}})
			s.must(err)
		}
	}},
	"backfill reservation": {reason: explain.Priority, words: "kept for a job", wait: 15 * time.Minute, arrange: func(s *scene) func() {
		s.blame(bob, requesting("h="+s.stage))
		wide := onOneHost(4, requesting("h="+s.stage, "h_rt=300"))
		wide.Priority = 100
		s.ahead = append(s.ahead, s.submit(root, wide))
		return func() { s.qdel(root, s.ahead[0]) }
	}},
	"start time": {reason: explain.StartTime, wait: time.Minute, arrange: func(s *scene) func() {
		s.submit(bob, requesting("h="+s.stage, "h_rt=600"))
		s.spec.NotBefore = timestamppb.New(s.now.Add(time.Minute))
		return func() { s.pass(time.Minute) }
	}},
	"start time in a full queue": {reason: explain.StartTime, wait: 10 * time.Minute, arrange: func(s *scene) func() {
		s.blame(bob, onOneHost(2, requesting("h="+s.stage)))
		s.spec.NotBefore = timestamppb.New(s.now.Add(time.Minute))
		return func() {
			s.pass(time.Minute)
			s.endCulprits()
		}
	}},
	"hold": {reason: explain.Hold, arrange: func(s *scene) func() {
		s.holds = []pb.Hold{pb.Hold_HOLD_USER}
		return func() {
			_, err := s.Control.Jobs(s.as(alice), &pb.ControlRequest{
				Action: pb.ControlRequest_ACTION_RELEASE, Holds: s.holds, Selectors: []*pb.Selector{{Job: fmt.Append(nil, s.State.LastJob)}},
			})
			s.must(err)
		}
	}},
	"dependency": {reason: explain.Dependency, arrange: func(s *scene) func() {
		first := s.submit(alice, requesting("h="+s.stage))
		s.spec.Dependencies = []*pb.Dependency{{Event: pb.Dependency_EVENT_ENDED, Jobs: fmt.Append(nil, first)}}
		return func() { s.exit(first, 0) }
	}},
	"access": {reason: explain.Never, words: "user lists", arrange: func(s *scene) func() {
		s.set(pb.Kind_KIND_USER_SET, "barred", "entries alice")
		s.set(pb.Kind_KIND_EXEC_HOST, config.Global, "xuser_lists barred")
		return func() { s.set(pb.Kind_KIND_EXEC_HOST, config.Global, "xuser_lists NONE") }
	}},
}

func (r *cluster) advice(job uint64, task *uint32) *pb.JobStatus {
	page, err := r.status(r.as(root), &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_FULL, Jobs: [][]byte{fmt.Append(nil, job)}, Advice: true, AdviceTask: task, Reasons: true})
	r.must(err)
	return page.Jobs[0]
}

func newScene(t *testing.T, seed uint64, roomy bool) *scene {
	s := &scene{cluster: newCluster(t), random: rand.New(rand.NewPCG(seed, 0)), spec: requesting("h_rt=3600")}
	for i, at := range s.random.Perm(len(hostNames)) {
		if i == 0 {
			s.stage = hostNames[at]
		} else {
			s.obstruct(hostNames[at])
		}
	}
	if roomy {
		s.set(pb.Kind_KIND_QUEUE, "all.q", "slots 2")
		old := s.State.Objects[config.Key{Kind: pb.Kind_KIND_QUEUE, Name: "all.q"}]
		queue := old.CloneVT()
		config.Find(queue, config.Slots).Overrides = []*pb.Override{{Target: s.stage, Value: "4"}}
		s.apply(&pb.Change{Old: old, New: queue})
	}
	return s
}

func TestAWaitIsBlamedOnItsCauseAndEndsWithoutIt(t *testing.T) {
	for name, c := range causes {
		for seed := range uint64(6) {
			t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) {
				s := newScene(t, seed, c.words != "slot" && name != "start time in a full queue")
				remove := c.arrange(s)
				number := s.submit(alice, s.spec, s.holds...)
				s.settle()
				status := s.advice(number, nil)
				s.wantBlame(status, c)
				s.wantEstimate(status.StartEstimate, c)
				remove()
				s.settle()
				if job := s.State.Job(id.Job(number)); !job.Waiting.Empty() {
					t.Errorf("without the cause it still waits: %v", s.advice(number, nil).Obstacles)
				}
			})
		}
	}
}

func (s *scene) wantBlame(status *pb.JobStatus, c cause) {
	reason := explain.Ineligible(status.Waiting[0], status.Never, false)
	if reason == "" {
		reason = explain.Obstacles(status.Obstacles)
		if listed := explain.Reason(status.Reason); listed != reason {
			s.t.Fatalf("a listing says %s, and the obstacles %s: %v", listed, reason, status.Obstacles)
		}
	}
	named := func(o *pb.Obstacle) bool { return strings.Contains(o.Reason, c.words) }
	if reason != c.reason || c.words != "" && !slices.ContainsFunc(status.Obstacles, named) {
		s.t.Fatalf("it waits for %s: %v", reason, status.Obstacles)
	}
	for _, o := range status.Obstacles {
		if binds := o.Effect == pb.Obstacle_EFFECT_BINDS; !status.Never && (binds && !named(o) || !binds && o.Effect != pb.Obstacle_EFFECT_NONE) {
			s.t.Fatalf("a bystander is named: %v, among %v", o, status.Obstacles)
		}
	}
}

func (s *scene) wantEstimate(estimate *pb.StartEstimate, c cause) {
	wait := time.Duration(0)
	if estimate.GetStart() != nil {
		wait = estimate.Start.AsTime().Sub(s.now)
	}
	if wait != c.wait || estimate.GetUnforeseen() != c.unforeseen || !slices.Equal(estimate.GetRunning(), s.culprits) || !slices.Equal(estimate.GetAhead(), s.ahead) {
		s.t.Fatalf("it is to wait %s: %v; the culprits are %v and %v", wait, estimate, s.culprits, s.ahead)
	}
}

func TestAQuotaOnAHostThatCouldNotServeIsNotTheReason(t *testing.T) {
	r := newCluster(t)
	r.set(pb.Kind_KIND_QUOTA_SET, "special", "enabled TRUE", "limit users alice hosts node3 to slots=0")
	for _, host := range hostNames[:2] {
		r.submit(bob, onOneHost(2, requesting("h="+host)))
	}
	if status := r.advice(r.submit(alice, requesting()), nil); explain.Obstacles(status.Obstacles) != explain.Resources || status.Reason != string(explain.Resources) {
		t.Errorf("it waits for %s: %v", status.Reason, status.Obstacles)
	}
}

func TestAStartThatCannotBeForeseenHasItsReason(t *testing.T) {
	r := newCluster(t)
	r.fillUp("600")
	endless := requesting()
	endless.Parallelism, endless.Tasks = slots(5), []*pb.Range{{First: 1, Last: 2, Step: 1}}
	array := r.submit(alice, endless)
	if estimate := r.advice(array, new(uint32(2))).StartEstimate; estimate.Unforeseen != pb.StartEstimate_UNFORESEEN_AHEAD_WITHOUT_LIMIT || estimate.OwnTasksAhead != 1 {
		t.Errorf("behind a task without a limit: %v", estimate)
	}
	r.qdel(alice, array)
	long := requesting("h_rt=60")
	long.Tasks = []*pb.Range{{First: 1, Last: 1_000_000, Step: 1}}
	if estimate := r.advice(r.submit(alice, long), new(uint32(1_000_000))).StartEstimate; estimate.Unforeseen != pb.StartEstimate_UNFORESEEN_TOO_FAR {
		t.Errorf("behind a million tasks: %v", estimate)
	}
}

func TestEachTaskOfAnArrayWithALimitStartsInItsOwnRound(t *testing.T) {
	r, spec := newCluster(t), requesting("h_rt=3600")
	spec.Tasks, spec.TaskConcurrency = []*pb.Range{{First: 10, Last: 1000, Step: 10}}, 4
	number := r.submit(alice, spec)
	for task, rounds := range map[uint32]time.Duration{50: 1, 80: 1, 90: 2, 1000: 24} {
		if got := r.advice(number, &task).StartEstimate.Start.AsTime().Sub(r.now); got != rounds*time.Hour {
			t.Errorf("task %d is to start in %s", task, got)
		}
	}
}

// The simulator knows no arrays, so it gets each task as a job.
func TestEveryTaskIsEstimatedToStartWhenItDoesInTheSimulator(t *testing.T) {
	for seed := range uint64(60) {
		r, random := newCluster(t), rand.New(rand.NewPCG(seed, 0))
		type task struct {
			job    uint64
			number uint32
		}
		var tasks []task
		var jobs []simulate.Job
		// A first job takes all slots, so that every other one is there before any starts.
		r.fillUp("60")
		r.set(pb.Kind_KIND_QUOTA_SET, "each", "enabled TRUE", fmt.Sprint("limit users {*} to slots=", 4+random.IntN(4)))
		from, free := r.now, r.now.Add(time.Minute)
		for range 2 + random.IntN(8) {
			user, limit := []*pb.User{bob, root}[random.IntN(2)], time.Duration(1+random.IntN(9))*time.Minute
			spec := requesting(fmt.Sprint("h_rt=", limit.Seconds()))
			spec.Parallelism = slots(1 + random.Uint32N(4))
			from = from.Add(time.Duration(random.IntN(4)/3*random.IntN(900)) * time.Second)
			array := spec.CloneVT()
			array.NotBefore, array.Tasks = timestamppb.New(from), []*pb.Range{{First: 1, Last: 1 + random.Uint32N(5), Step: 1}}
			number := r.submit(user, array)
			spec.NotBefore = timestamppb.New(state.Later(from, free))
			for n := range taskset.Count(array.Tasks...) {
				tasks = append(tasks, task{number, uint32(n + 1)})
				jobs = append(jobs, simulate.Job{Submitted: r.now, User: user, Spec: spec, Runs: limit})
			}
		}
		var estimated, simulated []time.Duration
		for i, outcome := range simulate.Run(r.State.Config(), jobs, sched.FairShare) {
			estimated = append(estimated, r.advice(tasks[i].job, &tasks[i].number).StartEstimate.Start.AsTime().Sub(r.now))
			simulated = append(simulated, jobs[i].Submitted.Add(outcome.Wait).Sub(r.now))
		}
		if !slices.Equal(estimated, simulated) {
			t.Errorf("seed %d: the tasks start after %v, and are estimated after %v", seed, simulated, estimated)
		}
	}
}
