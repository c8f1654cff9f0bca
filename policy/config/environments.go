package config

import (
	"fmt"
	"strconv"
	"strings"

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

// Checkpoint is a checkpoint environment, for jobs that save their own work.
type Checkpoint struct {
	Directory string
	Signal    uint32
	// When has letters: m to signal the job at intervals, x to move it when it is
	// suspended, r to start it again if its host is lost.
	When string
}

func checkpointAttributes(c *Checkpoint) []Attribute {
	const none, helpCommand = "none", "A command of a checkpoint interface other than userdefined."
	return []Attribute{
		{"interface", "userdefined", unsupported(), "Who saves a job's work: the job itself."},
		{"ckpt_command", none, unsupported(), helpCommand},
		{"migr_command", none, unsupported(), helpCommand},
		{"restart_command", none, unsupported(), helpCommand},
		{"clean_command", none, unsupported(), helpCommand},
		{"ckpt_dir", "/tmp", optionalPath(&c.Directory), "The directory that jobs find in $SGE_CKPT_DIR."},
		{"signal", none, scalar(&c.Signal, parseSignal), "The signal that tells a job to save its work."},
		{"when", "x", word(&c.When).then(c.checkWhen), "Letters: m signals the job each min_cpu_interval, x moves it when it is suspended, r reruns it when its host is lost."},
	}
}

func (c *Checkpoint) checkWhen(compiler *compiler, text string) error {
	if strings.Trim(c.When, "smxr") != "" {
		return fmt.Errorf("%q is not made of the letters s, m, x and r", text)
	}
	if strings.Contains(c.When, "s") {
		compiler.warn("%s: the s in when has no effect in Gridiron, where jobs outlive their exec daemon", compiler.owner)
	}
	return nil
}
