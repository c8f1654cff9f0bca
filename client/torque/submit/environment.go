package submit

import (
	"os"
	"slices"
	"strings"

	"gridiron/client/submission"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

var fact, factOr, literal = submission.Fact, submission.FactOr, submission.Literal

func joined(name string, parts ...*pb.Binding) *pb.Binding {
	return &pb.Binding{Name: name, Parts: parts}
}

func original(name string) *pb.Binding { return submission.Original("PBS_O_", name) }

// environment names all that a Torque job expects to find. What qalter can change is a fact, which the executing host fills in.
func environment(spec *pb.JobSpec, workdir string) *pb.Environment {
	number, name, server, task := fact("", pb.Fact_FACT_JOB), fact("", pb.Fact_FACT_JOB_NAME), fact("", pb.Fact_FACT_SERVER), fact("", pb.Fact_FACT_TASK)
	jobID, jobName, arrayID := joined("PBS_JOBID", number, literal("", "."), server), joined("PBS_JOBNAME", name), joined("PBS_ARRAY_ID")
	if len(spec.Tasks) > 0 {
		jobID.Parts = []*pb.Binding{number, literal("", "["), task, literal("", "]."), server}
		jobName.Parts = []*pb.Binding{name, literal("", "-"), task}
		arrayID.Parts = []*pb.Binding{number, literal("", "[]."), server}
	}
	kind, start := "PBS_BATCH", &pb.Binding{Name: "PBS_O_INITDIR", Otherwise: spec.Files.Directory}
	if spec.Session != nil {
		kind = "PBS_INTERACTIVE"
	}
	// Paths may use these names too.
	names := []*pb.Binding{
		jobID, jobName, fact("PBS_ARRAYID", pb.Fact_FACT_TASK), fact("PBS_ARRAY_INDEX", pb.Fact_FACT_TASK),
		fact("HOSTNAME", pb.Fact_FACT_HOST), fact("PBS_QUEUE", pb.Fact_FACT_QUEUE), original("HOME"), literal("PBS_O_WORKDIR", workdir),
		fact("PBS_O_QUEUE", pb.Fact_FACT_FIRST_QUEUE), fact("PBS_O_HOST", pb.Fact_FACT_SUBMIT_HOST), original("LOGNAME"), arrayID,
	}
	threads := []*pb.Binding{fact("NCPUS", pb.Fact_FACT_THREADS), fact("OMP_NUM_THREADS", pb.Fact_FACT_THREADS)}
	e := &pb.Environment{
		Defaults:      slices.Concat(launchers(), threads),
		LauncherFiles: submission.LauncherFiles(),
		Placeholders: append([]*pb.Binding{
			fact("HOME", pb.Fact_FACT_HOME), fact("USER", pb.Fact_FACT_USER), fact("LOGNAME", pb.Fact_FACT_USER), fact("TMPDIR", pb.Fact_FACT_SCRATCH),
		}, names...),
		Identity: append([]*pb.Binding{
			original("PATH"), original("MAIL"), original("SHELL"), original("LANG"), original("TZ"),
			fact("PBS_O_SERVER", pb.Fact_FACT_SERVER),
			start,
			literal("ENVIRONMENT", "BATCH"),
			literal("PBS_ENVIRONMENT", kind),
			factOr("PBS_GPUFILE", pb.Fact_FACT_GPU_FILE, os.DevNull),
			fact("PBS_JOBCOOKIE", pb.Fact_FACT_JOB),
			literal("PBS_MICFILE", os.DevNull),
			literal("PBS_MOMPORT", "15003"),
			fact("PBS_NODEFILE", pb.Fact_FACT_MACHINE_FILE),
			fact("PBS_NODENUM", pb.Fact_FACT_HOST_INDEX),
			fact("PBS_NP", pb.Fact_FACT_ALL_SLOTS),
			fact("PBS_NUM_NODES", pb.Fact_FACT_ALL_HOSTS),
			fact("PBS_NUM_PPN", pb.Fact_FACT_FIRST_HOST_SLOTS),
			literal("PBS_TASKNUM", "1"),
			literal("PBS_VERSION", "TORQUE-6.1.3"),
			fact("PBS_VNODENUM", pb.Fact_FACT_RANK_INDEX),
			fact("PBS_WALLTIME", pb.Fact_FACT_RUN_TIME),
		}, names...),
	}
	// A number that the job has asked for beats one that -V happens to bring along.
	if strings.Contains(reslist.Of(spec).Stated().Value("select"), "ompthreads=") {
		e.Identity = append(e.Identity, threads...)
	}
	return e
}

// launchers point an mpiexec that was built without Torque's library at the granted hosts.
// Such an mpiexec starts its daemons with ssh, for which the job has a stand-in. The stand-in's path is given in full, since the script may set PATH afresh.
func launchers() []*pb.Binding {
	ssh := []*pb.Binding{fact("", pb.Fact_FACT_ROOT), literal("", submission.StandInSSH)}
	return append(submission.OpenMPIHosts(),
		// Left alone, Intel MPI would look for PBS Pro's pbs_tmrsh.
		literal("I_MPI_HYDRA_BOOTSTRAP", "ssh"),
		joined("OMPI_MCA_plm_rsh_agent", ssh...), joined("PRTE_MCA_plm_ssh_agent", ssh...), joined("HYDRA_LAUNCHER_EXEC", ssh...))
}
