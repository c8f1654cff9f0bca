// Package environment names the variables and the placeholders of a Grid Engine job.
package environment

import (
	"cmp"
	"fmt"
	"os"

	"gridiron/client/submission"
	"gridiron/proto/pb"
)

func original(name string) *pb.Binding { return submission.Original("SGE_O_", name) }

// For names all that a Grid Engine job expects to find. What qalter
// can change is a fact, which the executing host fills in.
func For(spec *pb.JobSpec, exported []*pb.Variable) *pb.Environment {
	const undefined = "undefined"
	first, last, step := undefined, undefined, undefined
	if tasks := spec.Tasks; len(tasks) > 0 {
		low, high := tasks[0].First, tasks[0].Last
		for _, r := range tasks {
			low, high = min(low, r.First), max(high, r.Last)
		}
		first, last, step = fmt.Sprint(low), fmt.Sprint(high), fmt.Sprint(tasks[0].Step)
	}
	host, _ := os.Hostname() // Linux always has one
	return &pb.Environment{
		Defaults: []*pb.Binding{
			submission.Fact(submission.HostFileVariable, pb.Fact_FACT_SLOTS_FILE), submission.Literal("TERM", ""),
			submission.Literal("SGE_CLUSTER_NAME", cmp.Or(os.Getenv("SGE_CLUSTER_NAME"), "gridiron")),
		},
		Exported: exported,
		Identity: []*pb.Binding{
			submission.Fact("ARC", pb.Fact_FACT_ARCH),
			submission.Literal("ENVIRONMENT", "BATCH"),
			submission.Fact("HOSTNAME", pb.Fact_FACT_HOST),
			submission.Fact("JOB_ID", pb.Fact_FACT_JOB),
			submission.Fact("JOB_NAME", pb.Fact_FACT_JOB_NAME),
			submission.Fact("JOB_SCRIPT", pb.Fact_FACT_SCRIPT),
			submission.Fact("NHOSTS", pb.Fact_FACT_HOST_COUNT),
			submission.Fact("NQUEUES", pb.Fact_FACT_QUEUE_COUNT),
			submission.Fact("NSLOTS", pb.Fact_FACT_SLOTS),
			submission.Fact("PE", pb.Fact_FACT_PARALLEL_ENVIRONMENT),
			submission.Fact("PE_HOSTFILE", pb.Fact_FACT_HOST_FILE),
			submission.Fact("QUEUE", pb.Fact_FACT_QUEUE),
			submission.Fact("REQNAME", pb.Fact_FACT_JOB_NAME),
			submission.Fact("REQUEST", pb.Fact_FACT_JOB_NAME),
			submission.Fact("RESTARTED", pb.Fact_FACT_RESTARTED),
			submission.Fact("SGE_ACCOUNT", pb.Fact_FACT_ACCOUNT),
			submission.Fact("SGE_ARCH", pb.Fact_FACT_ARCH),
			submission.Fact("SGE_BINARY_PATH", pb.Fact_FACT_BINARY_PATH),
			submission.Fact("SGE_BINDING", pb.Fact_FACT_PROCESSORS),
			submission.Literal("SGE_CELL", "default"),
			submission.Fact("SGE_CKPT_DIR", pb.Fact_FACT_CHECKPOINT_DIRECTORY),
			submission.Fact("SGE_CKPT_ENV", pb.Fact_FACT_CHECKPOINT_ENVIRONMENT),
			submission.Fact("SGE_CWD_PATH", pb.Fact_FACT_DIRECTORY),
			submission.Fact("SGE_JOB_SPOOL_DIR", pb.Fact_FACT_SPOOL),
			original("HOME"), original("LOGNAME"), original("MAIL"), original("PATH"), original("SHELL"), original("TERM"), original("TZ"),
			submission.Literal("SGE_O_HOST", host),
			submission.Literal("SGE_O_WORKDIR", string(spec.Origin)),
			submission.Fact("SGE_ROOT", pb.Fact_FACT_ROOT),
			submission.Fact("SGE_STDERR_PATH", pb.Fact_FACT_ERROR),
			submission.FactOr("SGE_STDIN_PATH", pb.Fact_FACT_INPUT, os.DevNull),
			submission.Fact("SGE_STDOUT_PATH", pb.Fact_FACT_OUTPUT),
			submission.Literal("SGE_TASK_FIRST", first),
			submission.FactOr("SGE_TASK_ID", pb.Fact_FACT_TASK, undefined),
			submission.Literal("SGE_TASK_LAST", last),
			submission.Literal("SGE_TASK_STEPSIZE", step),
			submission.Fact("TMP", pb.Fact_FACT_SCRATCH),
		},
		Placeholders: Placeholders(),
	}
}

// Placeholders are the names that a job's paths may use.
func Placeholders() []*pb.Binding {
	return []*pb.Binding{
		submission.Fact("HOME", pb.Fact_FACT_HOME),
		submission.Fact("HOSTNAME", pb.Fact_FACT_HOST),
		submission.Fact("JOB_ID", pb.Fact_FACT_JOB),
		submission.Fact("JOB_NAME", pb.Fact_FACT_JOB_NAME),
		submission.FactOr("TASK_ID", pb.Fact_FACT_TASK, "0"),
		submission.Fact("USER", pb.Fact_FACT_USER),
	}
}
