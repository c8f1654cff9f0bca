package config

import (
	"fmt"
	"strconv"

	"gridiron/proto/pb"
)

// ParallelEnvironment says how a job of several slots is laid out and started.
type ParallelEnvironment struct {
	Name string
	// Slots caps all of the environment's jobs together.
	Slots       int
	Access      Access
	Start, Stop Hook
	Rule        AllocationRule
	// ControlSlaves lets a job start processes on its hosts, and AccountingSummary folds those into the job's accounting record.
	ControlSlaves, AccountingSummary bool
	// JobIsFirstTask makes the script take one of the slots.
	JobIsFirstTask bool
	// IgnoresSlaveRequests neither checks nor charges on the script's host what a job asks for its slaves.
	IgnoresSlaveRequests bool
	// MasterForksSlaves allows no launch on the first host, and DaemonForksSlaves only one at a time on any host.
	MasterForksSlaves, DaemonForksSlaves bool
	LaunchProlog, LaunchEpilog           Hook
}

// AllocationKind is a way to spread slots over hosts.
type AllocationKind uint8

// The allocation rules: $fill_up, $round_robin, $pe_slots, and a number.
const (
	FillUp AllocationKind = iota
	RoundRobin
	OneHost
	FixedPerHost
)

type AllocationRule struct {
	Kind    AllocationKind
	PerHost int // with FixedPerHost
}

func environmentAttributes(e *ParallelEnvironment) []Attribute {
	return []Attribute{
		{Slots, "0", count(&e.Slots), "How many slots all jobs in the environment may hold together."},
		{"user_lists", None, userSets(&e.Access.Allowed), helpAllowed},
		{"xuser_lists", None, userSets(&e.Access.Denied), helpDenied},
		{"start_proc_args", None, hook(&e.Start), "A command that runs on the first host before the job's script."},
		{"stop_proc_args", None, hook(&e.Stop), "A command that runs on the first host after the job's script."},
		{"allocation_rule", "$pe_slots", scalar(&e.Rule, ParseAllocationRule), "How a job's slots are spread: $pe_slots (one host), $fill_up, $round_robin, or the number on each host."},
		{"control_slaves", "FALSE", boolean(&e.ControlSlaves), "Whether jobs may start processes on their hosts with qrsh -inherit."},
		{"job_is_first_task", "TRUE", boolean(&e.JobIsFirstTask), "Whether the job's script takes one of the slots."},
		{"urgency_slots", "min", word(nil).ignored(), "The slots that a range counts as for urgency."},
		{"accounting_summary", "FALSE", boolean(&e.AccountingSummary), "Whether a job has one accounting record, rather than one for each launch."},
		{"ign_sreq_on_mhost", "FALSE", boolean(&e.IgnoresSlaveRequests).ifGiven(), "Whether what a job asks for its slaves is neither checked nor charged on its script's host."},
		{"master_forks_slaves", "FALSE", boolean(&e.MasterForksSlaves).ifGiven(), "Whether the script itself starts all processes on its host, so that qrsh -inherit may start none there."},
		{"daemon_forks_slaves", "FALSE", boolean(&e.DaemonForksSlaves).ifGiven(), "Whether one launch starts all processes on its host, so that a job may have only one there at a time."},
		{"per_pe_task_prolog", None, hook(&e.LaunchProlog).ifGiven(), "A command that runs before each launch, on the launch's host."},
		{"per_pe_task_epilog", None, hook(&e.LaunchEpilog).ifGiven(), "A command that runs after each launch, on the launch's host."},
		{"qsort_args", None, unsupported(), "A library that orders the queues."},
	}
}

// ParseAllocationRule reads allocation_rule, or a job's own.
func ParseAllocationRule(text string) (AllocationRule, error) {
	if kind := indexFold([]string{FillUp: "$fill_up", RoundRobin: "$round_robin", OneHost: "$pe_slots"}, text); kind >= 0 {
		return AllocationRule{Kind: AllocationKind(kind)}, nil
	}
	perHost, err := strconv.ParseUint(text, 10, 31)
	if err != nil || perHost == 0 {
		return AllocationRule{}, fmt.Errorf("%q is not $pe_slots, $fill_up, $round_robin or a number above 0", text)
	}
	return AllocationRule{FixedPerHost, int(perHost)}, nil
}

func (c *compiler) environment(object *pb.Object) error {
	environment := &ParallelEnvironment{Name: object.Name}
	c.cluster.Environments = append(c.cluster.Environments, environment)
	return c.read(object, environmentAttributes(environment))
}
