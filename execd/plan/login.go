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

// pathEnds gives what goes before and after a PATH that is not ours. Where PREFIX/bin is a system
// folder, it must not hide what the owner or a profile has put first.
func (p *Plan) pathEnds() (before, after string) {
	bin, classic := filepath.Join(string(p.node.Prefix), "bin"), p.basicFact(pb.Fact_FACT_BINARY_PATH)
	switch {
	case p.hasStandIns():
		return filepath.Join(rootOf(p.node), "stand-ins") + ":" + classic + ":", ":" + bin
	case slices.Contains(systemFolders, bin):
		return p.Scratch + ":" + classic + ":", ":" + bin
	}
	return p.Scratch + ":" + bin + ":", ""
}

// showCommands puts our commands before any left by another installation, and tells them whose they are.
func (p *Plan) showCommands(v variables) {
	before, after := p.pathEnds()
	v["PATH"] = before + strings.TrimSuffix(strings.TrimPrefix(v["PATH"], before), after) + after
	if !p.hasStandIns() {
		delete(v, taskVariable) // of the job that it was submitted from
		delete(v, machinesVariable)
		return
	}
	v[taskVariable], v[machinesVariable] = fmt.Sprintf("%d.%d", p.Job, p.Task), p.Spool.Path(machineFile)
}

// exportedPath gives the folders of the PATH that the submitter exported, or nil. Each comes
// once, or a job that submits itself again with -V would double its PATH every time.
func (p *Plan) exportedPath() (folders []string) {
	for _, variable := range p.environment.Exported {
		if string(variable.Name) != "PATH" {
			continue
		}
		seen := map[string]bool{}
		for _, folder := range filepath.SplitList(string(variable.Value)) {
			if !seen[folder] {
				folders, seen[folder] = append(folders, folder), true
			}
		}
	}
	return folders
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

// systemFolders are on every profile's PATH.
var systemFolders = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// mendPath is a command that undoes what a profile has done to our part of PATH, and to the submitter's.
// The profile's PATH goes where the submitter's has its first system folder. So an activated environment
// comes before all that the profile gives, and what the profile puts before the system's programs still hides those.
func (p *Plan) mendPath(s syntax) string {
	before, after := p.pathEnds()
	exported := p.exportedPath()
	system := slices.IndexFunc(exported, func(folder string) bool { return slices.Contains(systemFolders, folder) })
	if system < 0 {
		system = len(exported)
	}
	before += strings.Join(slices.Concat(exported[:system], []string{""}), ":")
	after = strings.Join(slices.Concat([]string{""}, exported[system:]), ":") + after
	return s.export + s.quote(before) + `"$PATH"` + s.quote(after) + "; "
}

// mendAndSource gives the arguments with which a Bourne shell mends PATH and then runs a script itself, so that the profile's functions stay.
func (p *Plan) mendAndSource(words []string) []string {
	return append([]string{"-c", p.mendPath(bourne) + `. "$0"`}, words...)
}

func isBourne(shell string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, filepath.Base(shell))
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
		words = append([]string{string(parts[1]), string(parts[2])}, p.mendAndSource(words)...)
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
