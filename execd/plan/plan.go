// Package plan works out, from an assignment, the files to stage and the processes to start. It starts nothing.
package plan

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/spawn"
	"gridiron/execd/spool"
	"gridiron/policy/pathalias"
	"gridiron/proto/pb"
)

// Plan describes each process of a run on one host.
type Plan struct {
	*Part
	Paths     *Paths
	Outputs   *Outputs
	Arguments *HookArguments
	Ceilings  Ceilings

	environment environment
	shells      shells
}

// New reads an assignment. If the job's environment cannot be decoded, it gives a plan as well as the error.
func New(a *pb.Assignment, ceilings Ceilings) (*Plan, error) {
	part, submitted := newPart(a), new(pb.Environment)
	err := submitted.UnmarshalVT(a.Environment)
	if part.UseSubmitGroup && submitted.Gid != nil {
		part.preferGroup(*submitted.Gid)
	}
	paths := &Paths{part: part, placeholders: submitted.Placeholders, aliases: pathalias.Join(part.PathAliases, submitted.PathAliases)}
	outputs := &Outputs{part: part, paths: paths}
	search := searchPath{part, exportedPath(submitted)}
	return &Plan{
		Part: part, Paths: paths, Outputs: outputs, Arguments: &HookArguments{part: part}, Ceilings: ceilings,
		environment: environment{part, paths, outputs, search, submitted, a.Inherited, new(handovers)}, shells: shells{part, search},
	}, err
}

// Command is the job's own process.
func (p *Plan) Command() spawn.Process {
	known := p.environment.facts(p.Allocation.Shares)
	v := p.ownerVariables(known)
	process := p.work(p.command(known, v), known, v, p.shells.isLogin(v["SHELL"]), p.Spec.Session.GetTerminal())
	process.Streams[0].Path = p.Paths.input()
	if p.shells.readsInput(p.Spec.Command) && p.HookFor(pb.Step_STEP_RESTART) == nil {
		process.Streams[0].Path = p.Spool.Path(spool.ScriptFile)
	}
	return process
}

// command is the one that was submitted, as this host names it, or else the one that restarts the job from its checkpoint.
func (p *Plan) command(known facts, v variables) *pb.Command {
	if p.Spec.Session.GetXterm() {
		return p.inXterm(v)
	}
	command := p.Spec.Command
	if restart := p.HookFor(pb.Step_STEP_RESTART); restart != nil {
		words := p.Arguments.expand(restart, known)
		command = &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte(words[0])}
		for _, word := range words[1:] {
			command.Arguments = append(command.Arguments, []byte(word))
		}
	} else if path := p.Paths.alias(command.Path); path != string(command.Path) {
		command = proto.CloneOf(command)
		command.Path = []byte(path)
	}
	return command
}

// inXterm is the command that opens a window with the job's shell in it.
func (p *Plan) inXterm(v variables) *pb.Command {
	title := fmt.Appendf(nil, "SGE Interactive Job %d on %s in Queue %s", p.Job, p.Node.Host, p.fact(pb.Fact_FACT_QUEUE))
	arguments := slices.Concat([][]byte{[]byte("-display"), []byte(v["DISPLAY"]), []byte("-n"), title}, p.Spec.Command.Arguments, [][]byte{[]byte("-e"), []byte(v["SHELL"])})
	return &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte(p.Xterm), Arguments: arguments}
}

// Launch is one more process, which the job asks for from any of its hosts. The caller gives it its streams.
func (p *Plan) Launch(launch *pb.Launch) spawn.Process {
	directory, known := p.Paths.directory(), p.environment.facts(p.sharesHere())
	if len(launch.Directory) > 0 {
		directory = p.Paths.resolve(p.Paths.alias(launch.Directory), directory)
	}
	command, v := launch.Command, p.environment.forOwner(known, launch.Exported, p.shells.ofOwner(), directory)
	v.set(launch.Identity)
	if launch.LikeSsh {
		command = p.shells.likeSSH(command, v)
	}
	return p.work(command, known, v, false, launch.Terminal)
}

// Attached is a process that the owner starts from outside the job. It has the variables that the job's command began with,
// those of the login profile included. The caller gives it its streams.
func (p *Plan) Attached(launch *pb.Launch) spawn.Process {
	known := p.environment.facts(p.Allocation.Shares)
	v := p.environment.forOwner(known, launch.Exported, p.shells.ofJob(), p.Paths.directory())
	command := proto.CloneOf(launch.Command)
	if command.Kind == pb.Command_KIND_LOGIN {
		// A login shell would read a profile that the job may not have read, and lose the job's PATH.
		command.Kind, command.Path = pb.Command_KIND_PROGRAM, []byte(p.shells.ofOwner())
	}
	command.ThroughLogin = p.Spec.Command.ThroughLogin || p.Spec.Command.Kind == pb.Command_KIND_LOGIN || p.shells.isLogin(v["SHELL"])
	return p.work(command, known, v, false, launch.Terminal)
}

// Hook is an administrator's command, such as a prolog.
func (p *Plan) Hook(hook *pb.Hook) spawn.Process {
	known := p.environment.facts(p.Allocation.Shares)
	words := p.Arguments.expand(hook, known)
	if len(words) == 1 && p.Spec.HooksGetArguments {
		words = append(words, p.Arguments.positional(hook.Step)...)
	}
	prefix := when(hook.Step == pb.Step_STEP_PARALLEL_START || hook.Step == pb.Step_STEP_PARALLEL_STOP || aroundLaunch(hook.Step), "p")
	v, account := p.ownerVariables(known), p.Accounts[hook.User]
	if hook.User != "" {
		v = p.environment.forOtherAccount(known, account, v)
	}
	if (hook.Step == pb.Step_STEP_PARALLEL_STOP || hook.Step == pb.Step_STEP_EPILOG) && p.Arguments.PID != 0 {
		v["SGE_JOBEXIT_STAT"] = fmt.Sprint(p.Arguments.Outcome.Status)
	}
	process := p.process(words[0], words, v, prefix)
	if hook.User != "" {
		process.RunAs = userOf(account)
	}
	return process
}

// CheckpointCommand is a command of the job's checkpoint environment. What it prints must not get into the job's results.
func (p *Plan) CheckpointCommand(hook *pb.Hook) spawn.Process {
	process := p.Hook(hook)
	process.Streams = Detached(process).Streams
	return process
}

// OwnHook is the owner's prologue or epilogue. A relative path is taken from where the job was submitted.
func (p *Plan) OwnHook(step pb.Step, path []byte) spawn.Process {
	program := p.Paths.resolve(string(path), cmp.Or(string(p.Spec.Origin), p.Paths.directory()))
	v := p.ownerVariables(p.environment.facts(p.Allocation.Shares))
	process := p.process(program, append([]string{program}, p.Arguments.positional(step)...), v, "")
	process.Limits = p.Ceilings.Grant(p.limitsOfEachProcess())
	return process
}

// Remark is a process that adds a line to the job's error file, which only the owner may open.
func (p *Plan) Remark(line string) spawn.Process {
	return p.process("/bin/sh", []string{"sh", "-c", `printf '%s\n' "$1" >&2`, "sh", line}, variables{}, "")
}

// LimitRemark is the line that tells the owner that a limit has ended the job.
func (p *Plan) LimitRemark(verdict *pb.Verdict) string {
	if p.Spec.LimitRemark == "" || verdict.Limit == nil {
		return fmt.Sprintf("gridiron: job %d was killed: %s", p.Job, verdict.Detail)
	}
	return strings.NewReplacer("$limit", verdict.Limit.Name, "$used", fmt.Sprint(verdict.Used), "$allowed", fmt.Sprint(verdict.Limit.Value)).
		Replace(p.Spec.LimitRemark)
}

// Transcript is a process that copies what appears on a terminal to the job's output file.
func (p *Plan) Transcript(terminal int) spawn.Process {
	process := p.process("/bin/cat", []string{"cat"}, variables{}, "")
	process.Streams[0], process.Streams[2] = spawn.Stream{FD: terminal}, spawn.Stream{Path: os.DevNull}
	return process
}

// Detached changes a process so that it needs neither the job's folder nor its files.
func Detached(process spawn.Process) spawn.Process {
	process.Directory, process.Streams = "/", [3]spawn.Stream{{Path: os.DevNull}, {Path: os.DevNull}, {Path: os.DevNull}}
	return process
}

func (p *Plan) ownerVariables(known facts) variables {
	return p.environment.forOwner(known, nil, p.shells.ofJob(), p.Paths.directory())
}

// work is a process that does the job's work, and so has the job's limits and cores, and the queue's starter.
func (p *Plan) work(command *pb.Command, known facts, v variables, login bool, terminal *pb.Terminal) spawn.Process {
	program, arguments := p.shells.invocation(command, v["SHELL"], login)
	if starter := p.HookFor(pb.Step_STEP_STARTER); starter != nil && command.Kind != pb.Command_KIND_LOGIN {
		arguments = append(p.Arguments.expand(starter, known), p.shells.forShell(command)...)
		program = arguments[0]
		// The starter is told how the command would have been started without it.
		v["SGE_STARTER_SHELL_PATH"], v["SGE_STARTER_USE_LOGIN_SHELL"] = v["SHELL"], strconv.FormatBool(login)
		v["SGE_STARTER_SHELL_START_MODE"] = cmp.Or(when(p.HonourShebang, "unix_behavior"), when(p.shells.readsInput(command), "script_from_stdin"), "posix_compliant")
	}
	if command.ThroughLogin && command.Kind == pb.Command_KIND_LOGIN && terminal != nil && isBash(program) {
		arguments = p.shells.bashSession(v)
	} else if command.ThroughLogin {
		program, arguments = p.shells.throughLogin(program, arguments, v["SHELL"])
	}
	process := p.process(program, arguments, v, "")
	process.Limits = p.Ceilings.Grant(p.limitsOfEachProcess())
	if p.Spec.CoreBinding.GetEffect() == pb.CoreBinding_EFFECT_UNSPECIFIED {
		process.Processors = p.processors
	}
	switch p.MemoryBinding {
	case pb.MemoryBinding_MEMORY_BINDING_ONLY_LOCAL, pb.MemoryBinding_MEMORY_BINDING_WITH_CORES:
		process.Memory = spawn.OnlyLocal
	case pb.MemoryBinding_MEMORY_BINDING_INTERLEAVED:
		process.Memory = spawn.Interleaved
	}
	return process
}

// process sets up what is the same for every process of the job. It leaves out the job's
// own limits: with them an owner could make a hook fail, and so close a queue.
func (p *Plan) process(program string, arguments []string, v variables, outputPrefix string) spawn.Process {
	process := spawn.Process{
		Programs: []string{program}, Arguments: arguments, Variables: v.list(),
		Directory: cmp.Or(v["PWD"], "/"), Owner: userOf(p.Account()), Nice: int(p.Nice), Limits: p.Ceilings.Grant(nil),
	}
	if p.Spec.Files != nil {
		process.Umask = p.Spec.Files.Umask
	}
	if !strings.Contains(program, "/") {
		process.Programs = nil
		for _, folder := range filepath.SplitList(v["PATH"]) {
			process.Programs = append(process.Programs, cmp.Or(folder, ".")+"/"+program)
		}
	}
	output, errors := p.Outputs.files(outputPrefix)
	process.Streams = [3]spawn.Stream{{Path: os.DevNull}, {Path: output}, {Path: errors}}
	if output == errors {
		process.Streams[2] = spawn.Stream{FD: 1}
	}
	return process
}

// limitsOfEachProcess lets the kernel stop a process that alone uses up the job's CPU time, sooner than a sample would.
// A limit of the whole job is left to the samples: its script would go on after such a kill, and never hear of the limit.
func (p *Plan) limitsOfEachProcess() []*pb.Limit {
	limits := slices.Clip(p.Limits)
	for _, limit := range p.Limits {
		if limit.Kind == pb.Limit_KIND_CPU_TIME && !limit.WholeJob {
			limits = append(limits, &pb.Limit{Kind: pb.Limit_KIND_PROCESS_CPU_TIME, Hard: limit.Hard, Value: limit.Value})
		}
	}
	return limits
}

func userOf(account *pb.Account) *spawn.User {
	return &spawn.User{UID: account.User.Uid, GIDs: account.Gids}
}
