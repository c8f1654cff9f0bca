package detail

import (
	"bufio"
	"fmt"
	"strings"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// RequestsText writes the lines that qstat -r puts below a job. Granted is nil while the job waits.
func RequestsText(out *bufio.Writer, job *pb.JobStatus, granted *pb.Allocation, definitions Definitions, binding bool) {
	s, spec := fieldWriter{out, "       ", 17}, job.Spec
	resources := func(label string, list []*pb.Resource, suffix func(*pb.Resource) string) {
		if len(list) == 0 {
			fmt.Fprintf(out, "%s%-*s \n", s.margin, s.width, label)
		}
		s.field(label, render.Map(list, func(r *pb.Resource) string { return r.Name + "=" + r.Value + suffix(r) })...)
	}
	s.field("Full jobname:", string(job.Name))
	if shares := granted.GetShares(); len(shares) > 0 {
		s.field("Master Queue:", Instance(shares[0]))
	}
	if p := spec.GetParallelism(); p.GetEnvironment() != "" {
		s.field("Requested PE:", p.Environment+" "+slotRanges(p.Slots))
	}
	if granted.GetParallelEnvironment() != "" {
		s.field("Granted PE:", fmt.Sprint(granted.ParallelEnvironment, " ", jobinfo.Slots(granted)))
	}
	s.field("Checkpoint Env.:", spec.GetCheckpointing().GetEnvironment())
	resources("Hard Resources:", spec.GetHard().GetResources(), func(r *pb.Resource) string { return " (" + definitions.urgency(r, job.Slots) + ")" })
	resources("Soft Resources:", spec.GetSoft().GetResources(), func(*pb.Resource) string { return "" })
	for _, l := range requestLists(job) {
		fieldWriter{out, s.margin, 0}.field(l.label, strings.Join(l.items, ", "))
	}
	s.field("Binding:", render.If(binding, options.FormatBinding(spec.GetCoreBinding())))
}

// RequestsXML is RequestsText as XML.
func RequestsXML(w render.XML, job *pb.JobStatus, granted *pb.Allocation, definitions Definitions, binding bool) {
	w.Text("full_job_name", string(job.Name))
	if p := job.Spec.GetParallelism(); p.GetEnvironment() != "" {
		w.Text("requested_pe", slotRanges(p.Slots), "name", p.Environment)
	}
	if granted.GetParallelEnvironment() != "" {
		w.Text("granted_pe", fmt.Sprint(jobinfo.Slots(granted)), "name", granted.ParallelEnvironment)
	}
	w.Optional("JB_checkpoint_name", job.Spec.GetCheckpointing().GetEnvironment())
	for _, r := range job.Spec.GetHard().GetResources() {
		w.Text("hard_request", r.Value, "name", r.Name, "resource_contribution", definitions.urgency(r, job.Slots))
	}
	for _, r := range job.Spec.GetSoft().GetResources() {
		w.Text("soft_request", r.Value, "name", r.Name)
	}
	for _, l := range requestLists(job) {
		for _, item := range l.items {
			w.Text(l.element, item)
		}
	}
	w.Optional("binding", render.If(binding, options.FormatBinding(job.Spec.GetCoreBinding())))
}

type requestList struct {
	label, element string
	items          []string
}

func requestLists(job *pb.JobStatus) []requestList {
	return []requestList{
		{"Hard requested queues:", "hard_req_queue", job.Spec.GetHard().GetQueues()},
		{"Soft requested queues:", "soft_req_queue", job.Spec.GetSoft().GetQueues()},
		{"Master task hard requested queues:", "master_hard_req_queue", job.Spec.GetMasterQueues()},
		{"Predecessor Jobs (request):", "predecessor_jobs_req", render.Strings(job.Spec.GetAfter())},
		{"Predecessor Jobs:", "predecessor_jobs", numbers(jobinfo.Predecessors(job))},
		{"Predecessor Array Jobs (request):", "ad_predecessor_jobs_req", render.Strings(job.Spec.GetAfterTasks())},
		{"Predecessor Array Jobs:", "ad_predecessor_jobs", numbers(job.AfterTasks)},
	}
}
