package core_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/server/admission"
)

// plainly makes a spec that may run in any queue, from words such as h_rt=60.
func plainly(resources ...string) *pb.JobSpec {
	return &pb.JobSpec{Hard: &pb.ResourceRequest{Resources: reslist.Of(asking("", resources...)).Shown()}}
}

func with(spec *pb.JobSpec, change func(*pb.JobSpec)) *pb.JobSpec {
	change(spec)
	return spec
}

func fiveTasks(spec *pb.JobSpec) { spec.Tasks = []*pb.Range{{First: 1, Last: 5, Step: 1}} }
func fourSlots(spec *pb.JobSpec) { spec.Parallelism = slots(4) }

// rule sets attributes of the server, or of all.q's admission.
func (r *cluster) rule(of string, pairs ...string) {
	if of == "server" {
		r.apply(r.revise(pb.Kind_KIND_SERVER, config.Global, pairs...))
	} else {
		r.apply(r.revise(pb.Kind_KIND_ADMISSION, "all.q", append([]string{"enabled", "True", "started", "True"}, pairs...)...))
	}
}

func (r *cluster) alter(user *pb.User, job uint64, change func(*pb.JobSpec)) error {
	known := r.State.Job(id.Job(job))
	_, err := r.Jobs.Alter(r.as(user), &pb.AlterRequest{Job: job, Revision: known.Revision, Spec: with(proto.CloneOf(known.Spec()), change)}, admission.Inputs{})
	return err
}

func TestEveryRuleRefusesBothKindsOfJobAndTheirRetries(t *testing.T) {
	for _, c := range []struct {
		rule            string
		plain, keywords *pb.JobSpec
		want            pb.Problem_Rule
	}{
		{"server acl_user_enable True acl_users bob", plainly(), asking(""), pb.Problem_RULE_USER_LIST},
		{"server max_job_array_size 2", with(plainly(), fiveTasks), with(asking(""), fiveTasks), pb.Problem_RULE_ARRAY_SIZE},
		{"server max_user_queuable 4", with(plainly(), fiveTasks), with(asking(""), fiveTasks), pb.Problem_RULE_QUEUE_FULL_FOR_USER},
		{"server resources_max walltime=60", plainly("h_rt=61"), asking("", "walltime=61"), pb.Problem_RULE_ABOVE_MAXIMUM},
		{"queue acl_user_enable True acl_users alice@login1", plainly(), asking(""), pb.Problem_RULE_USER_LIST},
		{"queue acl_host_enable True acl_hosts login1", plainly(), asking(""), pb.Problem_RULE_HOST_LIST},
		{"queue acl_group_enable True acl_groups staff", plainly(), asking(""), pb.Problem_RULE_GROUP_LIST},
		{"queue max_queuable 4", with(plainly(), fiveTasks), with(asking(""), fiveTasks), pb.Problem_RULE_QUEUE_FULL},
		{"queue enabled False", plainly(), asking(""), pb.Problem_RULE_QUEUE_DISABLED},
		{"queue resources_max mem=3gb", with(plainly("h_vmem=1G"), fourSlots), asking("", "procs=4", "mem=4gb"), pb.Problem_RULE_ABOVE_MAXIMUM},
		{"queue resources_max mem=3gb", plainly("h_vmem=0"), asking("", "mem=4gb"), pb.Problem_RULE_ABOVE_MAXIMUM},
		{"queue resources_max vmem=3gb", plainly("s_vmem=4G"), asking("", "vmem=4gb"), pb.Problem_RULE_ABOVE_MAXIMUM},
		{"queue resources_max cput=60", plainly("s_cpu=61"), asking("", "cput=61"), pb.Problem_RULE_ABOVE_MAXIMUM},
		{"queue resources_max cput=60", plainly("h_cpu=61"), asking("", "cput=61"), pb.Problem_RULE_ABOVE_MAXIMUM},
		{"queue resources_max cput=60", plainly("h_cpu=61"), asking("", "h_cpu=61"), pb.Problem_RULE_ABOVE_MAXIMUM},
		{"queue resources_max procct=3", with(plainly(), fourSlots), asking("", "procs=4"), pb.Problem_RULE_ABOVE_MAXIMUM},
		{"queue resources_min walltime=60", plainly("h_rt=59"), asking("", "walltime=59"), pb.Problem_RULE_BELOW_MINIMUM},
	} {
		t.Run(c.rule, func(t *testing.T) {
			for _, spec := range []*pb.JobSpec{c.plain, c.keywords} {
				r := newCluster(t)
				failed := r.submit(alice, proto.CloneOf(spec))
				for r.State.Job(id.Job(failed)) != nil {
					r.exit(failed, 1)
				}
				words := strings.Fields(c.rule)
				r.rule(words[0], words[1:]...)
				_, err := r.trySubmit(r.as(alice), spec)
				wantRule(t, err, c.want)
				_, err = r.retry(alice, failed)
				wantRule(t, err, c.want)
			}
		})
	}
}

func TestARetryCountsTowardsMaxUJobs(t *testing.T) {
	r := newCluster(t)
	r.set(pb.Kind_KIND_SETTINGS, config.Global, "max_u_jobs 1")
	failed := r.submit(alice, plainly())
	r.exit(failed, 1)
	r.submit(alice, plainly())
	_, err := r.retry(alice, failed)
	wantRefusal(t, err, "max_u_jobs")
}

func TestBothKindsOfJobFillAQueueTogetherAcrossARestart(t *testing.T) {
	r := newCluster(t)
	r.rule("queue", "max_user_queuable", "2")
	first := r.submit(alice, plainly(), pb.Hold_HOLD_USER)
	r.submit(alice, asking(""), pb.Hold_HOLD_USER)
	r.checkpoint()
	r.restart()
	for _, spec := range []*pb.JobSpec{plainly(), asking("")} {
		_, err := r.trySubmit(r.as(alice), spec)
		wantRule(t, err, pb.Problem_RULE_QUEUE_FULL_FOR_USER)
	}
	r.must(r.alter(alice, first, func(spec *pb.JobSpec) { spec.Hard = plainly("h_rt=60").Hard }))

	// Another queue takes what this one will not, and the job then keeps out of the full one.
	r.openQueue("spare")
	r.connect("node1")
	r.wantPlace(r.submit(alice, plainly()), "spare@node1*1")
}

func TestAnAlterationStaysWithinTheRules(t *testing.T) {
	r := newCluster(t)
	r.rule("server", "resources_max", "walltime=60", "max_slot_limit", "2")
	job := r.submit(alice, with(plainly(), fiveTasks))
	if runs := r.State.Job(id.Job(job)).SortedRuns(); len(runs) != 2 || !runs[0].Deadline.AsTime().Equal(r.now.Add(time.Minute)) {
		t.Errorf("a job that asks for no limits has the runs %v", runs)
	}
	wantRule(t, r.alter(alice, job, func(spec *pb.JobSpec) { spec.Hard = plainly("h_rt=61").Hard }), pb.Problem_RULE_ABOVE_MAXIMUM)
	wantRule(t, r.alter(alice, job, func(spec *pb.JobSpec) { spec.TaskConcurrency = 0 }), pb.Problem_RULE_TASK_CONCURRENCY)
}

func TestARangeOfSlotsGetsNoMoreThanTheBoundsAllow(t *testing.T) {
	for bound, want := range map[string]string{"procct=3": "all.q@node1*2 all.q@node2*1", "nodect=2": "all.q@node1*2 all.q@node2*2"} {
		r := newCluster(t)
		r.rule("queue", "resources_max", bound)
		r.wantPlace(r.submit(alice, &pb.JobSpec{Parallelism: &pb.Parallelism{Environment: "mpi", Slots: []*pb.Range{{First: 1, Last: 100, Step: 1}}}}), want)
	}
}

func TestAMasterQueueDoesNotLeadAJobOutOfTheQueueThatAdmittedIt(t *testing.T) {
	r := newCluster(t)
	r.openQueue("private", "acl_user_enable", "True", "acl_users", "bob")
	r.wantPlace(r.submit(alice, with(asking("all.q"), func(spec *pb.JobSpec) { spec.MasterQueues = []string{"private"} })), "all.q")
}
