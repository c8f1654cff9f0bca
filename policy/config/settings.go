package config

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

func settingsAttributes(s *Settings) []Attribute {
	const none = "none"
	text := word(nil).ignored()
	return []Attribute{
		{"execd_spool_dir", "/var/lib/gridiron", text.perHost(), "Where exec daemons keep their files; they take --state instead."},
		{"mailer", none, optionalPath(&s.Mailer).perHost(), "A program that is called as mail(1) is. With none, sendmail is used."},
		{"xterm", "/usr/bin/xterm", text.perHost(), "The terminal of qsh."},
		{"load_sensor", none, list(&s.LoadSensors).separatedBy(",").then(checkSensors).perHost(), "Programs that report load values, each [USER@]/PATH."},
		{"prolog", none, hook(&s.Prolog).perHost(), "Runs before each job."},
		{"epilog", none, hook(&s.Epilog).perHost(), "Runs after each job."},
		{"shell_start_mode", "unix_behavior", text, "Each queue's own setting holds instead."},
		{"login_shells", "bash,sh,ksh,csh,tcsh", list(&s.LoginShells).separatedBy(","), "The shells that start as login shells."},
		{"min_uid", "0", integer(&s.MinUID, 0, math.MaxUint32), "The lowest user id that may submit."},
		{"min_gid", "0", integer(&s.MinGID, 0, math.MaxUint32), "The lowest group id that may submit."},
		{"user_lists", none, userSets(&s.Access.Allowed), helpAllowed},
		{"xuser_lists", none, userSets(&s.Access.Denied), helpBarred},
		{"projects", none, projects(&s.Access.Projects), helpProjects},
		{"xprojects", none, projects(&s.Access.DeniedProjects), helpBarredProjects},
		{"enforce_project", "false", isFirst(&s.RequireProject, "true", "false"), "Whether every job needs a project."},
		{"enforce_user", "auto", choice(func(i int) { s.RequireUser, s.AutoUser = i == 0, i == 1 }, "true", "auto", "false"), "With true, only users who have a user object may submit. With auto, a job makes one."},
		{"load_report_time", "00:00:05", duration(&s.LoadReportTime, time.Second).perHost(), "The time between load reports."},
		{"max_unheard", "00:05:00", duration(&s.MaxUnheard, time.Second), "How long a host may be silent before it is unreachable, and qdel no longer waits for it."},
		{"reschedule_unknown", "00:00:00", scalar(&s.RescheduleUnknown, parseSpan).perHost(), "How long a host may be silent before its jobs are lost; 0 for ever."},
		{"loglevel", "log_warning", text, "How much the daemons log."},
		{"administrator_mail", none, text, "Who is mailed about failures."},
		{"set_token_cmd", none, unsupported(), "A command that sets a job's AFS token."},
		{"pag_cmd", none, unsupported(), "A command that makes a job's AFS authentication group."},
		{"token_extend_time", none, unsupported(), "How long AFS tokens are renewed for."},
		{"shepherd_cmd", none, unsupported().perHost(), "A replacement for the shepherd."},
		{"qmaster_params", none, pairs(" ").then(s.setServerParams), "KEEP_HISTORY_DAYS=N lets the accounting and the audit log go after N days; 0 keeps all. MAX_USER_JOBS, MAX_USER_BYTES and MAX_USER_OVERSIZE bound what is stored for each user."},
		{"execd_params", none, pairs(" ").then(s.setExecdParams).perHost(), "VMEM_RLIMIT, and the S_ and H_ forms of DESCRIPTORS, MAXPROC and MEMORYLOCKED."},
		{"reporting_params", "accounting=true reporting=false", pairs(" ").ignored(), "Accounting is always written, at once."},
		{"finished_jobs", "100", count(&s.FinishedJobs), "How many ended jobs qstat -s z shows."},
		{"gid_range", "20000-20100", text.perHost(), "Group ids that mark jobs' processes; cgroups do that instead."},
		{"qlogin_command", "builtin", text.perHost(), helpBuiltin},
		{"qlogin_daemon", "builtin", text.perHost(), helpBuiltin},
		{"rlogin_command", "builtin", text.perHost(), helpBuiltin},
		{"rlogin_daemon", "builtin", text.perHost(), helpBuiltin},
		{"rsh_command", "builtin", text.perHost(), helpBuiltin},
		{"rsh_daemon", "builtin", text.perHost(), helpBuiltin},
		{"max_aj_instances", "0", count(&s.MaxArrayRunning), "How many tasks of one array may run at once; 0 for any number."},
		{"max_aj_tasks", "10000000", count(&s.MaxArrayTasks), "How many tasks an array may have; 0 for any number."},
		{"max_u_jobs", "0", count(&s.MaxUserJobs), "How many jobs a user may have; with 0, only MAX_USER_JOBS in qmaster_params bounds them."},
		{"max_jobs", "0", count(&s.MaxJobs), "How many jobs the cluster may hold; 0 for any number."},
		{"auto_user_oticket", "0", shares(nil), "The override tickets of a user object that a job makes."},
		{"auto_user_fshare", "0", shares(nil), "Its functional share."},
		{"auto_user_default_project", none, word(nil).referringTo(pb.Kind_KIND_PROJECT), "Its default project."},
		{"auto_user_delete_time", "86400", scalar(nil, parseSpan), "How long it is kept for; 0 for ever."},
		{"delegated_file_staging", "false", unsupported(), "Whether the prolog stages DRMAA jobs' files."},
		{"reprioritize", "0", text, "Whether running jobs' nice values follow their tickets."},
		{"jsv_url", none, scalar(&s.Verifier, parseVerifier), "A verifier of every submitted job: [script:][USER@]/PATH."},
		{"jsv_allowed_mod", "ac,h,i,e,o,j,M,N,p,w", list(&s.VerifierAllowedMods).separatedBy(","), "What qalter may change while there is a verifier."},
	}
}

const helpBuiltin = "Sessions and remote launches always go through the daemons."

func checkSensors(_ *compiler, text string) error {
	for _, sensor := range Items(text) {
		if _, err := parseHook(sensor); err != nil {
			return fmt.Errorf(`%q is not [USER@]/PATH: a sensor's path must start with a "/", and it takes no arguments`, sensor)
		}
	}
	return nil
}

func parseVerifier(text string) (Hook, error) { return parseHook(strings.TrimPrefix(text, "script:")) }

func (s *Settings) setServerParams(c *compiler, text string) error {
	const mostDays = 36_500
	s.KeepHistoryDays, s.UserStorage = 0, defaultStorage
	for _, item := range Items(text) {
		name, value, _ := strings.Cut(item, "=")
		known, err := s.UserStorage.set(c, name, value)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		} else if known {
			continue
		}
		if !strings.EqualFold(name, "keep_history_days") {
			c.warn("qmaster_params %s has no effect in Gridiron", item)
		} else if count(&s.KeepHistoryDays).set(c, value) != nil || s.KeepHistoryDays > mostDays {
			return fmt.Errorf("%s: %q is not a number of days up to %d", name, value, mostDays)
		}
	}
	return nil
}

func (s *Settings) setExecdParams(c *compiler, text string) error {
	s.LimitAddressSpace, s.Limits = false, map[string]resource.Value{}
	for _, item := range Items(text) {
		written, value, _ := strings.Cut(item, "=")
		name := strings.ToLower(written)
		var err error
		switch {
		case name == "vmem_rlimit":
			err = boolean(&s.LimitAddressSpace).set(c, value)
		case slices.Contains(ExtraLimits(), name):
			if strings.EqualFold(value, "unlimited") {
				value = resource.Infinity.Text
			}
			if s.Limits[name], err = c.cluster.Resources[name].Type.Parse(value); s.Limits[name].Number < 0 {
				err = fmt.Errorf("%q is negative", value)
			}
		default:
			c.warn("execd_params %s has no effect in Gridiron", item)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", written, err)
		}
	}
	return nil
}

func schedulerAttributes(s *Scheduler) []Attribute {
	const helpEvents = "Scheduling follows each event at once."
	text, interval, amount := word(nil).ignored(), typed(resource.Time).ignored(), count(nil).ignored()
	return []Attribute{
		{"algorithm", "default", unsupported(), "There is only one."},
		{"schedule_interval", "0:0:15", interval, helpEvents},
		{"maxujobs", "0", count(&s.MaxUserRuns), "How many jobs and tasks of one user may run at once; 0 for any number."},
		{"queue_sort_method", "load", isFirst(&s.BySeqNo, "seqno", "load"), "Whether seq_no or load counts first in the choice of a queue."},
		{"job_load_adjustments", None, pairs(",").ignored(), "The load that a new job is taken to add."},
		{"load_adjustment_decay_time", "0:7:30", interval, "How long that is assumed for."},
		{"load_formula", "np_load_avg", text, "What counts as a host's load."},
		{"schedd_job_info", "true", text, "Why a job waits is always known."},
		{"flush_submit_sec", "0", amount, helpEvents},
		{"flush_finish_sec", "0", amount, helpEvents},
		{"params", "none", pairs(",").ignored(), "Tuning of the scheduler."},
		{"reprioritize_interval", "0:0:0", interval, "The time between changes to running jobs' nice values."},
		{"halftime", "168", scalar(&s.Halftime, parseHours), "The hours in which past usage halves; 0 for never."},
		{"usage_weight_list", "cpu=1.000000,mem=0.000000,io=0.000000", pairs(",").then(s.setUsageWeights), "What the share tree counts as usage."},
		{"compensation_factor", "5.000000", weight(&s.Compensation), "The most that the share tree gives for past restraint, as a multiple of the share."},
		{"weight_user", "0.250000", weight(&s.UserWeight), "The part of the functional tickets that goes by the shares of users."},
		{"weight_project", "0.250000", weight(&s.ProjectWeight), "The part of the functional tickets that goes by the shares of projects."},
		{"weight_department", "0.250000", weight(&s.DepartmentWeight), "The part of the functional tickets that goes by the shares of departments."},
		{"weight_job", "0.250000", weight(&s.JobWeight), "The part of the functional tickets that goes by the shares of jobs."},
		{"weight_tickets_functional", "0", shares(&s.FunctionalTickets), "The tickets of the functional policy."},
		{"weight_tickets_share", "0", shares(&s.ShareTreeTickets), "The tickets of the share tree."},
		{"share_override_tickets", "TRUE", boolean(&s.DivideOverride), "Whether jobs divide their override tickets."},
		{"share_functional_shares", "TRUE", boolean(&s.DivideFunctional), "Whether jobs divide their functional shares."},
		{"max_functional_jobs_to_schedule", "200", amount, "How many jobs get functional tickets."},
		{"report_pjob_tickets", "TRUE", boolean(new(bool)).ignored(), "Whether waiting jobs show their tickets."},
		{"max_pending_tasks_per_job", "50", amount, "How many tasks of an array get tickets."},
		{"halflife_decay_list", "none", text, "The halftime of each kind of usage."},
		{"policy_hierarchy", "OFS", text, "The order of the ticket policies."},
		{"weight_ticket", "0.010000", weight(&s.TicketWeight), "The weight of tickets in a job's priority."},
		{"weight_waiting_time", "0.000000", weight(&s.WaitingWeight), "The urgency that a job gains in each second of waiting."},
		{"weight_deadline", "3600000.000000", weight(&s.DeadlineWeight), "The urgency of a job one second before its deadline."},
		{"weight_urgency", "0.100000", weight(&s.UrgencyWeight), "The weight of urgency in a job's priority."},
		{"weight_priority", "1.000000", weight(&s.PriorityWeight), "The weight of qsub -p in a job's priority."},
		{"max_reservation", "0", amount, "The first job that is blocked is always reserved for."},
		{"default_duration", "INFINITY", scalar(&s.DefaultDuration, parseSpan), "The run time that is assumed of jobs with no limit."},
	}
}

func parseHours(text string) (time.Duration, error) {
	var hours int
	err := integer(&hours, 0, math.MaxInt64/int64(time.Hour)).set(nil, text)
	return time.Duration(hours) * time.Hour, err
}

func (s *Scheduler) setUsageWeights(c *compiler, text string) error {
	weights := map[string]*float64{"cpu": &s.CPUWeight, "mem": &s.MemoryWeight, "io": &s.IOWeight}
	for _, item := range Items(text) {
		name, value, _ := strings.Cut(item, "=")
		if weights[name] == nil {
			return fmt.Errorf("%q is not cpu, mem or io", name)
		}
		if err := weight(weights[name]).set(c, value); err != nil {
			return err
		}
	}
	return nil
}
