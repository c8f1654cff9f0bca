package config

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// Server has the rules for jobs that hold in the whole cluster, whether qconf or qmgr sets them. A maximum of 0 is no limit.
type Server struct {
	// Dialect is for the commands; no daemon reads it.
	Dialect      string
	Scheduling   bool
	DefaultQueue string
	// PrivateJobs shows a user's jobs and accounting only to them and to operators.
	PrivateJobs          bool
	MailFrom, MailDomain string
	// Hosts may submit jobs, besides the head and the nodes. Roots, unless it is empty, has the root users who may.
	Hosts, Roots AccessList
	// NodePack fills one host before the next with the jobs that ask for nodes.
	NodePack bool
	// ExclusiveHosts gives every job its hosts to itself.
	ExclusiveHosts bool
	// ExtraResources are names that a job may give a value, for the site's own scripts to read.
	ExtraResources []string
	// LogsAllJobs puts every job into the daily log, and not only those with single_queue. Its files are kept for KeepDays.
	LogsAllJobs bool
	KeepDays    int
	Endings

	// A job must pass both of each pair of twins below. Twins differ in what they count, or in how they refuse.
	Bounds
	// Access (user_lists) is the twin of Bounds.Users (acl_users).
	Access Access
	// MaxJobs and MaxUserJobs (max_jobs, max_u_jobs) count an array once, where Bounds.MaxTasks counts each task.
	MaxJobs, MaxUserJobs int
	// UserRunLimit (maxujobs) is the twin of max_user_run, which is among Bounds.Caps.
	UserRunLimit int
	// MaxArrayTasks (max_aj_tasks) and MaxArraySize (max_job_array_size) bound the size of an array.
	MaxArrayTasks, MaxArraySize int
	// MaxArrayRunning (max_aj_instances) caps the running tasks of every array. MaxSlotLimit (max_slot_limit)
	// is a new array's own cap if it has none, and refuses one that asks for more.
	MaxArrayRunning, MaxSlotLimit int
}

// Endings are the rules for what becomes of a run. A status or a time of 0 is none.
type Endings struct {
	// RequeueStatus is the exit status that has a job run again, and CanceledStatus the one that deleted jobs show.
	RequeueStatus  int
	CanceledStatus uint32
	// ForceCancelSeconds is how long a deletion waits for the job's hosts.
	ForceCancelSeconds int
	// NoPrologueRetry ends a job whose node's prologue has failed, whatever its status.
	NoPrologueRetry bool
	// DownOnError closes a node whose health check fails.
	DownOnError bool
}

// Bounds are the rules that a queue and the whole cluster can both have. A maximum of 0 is no limit.
// Where a queue sets no ResourcesMax, KeepCompleted or KillDelay, it has the cluster's.
type Bounds struct {
	Users AccessList
	// EitherList lets a job into a queue that passes only one of acl_users and acl_groups.
	// AnyGroup lets any of a user's groups pass acl_groups, not only the job's.
	EitherList, AnyGroup                         bool
	ResourcesMin, ResourcesMax, ResourcesDefault reslist.List
	// MaxTasks and MaxUserTasks count the tasks that wait or run.
	MaxTasks, MaxUserTasks int
	// Caps bound what runs.
	Caps []Cap
	// SharesHosts lets the nodes that a job asks for lie on fewer hosts.
	SharesHosts bool
	// KeepCompleted is how long a job is listed after its end, and KillDelay the time from SIGTERM to SIGKILL.
	KeepCompleted, KillDelay *time.Duration
}

// attributes gives a function that picks, by name, from the attributes which queues and the server share.
func (b *Bounds) attributes(killDelay, keepCompleted string) func(names ...string) []Attribute {
	table := []Attribute{
		{"max_queuable", "0", count(&b.MaxTasks), "How many jobs may wait or run."},
		{"max_user_queuable", "0", count(&b.MaxUserTasks), "How many jobs of one user may wait or run."},
		{"max_running", "0", b.runCap("max_running", Everybody), "How many jobs may run."},
		{"max_user_run", "0", b.runCap("max_user_run", OfUser), "How many jobs of one user may run."},
		{"max_group_run", "0", b.runCap("max_group_run", OfGroup), "How many jobs of one group may run."},
		{"acl_logic_or", "False", torqueBool(&b.EitherList), "Whether it is enough for a job to pass one of a queue's acl_users and acl_groups."},
		{"acl_group_sloppy", "False", torqueBool(&b.AnyGroup), "Whether any of the user's groups may match acl_groups, and not only the job's."},
		{"acl_user_enable", "False", torqueBool(&b.Users.Enforced), "Whether acl_users is enforced."},
		{"acl_users", None, names(&b.Users.Entries), "The users whose jobs are accepted."},
		{"resources_max", None, resourceBounds(&b.ResourcesMax), "The most that a job may ask for."},
		{"resources_min", None, resourceBounds(&b.ResourcesMin), "The least that a job may ask for."},
		{"resources_default", None, resourceList(&b.ResourcesDefault), "What a job gets of the resources that it does not ask for."},
		{"resources_available", None, pairs(",").eachItem(b.makeAvailable), "The most ncpus, procct or mem that all running jobs may hold. With nodect, a job's nodes may share hosts."},
		{"kill_delay", killDelay, optionalSeconds(&b.KillDelay), "The seconds from SIGTERM to SIGKILL."},
		{"keep_completed", keepCompleted, optionalSeconds(&b.KeepCompleted), "The seconds for which an ended job is listed."},
	}
	return func(names ...string) (picked []Attribute) {
		for _, name := range names {
			attribute, _ := Lookup(table, name)
			picked = append(picked, *attribute)
		}
		return picked
	}
}

// resourceList takes RESOURCE=VALUE items, where each RESOURCE is a keyword of package reslist.
func resourceList(into *reslist.List) Syntax {
	return pairs(",").resetting(func() { *into = nil }).eachItem(func(c *compiler, item string) error {
		name, value, _ := strings.Cut(item, "=")
		known := reslist.Lookup(name)
		if known == nil {
			return fmt.Errorf("unknown resource %q", name)
		}
		entry, err := reslist.Translate(name, value)
		if err != nil {
			return err
		}
		*into = into.Set(entry)
		if known.Help == "" {
			c.warn("%s: the resource %s has no effect in Gridiron", c.owner, name)
		}
		return nil
	})
}

// resourceBounds is resourceList for amounts only.
func resourceBounds(into *reslist.List) Syntax {
	return resourceList(into).then(func(*compiler, string) error {
		for _, entry := range *into {
			if name := entry.Spelling.Name; reslist.Lookup(name).Form > reslist.NodeList {
				return unsupportedf("a bound on %s, which is not an amount", name)
			}
		}
		return nil
	})
}

// The qmgr attributes that other packages name.
const (
	QueueType    = "queue_type"
	Enabled      = "enabled"
	Started      = "started"
	Destinations = "route_destinations"
	DefaultQueue = "default_queue"
	Dialect      = "dialect"
	Offline      = "offline"
	Properties   = "properties"
	Note         = "note"
	// Processors is also the value of a queue's slots that stands for its host's processors.
	Processors = "np"
)

// serverAttributes are in the order in which Torque prints them.
func serverAttributes(s *Server) []Attribute {
	dialects, shared := []string{"sge", "univa", "torque"}, s.attributes("2", "300")
	return slices.Concat([]Attribute{
		{"scheduling", "True", torqueBool(&s.Scheduling), "Whether the scheduler starts jobs."},
	}, shared("max_running", "max_user_run", "max_group_run"), []Attribute{
		{"acl_host_enable", "False", torqueBool(&s.Hosts.Enforced), "Whether acl_hosts is enforced."},
		{"acl_hosts", None, names(&s.Hosts.Entries), "The hosts from which jobs are accepted, besides the head and the nodes."},
	}, shared("acl_user_enable", "acl_users"), []Attribute{
		{"acl_roots", None, names(&s.Roots.Entries).then(s.Roots.enforceIfSet), "If set, root@HOST: the only hosts from which root's own jobs are accepted."},
		// managers, operators and submit_hosts keep only the spelling. Objects of their own kinds grant the rights.
		{"managers", None, names(nil), "USER@HOST: who may change anything, from an admin host."},
		{"operators", None, names(nil), "USER@HOST: who may control jobs, and open and close queues and nodes, from an admin host."},
		{DefaultQueue, allQueue.Name, word(&s.DefaultQueue), "The queue of jobs that name none."},
	}, ignoredNumbers("log_events", "511"), []Attribute{
		{"mail_from", None, word(&s.MailFrom), "The sender of mail."},
		{"query_other_jobs", "True", choice(func(i int) { s.PrivateJobs = i == 1 }, "True", "False"), "Whether users see each other's jobs and accounting, in either dialect."},
	}, shared("resources_available", "resources_default", "resources_max"), []Attribute{
		{Name: "resources_cost", Default: None, Syntax: pairs(",").ignored()},
	},
		ignoredNumbers("scheduler_iteration", "600", "node_ping_rate", "300", "node_check_rate", "150", "tcp_timeout", "300"),
		[]Attribute{{"comment", "", freeText(nil), "A remark about the server, which qstat -Bf shows."}},
		ignoredTexts("default_node"), []Attribute{{"node_pack", "True", torqueBool(&s.NodePack), "Whether a job that asks for nodes, or for one host, gets the fullest that will do, or the emptiest. A load_formula goes before this."}}, ignoredTexts("node_suffix"),
		ignoredNumbers("job_stat_rate", "45"), ignoredFlags("poll_jobs", "True"), ignoredNumbers("log_level", "0"),
		[]Attribute{{"down_on_error", "True", torqueBool(&s.DownOnError), "Whether a node whose health check fails is down."}},
		ignoredFlags("job_nanny", "False", "owner_purge", "False", "mom_job_sync", "True"),
		[]Attribute{{"mail_domain", None, word(&s.MailDomain), "The domain to which owners' mail goes, in place of the submit host. With never, no mail is sent."}},
		shared("kill_delay", "acl_logic_or", "acl_group_sloppy", "keep_completed"),
		[]Attribute{{"submit_hosts", None, names(nil), "The hosts that may submit, besides the head and the nodes."}},
		ignoredFlags("allow_node_submit", "True"), refusedFlags("allow_proxy_user", "False"), ignoredFlags("auto_node_np", "False"),
		ignoredNumbers("log_file_max_size", "0", "log_file_roll_depth", "1", "log_keep_days", "0"), ignoredTexts("server_name"),
		[]Attribute{{"extra_resc", None, names(&s.ExtraResources), "More names that jobs may give a value with -l. These are kept and shown."}},
		[]Attribute{{"accounting_keep_days", "0", count(&s.KeepDays), "For how many days the files of the daily accounting log are kept. With 0, for ever."}},
		ignoredTexts("lock_file", "mail_subject_fmt", "mail_body_fmt", "job_suffix_alias", "checkpoint_dir"),
		ignoredNumbers("lock_file_update_time", "3", "lock_file_check_time", "9", "credential_lifetime", "0", "np_default", "0",
			"job_start_timeout", "0"),
		[]Attribute{{"job_force_cancel_time", "0", count(&s.ForceCancelSeconds), "The seconds after which a deleted job is given up, though its nodes have not reported its end."}},
		ignoredFlags("job_must_report", "False", "display_job_server_suffix", "True", "no_mail_force", "False"),
		[]Attribute{
			{"max_job_array_size", "0", count(&s.MaxArraySize), "How many members an array may have."},
			{"max_slot_limit", "0", count(&s.MaxSlotLimit), "How many members of an array may run at once."},
		},
		ignoredNumbers("clone_batch_size", "256", "clone_batch_delay", "1"), declare(names(nil).ignored(), "authorized_users", None),
		ignoredFlags("record_job_info", "False", "record_job_script", "False"),
		ignoredNumbers("job_log_file_max_size", "0", "job_log_file_roll_depth", "1", "job_log_keep_days", "0",
			"min_threads", "0", "max_threads", "0", "thread_idle_seconds", "300"),
		ignoredFlags("moab_array_compatible", "True", "interactive_jobs_can_roam", "False"), refusedFlags("cray_enabled", "False"),
		shared("max_queuable", "max_user_queuable"),
		[]Attribute{{"automatic_requeue_exit_code", "0", integer(&s.RequeueStatus, math.MinInt32, math.MaxInt32), "The exit status, other than 0, that puts a job back in the queue."}},
		ignoredNumbers("nppcu", "1", "job_sync_timeout", "60", "job_full_report_time", "300",
			"timeout_for_job_delete", "120", "timeout_for_job_requeue", "120"),
		[]Attribute{{"exit_code_canceled_job", "0", integer(&s.CanceledStatus, 0, math.MaxInt32), "The exit_status, other than 0, of a job that somebody has deleted."}},
		ignoredNumbers("email_batch_seconds", "0", "tcp_incoming_timeout", "600", "idle_slot_limit", "300"),
		ignoredFlags("note_append_on_error", "True", "pass_cpuclock", "True", "copy_on_rerun", "False"),
		[]Attribute{{"job_exclusive_on_use", "False", torqueBool(&s.ExclusiveHosts), "Whether every job has its nodes to itself."}},
		[]Attribute{{"disable_automatic_requeue", "False", torqueBool(&s.NoPrologueRetry), "Whether a job ends, and is not tried again, when a node's prologue fails."}},
		ignoredFlags("disable_server_id_check", "False", "dont_write_nodes_file", "False", "use_jobs_subdirs", "False",
			"legacy_vmem", "False", "cgroup_per_task", "False", "ghost_array_recovery", "True", "user_kill_delay", "False"),
		declare(names(nil).ignored(), "acl_users_hosts", None, "acl_groups_hosts", None, "node_submit_exceptions", None),
		ignoredTexts("default_gpu_mode", "sendmail_path"),
		[]Attribute{{Dialect, dialects[0], choice(func(i int) { s.Dialect, s.LogsAllJobs = dialects[i], dialects[i] == "torque" }, dialects...), "Whose options and output qsub, qstat and the other shared commands use: sge or torque. With univa, which is otherwise sge, qstat and qacct print Univa's layout."}})
}

// OperatorMayChange reports whether an operator, and not only a manager, may change an attribute.
func OperatorMayChange(kind pb.Kind, attribute string) bool {
	return slices.Contains(map[pb.Kind][]string{
		pb.Kind_KIND_ADMISSION: {"enabled", "started"}, pb.Kind_KIND_NODE: {"offline", "note"}, pb.Kind_KIND_SERVER: {"scheduling"},
	}[kind], attribute)
}
