package submission

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"gridiron/policy/options"
	"gridiron/proto/pb"
)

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
		SGE_CKPT_* SGE_CWD_PATH SGE_JOB_SPOOL_DIR SGE_O_* SGE_STD*_PATH SGE_TASK_*`,
	},
	{
		func() string {
			folder, _ := path.Split(os.Getenv("PBS_NODEFILE"))
			return strings.TrimSuffix(folder, "/")
		},
		`NCPUS PBS_ARRAY* PBS_ENVIRONMENT PBS_*FILE PBS_JOB* PBS_MOMPORT PBS_*NUM PBS_NP PBS_NUM_* PBS_O_* PBS_QUEUE PBS_VERSION PBS_WALLTIME
		OMPI_MCA_orte_set_default_slots`,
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
