package detail

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/client/sge/layout"
	"gridiron/policy/accounting"
	"gridiron/policy/options"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

const labelWidth = 27

// GrantedLabel begins the only lines of Text that need definitions.
const GrantedLabel = "granted_req."

// fieldWriter writes labelled values, which all begin in one column.
type fieldWriter struct {
	out    *bufio.Writer
	margin string
	width  int
}

// jobWriter writes the lines of qstat -j that a layout has.
type jobWriter struct {
	fieldWriter
	layout *layout.Layout
}

func newJobWriter(out *bufio.Writer, l *layout.Layout) jobWriter {
	return jobWriter{fieldWriter{out, "", labelWidth}, l}
}

// optional writes a line that not every layout has.
func (s jobWriter) optional(label, value string) {
	s.field(label+":", render.If(s.layout.Shows(label), value))
}

// setting writes a line that every layout has if there is a value, and some also if there is none.
func (s jobWriter) setting(label, value string) {
	s.field(label+":", cmp.Or(value, render.If(s.layout.Shows(label), "NONE")))
}

// eachRun writes a line for each run. Its label holds the task's number, and has the given width unless the layout has one for all.
func (s jobWriter) eachRun(job *pb.JobStatus, label string, width int, value func(*pb.RunStatus) string) {
	for _, run := range render.If(s.layout.Shows(label), job.Runs) {
		s.field(fmt.Sprintf("%s %*d:", label, cmp.Or(s.layout.TaskWidth, width)-len(label)-len(" :"), run.Task), value(run))
	}
}

func (s jobWriter) usage(run *pb.RunStatus) string {
	u := UsageOf(run.Usage)
	size := func(bytes float64) string { return render.IfElse(bytes == 0, "N/A", Size(bytes, 3)) }
	figures := map[string]string{
		"wallclock": Clock(max(0, time.Since(run.Started.AsTime()).Seconds())), "cpu": Clock(u.CPU),
		"mem": fmt.Sprintf("%.5f", u.Memory), "io": fmt.Sprintf("%.5f", u.IO), "vmem": size(u.Resident), "maxvmem": size(u.Peak),
	}
	return os.Expand(s.layout.Usage, func(name string) string { return figures[name] })
}

// field writes each value on a line of its own, and the label before the first. It skips empty values.
func (s fieldWriter) field(label string, values ...string) {
	for _, value := range values {
		if value != "" {
			fmt.Fprintf(s.out, "%s%-*s %s\n", s.margin, s.width, label, cli.Printable(value))
			label = ""
		}
	}
}

// Text writes what qstat -j prints for a job. The remarks follow the job's reasons for waiting.
func Text(out *bufio.Writer, l *layout.Layout, job *pb.JobStatus, definitions Definitions, binding bool, remarks ...string) {
	s := newJobWriter(out, l)
	fmt.Fprintln(out, strings.Repeat("=", 62))
	s.field("job_number:", fmt.Sprint(job.Id))
	s.optional("jclass", cmp.Or(job.Class, "NONE"))
	s.field("exec_file:", execFile(job))
	s.field("submission_time:", render.Time(job.Submitted, s.layout.Time))
	s.field("deadline:", render.Time(job.Spec.Deadline, s.layout.Time))
	s.field("owner:", job.Owner)
	s.field("uid:", fmt.Sprint(job.User.GetUid()))
	s.field("group:", job.User.GetGroup())
	s.field("gid:", fmt.Sprint(job.User.GetGid()))
	s.settings(job, extras{binding: binding})
	s.eachRun(job, "start_time", 0, func(run *pb.RunStatus) string { return render.Time(run.Started, l.Time) })
	s.eachRun(job, "job_state", 0, RunState)
	s.eachRun(job, "exec_host_list", 0, hostSlots)
	s.eachRun(job, GrantedLabel, 0, func(run *pb.RunStatus) string { return grantedRequests(run, definitions) })
	s.eachRun(job, "usage", 16, s.usage)
	s.eachRun(job, "binding", 16, func(run *pb.RunStatus) string {
		return render.If(binding, cmp.Or(strings.Join(devices(run, accounting.Cores), " "), "NONE"))
	})
	s.eachRun(job, "gpus", 16, func(run *pb.RunStatus) string { return strings.Join(devices(run, gpus), " ") })
	s.eachRun(job, "resource map", 24, resourceMaps)
	for _, e := range job.Errors {
		s.field(fmt.Sprintf("error reason %10d:     ", e.Task), errorReason(job, e))
	}
	s.field("scheduling info:", render.Map(reasons(job, remarks...), func(r reason) string { return r.text })...)
}

// Draft writes what -verify prints for a job. A new job has no number yet.
func Draft(out *bufio.Writer, job *pb.JobStatus, script []byte) {
	s := newJobWriter(out, layout.Chosen())
	s.field("job_number:", render.IfElse(job.Id == 0, "unassigned", fmt.Sprint(job.Id)))
	s.field("deadline:", render.Time(job.Spec.Deadline, s.layout.Time))
	s.field("owner:", job.Owner)
	s.settings(job, extras{draft: true, script: script})
}

// extras are the lines that only one of Text and Draft has.
type extras struct {
	binding, draft bool
	script         []byte
}

// settings writes the lines that a job has even before it is submitted.
func (s jobWriter) settings(job *pb.JobStatus, extra extras) {
	for _, o := range submitVariables(job) {
		s.field(o.label+":", o.value)
	}
	spec, files, command := job.Spec, job.Spec.GetFiles(), job.Spec.GetCommand()
	mail, _ := mailOptions(spec.Mail)
	c := spec.Checkpointing
	letters, _ := occasions(c)
	s.field("execution_time:", render.Time(spec.NotBefore, s.layout.Time))
	s.field("account:", spec.Account)
	s.field("checkpoint_object:", c.GetEnvironment())
	s.field("checkpoint_attr:", strings.Join(letters, ""))
	s.field("checkpoint_interval:", render.If(c.GetInterval() != nil, fmt.Sprint(c.GetInterval().GetSeconds(), " seconds")))
	s.field("cwd:", string(files.GetDirectory()))
	s.field("stderr_path_list:", paths(jobinfo.Stderr(files), ":NONE:"))
	s.field("reserve:", render.If(spec.Reserve, "y"))
	s.field("merge:", render.If(files.GetMerge(), "y"))
	s.field("hard resource_list:", options.FormatResources(reslist.PerSlot(spec)))
	s.field("requisition:", options.FormatResources(reslist.Of(spec).Shown()))
	s.field("soft resource_list:", options.FormatResources(spec.Soft.GetResources()))
	s.field("master hard resource_list:", options.FormatResources(spec.MasterResources))
	s.field("slave hard resource_list:", options.FormatResources(spec.SlaveResources))
	s.field("mail_options:", strings.Join(mail, ""))
	s.field("mail_list:", commas(recipients(job)))
	s.field("notify:", strings.ToUpper(fmt.Sprint(spec.Notify)))
	s.field("job_name:", string(job.Name))
	s.field("stdout_path_list:", paths(jobinfo.Stdout(files), ":NONE:"))
	s.field("stdin_path_list:", paths(files.GetInput(), ":NONE:"))
	s.field("priority:", render.If(job.Priority != 0, fmt.Sprint(job.Priority)))
	s.field("jobshare:", fmt.Sprint(spec.Share))
	s.field("hard_queue_list:", commas(spec.Hard.GetQueues()))
	s.field("soft_queue_list:", commas(spec.Soft.GetQueues()))
	s.field("restart:", render.If(spec.Rerunnable != nil, render.IfElse(spec.GetRerunnable(), "y", "n")))
	s.field("shell_list:", paths(command.GetShell(), ":"))
	s.field("verify:", render.If(extra.draft, "-verify"))
	s.field("env_list:", assignments(job.Environment.GetExported()))
	s.field("job_args:", commas(render.Strings(command.GetArguments())))
	s.field("master hard queue_list:", commas(spec.MasterQueues))
	s.field("slave hard queue_list:", commas(spec.SlaveQueues))
	s.field("script_size:", render.If(extra.script != nil, fmt.Sprint(len(extra.script))))
	s.field("script_file:", string(command.GetPath()))
	if extra.script != nil {
		fmt.Fprintf(s.out, "%-23s\n%s\n", "script_ptr:", cli.PrintableLines(extra.script))
	}
	if p := spec.Parallelism; p.GetEnvironment() != "" {
		fieldWriter{s.out, "", s.layout.EnvironmentWidth}.field("parallel environment:", p.Environment+" range: "+slotRanges(p.Slots))
	}
	s.field("allocation rule:", spec.AllocationRule)
	s.field("master allocation rule:", render.If(spec.MasterSlots > 0, fmt.Sprint(spec.MasterSlots)))
	s.field("jid_predecessor_list (req):", commas(wire.NamedJobs(spec, false)))
	s.field("jid_predecessor_list:", commas(numbers(jobinfo.Predecessors(job))))
	s.field("jid_successor_list:", commas(numbers(jobinfo.Successors(job))))
	s.field("ja_ad_predecessor_list:", commas(numbers(job.AfterTasks)))
	s.field("ja_ad_successor_list:", commas(numbers(job.BeforeTasks)))
	s.field("version:", render.If(job.Revision > 0, fmt.Sprint(job.Revision)))
	s.field("oticket:", render.If(spec.OverrideTickets > 0, fmt.Sprint(spec.OverrideTickets)))
	s.field("project:", job.Project)
	s.field("ar_id:", render.If(spec.Reservation > 0, fmt.Sprint(spec.Reservation)))
	s.field("job-array tasks:", options.FormatArray(spec.Tasks))
	s.field("maximum concurrency:", render.If(spec.TaskConcurrency > 0, fmt.Sprint(spec.TaskConcurrency)))
	s.field("task_concurrency:", render.If(spec.TasksStartTogether, "all"))
	s.field("jc_name:", spec.Class)
	s.field("umask:", render.If(files != nil && files.Umask != nil && !spec.SingleQueue, fmt.Sprintf("%04o", files.GetUmask())))
	s.setting("mbind", options.FormatMemoryBinding(spec.MemoryBinding))
	s.field("context:", assignments(spec.Context))
	types, _ := jobType(spec)
	s.optional("department", job.Department)
	s.field("binding:", render.If(extra.binding || spec.CoreBinding != nil && extra.draft, options.FormatBinding(spec.CoreBinding)))
	s.optional("job_type", cmp.Or(commas(types), "NONE"))
}

func paths(list []*pb.HostPath, separator string) string {
	return render.Commas(list, func(p *pb.HostPath) string { return cmp.Or(p.Host, "NONE") + separator + string(p.Path) })
}

func assignments(list []*pb.Variable) string {
	return render.Commas(list, func(v *pb.Variable) string { return string(v.Name) + "=" + string(v.Value) })
}
