package detail

import (
	"bufio"
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/policy/reslist"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Schemas starts the URL that names a document's schema. Nothing fetches it.
const Schemas = "http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/"

// QstatDocument writes a whole XML document in the layout of qstat.
func QstatDocument(out *bufio.Writer, root, schema string, body func(render.XML)) {
	render.XML{Out: out, Indent: "  ", Step: "  ", Quote: `"`}.Document(root, ` xmlns:xsd="`+Schemas+"qstat/"+schema+`.xsd"`, body)
}

// XML writes what qstat -j -xml prints. Remarks may be given only with a single job.
func XML(out *bufio.Writer, jobs []*pb.JobStatus, definitions Definitions, binding bool, remarks ...string) {
	QstatDocument(out, "detailed_job_info", "detailed_job_info", func(w render.XML) {
		render.List(w, "djob_info", "element", jobs, func(w render.XML, job *pb.JobStatus) {
			submissionXML(w, job)
			resourcesXML(w, "JB_hard_resource_list", reslist.PerSlot(job.Spec), definitions)
			resourcesXML(w, "JB_soft_resource_list", job.Spec.Soft.GetResources(), definitions)
			commandXML(w, job)
			relationsXML(w, job)
			schedulingXML(w, job, binding)
		})
		w.Element("messages", func(w render.XML) { messagesXML(w, sharedReasons(jobs, remarks...)) })
	})
}

// UnknownXML names the jobs that do not exist.
func UnknownXML(out *bufio.Writer, jobs [][]byte) {
	render.XML{Out: out, Indent: "    "}.Document("unknown_jobs", "", func(w render.XML) {
		for _, job := range jobs {
			w.Text("ST_name", string(job))
		}
	})
}

func submissionXML(w render.XML, job *pb.JobStatus) {
	w.Text("JB_job_number", fmt.Sprint(job.Id))
	w.Text("JB_ar", fmt.Sprint(job.Spec.Reservation))
	w.Optional("JB_exec_file", execFile(job))
	w.Text("JB_submission_time", fmt.Sprint(job.Submitted.GetSeconds()))
	w.Text("JB_owner", job.Owner)
	w.Text("JB_uid", fmt.Sprint(job.User.GetUid()))
	w.Text("JB_group", job.User.GetGroup())
	w.Text("JB_gid", fmt.Sprint(job.User.GetGid()))
	w.Text("JB_account", job.Spec.Account)
	w.Text("JB_merge_stderr", fmt.Sprint(job.Spec.Files.GetMerge()))
	child := cmp.Or(render.If(len(job.Spec.Mail.GetRecipients()) > 0, "mail_list"), "element")
	render.List(w, "JB_mail_list", child, recipients(job), func(w render.XML, address string) {
		user, host := pattern.SplitUser(address)
		w.Text("MR_user", user)
		w.Text("MR_host", host)
	})
	w.Optional("JB_project", job.Project)
	w.Text("JB_notify", fmt.Sprint(job.Spec.Notify))
	w.Text("JB_job_name", string(job.Name))
	pathsXML(w, "JB_stdout_path_list", jobinfo.Stdout(job.Spec.Files))
	w.Text("JB_jobshare", fmt.Sprint(job.Spec.Share))
}

func commandXML(w render.XML, job *pb.JobStatus) {
	spec := job.Spec
	valuesXML(w, "JB_hard_queue_list", "destin_ident_list", "QR_name", spec.Hard.GetQueues())
	valuesXML(w, "JB_soft_queue_list", "destin_ident_list", "QR_name", spec.Soft.GetQueues())
	pathsXML(w, "JB_shell_list", spec.Command.GetShell())
	var variables []*pb.Variable
	for _, o := range submitVariables(job) {
		if o.value != "" {
			variables = append(variables, &pb.Variable{Name: []byte("__SGE_PREFIX__O_" + o.variable), Value: []byte(o.value)})
		}
	}
	render.List(w, "JB_env_list", "job_sublist", append(variables, job.Environment.GetExported()...), variableXML)
	valuesXML(w, "JB_job_args", "element", "ST_name", render.Strings(spec.Command.GetArguments()))
	w.Optional("JB_script_file", string(spec.Command.GetPath()))
	tasksXML(w, job)
	render.List(w, "JB_context", "context_list", spec.Context, variableXML)
	w.Optional("JB_cwd", string(spec.Files.GetDirectory()))
	pathsXML(w, "JB_stderr_path_list", jobinfo.Stderr(spec.Files))
	pathsXML(w, "JB_stdin_path_list", spec.Files.GetInput())
}

func relationsXML(w render.XML, job *pb.JobStatus) {
	valuesXML(w, "JB_jid_predecessor_list", "job_predecessors", "JRE_job_number", numbers(jobinfo.Predecessors(job)))
	valuesXML(w, "JB_jid_successor_list", "ulong_sublist", "JRE_job_number", numbers(jobinfo.Successors(job)))
	valuesXML(w, "JB_ja_ad_predecessor_list", "job_predecessors_ad", "JRE_job_number", numbers(job.AfterTasks))
	valuesXML(w, "JB_ja_ad_successor_list", "ulong_sublist", "JRE_job_number", numbers(job.BeforeTasks))
	typed := func(w render.XML, word string) {
		number, err := strconv.ParseUint(word, 10, 64)
		w.Text("JRE_job_number", fmt.Sprint(number))
		w.Optional("JRE_job_name", render.If(err != nil, word))
	}
	render.List(w, "JB_jid_request_list", "element", wire.NamedJobs(job.Spec, false), typed)
	render.List(w, "JB_ja_ad_request_list", "element", wire.NamedJobs(job.Spec, true), typed)
}

func schedulingXML(w render.XML, job *pb.JobStatus, binding bool) {
	const basePriority = 1024
	spec := job.Spec
	_, mail := mailOptions(spec.Mail)
	_, kind := jobType(spec)
	_, attributes := occasions(spec.Checkpointing)
	w.Text("JB_deadline", fmt.Sprint(spec.Deadline.GetSeconds()))
	w.Text("JB_execution_time", fmt.Sprint(spec.NotBefore.GetSeconds()))
	w.Optional("JB_checkpoint_name", spec.Checkpointing.GetEnvironment())
	w.Text("JB_checkpoint_attr", fmt.Sprint(attributes))
	w.Text("JB_checkpoint_interval", fmt.Sprint(spec.Checkpointing.GetInterval().GetSeconds()))
	w.Text("JB_reserve", fmt.Sprint(spec.Reserve))
	w.Text("JB_mail_options", fmt.Sprint(mail))
	w.Text("JB_priority", fmt.Sprint(basePriority+job.Priority))
	w.Text("JB_restart", cmp.Or(render.If(spec.Rerunnable == nil, "0"), render.If(spec.GetRerunnable(), "1"), "2"))
	w.Zeros("JB_verify")
	valuesXML(w, "JB_master_hard_queue_list", "destin_ident_list", "QR_name", spec.MasterQueues)
	w.Zeros("JB_script_size")
	w.Optional("JB_pe", spec.Parallelism.GetEnvironment())
	render.List(w, "JB_pe_range", "ranges", spec.Parallelism.GetSlots(), func(w render.XML, r *pb.Range) {
		rangeXML(w, &pb.Range{First: r.First, Last: min(r.Last, options.Unbounded), Step: r.Step})
	})
	w.Zeros("JB_verify_suitable_queues", "JB_soft_wallclock_gmt", "JB_hard_wallclock_gmt")
	w.Text("JB_override_tickets", fmt.Sprint(spec.OverrideTickets))
	w.Text("JB_version", fmt.Sprint(job.Revision))
	render.List(w, "JB_ja_structure", "task_id_range", render.IfElse(len(spec.Tasks) > 0, spec.Tasks, []*pb.Range{taskset.Single(1)}), rangeXML)
	w.Text("JB_type", fmt.Sprint(kind))
	if binding {
		w.Element("JB_binding", func(w render.XML) { bindingXML(w, spec.CoreBinding) })
	}
	w.Text("JB_ja_task_concurrency", fmt.Sprint(spec.TaskConcurrency))
	w.Text("JB_nurg", fmt.Sprintf("%f", job.Priorities.GetRelativeUrgency()))
}

func bindingXML(w render.XML, b *pb.CoreBinding) {
	child, strategy, kind, explicit := "element", "no_job_binding", 0, "no_explicit_binding"
	if b != nil {
		// Grid Engine counts pe, env and set from 1.
		child, strategy, kind, explicit = "binding", options.BindingStrategy(b), 3-int(b.Effect), ""
		if len(b.Cores) > 0 {
			_, explicit, _ = strings.Cut(options.FormatBinding(b), " ")
		} else if b.Start == nil {
			strategy += "_automatic"
		}
	}
	w.Element(child, func(w render.XML) {
		w.Text("BN_strategy", strategy)
		w.Text("BN_type", fmt.Sprint(kind))
		w.Text("BN_parameter_n", fmt.Sprint(b.GetCount()))
		w.Text("BN_parameter_socket_offset", fmt.Sprint(b.GetStart().GetSocket()))
		w.Text("BN_parameter_core_offset", fmt.Sprint(b.GetStart().GetCore()))
		w.Text("BN_parameter_striding_step_size", render.IfElse(strategy == "linear", "0", fmt.Sprint(b.GetStride())))
		w.Optional("BN_parameter_explicit", explicit)
	})
}

// tasksXML writes nothing for a job that has never started: tools take the element to mean that it has.
func tasksXML(w render.XML, job *pb.JobStatus) {
	if len(job.Runs)+len(job.Errors) == 0 {
		return
	}
	task := func(w render.XML, status string, number uint32, started int64, more func(render.XML)) {
		w.Element("ulong_sublist", func(w render.XML) {
			w.Text("JAT_status", status)
			w.Text("JAT_task_number", fmt.Sprint(number))
			more(w)
			w.Text("JAT_start_time", fmt.Sprint(started))
			w.Text("JAT_ntix", fmt.Sprintf("%f", job.Priorities.GetRelativeTickets()))
		})
	}
	w.Element("JB_ja_tasks", func(w render.XML) {
		for _, run := range job.Runs {
			task(w, "128", run.Task, run.Started.GetSeconds(), func(w render.XML) { usageXML(w, UsageOf(run.Usage)) })
		}
		for _, e := range job.Errors {
			task(w, "0", e.Task, 0, func(w render.XML) {
				render.List(w, "JAT_message_list", "ulong_sublist", []string{errorReason(job, e)}, func(w render.XML, text string) {
					w.Text("QIM_type", "1")
					w.Text("QIM_message", text)
				})
			})
		}
	})
}

func usageXML(w render.XML, u Usage) {
	amounts := map[string]float64{"cpu": u.CPU, "mem": u.Memory, "io": u.IO, "vmem": u.Resident, "maxvmem": u.Peak}
	render.List(w, "JAT_scaled_usage_list", "scaled", []string{"cpu", "mem", "io", "iow", "vmem", "maxvmem"}, func(w render.XML, name string) {
		w.Text("UA_name", name)
		w.Text("UA_value", fmt.Sprintf("%f", amounts[name]))
	})
}

func resourcesXML(w render.XML, name string, resources reslist.List, definitions Definitions) {
	render.List(w, name, "qstat_l_requests", resources, func(w render.XML, r *pb.Resource) {
		kind, amount := definitions.typed(r)
		w.Text("CE_name", r.Name)
		w.Text("CE_valtype", fmt.Sprint(kind+1))
		w.Text("CE_stringval", r.Value)
		w.Text("CE_doubleval", fmt.Sprintf("%f", amount))
		w.Zeros("CE_relop", "CE_consumable", "CE_dominant")
		w.Text("CE_pj_doubleval", "0.000000")
		w.Zeros("CE_pj_dominant", "CE_requestable", "CE_tagged")
	})
}

func pathsXML(w render.XML, name string, list []*pb.HostPath) {
	render.List(w, name, "path_list", list, func(w render.XML, p *pb.HostPath) {
		w.Text("PN_path", string(p.Path))
		w.Text("PN_host", p.Host)
		w.Text("PN_file_host", "")
		w.Text("PN_file_staging", "false")
	})
}

func variableXML(w render.XML, v *pb.Variable) {
	w.Text("VA_variable", string(v.Name))
	w.Text("VA_value", string(v.Value))
}

func rangeXML(w render.XML, r *pb.Range) {
	w.Text("RN_min", fmt.Sprint(r.First))
	w.Text("RN_max", fmt.Sprint(r.Last))
	w.Text("RN_step", fmt.Sprint(r.Step))
}

// valuesXML writes a list whose children hold one element each.
func valuesXML(w render.XML, name, child, leaf string, values []string) {
	render.List(w, name, child, values, func(w render.XML, value string) { w.Text(leaf, value) })
}
