package plan

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gridiron/proto/pb"
)

// These two are wire's, as socketVariable is.
const (
	taskVariable     = "GRIDIRON_TASK"
	machinesVariable = "GRIDIRON_MACHINES"
)

// hasStandIns reports whether ssh and rsh are to become launches. A parallel environment's hooks decide that for its jobs.
func (p *Plan) hasStandIns() bool { return p.Launches != nil && p.Allocation.ParallelEnvironment == "" }

// pathEnds gives what goes before and after a PATH that is not ours. PREFIX/bin comes
// last, since it may be /usr/bin, which must not hide what a profile has put first.
func (p *Plan) pathEnds() (before, after string) {
	before = p.basicFact(pb.Fact_FACT_BINARY_PATH) + ":"
	if p.hasStandIns() {
		before = filepath.Join(rootOf(p.node), "stand-ins") + ":" + before
	}
	return before, ":" + filepath.Join(string(p.node.Prefix), "bin")
}

// showCommands puts our commands before any left by another installation, and tells them whose they are.
func (p *Plan) showCommands(v variables) {
	if !p.hasStandIns() {
		v["PATH"] = p.Scratch + ":" + filepath.Join(string(p.node.Prefix), "bin") + ":" + v["PATH"]
		delete(v, taskVariable) // of the job that it was submitted from
		delete(v, machinesVariable)
		return
	}
	before, after := p.pathEnds()
	v["PATH"] = before + strings.TrimSuffix(strings.TrimPrefix(v["PATH"], before), after) + after
	v[taskVariable], v[machinesVariable] = fmt.Sprintf("%d.%d", p.Job, p.Task), p.Spool.Path(machineFile)
}

// syntax is that of a family of shells.
type syntax struct {
	// export goes before the new value of PATH.
	export  string
	escapes *strings.Replacer
}

var (
	bourne = syntax{"export PATH=", strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`)}
	cShell = syntax{"setenv PATH ", strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`, `!`, `'\!'`, "\n", "\\\n")}
)

func syntaxOf(shell string) syntax {
	if strings.HasSuffix(shell, "csh") {
		return cShell
	}
	return bourne
}

func (s syntax) quote(word string) string { return "'" + s.escapes.Replace(word) + "'" }

// mendPath is a command that undoes what a profile has done to our part of PATH.
func (p *Plan) mendPath(s syntax) string {
	before, after := p.pathEnds()
	return s.export + s.quote(before) + `"$PATH"` + s.quote(after) + "; "
}

func isBash(shell string) bool { return filepath.Base(shell) == "bash" }

// throughLogin has a login shell read its profile and then become the program, so
// that signals and the exit status are the program's alone.
func (p *Plan) throughLogin(program string, arguments []string, v variables) (string, []string) {
	shell := v["SHELL"]
	if !strings.HasSuffix(shell, "sh") {
		shell = p.ownerShell() // the one given is an interpreter, such as perl, and has no profile
	}
	s := syntaxOf(shell)
	line := p.mendPath(s) + "exec"
	for _, word := range slices.Concat([]string{program}, arguments[1:]) {
		line += " " + s.quote(word)
	}
	return shell, []string{"-" + filepath.Base(shell), "-c", line}
}

// loginShebang is a first line such as #!/bin/bash -l.
var loginShebang = regexp.MustCompile(`\A#![ \t]*(/\S*/(?:ba|da|k|z)?sh)[ \t]+(--login|-[euvx]*l[euvx]*)[ \t]*\n`)

// scriptAfterProfile says what to execute for a script with a #! line. One that asks for
// a login shell has the profile read once more, so there too PATH is mended before the script.
func (p *Plan) scriptAfterProfile(words []string) (program string, arguments []string) {
	if parts := loginShebang.FindSubmatch(p.script); parts != nil {
		words = append([]string{string(parts[1]), string(parts[2]), "-c", p.mendPath(bourne) + `. "$0"`}, words...)
	}
	return words[0], words
}

// bashSession gives the arguments of an interactive login shell that keeps the aliases and functions of its
// profile. In POSIX mode bash reads only the file that ENV names, which can so read the profile and then mend PATH.
func (p *Plan) bashSession(v variables) []string {
	v["ENV"], v["GRIDIRON_AFTER_PROFILE"] = filepath.Join(rootOf(p.node), "util", "login.bash"), p.mendPath(bourne)
	return []string{"-bash", "--posix"}
}

// likeSSH gives the command that sshd would run. Every shell but bash reads its start-up file unasked.
func (p *Plan) likeSSH(command *pb.Command, v variables) *pb.Command {
	if command.Kind != pb.Command_KIND_SHELL_LINE {
		return &pb.Command{Kind: command.Kind, Path: command.Path, Arguments: command.Arguments, ThroughLogin: true}
	}
	line := p.mendPath(syntaxOf(v["SHELL"]))
	if isBash(v["SHELL"]) {
		// Below the first level no build of bash reads it too.
		line, v["SHLVL"] = "[ ! -r ~/.bashrc ] || . ~/.bashrc; "+line, "1"
	}
	return &pb.Command{Kind: command.Kind, Path: append([]byte(line), command.Path...), Arguments: command.Arguments}
}
