package config

import (
	"slices"

	"gridiron/policy/reslist"
)

// These tables are in the order in which Torque prints. What has no effect defaults to Torque's own value, so that only a change draws a warning.

// The attributes that other packages name.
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
)

const (
	helpMost         = "The most that a job may ask for."
	helpDefaults     = "What a job gets that does not ask."
	helpMaxTasks     = "How many jobs may wait or run."
	helpMaxUserTasks = "How many jobs of one user may wait or run."
	helpMaxRuns      = "How many jobs may run."
	helpMaxUserRuns  = "How many jobs of one user may run."
	helpUsersHold    = "Whether acl_users holds."
	helpUsers        = "The users whose jobs are taken."
	helpKeep         = "The seconds for which an ended job is listed."
	helpDelay        = "The seconds from SIGTERM to SIGKILL."
)

func names(into *[]string) Syntax { return list(into).separatedBy(",") }

// alike declares attributes that Gridiron does not act on, as pairs of name and default.
func alike(syntax Syntax, pairs ...string) (table []Attribute) {
	for pair := range slices.Chunk(pairs, 2) {
		table = append(table, Attribute{Name: pair[0], Default: pair[1], Syntax: syntax})
	}
	return table
}

func idleFlags(pairs ...string) []Attribute   { return alike(torqueBool(new(bool)).ignored(), pairs...) }
func idleNumbers(pairs ...string) []Attribute { return alike(count(nil).ignored(), pairs...) }

func idleTexts(names ...string) (table []Attribute) {
	for _, name := range names {
		table = append(table, alike(freeText(nil).ignored(), name, "")...)
	}
	return table
}

func lackedFlags(pairs ...string) []Attribute {
	return alike(Syntax{Support: Refused, Keywords: torqueBool(nil).Keywords}, pairs...)
}

func admissionAttributes(a *ClusterQueue) []Attribute {
	return slices.Concat([]Attribute{
		{QueueType, "Execution", isFirst(&a.Routes, "Route", "Execution"), "Whether it runs jobs, or passes them on."},
		{"Priority", "0", integer(&a.Priority, -1<<20, 1<<20), "The jobs of a queue with a higher one go first."},
		{"max_queuable", "0", count(&a.MaxTasks), helpMaxTasks},
		{"max_user_queuable", "0", count(&a.MaxUserTasks), helpMaxUserTasks},
		{"max_running", "0", count(&a.MaxRuns), helpMaxRuns},
		{"acl_host_enable", "False", torqueBool(&a.Hosts.Enforced), "Whether acl_hosts holds."},
		{"acl_hosts", None, names(&a.Hosts.Entries), "The hosts from which it takes jobs."},
		{"acl_user_enable", "False", torqueBool(&a.Users.Enforced), helpUsersHold},
		{"acl_users", None, names(&a.Users.Entries), helpUsers},
		{"from_route_only", "False", torqueBool(&a.RouteOnly), "Whether it takes only jobs that a routing queue sends."},
		{"resources_max", None, bounds(&a.ResourcesMax), helpMost},
		{"resources_min", None, bounds(&a.ResourcesMin), "The least that a job may ask for."},
		{"resources_default", None, defaults(&a.ResourcesDefault), helpDefaults},
		{"acl_group_enable", "False", torqueBool(&a.Groups.Enforced), "Whether acl_groups holds."},
		{"acl_groups", None, names(&a.Groups.Entries), "The groups whose jobs it takes."},
	}, lackedFlags("acl_logic_or", "False"), []Attribute{
		{"acl_group_sloppy", "False", torqueBool(&a.AnyGroup), "Whether any of the user's groups will do, and not only the job's."},
		{"disallowed_types", None, jobKinds(&a.DisallowedTypes), "The kinds of job that it keeps out: batch, interactive, rerunable, nonrerunable, job_array."},
	},
		alike(unsupported(), "features_required", None, "required_login_property", None),
		idleTexts("checkpoint_dir", "checkpoint_min", "checkpoint_defaults"),
		alike(pairs(",").ignored(), "resources_available", None),
		[]Attribute{
			{"kill_delay", None, optionalSeconds(&a.KillDelay), helpDelay},
			{"max_user_run", "0", count(&a.MaxUserRuns), helpMaxUserRuns},
			{Name: "max_group_run", Default: "0", Syntax: unsupported()},
			{"keep_completed", None, optionalSeconds(&a.KeepCompleted), helpKeep},
			{Destinations, None, names(&a.Destinations), "The queues that it tries, in order."},
		},
		idleFlags("is_transit", "False", "alt_router", "False", "route_held_jobs", "True", "route_waiting_jobs", "True"),
		idleNumbers("route_retry_time", "0", "route_lifetime", "0", "max_report", "0"),
		[]Attribute{
			{Enabled, "False", torqueBool(&a.Enabled), "Whether it accepts jobs."},
			{Started, "False", torqueBool(&a.Started), "Whether it starts or routes them."},
		},
		alike(Syntax{Support: Refused, Separator: ",", Keyed: true}, "req_information_max", None, "req_information_min", None, "req_information_default", None),
		idleFlags("ghost_queue", "False"))
}

func serverAttributes(s *Server) []Attribute {
	dialects := []string{"sge", "torque"}
	return slices.Concat([]Attribute{
		{"scheduling", "True", torqueBool(&s.Scheduling), "Whether any job starts."},
		{"max_running", "0", count(&s.MaxRuns), helpMaxRuns},
		{"max_user_run", "0", count(&s.MaxUserRuns), helpMaxUserRuns},
		{Name: "max_group_run", Default: "0", Syntax: unsupported()},
	}, idleFlags("acl_host_enable", "False"), []Attribute{
		{Name: "acl_hosts", Default: None, Syntax: names(nil).ignored()},
		{"acl_user_enable", "False", torqueBool(&s.Users.Enforced), helpUsersHold},
		{"acl_users", None, names(&s.Users.Entries), helpUsers},
		{Name: "acl_roots", Default: None, Syntax: names(nil).ignored()},
		// These two and submit_hosts keep only the spelling. The objects of those kinds say who is one.
		{"managers", None, names(nil), "USER@HOST: who may change anything, from an admin host."},
		{"operators", None, names(nil), "USER@HOST: who may control jobs, and open and close queues and nodes, from an admin host."},
		{DefaultQueue, allQueue.Name, word(&s.DefaultQueue), "The queue of jobs that name none."},
	}, idleNumbers("log_events", "511"), []Attribute{
		{"mail_from", None, word(&s.MailFrom), "The sender of mail."},
		{"query_other_jobs", "True", choice(func(i int) { s.PrivateJobs = i == 1 }, "True", "False"), "Whether users see each other's jobs and accounting, in either dialect."},
		{Name: "resources_available", Default: None, Syntax: pairs(",").ignored()},
		{"resources_default", None, defaults(&s.ResourcesDefault), helpDefaults},
		{"resources_max", None, bounds(&s.ResourcesMax), helpMost},
		{Name: "resources_cost", Default: None, Syntax: pairs(",").ignored()},
	},
		idleNumbers("scheduler_iteration", "600", "node_ping_rate", "300", "node_check_rate", "150", "tcp_timeout", "300"),
		[]Attribute{{"comment", "", freeText(nil), "A remark, which qstat -Bf shows."}},
		idleTexts("default_node"), idleFlags("node_pack", "True"), idleTexts("node_suffix"),
		idleNumbers("job_stat_rate", "45"), idleFlags("poll_jobs", "True"), idleNumbers("log_level", "0"),
		idleFlags("down_on_error", "True", "job_nanny", "False", "owner_purge", "False", "mom_job_sync", "True"),
		[]Attribute{
			{"mail_domain", None, word(&s.MailDomain), "Where owners get mail, in place of the submit host. With never, none is sent."},
			{"kill_delay", "2", optionalSeconds(&s.KillDelay), helpDelay},
		},
		lackedFlags("acl_logic_or", "False"), idleFlags("acl_group_sloppy", "False"),
		[]Attribute{
			{"keep_completed", "300", optionalSeconds(&s.KeepCompleted), helpKeep},
			{"submit_hosts", None, names(nil), "The hosts that may submit, besides the head and the nodes."},
		},
		idleFlags("allow_node_submit", "True"), lackedFlags("allow_proxy_user", "False"), idleFlags("auto_node_np", "False"),
		idleNumbers("log_file_max_size", "0", "log_file_roll_depth", "1", "log_keep_days", "0"), idleTexts("server_name"),
		alike(names(nil).ignored(), "extra_resc", None), idleNumbers("accounting_keep_days", "0"),
		idleTexts("lock_file", "mail_subject_fmt", "mail_body_fmt", "job_suffix_alias", "checkpoint_dir"),
		idleNumbers("lock_file_update_time", "3", "lock_file_check_time", "9", "credential_lifetime", "0", "np_default", "0",
			"job_start_timeout", "0", "job_force_cancel_time", "0"),
		idleFlags("job_must_report", "False", "display_job_server_suffix", "True", "no_mail_force", "False"),
		[]Attribute{
			{"max_job_array_size", "0", count(&s.MaxArraySize), "How many members an array may have."},
			{"max_slot_limit", "0", count(&s.MaxSlotLimit), "How many members of an array may run at once."},
		},
		idleNumbers("clone_batch_size", "256", "clone_batch_delay", "1"), alike(names(nil).ignored(), "authorized_users", None),
		idleFlags("record_job_info", "False", "record_job_script", "False"),
		idleNumbers("job_log_file_max_size", "0", "job_log_file_roll_depth", "1", "job_log_keep_days", "0",
			"min_threads", "0", "max_threads", "0", "thread_idle_seconds", "300"),
		idleFlags("moab_array_compatible", "True", "interactive_jobs_can_roam", "False"), lackedFlags("cray_enabled", "False"),
		[]Attribute{
			{"max_queuable", "0", count(&s.MaxTasks), helpMaxTasks},
			{"max_user_queuable", "0", count(&s.MaxUserTasks), helpMaxUserTasks},
		},
		idleNumbers("automatic_requeue_exit_code", "0", "nppcu", "1", "job_sync_timeout", "60", "job_full_report_time", "300",
			"timeout_for_job_delete", "120", "timeout_for_job_requeue", "120", "exit_code_canceled_job", "0",
			"email_batch_seconds", "0", "tcp_incoming_timeout", "600", "idle_slot_limit", "300"),
		idleFlags("note_append_on_error", "True", "pass_cpuclock", "True", "copy_on_rerun", "False", "job_exclusive_on_use", "False",
			"disable_automatic_requeue", "False", "disable_server_id_check", "False", "dont_write_nodes_file", "False", "use_jobs_subdirs", "False",
			"legacy_vmem", "False", "cgroup_per_task", "False", "ghost_array_recovery", "True", "user_kill_delay", "False"),
		alike(names(nil).ignored(), "acl_users_hosts", None, "acl_groups_hosts", None, "node_submit_exceptions", None),
		idleTexts("default_gpu_mode", "sendmail_path"),
		[]Attribute{{Dialect, dialects[0], choice(func(i int) { s.Dialect = dialects[i] }, dialects...), "What qsub, qstat and the other shared names speak: sge or torque."}})
}

func nodeAttributes(n *Host) []Attribute {
	return []Attribute{
		{Processors, "1", integer(&n.Processors, 1, reslist.MaxCount), "Its processors."},
		{Properties, None, names(&n.Properties).then(checkProperties), "Words that jobs can ask for."},
		{Name: "ntype", Default: "cluster", Syntax: unsupported()},
		{Offline, "False", torqueBool(&n.Offline), "Whether it is kept from starting jobs."},
		{Note, "", freeText(&n.Note), "A remark, such as why it is offline."},
	}
}
