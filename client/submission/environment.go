package submission

import (
	"cmp"
	"os"

	"gridiron/policy/options"
	"gridiron/proto/pb"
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

// HostFileVariable points Open MPI 5, which reads neither dialect's own file, at the granted hosts.
const HostFileVariable = "PRTE_MCA_prte_default_hostfile"

// GridEngineEnvironment names all that a Grid Engine job, or one of the Go library, expects to find.
// What qalter can change is a fact, which the executing host fills in.
func GridEngineEnvironment(spec *pb.JobSpec) *pb.Environment {
	original := func(name string) *pb.Binding { return Original("SGE_O_", name) }
	first, last, step := options.TaskVariables(spec.Tasks)
	host, _ := os.Hostname() // Linux always has one
	return &pb.Environment{
		Defaults: []*pb.Binding{
			Fact(HostFileVariable, pb.Fact_FACT_SLOTS_FILE), Literal("TERM", ""),
			Literal("SGE_CLUSTER_NAME", cmp.Or(os.Getenv("SGE_CLUSTER_NAME"), "gridiron")),
		},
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
		Placeholders: GridEnginePlaceholders(),
	}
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
