package submission

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"gridiron/policy/options"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Fact binds a name to something that the executing host knows. Where the fact does not apply, the variable is removed.
func Fact(name string, fact pb.Fact) *pb.Binding { return &pb.Binding{Name: name, Fact: fact} }

// FactOr has a value even where the fact does not apply.
func FactOr(name string, fact pb.Fact, otherwise string) *pb.Binding {
	return &pb.Binding{Name: name, Fact: fact, Otherwise: []byte(otherwise)}
}

// Literal is the same on every host.
func Literal(name, value string) *pb.Binding { return FactOr(name, pb.Fact_FACT_UNSPECIFIED, value) }

// Original keeps one of the submitter's variables under a prefix. If the variable is not set,
// the prefixed name is removed, or -V would bring in that of an enclosing job.
func Original(prefix, name string) *pb.Binding {
	if value, set := os.LookupEnv(name); set {
		return Literal(prefix+name, value)
	}
	return &pb.Binding{Name: prefix + name}
}

// HostFileVariable is where Open MPI 5 looks for its hosts.
const HostFileVariable = "PRTE_MCA_prte_default_hostfile"

// OpenMPIHosts point Open MPI at a parallel job's hosts. It reads neither dialect's own file unless it was built to.
func OpenMPIHosts() []*pb.Binding {
	return []*pb.Binding{
		Fact("OMPI_MCA_orte_default_hostfile", pb.Fact_FACT_SLOTS_FILE), Fact(HostFileVariable, pb.Fact_FACT_SLOTS_FILE),
		// Without this, a host that -machinefile names once would take a rank for each of its cores.
		Fact("OMPI_MCA_orte_set_default_slots", pb.Fact_FACT_FEWEST_RANKS),
	}
}

// GridEngineEnvironment names all that a Grid Engine job, or one of the Go library, expects to find.
// What qalter can change is a fact, which the executing host fills in.
func GridEngineEnvironment(spec *pb.JobSpec) *pb.Environment {
	original := func(name string) *pb.Binding { return Original("SGE_O_", name) }
	first, last, step := options.TaskVariables(spec.Tasks)
	host, _ := os.Hostname() // Linux always has one
	return &pb.Environment{
		Defaults: append(OpenMPIHosts(), Literal("TERM", ""), Literal("SGE_CLUSTER_NAME", cmp.Or(os.Getenv("SGE_CLUSTER_NAME"), "gridiron"))),
		Identity: []*pb.Binding{
			Fact("ARC", pb.Fact_FACT_ARCH),
			Literal("ENVIRONMENT", "BATCH"),
			Fact("HOSTNAME", pb.Fact_FACT_HOST),
			Fact("JOB_ID", pb.Fact_FACT_JOB),
			Fact("JOB_NAME", pb.Fact_FACT_JOB_NAME),
			Fact("JOB_SCRIPT", pb.Fact_FACT_SCRIPT),
			Fact("NHOSTS", pb.Fact_FACT_HOST_COUNT),
			Fact("NQUEUES", pb.Fact_FACT_QUEUE_COUNT),
			Fact("NSLOTS", pb.Fact_FACT_SLOTS),
			Fact("PE", pb.Fact_FACT_PARALLEL_ENVIRONMENT),
			Fact("PE_HOSTFILE", pb.Fact_FACT_HOST_FILE),
			Fact("QUEUE", pb.Fact_FACT_QUEUE),
			Fact("REQNAME", pb.Fact_FACT_JOB_NAME),
			Fact("REQUEST", pb.Fact_FACT_JOB_NAME),
			Fact("RESTARTED", pb.Fact_FACT_RESTARTED),
			Fact("SGE_ACCOUNT", pb.Fact_FACT_ACCOUNT),
			Fact("SGE_ARCH", pb.Fact_FACT_ARCH),
			Fact("SGE_BINARY_PATH", pb.Fact_FACT_BINARY_PATH),
			Fact("SGE_BINDING", pb.Fact_FACT_PROCESSORS),
			Literal("SGE_CELL", "default"),
			Fact("SGE_CKPT_DIR", pb.Fact_FACT_CHECKPOINT_DIRECTORY),
			Fact("SGE_CKPT_ENV", pb.Fact_FACT_CHECKPOINT_ENVIRONMENT),
			Fact("SGE_CWD_PATH", pb.Fact_FACT_DIRECTORY),
			Fact("SGE_JOB_SPOOL_DIR", pb.Fact_FACT_SPOOL),
			original("HOME"), original("LOGNAME"), original("MAIL"), original("PATH"), original("SHELL"), original("TERM"), original("TZ"),
			Literal("SGE_O_HOST", host),
			Literal("SGE_O_WORKDIR", string(spec.Origin)),
			Fact("SGE_ROOT", pb.Fact_FACT_ROOT),
			Fact("SGE_STDERR_PATH", pb.Fact_FACT_ERROR),
			FactOr("SGE_STDIN_PATH", pb.Fact_FACT_INPUT, os.DevNull),
			Fact("SGE_STDOUT_PATH", pb.Fact_FACT_OUTPUT),
			Literal("SGE_TASK_FIRST", first),
			FactOr("SGE_TASK_ID", pb.Fact_FACT_TASK, "undefined"),
			Literal("SGE_TASK_LAST", last),
			Literal("SGE_TASK_STEPSIZE", step),
			Fact("TMP", pb.Fact_FACT_SCRATCH),
		},
		Placeholders:  GridEnginePlaceholders(),
		LauncherFiles: LauncherFiles(),
		Gid:           new(uint32(os.Getgid())),
	}
}

// LauncherFiles gives the text of the user's parameter files for Open MPI and MVAPICH.
// They are read here, once for each job, since a node might have no right to.
func LauncherFiles() (text []byte) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	for _, name := range []string{".openmpi/mca-params.conf", ".prte/mca-params.conf", ".mvapich2.conf", ".mvapich.conf"} {
		// A launcher, too, does without a file that it cannot read.
		if content, err := os.ReadFile(path.Join(home, name)); err == nil {
			text = fmt.Appendf(text, "%s\n", content)
		}
	}
	return text
}

// GridEnginePlaceholders are the names that a Grid Engine job's paths may use.
func GridEnginePlaceholders() []*pb.Binding {
	return []*pb.Binding{
		Fact("HOME", pb.Fact_FACT_HOME),
		Fact("HOSTNAME", pb.Fact_FACT_HOST),
		Fact("JOB_ID", pb.Fact_FACT_JOB),
		Fact("JOB_NAME", pb.Fact_FACT_JOB_NAME),
		FactOr("TASK_ID", pb.Fact_FACT_TASK, "0"),
		Fact("USER", pb.Fact_FACT_USER),
	}
}

// StandInSSH is where a job's ssh is, below Gridiron's root folder.
const StandInSSH = "/stand-ins/ssh"

// enclosingJob is a kind of job that a command may itself be running in.
type enclosingJob struct {
	// spool gives the job's folder on this host, or "" outside such a job.
	spool func() string
	// identity has patterns for the variables that say which job it is.
	identity string
}

var enclosingJobs = []enclosingJob{
	{
		func() string { return os.Getenv("SGE_JOB_SPOOL_DIR") },
		`ARC JOB_ID JOB_NAME JOB_SCRIPT NHOSTS NQUEUES NSLOTS PE PE_HOSTFILE QUEUE REQNAME REQUEST RESTARTED SGE_ACCOUNT SGE_BINDING
		SGE_CKPT_* SGE_CWD_PATH SGE_JOB_SPOOL_DIR SGE_O_* SGE_STD*_PATH SGE_TASK_* OMPI_MCA_orte_set_default_slots`,
	},
	{
		func() string {
			folder, _ := path.Split(os.Getenv("PBS_NODEFILE"))
			return strings.TrimSuffix(folder, "/")
		},
		`NCPUS PBS_ARRAY* PBS_ENVIRONMENT PBS_*FILE PBS_JOB* PBS_MOMPORT PBS_*NUM PBS_NP PBS_NUM_* PBS_O_* PBS_QUEUE PBS_VERSION PBS_WALLTIME
		MOAB_BATCH MOAB_CLASS MOAB_JOB* MOAB_*COUNT MOAB_SUBMITDIR MOAB_USER OMPI_MCA_orte_set_default_slots`,
	},
}

// inherited gives the variables of this process, without those that describe the job that it runs in:
// they would mislead the new job's script and its mpiexec, the more so in the other dialect.
func inherited() (variables []*pb.Variable) {
	var patterns, folders []string
	for _, job := range enclosingJobs {
		if spool := job.spool(); spool != "" {
			patterns, folders = append(patterns, strings.Fields(job.identity)...), append(folders, spool+"/")
		}
	}
	// A job's chunks set both NCPUS and OMP_NUM_THREADS, as in PBS Pro. If the two differ, the script has set the second, so it stays.
	if threads := os.Getenv("NCPUS"); slices.Contains(patterns, "NCPUS") && threads != "" && threads == os.Getenv("OMP_NUM_THREADS") {
		patterns = append(patterns, "OMP_NUM_THREADS")
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		names := func(pattern string) bool { matched, _ := path.Match(pattern, name); return matched }
		holds := func(folder string) bool { return strings.HasPrefix(value, folder) }
		hostFile := strings.HasSuffix(name, "_default_hostfile") && slices.ContainsFunc(folders, holds)
		if name != "" && !hostFile && !strings.HasSuffix(value, StandInSSH) && !slices.ContainsFunc(patterns, names) {
			variables = append(variables, options.Variable(name, value))
		}
	}
	return variables
}

// withoutNodeDefaults leaves out what a node has set for the job that this process runs in, unless the script has changed it.
func withoutNodeDefaults(variables []*pb.Variable) []*pb.Variable {
	defaults := strings.Fields(os.Getenv(wire.DefaultsVariable))
	return slices.DeleteFunc(variables, func(v *pb.Variable) bool {
		return string(v.Name) == wire.DefaultsVariable || slices.Contains(defaults, string(v.Name)+"="+string(v.Value))
	})
}

// WithTerminalType exports TERM, unless the user has.
func WithTerminalType(exported []*pb.Variable) []*pb.Variable {
	if _, given := options.LookupVariable(exported, "TERM"); given || os.Getenv("TERM") == "" {
		return exported
	}
	return append(exported, options.Variable("TERM", os.Getenv("TERM")))
}

// Assignments reads entries of the form NAME=VALUE. The last of a name counts.
func Assignments(entries []string) ([]*pb.Variable, error) {
	variables := make([]*pb.Variable, len(entries))
	for i, entry := range entries {
		name, value, valued := strings.Cut(entry, "=")
		if !valued || name == "" {
			return nil, fmt.Errorf("%.60q sets no variable: write NAME=VALUE", entry)
		}
		variables[i] = options.Variable(name, value)
	}
	return options.MergeVariables(nil, variables...), nil
}
