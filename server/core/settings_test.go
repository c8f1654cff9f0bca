package core_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/server/mail"
)

func TestForbiddenExitStatusesEndAJob(t *testing.T) {
	for params, want := range map[string]string{
		"none":                                   "[1 CAUSE_EXITED DISPOSITION_PARKED][2 CAUSE_EXITED DISPOSITION_REQUEUED]",
		"FORBID_RESCHEDULE FORBID_APPERROR=0":    "[1 CAUSE_EXITED DISPOSITION_PARKED][2 CAUSE_EXITED DISPOSITION_DONE]",
		"forbid_apperror=TRUE FORBID_RESCHEDULE": "[1 CAUSE_EXITED DISPOSITION_DONE][2 CAUSE_EXITED DISPOSITION_DONE]",
	} {
		r := newCluster(t)
		r.set(pb.Kind_KIND_SETTINGS, config.Global, "qmaster_params "+params)
		for _, status := range []uint32{100, 99} {
			job := r.submit(alice, &pb.JobSpec{ExitStatusSteers: true})
			r.settle()
			r.exit(job, status)
		}
		r.wantHistory(want)
	}
}

func TestRerunLimitOutlastsARestart(t *testing.T) {
	const requeued = "[1 CAUSE_EXITED DISPOSITION_REQUEUED][2 CAUSE_EXITED DISPOSITION_REQUEUED]"
	for action, want := range map[string]string{"NONE": "DONE", "error": "PARKED"} {
		r := newCluster(t)
		r.set(pb.Kind_KIND_QUEUE, "all.q", "rerun_limit 2", "rerun_limit_action "+action)
		job := r.submit(alice, &pb.JobSpec{ExitStatusSteers: true})
		for range 3 {
			r.wait(5 * time.Second)
			r.settle()
			r.exit(job, 99)
			r.checkpoint()
			r.restart()
			r.connect("node1")
		}
		r.wantHistory(requeued + "[3 CAUSE_EXITED DISPOSITION_" + want + "]")
		if verdict := r.records[2].Verdict; verdict.ExitStatus != 99 || !strings.Contains(verdict.Detail, "rerun_limit 2") {
			t.Errorf("the last verdict is %v", verdict)
		}
	}
}

func TestWhatTheSiteSetsDecidesAboutJobsOnASilentHost(t *testing.T) {
	const requeued = "[1 CAUSE_HOST_LOST DISPOSITION_REQUEUED]"
	for settings, want := range map[string]string{
		"lost_job_timeout 40": "",
		"lost_job_timeout 40;enable_lost_job_reschedule true":               requeued + "[2 CAUSE_HOST_LOST DISPOSITION_PARKED]",
		"enable_lost_job_reschedule true":                                   "",
		"reschedule_unknown 40":                                             requeued + "[2 CAUSE_HOST_LOST DISPOSITION_DONE]",
		"reschedule_unknown 40;qmaster_params ENABLE_RESCHEDULE_KILL=false": requeued,
		"reschedule_unknown 40;qmaster_params DISABLE_AUTO_RESCHEDULING=1":  "",
		"qmaster_params ENABLE_ENFORCE_MASTER_LIMIT=true":                   "[2 CAUSE_TIME_LIMIT DISPOSITION_DONE]",
	} {
		t.Run(settings, func(t *testing.T) {
			r := shortTimeoutCluster(t, "0")
			r.set(pb.Kind_KIND_SETTINGS, config.Global, strings.Split(settings, ";")...)
			r.submit(alice, with(onNode1(), func(spec *pb.JobSpec) { spec.Rerunnable = new(true) }))
			r.settle()
			r.submit(alice, plainly("hostname=node1", "h_rt=60"))
			r.settle()
			r.cut("node1")
			r.wait(2 * time.Minute)
			r.wantHistory(want)
		})
	}
}

func TestTheSiteMayLetOwnersGiveUpAHostThatIsAway(t *testing.T) {
	const waits, done = pb.Outcome_RESULT_UNDER_WAY, pb.Outcome_RESULT_DONE
	for params, want := range map[string][2]pb.Outcome_Result{"none": {waits, waits}, "ENABLE_FORCED_QDEL": {waits, done}, "ENABLE_FORCED_QDEL_IF_UNKNOWN": {done, done}} {
		r := newCluster(t)
		r.set(pb.Kind_KIND_SETTINGS, config.Global, "qmaster_params "+params)
		plain, forced := r.submit(alice, onNode1()), r.submit(alice, onNode1())
		r.settle()
		r.cut("node1")
		response, err := r.Control.Jobs(r.as(alice), &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Force: true, Selectors: []*pb.Selector{{Job: fmt.Append(nil, forced)}}})
		r.must(err)
		if got := [2]pb.Outcome_Result{r.qdel(alice, plain), response.Outcomes[0].Result}; got != want {
			t.Errorf("with %s, qdel and qdel -f give %s", params, got)
		}
	}
}

func TestTheAdministratorHearsOnceOfAnArrayWhoseTasksFailAlike(t *testing.T) {
	r := newCluster(t)
	r.set(pb.Kind_KIND_SETTINGS, config.Global, "administrator_mail ops@example.org,root", "mail_tag [hpc]")
	job := r.submit(alice, with(onNode1(), fiveTasks))
	r.settle()
	var notices []mail.Notice
	for i, run := range r.State.Job(id.Job(job)).SortedRuns() {
		verdict := &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_FILES}
		if i == 0 {
			verdict = &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 1}
		}
		r.Hosts.Reported("node1", []*pb.Report{{Report: &pb.Report_Result{Result: &pb.Result{Run: run.Id, Verdict: verdict}}}})
		notices = append(notices, r.Take().Mail...)
	}
	if len(notices) != 1 || notices[0].Record.Task != 2 || notices[0].Tag != "[hpc]" || fmt.Sprint(notices[0].Recipients) != "[ops@example.org root]" {
		t.Errorf("got %+v", notices)
	}
}

func TestLoadScalingAppliesToWhatAHostReports(t *testing.T) {
	r := newCluster(t)
	r.set(pb.Kind_KIND_EXEC_HOST, "node1", "load_scaling nla=0.25")
	r.Hosts.Reported("node1", []*pb.Report{{Report: &pb.Report_Health{Health: &pb.Health{Load: map[string]string{"np_load_avg": "2", "load_avg": "8"}}}}})
	if load := r.State.Cluster.Hosts["node1"].Load; load["np_load_avg"].Number != 0.5 || load["load_avg"].Number != 8 {
		t.Errorf("got %v", load)
	}
}

func TestAFailedNodePrologueClosesNoQueue(t *testing.T) {
	for _, c := range []struct {
		setting string
		retry   bool
		want    string
	}{{"False", true, "REQUEUED"}, {"False", false, "DONE"}, {"True", true, "DONE"}} {
		r := newCluster(t)
		r.set(pb.Kind_KIND_SERVER, config.Global, "disable_automatic_requeue "+c.setting)
		job := r.submit(alice, &pb.JobSpec{FailedStartEnds: true})
		r.settle()
		run := r.State.Job(id.Job(job)).SortedRuns()[0]
		r.end(run.First().Host, run.Id, &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_NODE_PROLOGUE, HookStatus: 2, Unfit: c.retry})
		r.wantHistory("[1 CAUSE_STEP_FAILED DISPOSITION_" + c.want + "]")
		for name, queue := range r.State.Cluster.Queues {
			if queue.Error != "" {
				t.Errorf("%v is closed: %s", name, queue.Error)
			}
		}
	}
}

func TestADeletedJobIsNotRequeuedForItsExitStatus(t *testing.T) {
	r := newCluster(t)
	r.set(pb.Kind_KIND_SERVER, config.Global, "automatic_requeue_exit_code 271")
	job := r.submit(alice, &pb.JobSpec{})
	r.settle()
	run := r.State.Job(id.Job(job)).SortedRuns()[0]
	r.end(run.First().Host, run.Id, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 143, Signal: 15})
	r.wait(5 * time.Second)
	r.settle()
	r.qdel(alice, job)
	r.wantHistory("[1 CAUSE_EXITED DISPOSITION_REQUEUED][2 CAUSE_DELETED DISPOSITION_DONE]")
}
