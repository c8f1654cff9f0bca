package plan

import (
	"cmp"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"

	"gridiron/execd/spool"
	"gridiron/proto/pb"
)

// Arch is this kind of host, as Grid Engine spells it.
const Arch = "lx-" + runtime.GOARCH

const (
	standardPath = "/usr/local/bin:/usr/bin:/bin"
	// socketVariable is hostfs.SocketVariable, which the shepherd is spared importing.
	socketVariable = "GRIDIRON_SOCKET"
)

// facts gives what this host knows of the run, or "" for what does not apply.
type facts func(pb.Fact) string

func valueOf(binding *pb.Binding, known facts) (string, bool) {
	if len(binding.Parts) > 0 {
		joined := ""
		for _, part := range binding.Parts {
			value, _ := valueOf(part, known)
			joined += value
		}
		return joined, true
	}
	if value := known(binding.Fact); value != "" {
		return value, true
	}
	return string(binding.Otherwise), binding.Otherwise != nil
}

func rootOf(node *pb.Node) string { return filepath.Join(string(node.Prefix), "lib", "gridiron") }

func (p *Plan) sharesHere() []*pb.Share {
	return slices.DeleteFunc(slices.Clone(p.Allocation.Shares), func(s *pb.Share) bool { return s.Host != p.node.Host })
}

// basicFact knows those that paths may use: all that are not themselves worked out from a path.
func (p *Plan) basicFact(fact pb.Fact) string {
	when := func(applies bool, value string) string {
		if applies {
			return value
		}
		return ""
	}
	switch fact {
	case pb.Fact_FACT_JOB:
		return strconv.FormatUint(p.Job, 10)
	case pb.Fact_FACT_JOB_NAME:
		return string(p.Spec.Name)
	case pb.Fact_FACT_TASK:
		return when(len(p.Spec.Tasks) > 0, strconv.Itoa(int(p.Task)))
	case pb.Fact_FACT_ACCOUNT:
		return p.Spec.Account
	case pb.Fact_FACT_USER:
		return p.Owner.Name
	case pb.Fact_FACT_HOME:
		return string(p.Account().Home)
	case pb.Fact_FACT_HOST:
		return p.node.Host
	case pb.Fact_FACT_QUEUE:
		return p.sharesHere()[0].Queue
	case pb.Fact_FACT_PARALLEL_ENVIRONMENT:
		return p.Allocation.ParallelEnvironment
	case pb.Fact_FACT_HOST_FILE:
		return when(p.parallel(), p.Spool.Path(hostFile))
	case pb.Fact_FACT_MACHINE_FILE:
		return when(p.parallel(), p.Spool.Path(machineFile))
	case pb.Fact_FACT_SLOTS_FILE:
		return when(p.parallel(), p.Spool.Path(slotsFile))
	case pb.Fact_FACT_SCRATCH:
		return p.Scratch
	case pb.Fact_FACT_SPOOL:
		return string(p.Spool)
	case pb.Fact_FACT_SCRIPT:
		return cmp.Or(when(p.script != nil, p.Spool.Path(spool.ScriptFile)), string(p.Spec.Command.Path))
	case pb.Fact_FACT_RESTARTED:
		return cmp.Or(when(p.Restarted, "1"), "0")
	case pb.Fact_FACT_ROOT:
		return rootOf(p.node)
	case pb.Fact_FACT_ARCH:
		return Arch
	case pb.Fact_FACT_BINARY_PATH:
		return filepath.Join(rootOf(p.node), "bin", Arch)
	case pb.Fact_FACT_CHECKPOINT_ENVIRONMENT:
		return p.Checkpoint.GetEnvironment()
	case pb.Fact_FACT_CHECKPOINT_DIRECTORY:
		return p.Checkpoint.GetDirectory()
	case pb.Fact_FACT_PROCESSORS:
		return joinNumbers(p.processors, " ")
	}
	return p.grantFact(fact)
}

// factsFor knows every fact, and counts slots, hosts and queues over the shares.
func (p *Plan) factsFor(shares []*pb.Share) facts {
	slots, hosts := 0, map[string]bool{}
	for _, share := range shares {
		slots, hosts[share.Host] = slots+int(share.Slots), true
	}
	output, errors := p.outputs("")
	derived := map[pb.Fact]string{
		pb.Fact_FACT_SLOTS: strconv.Itoa(slots), pb.Fact_FACT_HOST_COUNT: strconv.Itoa(len(hosts)), pb.Fact_FACT_QUEUE_COUNT: strconv.Itoa(len(shares)),
		pb.Fact_FACT_DIRECTORY: p.directory(), pb.Fact_FACT_INPUT: p.input(), pb.Fact_FACT_OUTPUT: output, pb.Fact_FACT_ERROR: errors,
	}
	return func(fact pb.Fact) string { return cmp.Or(derived[fact], p.basicFact(fact)) }
}

type variables map[string]string

func (v variables) set(list []*pb.Variable) {
	for _, variable := range list {
		v[string(variable.Name)] = string(variable.Value)
	}
}

func (v variables) bind(bindings []*pb.Binding, known facts) {
	for _, binding := range bindings {
		if value, has := valueOf(binding, known); has {
			v[binding.Name] = value
		} else {
			delete(v, binding.Name)
		}
	}
}

func (v variables) identify(account *pb.Account) {
	v["HOME"], v["USER"], v["LOGNAME"] = string(account.Home), account.User.Name, account.User.Name
}

func (v variables) list() []string {
	list := make([]string, 0, len(v))
	for _, name := range slices.Sorted(maps.Keys(v)) {
		list = append(list, name+"="+v[name])
	}
	return list
}

// ownerVariables builds the environment of a process of the job's owner.
func (p *Plan) ownerVariables(known facts, exported []*pb.Variable, shell, directory string) variables {
	v := variables{"PATH": standardPath}
	v.set(p.node.Defaults)
	v.bind(p.environment.Defaults, known)
	v.set(p.environment.Exported)
	v.set(exported)
	v.bind(p.environment.Identity, known)
	for _, binding := range p.environment.Identity {
		if value, has := v[binding.Name]; has {
			v[binding.Name] = p.onThisHost(value)
		}
	}
	v.identify(p.Account())
	v["SHELL"], v["PWD"], v["TMPDIR"], v[socketVariable] = shell, directory, p.Scratch, string(p.node.Socket)
	p.showCommands(v)
	p.showGPUs(v)
	return v
}

// hookFacts is all that a hook under another account learns of the job. Nothing
// that the owner chose decides which variables it has, or where it looks for programs.
var hookFacts = []*pb.Binding{
	{Name: "JOB_ID", Fact: pb.Fact_FACT_JOB},
	{Name: "JOB_NAME", Fact: pb.Fact_FACT_JOB_NAME},
	{Name: "SGE_TASK_ID", Fact: pb.Fact_FACT_TASK, Otherwise: []byte("undefined")},
	{Name: "QUEUE", Fact: pb.Fact_FACT_QUEUE},
	{Name: "NSLOTS", Fact: pb.Fact_FACT_SLOTS},
	{Name: "NHOSTS", Fact: pb.Fact_FACT_HOST_COUNT},
	{Name: "PE", Fact: pb.Fact_FACT_PARALLEL_ENVIRONMENT},
	{Name: "PE_HOSTFILE", Fact: pb.Fact_FACT_HOST_FILE},
	{Name: "TMPDIR", Fact: pb.Fact_FACT_SCRATCH},
	{Name: "SGE_JOB_SPOOL_DIR", Fact: pb.Fact_FACT_SPOOL},
	{Name: "SGE_BINDING", Fact: pb.Fact_FACT_PROCESSORS},
}

// cleanVariables is where the environment of an administrator's program starts from.
func cleanVariables(node *pb.Node, account *pb.Account) variables {
	v := variables{
		"PATH":         filepath.Join(string(node.Prefix), "bin") + ":/usr/local/sbin:/usr/sbin:/sbin:" + standardPath,
		socketVariable: string(node.Socket),
		"HOSTNAME":     node.Host, "ARC": Arch, "SGE_ROOT": rootOf(node), "SGE_CELL": "default",
	}
	v.identify(account)
	return v
}

// CleanVariables is the environment of an administrator's program that belongs to no job.
func CleanVariables(node *pb.Node, account *pb.Account) []string {
	return cleanVariables(node, account).list()
}

func (p *Plan) hookVariables(known facts, account *pb.Account) variables {
	v := cleanVariables(p.node, account)
	v.bind(hookFacts, known)
	if p.Spec.QueueRequest != nil {
		v["PBS_JOBID"], v["PBS_NODEFILE"] = p.fullID(), known(pb.Fact_FACT_MACHINE_FILE)
	}
	p.showGPUs(v)
	return v
}

// hookWords are the $variables of a hook's command line.
var hookWords = map[string]*pb.Binding{
	"host":        {Fact: pb.Fact_FACT_HOST},
	"job_owner":   {Fact: pb.Fact_FACT_USER},
	"job_id":      {Fact: pb.Fact_FACT_JOB},
	"job_name":    {Fact: pb.Fact_FACT_JOB_NAME},
	"ja_task_id":  {Fact: pb.Fact_FACT_TASK, Otherwise: []byte("0")},
	"queue":       {Fact: pb.Fact_FACT_QUEUE},
	"pe":          {Fact: pb.Fact_FACT_PARALLEL_ENVIRONMENT, Otherwise: []byte{}},
	"pe_hostfile": {Fact: pb.Fact_FACT_HOST_FILE, Otherwise: []byte{}},
	"pe_slots":    {Fact: pb.Fact_FACT_SLOTS},
	"processors":  {Otherwise: []byte("UNDEFINED")},
	"stdin_path":  {Fact: pb.Fact_FACT_INPUT},
	"stdout_path": {Fact: pb.Fact_FACT_OUTPUT},
	"stderr_path": {Fact: pb.Fact_FACT_ERROR},
	"sge_root":    {Fact: pb.Fact_FACT_ROOT},
	"sge_cell":    {Otherwise: []byte("default")},
}

// commandLine fills in a hook's words. No shell sees them, so a job's name stays one argument.
func (p *Plan) commandLine(hook *pb.Hook, known facts) []string {
	words := make([]string, len(hook.Words))
	for i, word := range hook.Words {
		words[i] = substitute(word, func(name string) (string, bool) {
			switch binding := hookWords[name]; {
			case binding != nil:
				return valueOf(binding, known)
			case name == "merge_stderr" && p.Spec.Files.GetMerge():
				return "1", true
			case name == "merge_stderr":
				return "0", true
			case name == "job_pid" && hook.Step >= pb.Step_STEP_SUSPEND:
				return strconv.Itoa(p.PID), true
			}
			return "", false
		})
	}
	return words
}
