package config

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"gridiron/policy/pathalias"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Settings are the global configuration (qconf -sconf), or that of one host.
type Settings struct {
	// Mailer is called as mail(1) is; empty means sendmail.
	Mailer         string
	Prolog, Epilog Hook
	LoginShells    []string
	MinUID, MinGID uint32
	RequireProject bool
	// RequireUser accepts only the jobs of users who have a User object. AutoUser makes the object at their first job.
	RequireUser, AutoUser bool
	LoadSensors           []string
	LoadReportTime        time.Duration
	// Verifier is the program that passes, changes or refuses each new job.
	// VerifierAllowedMods lists the options that may be altered afterwards.
	Verifier            Hook
	VerifierAllowedMods []string
	// A silent host is unreachable after MaxUnheard. Its runs are lost after RescheduleUnknown, unless that is 0.
	MaxUnheard, RescheduleUnknown time.Duration
	// After LostJobTimeout, unless that is 0, a silent host's runs are reported. With RescheduleLost they are given up.
	LostJobTimeout time.Duration
	RescheduleLost bool
	// Listings show FinishedJobs ended jobs, unless FinishedJobsMax or FinishedJobsAge bounds them instead.
	FinishedJobs, FinishedJobsMax int
	FinishedJobsAge               time.Duration
	// MaxReservations is 0 for any number.
	MaxReservations int
	// Administrators are mailed about failures. MailTag comes before the subject of all mail.
	Administrators []string
	MailTag        string
	ServerParams

	// Xterm is the program that qsh runs.
	Xterm string
	// DefaultClass is the job class of jobs that name none. With RequireClass, each job must end up with one.
	DefaultClass string
	RequireClass bool
	Cgroups      Cgroups
	Binding      Binding
	// StartMode holds for the queues that have none.
	StartMode   StartMode
	PathAliases []*pb.PathAlias
	ExecdParams
	PowerSettings
}

// settingsAttributes are those of qconf -sconf. The rules for jobs among them are stored in server, beside their twins from qmgr.
func settingsAttributes(s *Settings, server *Server) []Attribute {
	const none, helpBuiltin = "none", "Sessions and remote launches always go through the daemons."
	text := word(nil).ignored()
	return append([]Attribute{
		{"conf_version", "0", text.perHost().ifGiven(), "The first line of a configuration in Grid Engine's spool, and of the one that its installer writes."},
		{"execd_spool_dir", "/var/lib/gridiron", text.perHost(), "Where exec daemons keep their files; they take --state instead."},
		{"mailer", none, optionalPath(&s.Mailer).perHost(), "A program that is called as mail(1) is. With none, sendmail is used."},
		{"xterm", "/usr/bin/xterm", word(&s.Xterm).perHost(), "The terminal of qsh."},
		{"load_sensor", none, names(&s.LoadSensors).eachItem(checkSensor).perHost(), "Programs that report load values, each [USER@]/PATH."},
		{"prolog", none, hook(&s.Prolog).perHost(), "A command that runs before each job."},
		{"epilog", none, hook(&s.Epilog).perHost(), "A command that runs after each job."},
		{"shell_start_mode", "unix_behavior", enum(&s.StartMode, startModes...).orWarning("shell_start_mode"), "How scripts are started in a queue whose own shell_start_mode is NONE."},
		{"login_shells", "bash,sh,ksh,csh,tcsh", names(&s.LoginShells), "The shells that start as login shells."},
		{PathAliases, none, scalar(&s.PathAliases, parsePathAliases).ifGiven(), "Lines of sge_aliases for all submit hosts, with a comma and a blank between them."},
		{"min_uid", "0", integer(&s.MinUID, 0, math.MaxUint32), "The lowest user id that may submit."},
		{"min_gid", "0", integer(&s.MinGID, 0, math.MaxUint32), "The lowest group id that may submit."},
		{"user_lists", none, userSets(&server.Access.Allowed), helpAllowed},
		{"xuser_lists", none, userSets(&server.Access.Denied), helpDenied},
		{"projects", none, projects(&server.Access.Projects), helpProjects},
		{"xprojects", none, projects(&server.Access.DeniedProjects), helpDeniedProjects},
		{"enforce_project", "false", lowerBoolean(&s.RequireProject), "Whether every job needs a project."},
		{"default_jc", none, word(&s.DefaultClass).then(requireClass).ifGiven(), "The job class of jobs that name none."},
		{"enforce_jc", "false", lowerBoolean(&s.RequireClass).ifGiven(), "Whether every job needs a job class."},
		{"enforce_user", "auto", choice(func(i int) { s.RequireUser, s.AutoUser = i == 0, i == 1 }, "true", "auto", "false"), "With true, only users who have a user object may submit. With auto, a user's first job makes the object."},
		{"load_report_time", "00:00:05", duration(&s.LoadReportTime, time.Second).perHost(), "The time between load reports."},
		{"max_unheard", "00:05:00", duration(&s.MaxUnheard, time.Second), "How long a host may be silent before it is unreachable, and qdel no longer waits for it."},
		{"reschedule_unknown", "00:00:00", scalar(&s.RescheduleUnknown, parseSpan).perHost(), "How long a host may be silent before its jobs are lost; 0 for ever."},
		{"loglevel", "log_warning", text.perHost(), "How much the daemons log."},
		{"administrator_mail", none, names(&s.Administrators), "The addresses that are mailed when a job cannot be started or finished, or is lost."},
		{"mail_tag", none, word(&s.MailTag).ifGiven(), "What the subject of each mail begins with."},
		{"set_token_cmd", none, text.perHost(), "A command that sets a job's AFS token."},
		{"pag_cmd", none, text.perHost(), "A command that makes a job's AFS authentication group."},
		{"token_extend_time", none, text.perHost(), "How long AFS tokens are renewed for."},
		{"shepherd_cmd", none, unsupported().perHost(), "A replacement for the shepherd."},
		{"qmaster_params", none, serverParams(&s.ServerParams), "NAME=VALUE items that change what becomes of jobs, and bound what is stored."},
		{"execd_params", none, execdParams(&s.ExecdParams).perHost(), "How a host starts, limits and warns jobs. The items are listed below."},
		{"reporting_params", "accounting=true reporting=false", pairs(" ").ignored().perHost(), "Accounting is always written, at once."},
		{"finished_jobs", "100", count(&s.FinishedJobs), "How many ended jobs qstat -s z shows."},
		{"finished_jobs_keep_time", "00:00:00", scalar(&s.FinishedJobsAge, parseSpan).ifGiven(), "Unless 0, how long qstat -s z shows an ended job, in place of finished_jobs."},
		{"finished_jobs_max", "0", count(&s.FinishedJobsMax).ifGiven(), "Unless 0, how many ended jobs qstat -s z shows, in place of finished_jobs."},
		{"gid_range", "20000-20100", text.perHost(), "Group ids that mark jobs' processes; cgroups do that instead."},
		{"port_range", none, text.perHost().ifGiven(), "The ports on which qrsh listens; it listens on none."},
		{"qlogin_command", "builtin", text.perHost(), helpBuiltin},
		{"qlogin_daemon", "builtin", text.perHost(), helpBuiltin},
		{"rlogin_command", "builtin", text.perHost(), helpBuiltin},
		{"rlogin_daemon", "builtin", text.perHost(), helpBuiltin},
		{"rsh_command", "builtin", text.perHost(), helpBuiltin},
		{"rsh_daemon", "builtin", text.perHost(), helpBuiltin},
		{"max_aj_instances", "0", count(&server.MaxArrayRunning), "How many tasks of one array may run at once; 0 for any number."},
		{"max_aj_tasks", "10000000", count(&server.MaxArrayTasks), "How many tasks an array may have; 0 for any number."},
		{"max_u_jobs", "0", count(&server.MaxUserJobs), "How many jobs a user may have; with 0, only MAX_USER_JOBS in qmaster_params bounds them."},
		{"max_jobs", "0", count(&server.MaxJobs), "How many jobs the cluster may hold; 0 for any number."},
		{"max_advance_reservations", "0", count(&s.MaxReservations).ifGiven(), "How many advance reservations there may be; 0 for up to 1000. Beyond it, qrsub exits with 25."},
		{"auto_user_oticket", "0", shares(nil), "The override tickets of a user object that enforce_user auto makes."},
		{"auto_user_fshare", "0", shares(nil), "The functional shares of a user object that enforce_user auto makes."},
		{"auto_user_default_project", none, word(nil).referringTo(pb.Kind_KIND_PROJECT), "The default project of a user object that enforce_user auto makes."},
		{"auto_user_delete_time", "86400", scalar(nil, parseSpan), "How long a user object that enforce_user auto makes is kept; 0 for ever."},
		{"delegated_file_staging", "false", text.perHost(), "Whether the prolog stages DRMAA jobs' files."},
		{"reprioritize", "0", text, "Whether running jobs' nice values follow their tickets."},
		{"libjvm_path", none, text.perHost().ifGiven(), "The Java library of the master's JMX thread."},
		{"additional_jvm_args", none, text.perHost().ifGiven(), "The options of the master's JMX thread."},
		{"jsv_url", none, scalar(&s.Verifier, parseVerifier), "A verifier of every submitted job: [script:][USER@]/PATH."},
		{"jsv_allowed_mod", "ac,h,i,e,o,j,M,N,p,w", names(&s.VerifierAllowedMods), "What qalter may change while there is a verifier."},
		{"cgroups_params", none, cgroupsParams(&s.Cgroups).perHost().ifGiven(), "With a cgroup_path, m_mem_free_hard=true makes m_mem_free a limit, of at least min_memory_limit, and forced_numa=true keeps a bound job's memory beside its cores."},
		{"binding_params", none, bindingParams(&s.Binding).ifGiven(), "With implicit=true every job gets a default_unit for each slot. With filter=first_core no job gets a host's first core, and with enabled=false no job is bound."},
		{"jsv_params", none, text.ifGiven(), "Open Cluster Scheduler's options for verifiers."},
		{"gdi_request_limits", none, text.ifGiven(), "Limits on the rate of requests; the server shares its time among users instead."},
		{"topology_file", none, text.perHost().ifGiven(), "A false topology of cores, for tests."},
		{"lost_job_timeout", "00:00:00", scalar(&s.LostJobTimeout, parseSpan).ifGiven(), "How long a host may be silent before the audit log calls its jobs lost; 0 for ever."},
		{"enable_lost_job_reschedule", "false", boolean(&s.RescheduleLost).ifGiven(), "Whether those jobs are then given up. They start again if they are rerunnable, and else wait in the error state."},
		{HostAliases, none, names(nil).eachItem(takeAliases).ifGiven(), "NAME=ALIAS=ALIAS... items: the names that mean one host."},
	}, s.attributes()...)
}

// settings compiles the global configuration, or lays a host's own over it.
func (c *compiler) settings(object *pb.Object) error {
	into := &c.cluster.Settings
	if object.Name != Global {
		into = new(*into)
	}
	if host := c.cluster.Hosts[object.Name]; host != nil {
		host.Settings = into
	}
	return c.read(object, settingsAttributes(into, &c.cluster.Server))
}

func checkSensor(_ *compiler, sensor string) error {
	if _, err := parseProgram(sensor); err != nil {
		return fmt.Errorf(`%q is not [USER@]/PATH: a sensor's path must start with a "/", and it takes no arguments`, sensor)
	}
	return nil
}

// PathAliases is the setting that an import makes of a cell's sge_aliases.
const PathAliases = "path_aliases"

// FormatPathAliases gives a value for PathAliases.
func FormatPathAliases(aliases []*pb.PathAlias) string {
	lines := make([]string, len(aliases))
	for i, alias := range aliases {
		lines[i] = pathalias.Line(alias)
	}
	return strings.Join(lines, ", ")
}

func parsePathAliases(text string) ([]*pb.PathAlias, error) {
	if IsNone(text) {
		return nil, nil
	}
	lines := strings.Split(text, ", ")
	if i := slices.IndexFunc(lines, func(line string) bool { return len(strings.Fields(line)) > 4 }); i >= 0 {
		return nil, fmt.Errorf("%q is more than one alias: put a comma and a blank between them", lines[i])
	}
	return pathalias.Parse(strings.Join(lines, "\n"))
}

func parseVerifier(text string) (Hook, error) {
	return parseProgram(strings.TrimPrefix(text, "script:"))
}

// Storage is an amount of what the server keeps for a user's jobs. In a limit, 0 stands for any amount.
type Storage struct {
	Jobs int64
	// Bytes counts scripts, variables and job descriptions. Oversize counts the bytes by which single items exceed the usual size.
	Bytes, Oversize int64
}

// The names of the bounds in qmaster_params.
const (
	MaxUserJobs     = "MAX_USER_JOBS"
	MaxUserBytes    = "MAX_USER_BYTES"
	MaxUserOversize = "MAX_USER_OVERSIZE"
)

// defaultStorage has room for a million jobs, or for 100,000 with a script and variables of their own, twice over.
// Large items would fill that in seconds, so they meet a lower bound first.
var defaultStorage = Storage{Jobs: 2_000_000, Bytes: 2 << 30, Oversize: 256 << 20}

// Plus adds another amount so many times.
func (s Storage) Plus(other Storage, times int) Storage {
	n := int64(times)
	return Storage{s.Jobs + n*other.Jobs, s.Bytes + n*other.Bytes, s.Oversize + n*other.Oversize}
}

func parseBytes(text string) (int64, error) {
	size, err := resource.Memory.Parse(text)
	if err != nil || size.Number < 0 || size.Number > 1<<60 {
		return 0, fmt.Errorf("%q is not a size such as 4G, or 0 for any", text)
	}
	return int64(math.Ceil(size.Number)), nil
}
