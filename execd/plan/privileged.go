package plan

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"gridiron/proto/pb"
)

// This file decides what a hook under another account than the owner's learns of the job. The owner
// chooses none of its variables' names, and no value that says where it finds programs or libraries.

// hookFacts come from the server and this host, whatever the job's own variables of these names say.
var hookFacts = []*pb.Binding{
	{Name: "USER", Fact: pb.Fact_FACT_USER},
	{Name: "LOGNAME", Fact: pb.Fact_FACT_USER},
	{Name: "SGE_O_LOGNAME", Fact: pb.Fact_FACT_USER},
	{Name: "SGE_O_HOME", Fact: pb.Fact_FACT_HOME},
	{Name: "SGE_O_HOST", Fact: pb.Fact_FACT_SUBMIT_HOST},
	{Name: "JOB_ID", Fact: pb.Fact_FACT_JOB},
	{Name: "SGE_TASK_ID", Fact: pb.Fact_FACT_TASK, Otherwise: []byte("undefined")},
	{Name: "RESTARTED", Fact: pb.Fact_FACT_RESTARTED},
	{Name: "ENVIRONMENT", Otherwise: []byte("BATCH")},
	{Name: "QUEUE", Fact: pb.Fact_FACT_QUEUE},
	{Name: "NSLOTS", Fact: pb.Fact_FACT_SLOTS},
	{Name: "NHOSTS", Fact: pb.Fact_FACT_HOST_COUNT},
	{Name: "NQUEUES", Fact: pb.Fact_FACT_QUEUE_COUNT},
	{Name: "PE", Fact: pb.Fact_FACT_PARALLEL_ENVIRONMENT},
	{Name: "PE_HOSTFILE", Fact: pb.Fact_FACT_HOST_FILE},
	{Name: "TMPDIR", Fact: pb.Fact_FACT_SCRATCH},
	{Name: "TMP", Fact: pb.Fact_FACT_SCRATCH},
	{Name: "SGE_JOB_SPOOL_DIR", Fact: pb.Fact_FACT_SPOOL},
	{Name: "SGE_BINDING", Fact: pb.Fact_FACT_PROCESSORS},
	{Name: "SGE_ARCH", Fact: pb.Fact_FACT_ARCH},
	{Name: "SGE_BINARY_PATH", Fact: pb.Fact_FACT_BINARY_PATH},
	{Name: "SGE_CKPT_ENV", Fact: pb.Fact_FACT_CHECKPOINT_ENVIRONMENT},
	{Name: "SGE_CKPT_DIR", Fact: pb.Fact_FACT_CHECKPOINT_DIRECTORY},
}

// chosenFacts have values that the owner chose, and so are made plain.
var chosenFacts = []*pb.Binding{
	{Name: "JOB_NAME", Fact: pb.Fact_FACT_JOB_NAME},
	{Name: "REQUEST", Fact: pb.Fact_FACT_JOB_NAME},
	{Name: "REQNAME", Fact: pb.Fact_FACT_JOB_NAME},
	{Name: "JOB_SCRIPT", Fact: pb.Fact_FACT_SCRIPT},
	{Name: "SGE_ACCOUNT", Fact: pb.Fact_FACT_ACCOUNT},
	{Name: "SGE_CWD_PATH", Fact: pb.Fact_FACT_DIRECTORY},
	{Name: "SGE_STDIN_PATH", Fact: pb.Fact_FACT_INPUT},
	{Name: "SGE_STDOUT_PATH", Fact: pb.Fact_FACT_OUTPUT},
	{Name: "SGE_STDERR_PATH", Fact: pb.Fact_FACT_ERROR},
}

// copiedVariables are those of the job's own that pass, made plain. The site can name more.
var copiedVariables = []string{originVariable, "SGE_CLUSTER_NAME", "SGE_TASK_FIRST", "SGE_TASK_LAST", "SGE_TASK_STEPSIZE"}

// These variables steer the loader, a shell or an interpreter. Even a value that root has handed to the job
// may name a folder of the owner's, as when a prolog puts something before the job's LD_LIBRARY_PATH.
var (
	steeringNames = strings.Fields(`PATH HOME SHELL ENV IFS CDPATH FPATH ZDOTDIR PS4 SHELLOPTS PWD CLASSPATH GCONV_PATH LOCPATH NLSPATH
		MODULEPATH MODULESHOME NODE_OPTIONS NODE_PATH JAVA_HOME JAVA_TOOL_OPTIONS _JAVA_OPTIONS SGE_ROOT SGE_CELL`)
	steeringPrefixes = strings.Fields("LD_ GLIBC_ BASH PYTHON PERL RUBY TCL LUA_ R_ LMOD_ XDG_ GIT_ OPENSSL_ KRB5 GRIDIRON_")
)

func steers(name string) bool {
	return slices.Contains(steeringNames, name) || slices.ContainsFunc(steeringPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// plain puts _ for whatever a shell would act on if a hook passed the value to eval or su -c.
// It also cuts the value to the length of a path, since one that is too long would keep the hook from starting.
func plain(value string) string {
	const longest = 4096
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || strings.ContainsRune("$`;&|<>(){}*?!'\"\\", r) {
			return '_'
		}
		return r
	}, value[:min(len(value), longest)])
}

// forOtherAccount gives the variables of a hook that runs under an account of its own. owners are the job's.
func (e *environment) forOtherAccount(known facts, account *pb.Account, owners variables) variables {
	p, v := e.part, cleanVariables(e.part.Node, account)
	for _, name := range slices.Concat(copiedVariables, p.HookVariables) {
		if value, has := owners[name]; has && !steers(name) {
			v[name] = plain(value)
		}
	}
	v.bind(hookFacts, known)
	v.bind(chosenFacts, func(fact pb.Fact) string { return plain(known(fact)) })
	if p.Spec.HooksGetArguments {
		v["PBS_JOBID"], v["PBS_NODEFILE"] = fullID(p), known(pb.Fact_FACT_MACHINE_FILE)
	}
	e.setGranted(v, account)
	trusted := e.handed.trustedBy(account)
	maps.DeleteFunc(trusted, func(name, _ string) bool { return steers(name) })
	for name, value := range trusted {
		v[name] = plain(value)
	}
	e.insistOnDevices(v, account)
	return v
}
