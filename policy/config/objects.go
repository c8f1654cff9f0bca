package config

import (
	"fmt"
	"strconv"
	"strings"

	"gridiron/policy/calendar"
	"gridiron/proto/pb"
)

const (
	helpAllowed        = "Access lists whose users alone are admitted."
	helpBarred         = "Access lists whose users are kept out."
	helpProjects       = "Projects whose jobs alone are admitted."
	helpBarredProjects = "Projects whose jobs are kept out."
	helpShare          = "Its functional share."
	helpTickets        = "Its override tickets."
)

func groupAttributes() []Attribute {
	return []Attribute{{HostList, None, hosts(), "The hosts and @groups in the group."}}
}

func hostAttributes(h *Host) []Attribute {
	return []Attribute{
		{"load_scaling", None, unsupported().separatedBy(","), "Factors for the load values that it reports."},
		{complexValues, None, values(&h.Values), "The resources that its queues share."},
		{"user_lists", None, userSets(&h.Access.Allowed), helpAllowed},
		{"xuser_lists", None, userSets(&h.Access.Denied), helpBarred},
		{"projects", None, projects(&h.Access.Projects), helpProjects},
		{"xprojects", None, projects(&h.Access.DeniedProjects), helpBarredProjects},
		{"usage_scaling", None, pairs(",").ignored(), "Factors for the usage of its jobs."},
		{"report_variables", None, list(nil).separatedBy(",").ignored(), "The values that go to the reporting file."},
	}
}

func environmentAttributes(e *ParallelEnvironment) []Attribute {
	return []Attribute{
		{Slots, "0", count(&e.Slots), "How many slots all of its jobs may hold together."},
		{"user_lists", None, userSets(&e.Access.Allowed), helpAllowed},
		{"xuser_lists", None, userSets(&e.Access.Denied), helpBarred},
		{"start_proc_args", None, hook(&e.Start), "Runs on the first host before the script."},
		{"stop_proc_args", None, hook(&e.Stop), "Runs on the first host after the script."},
		{"allocation_rule", "$pe_slots", scalar(&e.Rule, parseRule), "$pe_slots (one host), $fill_up, $round_robin, or the slots on each host."},
		{"control_slaves", "FALSE", boolean(&e.ControlSlaves), "Whether jobs may start processes on their hosts with qrsh -inherit."},
		{"job_is_first_task", "TRUE", boolean(&e.JobIsFirstTask), "Whether the script takes one of the slots."},
		{"urgency_slots", "min", word(nil).ignored(), "The slots that a range counts as for urgency."},
		{"accounting_summary", "FALSE", boolean(&e.AccountingSummary), "Whether a job has one accounting record, rather than one for each launch."},
		{"qsort_args", None, unsupported(), "A library that orders the queues."},
	}
}

func parseRule(text string) (AllocationRule, error) {
	if kind := indexFold([]string{FillUp: "$fill_up", RoundRobin: "$round_robin", OneHost: "$pe_slots"}, text); kind >= 0 {
		return AllocationRule{Kind: AllocationKind(kind)}, nil
	}
	perHost, err := strconv.ParseUint(text, 10, 31)
	if err != nil || perHost == 0 {
		return AllocationRule{}, fmt.Errorf("%q is not $pe_slots, $fill_up, $round_robin or a number above 0", text)
	}
	return AllocationRule{FixedPerHost, int(perHost)}, nil
}

// Entries is the attribute in which a user set names its users.
const Entries = "entries"

func userSetAttributes(s *UserSet) []Attribute {
	return []Attribute{
		{"type", "ACL", flags([]string{"ACL", "DEPT"}, new(bool), &s.Department), "With DEPT, it is also its users' department."},
		{"fshare", "0", shares(&s.FunctionalShares), helpShare},
		{"oticket", "0", shares(&s.OverrideTickets), helpTickets},
		{Entries, None, list(&s.Entries).separatedBy(","), "Users, and Unix groups as @GROUP."},
	}
}

func projectAttributes(p *Project) []Attribute {
	return []Attribute{
		{"oticket", "0", shares(&p.OverrideTickets), helpTickets},
		{"fshare", "0", shares(&p.FunctionalShares), helpShare},
		{"acl", None, userSets(&p.Access.Allowed), helpAllowed},
		{"xacl", None, userSets(&p.Access.Denied), helpBarred},
	}
}

func userAttributes(u *User) []Attribute {
	return []Attribute{
		{"oticket", "0", shares(&u.OverrideTickets), helpTickets},
		{"fshare", "0", shares(&u.FunctionalShares), helpShare},
		{deleteTime, "0", integer[int](nil, 0, 1<<53), "When the object expires, in seconds since 1970; 0 for never."},
		{"default_project", None, word(&u.DefaultProject).referringTo(pb.Kind_KIND_PROJECT), "The project of the user's jobs that name none."},
	}
}

// calendarDraft is a Calendar while its attributes are read.
type calendarDraft struct{ year, week []calendar.Entry }

func calendarAttributes(c *calendarDraft) []Attribute {
	return []Attribute{
		{"year", None, scalar(&c.year, calendar.ParseYear), "Entries for dates. On a day that one names, the week does not count."},
		{"week", None, scalar(&c.week, calendar.ParseWeek), "Entries for days of the week."},
	}
}

func checkpointAttributes(c *Checkpoint) []Attribute {
	const none, helpCommand = "none", "A command of the other interfaces."
	return []Attribute{
		{"interface", "userdefined", unsupported(), "Who saves a job's work: the job itself."},
		{"ckpt_command", none, unsupported(), helpCommand},
		{"migr_command", none, unsupported(), helpCommand},
		{"restart_command", none, unsupported(), helpCommand},
		{"clean_command", none, unsupported(), helpCommand},
		{"ckpt_dir", "/tmp", optionalPath(&c.Directory), "What its jobs find in $SGE_CKPT_DIR."},
		{"signal", none, scalar(&c.Signal, parseSignal), "The signal that tells a job to save its work."},
		{"when", "x", word(&c.When).then(c.checkOccasions), "Letters: m to signal each min_cpu_interval, x to move a job that is suspended, r to rerun one whose host is lost."},
	}
}

func (c *Checkpoint) checkOccasions(compiler *compiler, text string) error {
	if strings.Trim(c.When, "smxr") != "" {
		return fmt.Errorf("%q is not made of the letters s, m, x and r", text)
	}
	if strings.Contains(c.When, "s") {
		compiler.warn("%s: the s in when has no effect in Gridiron, where jobs outlive their exec daemon", compiler.owner)
	}
	return nil
}
