package plan

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gridiron/execd/spawn"
	"gridiron/execd/spool"
	"gridiron/proto/pb"
)

func userOf(account *pb.Account) *spawn.User {
	return &spawn.User{UID: account.User.Uid, GIDs: account.Gids}
}

func (p *Plan) ownerShell() string { return cmp.Or(string(p.Account().Shell), "/bin/sh") }

func (p *Plan) shell() string {
	if p.Spec.Session != nil || p.Spec.Command.ThroughLogin {
		return cmp.Or(p.forHost(p.Spec.Command.Shell), p.ownerShell())
	}
	return cmp.Or(p.forHost(p.Spec.Command.Shell), p.Shell)
}

// process sets up what is the same for every process of the job. The job's own limits
// are not among that: with them an owner could make a hook fail, and so close a queue.
func (p *Plan) process(program string, arguments []string, v variables, outputPrefix string) spawn.Process {
	process := spawn.Process{
		Programs: []string{program}, Arguments: arguments, Variables: v.list(),
		Directory: cmp.Or(v["PWD"], "/"), Owner: userOf(p.Account()), Nice: int(p.Nice), Limits: p.ceilings.Grant(nil),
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
	output, errors := p.outputs(outputPrefix)
	process.Streams = [3]spawn.Stream{{Path: os.DevNull}, {Path: output}, {Path: errors}}
	if output == errors {
		process.Streams[2] = spawn.Stream{FD: 1}
	}
	return process
}

// wordsOf gives a command as it was submitted, with the staged script in the place of the original.
func (p *Plan) wordsOf(command *pb.Command) []string {
	words := []string{string(command.Path)}
	if command.Kind == pb.Command_KIND_SCRIPT {
		words[0] = p.Spool.Path(spool.ScriptFile)
	}
	for _, argument := range command.Arguments {
		words = append(words, string(argument))
	}
	return words
}

// invocation says what to execute for a command. A login shell is told so by a dash before its name.
func (p *Plan) invocation(command *pb.Command, shell string, login bool) (program string, arguments []string) {
	words := p.wordsOf(command)
	name := filepath.Base(shell)
	if login || command.Kind == pb.Command_KIND_LOGIN {
		name = "-" + name
	}
	exportsPath := p.exportedPath() != nil
	switch command.Kind {
	case pb.Command_KIND_SCRIPT:
		shebang := bytes.HasPrefix(p.script, []byte("#!")) && (command.ThroughLogin || p.HonourShebang)
		switch {
		case shebang && (command.ThroughLogin || exportsPath):
			return p.scriptAfterProfile(words)
		case shebang:
			return words[0], words
		case login && exportsPath && isBourne(shell):
			return shell, append([]string{name}, p.mendAndSource(words)...)
		}
		return shell, append([]string{name}, words...)
	case pb.Command_KIND_SHELL_LINE:
		line := strings.Join(words, " ")
		if login && exportsPath {
			line = p.mendPath(syntaxOf(shell)) + line
		}
		return shell, []string{name, "-c", line}
	case pb.Command_KIND_LOGIN:
		return shell, []string{name}
	}
	return words[0], words
}

// work is a process that does the job's work, and so has its limits, its cores and the queue's starter.
func (p *Plan) work(command *pb.Command, known facts, v variables, login bool, terminal *pb.Terminal) spawn.Process {
	program, arguments := p.invocation(command, v["SHELL"], login)
	if starter := p.HookFor(pb.Step_STEP_STARTER); starter != nil && command.Kind != pb.Command_KIND_LOGIN {
		arguments = append(p.commandLine(starter, known), p.wordsOf(command)...)
		program = arguments[0]
		p.briefStarter(v, login)
	}
	if command.ThroughLogin && command.Kind == pb.Command_KIND_LOGIN && terminal != nil && isBash(program) {
		arguments = p.bashSession(v)
	} else if command.ThroughLogin {
		program, arguments = p.throughLogin(program, arguments, v)
	}
	process := p.process(program, arguments, v, "")
	process.Limits = p.ceilings.Grant(p.limitsOfEachProcess())
	if p.Spec.CoreBinding.GetEffect() == pb.CoreBinding_EFFECT_UNSPECIFIED {
		process.Processors = p.processors
	}
	return process
}

// briefStarter tells a starter how the command would have been started without it.
func (p *Plan) briefStarter(v variables, login bool) {
	mode := "posix_compliant"
	if p.HonourShebang {
		mode = "unix_behavior"
	}
	v["SGE_STARTER_SHELL_PATH"], v["SGE_STARTER_SHELL_START_MODE"], v["SGE_STARTER_USE_LOGIN_SHELL"] = v["SHELL"], mode, strconv.FormatBool(login)
}

// Command is the job's own process.
func (p *Plan) Command() spawn.Process {
	shell, known := p.shell(), p.factsFor(p.Allocation.Shares)
	process := p.work(p.Spec.Command, known, p.ownerVariables(known, nil, shell, p.directory()), p.asLoginShell(shell), p.Spec.Session.GetTerminal())
	process.Streams[0].Path = p.input()
	return process
}

// asLoginShell applies login_shells. Under unix_behavior Grid Engine executes a script as the kernel would, with or without a #! line.
func (p *Plan) asLoginShell(shell string) bool {
	command := p.Spec.Command
	if p.Spec.Session != nil || command.ThroughLogin || command.Kind == pb.Command_KIND_SCRIPT && p.HonourShebang {
		return false
	}
	return slices.Contains(p.LoginShells, filepath.Base(shell))
}

// Launch is one more process, which the job asks for from any of its hosts. The caller gives it its streams.
func (p *Plan) Launch(launch *pb.Launch) spawn.Process {
	directory, known := p.directory(), p.factsFor(p.sharesHere())
	if len(launch.Directory) > 0 {
		directory = p.resolve(string(launch.Directory), directory)
	}
	command, v := launch.Command, p.ownerVariables(known, launch.Exported, p.ownerShell(), directory)
	if v.set(launch.Identity); launch.LikeSsh {
		command = p.likeSSH(command, v)
	}
	return p.work(command, known, v, false, launch.Terminal)
}

// HookFor finds the hook of a step, or nil.
func (p *Plan) HookFor(step pb.Step) *pb.Hook {
	for _, hook := range p.Hooks {
		if hook.Step == step {
			return hook
		}
	}
	return nil
}

// Hook is an administrator's command.
func (p *Plan) Hook(hook *pb.Hook) spawn.Process {
	known := p.factsFor(p.Allocation.Shares)
	words := p.commandLine(hook, known)
	if len(words) == 1 && p.Spec.QueueRequest != nil {
		words = append(words, p.logueArguments(hook.Step)...)
	}
	prefix := ""
	if hook.Step == pb.Step_STEP_PARALLEL_START || hook.Step == pb.Step_STEP_PARALLEL_STOP {
		prefix = "p"
	}
	if hook.User == "" {
		return p.process(words[0], words, p.ownerVariables(known, nil, p.shell(), p.directory()), prefix)
	}
	account := p.accounts[hook.User]
	process := p.process(words[0], words, p.hookVariables(known, account), prefix)
	process.RunAs = userOf(account)
	return process
}

// Remark is a process that adds a line to the job's error file, which only the owner may open.
func (p *Plan) Remark(line string) spawn.Process {
	return p.process("/bin/sh", []string{"sh", "-c", `printf '%s\n' "$1" >&2`, "sh", line}, variables{}, "")
}

// Transcript is a process that copies what appears on a terminal to the job's output file.
func (p *Plan) Transcript(terminal int) spawn.Process {
	process := p.process("/bin/cat", []string{"cat"}, variables{}, "")
	process.Streams[0], process.Streams[2] = spawn.Stream{FD: terminal}, spawn.Stream{Path: os.DevNull}
	return process
}

// Detached is the process with no need of the job's folder or files.
func Detached(process spawn.Process) spawn.Process {
	process.Directory, process.Streams = "/", [3]spawn.Stream{{Path: os.DevNull}, {Path: os.DevNull}, {Path: os.DevNull}}
	return process
}
