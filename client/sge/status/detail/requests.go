package detail

import (
	"bufio"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/policy/config"
	"gridiron/policy/options"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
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
		s.field("Master Queue:", jobinfo.Instance(shares[0]))
	}
	if p := spec.GetParallelism(); p.GetEnvironment() != "" {
		s.field("Requested PE:", p.Environment+" "+options.FormatSlots(p.Slots))
	}
	if granted.GetParallelEnvironment() != "" {
		s.field("Granted PE:", fmt.Sprint(granted.ParallelEnvironment, " ", jobinfo.Slots(granted)))
	}
	s.field("Checkpoint Env.:", spec.GetCheckpointing().GetEnvironment())
	resources("Hard Resources:", reslist.PerSlot(spec), func(r *pb.Resource) string { return " (" + definitions.urgency(r, job.Slots) + ")" })
	resources("Soft Resources:", spec.GetSoft().GetResources(), func(*pb.Resource) string { return "" })
	for _, l := range requestLists(job) {
		fieldWriter{out, s.margin, 0}.field(l.label, strings.Join(l.items, ", "))
	}
	s.field("Binding:", render.If(binding, options.FormatBinding(spec.GetCoreBinding())))
}

func RequestsXML(w render.XML, job *pb.JobStatus, granted *pb.Allocation, definitions Definitions, binding bool) {
	w.Text("full_job_name", string(job.Name))
	if p := job.Spec.GetParallelism(); p.GetEnvironment() != "" {
		w.Text("requested_pe", options.FormatSlots(p.Slots), "name", p.Environment)
	}
	if granted.GetParallelEnvironment() != "" {
		w.Text("granted_pe", fmt.Sprint(jobinfo.Slots(granted)), "name", granted.ParallelEnvironment)
	}
	w.Optional("JB_checkpoint_name", job.Spec.GetCheckpointing().GetEnvironment())
	for _, r := range reslist.PerSlot(job.Spec) {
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
		{"Predecessor Jobs (request):", "predecessor_jobs_req", wire.NamedJobs(job.Spec, false)},
		{"Predecessor Jobs:", "predecessor_jobs", numbers(jobinfo.Predecessors(job))},
		{"Predecessor Array Jobs (request):", "ad_predecessor_jobs_req", wire.NamedJobs(job.Spec, true)},
		{"Predecessor Array Jobs:", "ad_predecessor_jobs", numbers(job.AfterTasks)},
	}
}

// Definitions are the cluster's resources, which give requests their types.
type Definitions config.Objects

// valueType is a type of resource. Its place in valueTypes, from 1, is its number in XML.
type valueType struct {
	name string
	resource.Type
}

var valueTypes = []valueType{
	{"INT", resource.Int}, {"STRING", resource.String}, {"TIME", resource.Time}, {"MEMORY", resource.Memory},
	{"BOOL", resource.Bool}, {"CSTRING", resource.CaselessString}, {"HOST", resource.Host},
	{"DOUBLE", resource.Double}, {"RESTRING", resource.RestrictedString}, {"RSMAP", resource.Int},
}

// attribute looks up an attribute of a requested resource. It is empty if the resource has been removed.
func (d Definitions) attribute(r *pb.Resource, name string) string {
	return config.Find(d[config.Key{Kind: pb.Kind_KIND_RESOURCE, Name: r.Name}], name).GetValue()
}

// typed gives an index into valueTypes, or -1, and the amount asked for. What is not a number counts as 0.
func (d Definitions) typed(r *pb.Resource) (kind int, amount float64) {
	name := d.attribute(r, "type")
	kind = slices.IndexFunc(valueTypes, func(t valueType) bool { return t.name == name })
	if kind >= 0 {
		value, _ := valueTypes[kind].ParseLoosely(r.Value)
		amount = min(value.Number, math.MaxFloat64)
	}
	return kind, amount
}

// urgency is what a hard request adds to the urgency of its job.
func (d Definitions) urgency(r *pb.Resource, slots uint32) string {
	urgency, _ := strconv.ParseFloat(d.attribute(r, "urgency"), 64)
	if kind, amount := d.typed(r); kind >= 0 && valueTypes[kind].Numeric() {
		urgency = urgency * amount * float64(slots)
	}
	return fmt.Sprintf("%f", urgency)
}
