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

	"gridiron/client/render"
	"gridiron/policy/jobattr"
	"gridiron/policy/requisition"
	"gridiron/proto/pb"
)

// sheet collects attributes. Those without a value are left out.
type sheet struct {
	attributes []jobattr.Attribute
	// epoch writes times as seconds since 1970.
	epoch bool
}

func (s *sheet) add(name, value string) {
	if value != "" {
		s.attributes = append(s.attributes, jobattr.Attribute{Name: name, Value: value})
	}
}

func (s *sheet) addIf(condition bool, name string, value any) {
	if condition {
		s.add(name, fmt.Sprint(value))
	}
}

func (s *sheet) addTime(name string, stamp *timestamppb.Timestamp) {
	if s.epoch {
		s.addIf(stamp != nil, name, stamp.GetSeconds())
	} else {
		s.addIf(stamp != nil, name, stamp.AsTime().Local().Format(time.ANSIC))
	}
}

func (s *sheet) addResources(list requisition.List) {
	for _, resource := range list {
		s.add("Resource_List."+resource.Name, resource.Value)
	}
}

// attributes gives those of qstat -f, in Torque's order.
func (v *viewer) attributes(e entry, epoch bool) []jobattr.Attribute {
	s, spec, files := sheet{epoch: epoch}, e.Spec, e.Spec.GetFiles()
	output, errors := e.subject().Paths(spec)
	started, ended := cmp.Or(e.run.GetStarted(), e.ending.GetStarted()), cmp.Or(e.ending.GetEnded(), e.Left)
	s.add("Job_Name", e.name())
	s.add("Job_Owner", e.Owner+"@"+e.SubmitHost)
	if started != nil {
		s.attributes = append(s.attributes, jobattr.Used(e.usage(), e.elapsed(v.now))...)
	}
	s.add("job_state", string(e.state))
	s.add("queue", e.queue())
	s.add("server", v.picture.Head)
	s.add("Account_Name", spec.Account)
	s.add("Checkpoint", "u")
	s.addTime("ctime", e.Submitted)
	s.add("depend", e.dependencies())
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
	s.addIf(e.session() != 0, "session_id", e.session())
	s.add("Shell_Path_List", render.Commas(spec.Command.GetShell(), func(p *pb.HostPath) string { return string(p.Path) + render.If(p.Host != "", "@"+p.Host) }))
	s.add("stagein", e.transfers(files.GetStageIn()))
	s.add("stageout", e.transfers(files.GetStageOut()))
	s.add("Variable_List", e.variables())
	s.add("euser", e.Owner)
	s.add("egroup", cmp.Or(spec.Group, e.User.GetGroup()))
	s.add("queue_type", render.IfElse(e.unrouted(), "R", "E"))
	s.add("sched_hint", v.undelivered(e))
	s.add("comment", e.comment())
	s.addTime("etime", e.eligible())
	status, has := jobattr.ExitStatus(e.ending)
	s.addIf(has, "exit_status", status)
	s.add("submit_args", string(e.Environment.GetArguments()))
	s.addIf(e.id.Member, "job_array_id", e.id.Task)
	s.addIf(e.Array && !e.id.Member, "job_array_request", arrayRequest(spec))
	s.addIf(files != nil && files.Umask != nil, "umask", fmt.Sprintf("%04o", files.GetUmask()))
	s.addTime("start_time", started)
	limit, _ := requisition.Time.Amount(e.resources().Value(requisition.Walltime))
	s.addIf(e.run != nil && limit > 0, "Walltime.Remaining", int64(limit)-int64(e.elapsed(v.now).Seconds()))
	s.addIf(e.starts() > 0, "start_count", e.starts())
	s.add("fault_tolerant", "False")
	if e.state == complete {
		s.addTime("comp_time", ended)
	}
	s.add("job_radix", "0")
	s.addIf(e.ending.GetStarted() != nil, "total_runtime", fmt.Sprintf("%f", e.elapsed(v.now).Seconds()))
	s.add("submit_host", e.SubmitHost)
	s.add("init_work_dir", string(spec.Origin))
	s.add("job_arguments", string(bytes.Join(spec.Command.GetArguments(), []byte(" "))))
	s.add("request_version", "1")
	return s.attributes
}

// eligible is etime. The server does not keep when a hold was lifted.
func (e entry) eligible() *timestamppb.Timestamp {
	switch notBefore := e.Spec.GetNotBefore(); {
	case e.state == held || e.state == deferred:
		return nil
	case notBefore.GetSeconds() > e.Submitted.GetSeconds():
		return notBefore
	}
	return e.Submitted
}

// starts is start_count. An array counts only the starts of all its members together.
func (e entry) starts() uint32 {
	switch {
	case !e.Array:
		return e.Counts.GetStarts()
	case e.run.GetRestarted():
		return 2
	case e.run != nil || e.ending.GetStarted() != nil || e.waiting.GetRestarted():
		return 1
	}
	return 0
}

// keptFiles gives the streams that are written in place, where they could have been delivered.
func keptFiles(spec *pb.JobSpec) string {
	kept := func(paths []*pb.HostPath) bool {
		return spec.QueueRequest != nil && len(paths) > 0 && string(paths[0].Path) != os.DevNull
	}
	return cmp.Or(render.IfElse(kept(spec.Files.GetOutput()), "o", "")+render.IfElse(kept(spec.Files.GetError()), "e", ""), "n")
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

func (e entry) transfers(list []*pb.Transfer) string {
	return render.Commas(list, func(t *pb.Transfer) string {
		return fmt.Sprintf("%s@%s:%s", t.Local, cmp.Or(t.Remote.GetHost(), e.SubmitHost), t.Remote.GetPath())
	})
}

// variables gives Variable_List, which only the owner and managers see.
func (e entry) variables() string {
	facts := map[pb.Fact]string{
		pb.Fact_FACT_FIRST_QUEUE: e.Spec.QueueRequest.GetFirstQueue(), pb.Fact_FACT_SUBMIT_HOST: e.SubmitHost, pb.Fact_FACT_SERVER: e.id.Server,
	}
	var list []*pb.Variable
	for _, binding := range slices.Concat(e.Environment.GetDefaults(), e.Environment.GetIdentity()) {
		if value := cmp.Or(facts[binding.Fact], string(binding.Otherwise)); value != "" && strings.Contains(binding.Name, "_O_") {
			list = append(list, &pb.Variable{Name: []byte(binding.Name), Value: []byte(value)})
		}
	}
	return render.Commas(append(list, e.Environment.GetExported()...), func(v *pb.Variable) string {
		return string(v.Name) + "=" + strings.ReplaceAll(string(v.Value), ",", `\,`)
	})
}
