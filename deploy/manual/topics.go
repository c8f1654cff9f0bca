package manual

// topic is what a classic command's man page needs besides the table of its options.
type topic struct {
	summary string
	// guides names the pages below docs/ that describe the command.
	guides string
}

var topics = map[string]topic{
	"pbsdsh":   {"start a program on the hosts of the current job", "users/mpi.md"},
	"pbsnodes": {"list nodes, and take them offline or bring them back", "reference/torque-administering.md"},
	"qacct":    {"report on jobs that have ended", "reference/accounting.md"},
	"qalter":   {"change jobs", "reference/submitting.md, reference/torque-submitting.md"},
	"qconf":    {"show and change the cluster's configuration", "reference/configuration.md, admin/administering.md"},
	"qdel":     {"delete jobs", "reference/controlling.md, reference/torque-watching.md"},
	"qdisable": {"keep queues from accepting jobs", "reference/torque-administering.md"},
	"qenable":  {"let queues accept jobs", "reference/torque-administering.md"},
	"qhold":    {"keep jobs from starting", "reference/controlling.md, reference/torque-watching.md"},
	"qhost":    {"list hosts, with their load, queues and jobs", "reference/watching.md"},
	"qlogin":   {"get a shell on a node", "reference/submitting.md"},
	"qmgr":     {"show and change queues, nodes and the server", "reference/torque-administering.md"},
	"qmod":     {"suspend, resume, reschedule or clear jobs and queues", "reference/controlling.md"},
	"qmove":    {"put waiting jobs into another queue", "reference/torque-submitting.md"},
	"qquota":   {"show how much of each quota is in use", "reference/watching.md"},
	"qrdel":    {"delete advance reservations", "users/reservations.md"},
	"qrerun":   {"stop jobs, and have them start again", "reference/torque-watching.md"},
	"qresub":   {"submit copies of jobs", "reference/submitting.md"},
	"qrls":     {"release jobs that are held", "reference/controlling.md, reference/torque-watching.md"},
	"qrsh":     {"run a command on a node, joined to this terminal", "reference/submitting.md, users/mpi.md"},
	"qrstat":   {"list advance reservations", "users/reservations.md"},
	"qrsub":    {"reserve slots for a time", "users/reservations.md"},
	"qrun":     {"start jobs now", "reference/torque-watching.md"},
	"qselect":  {"print the queues (Grid Engine) or the jobs (Torque) that match", "reference/watching.md, reference/torque-watching.md"},
	"qsig":     {"send a signal to jobs", "reference/torque-watching.md"},
	"qstart":   {"let the jobs of queues start", "reference/torque-administering.md"},
	"qstat":    {"list jobs and queues", "reference/watching.md, reference/torque-watching.md"},
	"qstop":    {"keep the jobs of queues from starting", "reference/torque-administering.md"},
	"qsub":     {"submit a job", "users/guide.md, users/torque-guide.md, reference/submitting.md, reference/torque-submitting.md"},
	"tracejob": {"tell the history of jobs", "reference/torque-watching.md"},
}
