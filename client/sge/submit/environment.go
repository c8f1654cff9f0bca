package submit

import (
	"fmt"
	"os"
	"slices"

	"gridiron/client/sge/options"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

func fact(name string, fact pb.Fact) *pb.Binding { return &pb.Binding{Name: name, Fact: fact} }

func factOr(name string, fact pb.Fact, otherwise string) *pb.Binding {
	return &pb.Binding{Name: name, Fact: fact, Otherwise: []byte(otherwise)}
}

func literal(name, value string) *pb.Binding { return factOr(name, pb.Fact_FACT_UNSPECIFIED, value) }

// original keeps one of the submitter's variables as SGE_O_NAME. One that is
// not set is removed, or -V would bring in that of an enclosing job.
func original(name string) *pb.Binding {
	if value, set := os.LookupEnv(name); set {
		return literal("SGE_O_"+name, value)
	}
	return &pb.Binding{Name: "SGE_O_" + name}
}

// environment names all that a Grid Engine job expects to find. What qalter
// can change is a fact, which the executing host fills in.
func environment(spec *pb.JobSpec, exported []*pb.Variable) *pb.Environment {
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
		Defaults: []*pb.Binding{fact(options.HostFileVariable, pb.Fact_FACT_SLOTS_FILE), literal("TERM", "")},
		Exported: exported,
		Identity: []*pb.Binding{
			fact("ARC", pb.Fact_FACT_ARCH),
			literal("ENVIRONMENT", "BATCH"),
			fact("HOSTNAME", pb.Fact_FACT_HOST),
			fact("JOB_ID", pb.Fact_FACT_JOB),
			fact("JOB_NAME", pb.Fact_FACT_JOB_NAME),
			fact("JOB_SCRIPT", pb.Fact_FACT_SCRIPT),
			fact("NHOSTS", pb.Fact_FACT_HOST_COUNT),
			fact("NQUEUES", pb.Fact_FACT_QUEUE_COUNT),
			fact("NSLOTS", pb.Fact_FACT_SLOTS),
			fact("PE", pb.Fact_FACT_PARALLEL_ENVIRONMENT),
			fact("PE_HOSTFILE", pb.Fact_FACT_HOST_FILE),
			fact("QUEUE", pb.Fact_FACT_QUEUE),
			fact("REQNAME", pb.Fact_FACT_JOB_NAME),
			fact("REQUEST", pb.Fact_FACT_JOB_NAME),
			fact("RESTARTED", pb.Fact_FACT_RESTARTED),
			fact("SGE_ACCOUNT", pb.Fact_FACT_ACCOUNT),
			fact("SGE_ARCH", pb.Fact_FACT_ARCH),
			fact("SGE_BINARY_PATH", pb.Fact_FACT_BINARY_PATH),
			fact("SGE_BINDING", pb.Fact_FACT_PROCESSORS),
			literal("SGE_CELL", "default"),
			fact("SGE_CKPT_DIR", pb.Fact_FACT_CHECKPOINT_DIRECTORY),
			fact("SGE_CKPT_ENV", pb.Fact_FACT_CHECKPOINT_ENVIRONMENT),
			fact("SGE_CWD_PATH", pb.Fact_FACT_DIRECTORY),
			fact("SGE_JOB_SPOOL_DIR", pb.Fact_FACT_SPOOL),
			original("HOME"), original("LOGNAME"), original("MAIL"), original("PATH"), original("SHELL"), original("TERM"), original("TZ"),
			literal("SGE_O_HOST", host),
			literal("SGE_O_WORKDIR", string(spec.Origin)),
			fact("SGE_ROOT", pb.Fact_FACT_ROOT),
			fact("SGE_STDERR_PATH", pb.Fact_FACT_ERROR),
			factOr("SGE_STDIN_PATH", pb.Fact_FACT_INPUT, os.DevNull),
			fact("SGE_STDOUT_PATH", pb.Fact_FACT_OUTPUT),
			literal("SGE_TASK_FIRST", first),
			factOr("SGE_TASK_ID", pb.Fact_FACT_TASK, undefined),
			literal("SGE_TASK_LAST", last),
			literal("SGE_TASK_STEPSIZE", step),
			fact("TMP", pb.Fact_FACT_SCRATCH),
		},
		Placeholders: []*pb.Binding{
			fact("HOME", pb.Fact_FACT_HOME),
			fact("HOSTNAME", pb.Fact_FACT_HOST),
			fact("JOB_ID", pb.Fact_FACT_JOB),
			fact("JOB_NAME", pb.Fact_FACT_JOB_NAME),
			factOr("TASK_ID", pb.Fact_FACT_TASK, "0"),
			fact("USER", pb.Fact_FACT_USER),
		},
	}
}

// withTerminalType exports TERM, unless the user has.
func withTerminalType(exported []*pb.Variable) []*pb.Variable {
	kind := os.Getenv("TERM")
	if kind == "" || slices.ContainsFunc(exported, func(v *pb.Variable) bool { return string(v.Name) == "TERM" }) {
		return exported
	}
	return append(exported, &pb.Variable{Name: []byte("TERM"), Value: []byte(kind)})
}

// checkWords refuses now what the kernel would refuse when the job starts.
func checkWords(command *pb.Command, exported []*pb.Variable) error {
	tooLong := func(what string) error {
		return fmt.Errorf("%s is longer than the limit of %d bytes", what, wire.MaxWord)
	}
	line := len(command.Path)
	for i, argument := range command.Arguments {
		if len(argument) > wire.MaxWord {
			return tooLong(fmt.Sprint("argument ", i+1))
		}
		line += len(" ") + len(argument)
	}
	if command.Kind == pb.Command_KIND_SHELL_LINE && line > wire.MaxWord {
		return tooLong("the command line, which a shell takes as one argument,")
	}
	for _, variable := range exported {
		if len(variable.Name)+len("=")+len(variable.Value) > wire.MaxWord {
			return tooLong(fmt.Sprintf("the variable %.60s", variable.Name))
		}
	}
	return nil
}
