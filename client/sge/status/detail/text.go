package detail

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/cli"
	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/policy/options"
	"gridiron/policy/requisition"
	"gridiron/proto/pb"
)

const labelWidth = 27

// sheet writes values from a fixed column, and leaves out those that are empty.
type sheet struct {
	out    *bufio.Writer
	margin string
	width  int
}

// line puts each further value on a line of its own.
func (s sheet) line(label string, values ...string) {
	for _, value := range values {
		if value != "" {
			fmt.Fprintf(s.out, "%s%-*s %s\n", s.margin, s.width, label, cli.Printable(value))
			label = ""
		}
	}
}

// Text writes what qstat -j does for a job. Remarks follow its reasons for waiting.
func Text(out *bufio.Writer, job *pb.JobStatus, binding bool, remarks ...string) {
	s := sheet{out, "", labelWidth}
	fmt.Fprintln(out, strings.Repeat("=", 62))
	s.submission(job)
	s.settings(job, extras{binding: binding})
	for _, run := range job.Runs {
		u := UsageOf(run.Usage)
		size := func(bytes float64) string { return cmp.Or(render.If(bytes == 0, "N/A"), Size(bytes, 3)) }
		s.line(fmt.Sprintf("usage %9d:", run.Task), fmt.Sprintf("cpu=%s, mem=%.5f GB s, io=%.5f GB, vmem=%s, maxvmem=%s",
			Clock(u.CPU), u.Memory, u.IO, size(u.Resident), size(u.Peak)))
	}
	for _, run := range job.Runs {
		s.line(fmt.Sprintf("binding %7d:", run.Task), render.If(binding, cmp.Or(strings.Join(devices(run, cores), " "), "NONE")))
		s.line(fmt.Sprintf("gpus %10d:", run.Task), strings.Join(devices(run, gpus), " "))
	}
	for _, e := range job.Errors {
		s.line(fmt.Sprintf("error reason %10d:     ", e.Task), errorReason(job, e))
	}
	s.line("scheduling info:", render.Map(reasons(job, remarks...), func(r reason) string { return r.text })...)
}

func (s sheet) submission(job *pb.JobStatus) {
	s.line("job_number:", fmt.Sprint(job.Id))
	s.line("exec_file:", execFile(job))
	s.line("submission_time:", date(job.Submitted))
	s.line("deadline:", date(job.Spec.Deadline))
	s.line("owner:", job.Owner)
	s.line("uid:", fmt.Sprint(job.User.GetUid()))
	s.line("group:", job.User.GetGroup())
	s.line("gid:", fmt.Sprint(job.User.GetGid()))
}

// Draft writes what -verify does for a job, which has no number if it is new.
func Draft(out *bufio.Writer, job *pb.JobStatus, script []byte) {
	s := sheet{out, "", labelWidth}
	s.line("job_number:", cmp.Or(render.If(job.Id == 0, "unassigned"), fmt.Sprint(job.Id)))
	s.line("deadline:", date(job.Spec.Deadline))
	s.line("owner:", job.Owner)
	s.settings(job, extras{draft: true, script: script})
}

// extras are the lines that only one of Text and Draft has.
type extras struct {
	binding, draft bool
	script         []byte
}

// settings writes the lines that a job has even before it is submitted.
func (s sheet) settings(job *pb.JobStatus, extra extras) {
	for _, o := range origins(job) {
		s.line(o.label+":", o.value)
	}
	spec, files, command := job.Spec, job.Spec.GetFiles(), job.Spec.GetCommand()
	mail, _ := mailOptions(spec.Mail)
	s.line("execution_time:", date(spec.NotBefore))
	s.line("account:", spec.Account)
	s.checkpointing(spec.Checkpointing)
	s.line("cwd:", string(files.GetDirectory()))
	s.line("stderr_path_list:", paths(jobinfo.Stderr(files), ":NONE:"))
	s.line("reserve:", render.If(spec.Reserve, "y"))
	s.line("merge:", render.If(files.GetMerge(), "y"))
	s.line("hard resource_list:", options.FormatResources(spec.Hard.GetResources()))
	s.line("requisition:", options.FormatResources(requisition.Of(spec.QueueRequest)))
	s.line("soft resource_list:", options.FormatResources(spec.Soft.GetResources()))
	s.line("mail_options:", strings.Join(mail, ""))
	s.line("mail_list:", commas(recipients(job)))
	s.line("notify:", strings.ToUpper(fmt.Sprint(spec.Notify)))
	s.line("job_name:", string(job.Name))
	s.line("stdout_path_list:", paths(jobinfo.Stdout(files), ":NONE:"))
	s.line("stdin_path_list:", paths(files.GetInput(), ":NONE:"))
	s.line("priority:", render.If(job.Priority != 0, fmt.Sprint(job.Priority)))
	s.line("jobshare:", fmt.Sprint(spec.Share))
	s.line("hard_queue_list:", commas(spec.Hard.GetQueues()))
	s.line("soft_queue_list:", commas(spec.Soft.GetQueues()))
	s.line("restart:", render.If(spec.Rerunnable != nil, cmp.Or(render.If(spec.GetRerunnable(), "y"), "n")))
	s.line("shell_list:", paths(command.GetShell(), ":"))
	s.line("verify:", render.If(extra.draft, "-verify"))
	s.line("env_list:", assignments(job.Environment.GetExported()))
	s.line("job_args:", commas(render.Strings(command.GetArguments())))
	s.line("master hard queue_list:", commas(spec.MasterQueues))
	s.line("script_size:", render.If(extra.script != nil, fmt.Sprint(len(extra.script))))
	s.line("script_file:", string(command.GetPath()))
	if extra.script != nil {
		fmt.Fprintf(s.out, "%-23s\n%s\n", "script_ptr:", cli.PrintableLines(extra.script))
	}
	if p := spec.Parallelism; p.GetEnvironment() != "" {
		sheet{s.out, "", 22}.line("parallel environment:", p.Environment+" range: "+slotRanges(p.Slots))
	}
	s.line("jid_predecessor_list (req):", commas(render.Strings(spec.After)))
	s.line("jid_predecessor_list:", commas(numbers(jobinfo.Predecessors(job))))
	s.line("jid_successor_list:", commas(numbers(jobinfo.Successors(job))))
	s.line("ja_ad_predecessor_list:", commas(numbers(job.AfterTasks)))
	s.line("ja_ad_successor_list:", commas(numbers(job.BeforeTasks)))
	s.line("version:", render.If(job.Revision > 0, fmt.Sprint(job.Revision)))
	s.line("oticket:", render.If(spec.OverrideTickets > 0, fmt.Sprint(spec.OverrideTickets)))
	s.line("project:", job.Project)
	s.line("ar_id:", render.If(spec.Reservation > 0, fmt.Sprint(spec.Reservation)))
	s.line("job-array tasks:", options.FormatArray(spec.Tasks))
	s.line("maximum concurrency:", render.If(spec.TaskConcurrency > 0, fmt.Sprint(spec.TaskConcurrency)))
	s.line("context:", assignments(spec.Context))
	types, _ := jobType(spec)
	s.line("binding:", render.If(extra.binding || spec.CoreBinding != nil && extra.draft, options.FormatBinding(spec.CoreBinding)))
	s.line("job_type:", cmp.Or(commas(types), "NONE"))
}

func (s sheet) checkpointing(c *pb.Checkpointing) {
	letters, _ := occasions(c)
	s.line("checkpoint_object:", c.GetEnvironment())
	s.line("checkpoint_attr:", strings.Join(letters, ""))
	s.line("checkpoint_interval:", render.If(c.GetInterval() != nil, fmt.Sprint(c.GetInterval().GetSeconds(), " seconds")))
}

// UnknownText is the complaint about jobs that do not exist.
func UnknownText(jobs [][]byte) string {
	return "Following jobs do not exist: \n" + cli.Printable(strings.Join(render.Strings(jobs), ", "))
}

func date(stamp *timestamppb.Timestamp) string {
	return render.If(stamp != nil, stamp.AsTime().Local().Format(time.ANSIC))
}

func paths(list []*pb.HostPath, separator string) string {
	return render.Commas(list, func(p *pb.HostPath) string { return cmp.Or(p.Host, "NONE") + separator + string(p.Path) })
}

func assignments(list []*pb.Variable) string {
	return render.Commas(list, func(v *pb.Variable) string { return string(v.Name) + "=" + string(v.Value) })
}
