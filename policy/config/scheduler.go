package config

import (
	"cmp"
	"math"
	"strings"
	"time"

	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Scheduler is the scheduler configuration (qconf -ssconf).
type Scheduler struct {
	// BySeqNo prefers queues by their sequence number before their load.
	BySeqNo bool
	// LoadFormula is nil for the default, under which a host's load is the share of its slots that are taken.
	LoadFormula []LoadTerm
	// LoadAdjustments has what each slot of a new run is taken to add to a load value. That shrinks to nothing over AdjustmentDecay.
	LoadAdjustments map[string]float64
	AdjustmentDecay time.Duration
	// Spreads gives every job the hosts with the least load. Otherwise small jobs fill one host before the next, and scarce hosts come last.
	Spreads bool
	// Switches are the host groups that each share a switch.
	Switches []string
	// MaxReservations, unless it is 0, is how many jobs are reserved for at once. Jobs with -R y then always are.
	MaxReservations int
	Backfilling     Backfilling
	// queueSeqNoWeight and queueHostWeight are Univa's way to write BySeqNo.
	queueSeqNoWeight, queueHostWeight float64
	// DefaultDuration is assumed of a job with no time limit; 0 is for ever.
	DefaultDuration time.Duration

	// Halftime is how long past usage takes to halve; 0 is for ever.
	Halftime  time.Duration
	HalfLives HalfLives
	Usage     UsageWeights
	// The weights of a job's score, and of the parts of its urgency.
	PriorityWeight, UrgencyWeight, TicketWeight float64
	WaitingWeight, DeadlineWeight               float64
	// FairUrgency names the resources whose urgency is divided among the runs that have asked for them.
	FairUrgency []string
	Hierarchy   PolicyHierarchy

	// FunctionalTickets are divided among the four categories by their weights.
	FunctionalTickets                                      float64
	UserWeight, ProjectWeight, DepartmentWeight, JobWeight float64
	// Whether the jobs of a user, project or department divide its tickets, or each have all of them.
	DivideFunctional, DivideOverride bool

	ShareTreeTickets float64
	// Compensation caps what the share tree gives to somebody who has used little, as a multiple of their share.
	Compensation float64

	// These are the items of params. GPUResource is empty for NONE.
	ChargeMemory bool
	GPUResource  string
}

// Backfilling says which jobs may use reserved slots, if they end before the reservation begins.
type Backfilling uint8

// The values of backfilling.
const (
	BackfillAll Backfilling = iota
	BackfillNone
	BackfillLimited
)

// PackHosts is the item of the scheduler's params that is the reverse of Scheduler.Spreads.
const PackHosts = "PACK_HOSTS"

func schedulerAttributes(cluster *Cluster) []Attribute {
	s := &cluster.Scheduler
	const helpEvents = "Scheduling follows each event at once."
	text, interval, amount := word(nil).ignored(), typed(resource.Time).ignored(), count(nil).ignored()
	flag, factor := boolean(new(bool)).ignored().ifGiven(), number(nil).ignored().ifGiven()
	return []Attribute{
		{"algorithm", "default", unsupported(), "The scheduling algorithm. Gridiron has only one."},
		{"schedule_interval", "0:0:15", interval, helpEvents},
		{"maxujobs", "0", count(&cluster.Server.UserRunLimit), "How many jobs and tasks of one user may run at once; 0 for any number."},
		{"queue_sort_method", "load", isFirst(&s.BySeqNo, "seqno", "load", None), "Whether seq_no or load counts first in the choice of a queue."},
		{"job_load_adjustments", None, pairs(",").parsedBy(s.setLoadAdjustments).orWarning("job_load_adjustments"), "The load that each slot of a new job is taken to add to its host, for load_formula and load_thresholds."},
		{"load_adjustment_decay_time", "0:7:30", scalar(&s.AdjustmentDecay, parseSpan), "The time over which a job's load adjustment shrinks to nothing."},
		{"load_formula", defaultFormula, s.loadFormula("load_formula"), "What counts as a host's load: a sum of load values and consumables, each times a weight. The lowest goes first."},
		{"host_sort_formula", defaultFormula, s.loadFormula("host_sort_formula").ifGiven(), "Univa's name for load_formula."},
		{"schedd_job_info", "true", text, "Gridiron can always say why a job waits."},
		{"flush_submit_sec", "0", amount, helpEvents},
		{"flush_finish_sec", "0", amount, helpEvents},
		{"params", "none", pairs(",").eachItem(s.setParam), "With CHARGE_MEMORY=true, the memory that jobs ask for is charged to their hosts. GPU_RESOURCE names the resource that stands for GPUs, or NONE. Without it that is gpu, or NONE after an import. With PACK_HOSTS=false, jobs get the hosts with the least load, but for those that ask for nodes. PREEMPT_LIMIT is how often one task may be preempted: 5 without it, and any number with 0."},
		{"reprioritize_interval", "0:0:0", interval, "The time between changes to running jobs' nice values."},
		{"halftime", "168", scalar(&s.Halftime, parseHours), "The hours in which past usage halves; 0 for never."},
		{"usage_weight_list", "cpu=1.000000,mem=0.000000,io=0.000000", pairs(",").eachItem(s.setUsageWeight), "What fair share counts as usage: cpu, wallclock, mem, io, and consumables such as gpu."},
		{"compensation_factor", "5.000000", weight(&s.Compensation), "The most that the share tree gives to somebody who has used little, as a multiple of their share."},
		{"weight_user", "0.250000", weight(&s.UserWeight), "The part of the functional tickets that goes by the shares of users."},
		{"weight_project", "0.250000", weight(&s.ProjectWeight), "The part of the functional tickets that goes by the shares of projects."},
		{"weight_department", "0.250000", weight(&s.DepartmentWeight), "The part of the functional tickets that goes by the shares of departments."},
		{"weight_job", "0.250000", weight(&s.JobWeight), "The part of the functional tickets that goes by the shares of jobs."},
		{"weight_tickets_functional", "0", shares(&s.FunctionalTickets), "The tickets of the functional policy."},
		{"weight_tickets_share", "0", shares(&s.ShareTreeTickets), "The tickets of the share tree."},
		{"share_override_tickets", "TRUE", boolean(&s.DivideOverride), "Whether the jobs of a user, project or department divide its override tickets, or each get all of them."},
		{"share_functional_shares", "TRUE", boolean(&s.DivideFunctional), "Whether the jobs of a user, project or department divide its functional shares, or each get all of them."},
		{"max_functional_jobs_to_schedule", "200", amount, "How many jobs get functional tickets."},
		{"report_pjob_tickets", "TRUE", boolean(new(bool)).ignored(), "Whether waiting jobs show their tickets."},
		{"report_rjob_tickets", "TRUE", flag, "Whether running jobs show their tickets."},
		{"max_pending_tasks_per_job", "50", amount, "How many tasks of an array get tickets."},
		{"halflife_decay_list", "none", Syntax{set: s.HalfLives.set}.orWarning("halflife_decay_list"), "The minutes in which the share tree's cpu, mem and io each halve, as in cpu=60:mem=0; 0 for never, and -1 to count only running jobs."},
		{"policy_hierarchy", "OFS", Syntax{set: s.Hierarchy.set}.orWarning("policy_hierarchy"), "Which ticket policies decide the job that gets the best tickets of those after them: Override, Functional, Share tree."},
		{"weight_ticket", "0.010000", weight(&s.TicketWeight), "The weight of tickets in a job's priority."},
		{"weight_waiting_time", "0.000000", weight(&s.WaitingWeight), "The urgency that a job gains in each second of waiting."},
		{"weight_deadline", "3600000.000000", weight(&s.DeadlineWeight), "The urgency of a job one second before its deadline."},
		{"weight_urgency", "0.100000", weight(&s.UrgencyWeight), "The weight of urgency in a job's priority."},
		{"weight_priority", "1.000000", weight(&s.PriorityWeight), "The weight of qsub -p in a job's priority."},
		{"weight_host_affinity", "100.000000", factor, "The weight of affinity in the order of hosts."},
		{"weight_host_sort", "1.000000", factor, "The weight of host_sort_formula in the order of hosts."},
		{"weight_queue_affinity", "100.000000", factor, "The weight of affinity in the order of queues."},
		{"weight_queue_host_sort", "10.000000", weight(&s.queueHostWeight).ifGiven(), "The weight of the hosts' order in the order of queues."},
		{"weight_queue_seqno", "1.000000", weight(&s.queueSeqNoWeight).ifGiven(), "The weight of seq_no. If it is above weight_queue_host_sort, seq_no counts first."},
		{"fair_urgency_list", None, names(nil).parsedBy(s.setFairUrgency).orWarning("fair_urgency_list").ifGiven(), "The resources whose urgency is divided by one more than the running jobs that asked for them."},
		{"max_reservation", "0", count(&s.MaxReservations), "Unless 0, how many jobs are reserved for at once, up to 16, and each job with -R y may be one. With 0, up to four are."},
		{"default_duration", "INFINITY", scalar(&s.DefaultDuration, parseSpan), "The run time that is assumed of jobs with no limit."},
		{"backfilling", "ON", enum(&s.Backfilling, "ON", "OFF", "H_RT").ifGiven(), "Which jobs may use reserved slots until the reservation begins: any that ends in time, none, or only those that state h_rt."},
		{"prioritize_preemptees", "FALSE", boolean(&cluster.Preemption.PreempteesFirst).ifGiven(), "Whether a job that was preempted goes ahead of its owner's turn."},
		{"preemptees_keep_resources", "FALSE", flag, "A preempted job is requeued, and so keeps nothing."},
		{"max_preemptees", "0", count(&cluster.Preemption.MaxPreemptees).ifGiven(), "Unless 0, a job preempts rerunnable jobs of a lower -p, and so many of those may be ending at once."},
		{"preemption_distance", "00:15:00", scalar(&cluster.Preemption.Distance, parseSpan).ifGiven(), "Under max_preemptees, a job that would start within this time preempts none."},
		{"preemption_priority_adjustments", None, text.ifGiven(), "What changes the priority of running jobs when it is compared for preemption."},
		{"switch_list", None, list(&s.Switches).referringTo(pb.Kind_KIND_HOST_GROUP).ifGiven(), "The @groups of hosts that each share a switch or a rack. A parallel job gets as few of them as it can."},
	}
}

func (c *compiler) scheduler(object *pb.Object) error {
	if c.objects[importedKey] == nil {
		c.cluster.Scheduler.GPUResource = GPU
	}
	c.cluster.Preemption.Limit = defaultPreemptLimit
	if err := c.read(object, schedulerAttributes(c.cluster)); err != nil {
		return err
	}
	if s := &c.cluster.Scheduler; s.queueSeqNoWeight > s.queueHostWeight {
		s.BySeqNo = true
	}
	return c.markGPUs()
}

func (s *Scheduler) setParam(c *compiler, item string) (err error) {
	name, value, _ := strings.Cut(item, "=")
	switch strings.ToUpper(name) {
	case ChargeMemory:
		err = boolean(&s.ChargeMemory).set(c, value)
	case PackHosts:
		var packs bool
		err = boolean(&packs).set(c, value)
		s.Spreads = !packs
	case PreemptLimit:
		err = count(&c.cluster.Preemption.Limit).set(c, value)
	case GPUResource:
		err = cmp.Or(Key{pb.Kind_KIND_RESOURCE, value}.CheckName(), word(&s.GPUResource).set(c, value))
		if strings.EqualFold(value, None) {
			err = nil
		}
	default:
		c.warn("%s: params %s has no effect in Gridiron", c.owner, item)
	}
	return inContext(name, err)
}

var schedulerKey = Key{pb.Kind_KIND_SCHEDULER, Global}

// SchedulerParam gives the value of an item of the scheduler's params, or "".
func (c Objects) SchedulerParam(name string) string {
	for _, item := range Items(Find(c[schedulerKey], "params").GetValue()) {
		if written, value, _ := strings.Cut(item, "="); strings.EqualFold(written, name) {
			return value
		}
	}
	return ""
}

func parseHours(text string) (time.Duration, error) {
	var hours int
	err := integer(&hours, 0, math.MaxInt64/int64(time.Hour)).set(nil, text)
	return time.Duration(hours) * time.Hour, err
}
