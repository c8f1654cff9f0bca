package status

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/dialect"
	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/client/why"
	"gridiron/policy/id"
	"gridiron/policy/jobattr"
	"gridiron/policy/jobattr/exitstatus"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// attributeList collects attributes, and leaves out those without a value.
type attributeList struct {
	attributes []jobattr.Attribute
	// epoch writes times as seconds since 1970.
	epoch bool
}

func (s *attributeList) add(name, value string) {
	if value != "" {
		s.attributes = append(s.attributes, jobattr.Attribute{Name: name, Value: value})
	}
}

func (s *attributeList) addIf(condition bool, name string, value any) {
	if condition {
		s.add(name, fmt.Sprint(value))
	}
}

func (s *attributeList) addTime(name string, stamp *timestamppb.Timestamp) {
	if s.epoch {
		s.addIf(stamp != nil, name, stamp.GetSeconds())
	} else {
		s.add(name, render.Time(stamp, time.ANSIC))
	}
}

func (s *attributeList) addResources(list reslist.List) {
	for _, resource := range list {
		s.add("Resource_List."+resource.Name, resource.Value)
	}
}

// attributes returns what qstat -f shows of an entry, in Torque's order.
func (sess *session) attributes(e entry, epoch bool) []jobattr.Attribute {
	s, spec, files := attributeList{epoch: epoch}, e.Spec, e.Spec.GetFiles()
	output, errors := e.subject().Paths(spec)
	started, ended := e.started(), cmp.Or(e.record.GetEnded(), e.Left)
	s.add("Job_Name", e.name())
	s.add("Job_Owner", e.Owner+"@"+e.SubmitHost)
	if started != nil {
		s.attributes = append(s.attributes, jobattr.Used(e.usage(), e.elapsed(sess.now))...)
	}
	s.add("job_state", string(e.state))
	s.add("queue", e.queue())
	s.add("server", sess.snapshot.Head)
	s.add("Account_Name", spec.Account)
	s.add("Checkpoint", "u")
	s.addTime("ctime", e.Submitted)
	s.add("depend", render.If(e.state != complete, depend(e.JobStatus, e.id.Server)))
	s.add("Error_Path", errors)
	s.add("exec_host", jobattr.ExecHost(e.allocation()))
	s.add("exec_gpus", jobattr.ExecGPUs(e.allocation()))
	s.addTime("Execution_Time", spec.NotBefore)
	s.add("group_list", spec.Group)
	s.add("Hold_Types", e.holds())
	s.addIf(spec.Session != nil, "interactive", "True")
	s.add("Join_Path", render.IfElse(files.GetMerge(), render.IfElse(files.GetMergeIntoError(), "eo", "oe"), "n"))
	s.add("Keep_Files", keptFiles(spec))
	s.add("Mail_Points", mailPoints(spec.Mail))
	s.add("Mail_Users", strings.Join(spec.Mail.GetRecipients(), ","))
	s.addTime("mtime", cmp.Or(ended, started, e.Submitted))
	s.add("Output_Path", output)
	s.add("Priority", fmt.Sprint(e.priority()))
	s.addTime("qtime", e.Submitted)
	s.add("Rerunable", render.IfElse(spec.GetRerunnable(), "True", "False"))
	s.addResources(e.resources())
	s.addIf(e.sessionID() != 0, "session_id", e.sessionID())
	s.add("Shell_Path_List", render.Commas(spec.Command.GetShell(), func(p *pb.HostPath) string { return string(p.Path) + render.If(p.Host != "", "@"+p.Host) }))
	s.add("stagein", transfers(files.GetStageIn(), e.SubmitHost))
	s.add("stageout", transfers(files.GetStageOut(), e.SubmitHost))
	s.add("Variable_List", render.Commas(e.variables(), func(v *pb.Variable) string {
		return string(v.Name) + "=" + strings.ReplaceAll(string(v.Value), ",", `\,`)
	}))
	s.add("euser", e.Owner)
	s.add("egroup", cmp.Or(spec.Group, e.User.GetGroup()))
	s.add("queue_type", render.IfElse(e.unrouted(), "R", "E"))
	s.add("sched_hint", undelivered(e, sess.snapshot.Deliveries))
	s.add("comment", e.comment())
	s.addTime("etime", e.eligibleTime())
	status, has := exitstatus.Of(e.record)
	s.addIf(has, "exit_status", status)
	s.add("submit_args", string(e.Environment.GetArguments()))
	s.addIf(e.id.Member, "job_array_id", e.id.Task)
	s.addIf(e.Array && !e.id.Member, "job_array_request", arrayRequest(spec))
	s.addIf(files != nil && files.Umask != nil, "umask", fmt.Sprintf("%04o", files.GetUmask()))
	s.addTime("start_time", started)
	limit, _ := reslist.Time.Amount(e.resources().Value(reslist.Walltime))
	s.addIf(e.run != nil && limit > 0, "Walltime.Remaining", int64(limit)-int64(e.elapsed(sess.now).Seconds()))
	s.addIf(e.startCount() > 0, "start_count", e.startCount())
	s.add("fault_tolerant", "False")
	s.addTime("comp_time", render.If(e.state == complete, ended))
	s.add("job_radix", "0")
	s.addIf(e.record.GetStarted() != nil, "total_runtime", fmt.Sprintf("%f", e.elapsed(sess.now).Seconds()))
	s.add("submit_host", e.SubmitHost)
	s.add("init_work_dir", string(spec.Origin))
	s.add("job_arguments", string(bytes.Join(spec.Command.GetArguments(), []byte(" "))))
	s.add("request_version", "1")
	return s.attributes
}

// eligibleTime is etime. It ignores past holds, since the server does not record when one was lifted.
func (e entry) eligibleTime() *timestamppb.Timestamp {
	switch notBefore := e.Spec.GetNotBefore(); {
	case e.state == held || e.state == deferred:
		return nil
	case notBefore.GetSeconds() > e.Submitted.GetSeconds():
		return notBefore
	}
	return e.Submitted
}

// startCount is start_count. The server counts the starts of an array only as a whole, so a member's is a lower bound.
func (e entry) startCount() uint32 {
	switch {
	case !e.Array:
		return e.Counts.GetStarts()
	case e.run.GetRestarted():
		return 2
	case e.run != nil || e.record.GetStarted() != nil || e.waiting.GetRestarted():
		return 1
	}
	return 0
}

// keptFiles is Keep_Files: the streams that a Torque job writes in place, instead of having them delivered.
func keptFiles(spec *pb.JobSpec) string {
	kept := func(paths []*pb.HostPath) bool {
		return dialect.IsTorque(spec) && len(paths) > 0 && string(paths[0].Path) != os.DevNull
	}
	return cmp.Or(render.If(kept(spec.Files.GetOutput()), "o")+render.If(kept(spec.Files.GetError()), "e"), "n")
}

func mailPoints(mail *pb.Mail) string {
	letters := render.If(mail.GetOnAbort(), "a") + render.If(mail.GetOnBegin(), "b") +
		render.If(mail.GetOnEnd(), "e") + render.If(mail.GetOnFailure(), "f")
	return cmp.Or(letters, render.IfElse(mail.GetNever(), "p", "n"))
}

func arrayRequest(spec *pb.JobSpec) string {
	return render.Commas(spec.Tasks, func(r *pb.Range) string {
		return fmt.Sprint(r.First) + render.If(r.Last > r.First, fmt.Sprint("-", r.Last)) + render.If(r.Step > 1, fmt.Sprint(":", r.Step))
	}) + render.If(spec.TaskConcurrency > 0, fmt.Sprint("%", spec.TaskConcurrency))
}

func transfers(list []*pb.Transfer, submitHost string) string {
	return render.Commas(list, func(t *pb.Transfer) string {
		return fmt.Sprintf("%s@%s:%s", t.Local, cmp.Or(t.Remote.GetHost(), submitHost), t.Remote.GetPath())
	})
}

// originalsOrder is Torque's order in Variable_List. Tools take PBS_O_HOST for the end of PBS_O_WORKDIR, which may hold commas.
var originalsOrder = []string{
	"PBS_O_QUEUE", "PBS_O_HOME", "PBS_O_LOGNAME", "PBS_O_PATH", "PBS_O_MAIL", "PBS_O_SHELL", "PBS_O_TZ", "PBS_O_LANG",
	"PBS_O_INITDIR", "PBS_O_WORKDIR", "PBS_O_HOST", "PBS_O_SERVER",
}

// variables gives Variable_List, which only the owner and managers see.
func (e entry) variables() []*pb.Variable {
	facts := map[pb.Fact]string{
		pb.Fact_FACT_FIRST_QUEUE: e.Spec.FirstQueue, pb.Fact_FACT_SUBMIT_HOST: e.SubmitHost, pb.Fact_FACT_SERVER: e.id.Server,
	}
	var list []*pb.Variable
	for _, binding := range slices.Concat(e.Environment.GetDefaults(), e.Environment.GetIdentity()) {
		if value := cmp.Or(facts[binding.Fact], string(binding.Otherwise)); value != "" && strings.Contains(binding.Name, "_O_") {
			list = append(list, &pb.Variable{Name: []byte(binding.Name), Value: []byte(value)})
		}
	}
	slices.SortStableFunc(list, func(a, b *pb.Variable) int {
		return slices.Index(originalsOrder, string(a.Name)) - slices.Index(originalsOrder, string(b.Name))
	})
	return append(list, e.Environment.GetExported()...)
}

// comment says why a job waits, or else when it started and what has happened since.
func (e entry) comment() string {
	var remarks []string
	if started := e.started(); started != nil {
		remarks = append(remarks, started.AsTime().Local().Format("Job started on Mon Jan 02 at 15:04"))
	}
	switch verdict := e.record.GetVerdict(); {
	case e.waiting != nil:
		return "Not Running: " + cmp.Or(strings.Join(append(e.waitReasons(), e.remarks()...), "; "), "scheduling is off")
	case e.run.GetQueueSuspended():
		remarks = append(remarks, "its queue is suspended")
	case e.run.GetThresholdSuspended():
		remarks = append(remarks, "it is suspended for its host's load")
	case verdict.GetDetail() != "":
		remarks = append(remarks, render.If(remarks == nil, "Not Run: ")+verdict.Detail)
	}
	return strings.Join(append(remarks, e.remarks()...), "; ")
}

// remarks are what gridiron why adds: when a waiting job may start, or what is wrong with one that has started.
func (e entry) remarks() []string {
	switch {
	case e.waiting != nil && !e.throttled:
		return why.OfWaiting(e.JobStatus, e.waiting, nil).Remarks()
	case e.Array && !e.id.Member:
	case e.run != nil:
		return why.OfRun(e.run, time.Now()).Remarks()
	case e.record != nil:
		return why.OfRecord(e.record).Remarks()
	}
	return nil
}

func (e entry) waitReasons() (reasons []string) {
	w := e.waiting
	if e.inErrorState() {
		reasons = append(reasons, e.startFailure()+"; qrls lets it try again")
	} else if w.Failed {
		reasons = append(reasons, e.startFailure()+"; it tries again later, or at once after qrls")
	}
	for _, hold := range w.Holds {
		reasons = append(reasons, "it has "+jobinfo.HoldNames[hold])
	}
	if w.WaitsForJobs || w.WaitsForTasks {
		reasons = append(reasons, "it waits for "+awaited(e.JobStatus, e.id.Server))
	}
	if w.WaitsForTime {
		reasons = append(reasons, "it may not start before "+e.Spec.NotBefore.AsTime().Local().Format(time.ANSIC))
	}
	switch {
	case e.Never:
		return append(reasons, "the cluster, as it is configured, can never run it: "+pbs.Reasons(e.Obstacles))
	case e.throttled:
		return append(reasons, fmt.Sprintf("at most %d members of its array may run at once", e.Spec.TaskConcurrency))
	case reasons == nil && e.Obstacles != nil:
		return []string{pbs.Reasons(e.Obstacles)}
	}
	return reasons
}

func (e entry) startFailure() string {
	for _, failure := range slices.Backward(e.Errors) {
		if !e.id.Member || id.Task(failure.Task) == e.id.Task {
			return "it could not start: " + failure.Verdict.GetDetail()
		}
	}
	return "it could not start"
}

// undelivered is sched_hint: the files that are not where they should be.
func undelivered(e entry, deliveries []*pb.Delivery) string {
	hints := render.Map(render.Filter(e.record.GetOutputs(), (*pb.Output).GetMissing), jobattr.CopyFailure)
	for _, delivery := range deliveries {
		if delivery.Job != e.Id || e.id.Member && id.Task(delivery.Task) != e.id.Task {
			continue
		}
		job := fmt.Sprint(e.Id, render.If(e.Array, fmt.Sprint(".", delivery.Task)))
		for _, output := range delivery.Outputs {
			kept := fmt.Sprintf("; %s keeps it and tries again (see gridiron logs %s)", delivery.Source, job)
			hints = append(hints, jobattr.CopyFailure(output)+render.IfElse(output.Missing, "", kept))
		}
	}
	const most = 10
	if len(hints) > most {
		hints = append(hints[:most], fmt.Sprintf("and %d more", len(hints)-most))
	}
	return strings.Join(hints, "; ")
}

var suffixes = map[pb.Dependency_Event]string{
	pb.Dependency_EVENT_STARTED: "", pb.Dependency_EVENT_SUCCEEDED: "ok", pb.Dependency_EVENT_FAILED: "notok", pb.Dependency_EVENT_ENDED: "any",
}

// dependTerms writes dependencies as afterok:1.head:2.head, with a term for each kind. Side is "after" or "before".
func dependTerms(server, side string, list []*pb.Dependency) (terms []string) {
	place := map[string]int{}
	for _, d := range list {
		other, kind, count := pbs.ID{Job: id.Job(d.Job), Server: server}, side+suffixes[d.Event], ""
		switch {
		case side == "before":
		case d.Task != nil:
			other = other.WithMember(*d.Task)
		case d.Count > 0:
			kind, other.Array, count = side+cmp.Or(suffixes[d.Event], "start")+"array", true, fmt.Sprintf("][%d]", d.Count)
		}
		if _, seen := place[kind]; !seen {
			place[kind], terms = len(terms), append(terms, kind)
		}
		terms[place[kind]] += ":" + strings.Replace(other.String(), "]", cmp.Or(count, "]"), 1)
	}
	return terms
}

func afterAny(jobs ...[]uint64) []*pb.Dependency {
	return render.Map(slices.Concat(jobs...), func(job uint64) *pb.Dependency { return &pb.Dependency{Event: pb.Dependency_EVENT_ENDED, Job: job} })
}

// awaited lists the dependencies that a job still waits for.
func awaited(job *pb.JobStatus, server string) string {
	terms := dependTerms(server, "after", slices.Concat(job.Pending, afterAny(job.After, job.AfterTasks)))
	if job.Awaited > 0 {
		terms = append(terms, fmt.Sprint("on:", job.Awaited))
	}
	return strings.Join(terms, ",")
}

// depend is the attribute of that name: what a job still waits for, and the jobs that wait for it.
func depend(job *pb.JobStatus, server string) string {
	before := dependTerms(server, "before", slices.Concat(job.Dependants, afterAny(job.Before, job.BeforeTasks)))
	return strings.Trim(awaited(job, server)+","+strings.Join(before, ","), ",")
}
