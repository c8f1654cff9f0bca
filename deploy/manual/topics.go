package manual

// topic is what the tables do not say about a classic command.
type topic struct {
	summary string
	// guides are its pages in docs/.
	guides []string
}

var (
	submitting  = []string{"reference/submitting.md", "reference/torque-submitting.md"}
	watching    = []string{"reference/watching.md", "reference/torque-watching.md"}
	controlling = []string{"reference/controlling.md", "reference/torque-watching.md"}
	reserving   = []string{"users/reservations.md"}
	torqueAdmin = []string{"reference/torque-administering.md"}
)

var topics = map[string]topic{
	"pbsdsh":   {"start a program on the hosts of the current job", []string{"users/mpi.md"}},
	"pbsnodes": {"list nodes, and take them offline or bring them back", torqueAdmin},
	"qacct":    {"report on jobs that have ended", []string{"reference/accounting.md"}},
	"qalter":   {"change jobs", submitting},
	"qconf":    {"show and change the cluster's configuration", []string{"reference/configuration.md", "admin/administering.md"}},
	"qdel":     {"delete jobs", controlling},
	"qdisable": {"keep queues from accepting jobs", torqueAdmin},
	"qenable":  {"let queues accept jobs", torqueAdmin},
	"qhold":    {"keep jobs from starting", controlling},
	"qhost":    {"list hosts, with their load, queues and jobs", watching[:1]},
	"qlogin":   {"get a shell on a node", submitting[:1]},
	"qmgr":     {"show and change queues, nodes and the server", torqueAdmin},
	"qmod":     {"suspend, resume, reschedule or clear jobs and queues", controlling[:1]},
	"qmove":    {"put waiting jobs into another queue", submitting[1:]},
	"qquota":   {"show how much of each quota is in use", watching[:1]},
	"qrdel":    {"delete advance reservations", reserving},
	"qrerun":   {"stop jobs, and have them start again", watching[1:]},
	"qresub":   {"submit copies of jobs", submitting[:1]},
	"qrls":     {"release jobs that are held", controlling},
	"qrsh":     {"run a command on a node, joined to this terminal", []string{"reference/submitting.md", "users/mpi.md"}},
	"qrstat":   {"list advance reservations", reserving},
	"qrsub":    {"reserve slots for a time", reserving},
	"qrun":     {"start jobs now", watching[1:]},
	"qselect":  {"print the queues (Grid Engine) or the jobs (Torque) that match", watching},
	"qsig":     {"send a signal to jobs", watching[1:]},
	"qstart":   {"let the jobs of queues start", torqueAdmin},
	"qstat":    {"list jobs and queues", watching},
	"qstop":    {"keep the jobs of queues from starting", torqueAdmin},
	"qsub":     {"submit a job", append([]string{"users/guide.md"}, submitting...)},
	"tracejob": {"tell the history of jobs", watching[1:]},
}
