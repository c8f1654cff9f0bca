package plan

import (
	"bytes"
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gridiron/execd/spool"
	"gridiron/proto/pb"
)

// syntax is how Bourne shells, or C shells, set PATH and quote a word.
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

func isBourne(shell string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, filepath.Base(shell))
}

func isBash(shell string) bool { return filepath.Base(shell) == "bash" }

// shells decides which shell runs a command, and with which arguments.
type shells struct {
	part   *Part
	search searchPath
}

func (s shells) ofOwner() string { return cmp.Or(string(s.part.Account().Shell), "/bin/sh") }

// ofJob is the shell that the job asks for, or else the owner's for a login, or else the queue's.
func (s shells) ofJob() string {
	spec := s.part.Spec
	return cmp.Or(forHost(spec.Command.Shell, s.part.Node.Host), when(spec.Session != nil || spec.Command.ThroughLogin, s.ofOwner()), s.part.Shell)
}

// isLogin applies login_shells. Under unix_behavior Grid Engine executes a script as the kernel would, with or without a #! line.
func (s shells) isLogin(shell string) bool {
	command := s.part.Spec.Command
	if s.part.Spec.Session != nil || command.ThroughLogin || command.Kind == pb.Command_KIND_SCRIPT && s.part.HonourShebang {
		return false
	}
	return slices.Contains(s.part.LoginShells, filepath.Base(shell))
}

// words gives a command as it was submitted, with the spooled script in the place of the original.
func (s shells) words(command *pb.Command) []string {
	words := []string{string(command.Path)}
	if command.Kind == pb.Command_KIND_SCRIPT {
		words[0] = s.part.Spool.Path(spool.ScriptFile)
	}
	for _, argument := range command.Arguments {
		words = append(words, string(argument))
	}
	return words
}

// readsInput reports whether the shell gets the command's script as its standard input.
func (s shells) readsInput(command *pb.Command) bool {
	return s.part.ScriptFromStdin && command.Kind == pb.Command_KIND_SCRIPT && !command.ThroughLogin && s.part.Spec.Session == nil
}

// forShell gives the arguments with which a shell runs a script, or else the command's words.
func (s shells) forShell(command *pb.Command) []string {
	words := s.words(command)
	if s.readsInput(command) {
		words[0] = "-s"
	}
	return words
}

// loginShebang is a first line such as #!/bin/bash -l.
var loginShebang = regexp.MustCompile(`\A#![ \t]*(/\S*/(?:ba|da|k|z)?sh)[ \t]+(--login|-[euvx]*l[euvx]*)[ \t]*\n`)

// invocation says what to execute for a command. A login shell is told that it is one by a dash before its name.
func (s shells) invocation(command *pb.Command, shell string, login bool) (program string, arguments []string) {
	words, exportsPath := s.words(command), s.search.exported != nil
	name := when(login || command.Kind == pb.Command_KIND_LOGIN, "-") + filepath.Base(shell)
	switch command.Kind {
	case pb.Command_KIND_SCRIPT:
		if bytes.HasPrefix(s.part.ScriptText, []byte("#!")) && (command.ThroughLogin || s.part.HonourShebang) {
			// A #! line that asks for a login shell has the profile read once more, so PATH must be restored there too.
			if match := loginShebang.FindSubmatch(s.part.ScriptText); match != nil && (command.ThroughLogin || exportsPath) {
				words = append([]string{string(match[1]), string(match[2])}, s.sourcing(words)...)
			}
			return words[0], words
		}
		if login && exportsPath && isBourne(shell) {
			return shell, append([]string{name}, s.sourcing(words)...)
		}
		return shell, append([]string{name}, s.forShell(command)...)
	case pb.Command_KIND_SHELL_LINE:
		line := strings.Join(words, " ")
		if login && exportsPath {
			line = s.search.restore(syntaxOf(shell)) + line
		}
		return shell, []string{name, "-c", line}
	case pb.Command_KIND_LOGIN:
		return shell, []string{name}
	}
	return words[0], words
}

// sourcing gives the arguments with which a Bourne shell restores PATH and then runs a script itself, so that the profile's functions stay.
func (s shells) sourcing(words []string) []string {
	return append([]string{"-c", s.search.restore(bourne) + `. "$0"`}, words...)
}

// throughLogin has a login shell read its profile and then become the program, so
// that signals and the exit status are the program's alone.
func (s shells) throughLogin(program string, arguments []string, shell string) (string, []string) {
	if !strings.HasSuffix(shell, "sh") {
		shell = s.ofOwner() // the job's shell is an interpreter, such as perl, and has no profile
	}
	line := s.search.restore(syntaxOf(shell)) + "exec"
	for _, word := range slices.Concat([]string{program}, arguments[1:]) {
		line += " " + syntaxOf(shell).quote(word)
	}
	return shell, []string{"-" + filepath.Base(shell), "-c", line}
}

// bashSession gives the arguments of an interactive login shell that keeps the aliases and functions of its
// profile. In POSIX mode bash reads only the file that ENV names. That file reads the profile, and then restores PATH.
func (s shells) bashSession(v variables) []string {
	v["ENV"], v["GRIDIRON_AFTER_PROFILE"] = filepath.Join(rootOf(s.part.Node), "util", "login.bash"), s.search.restore(bourne)
	return []string{"-bash", "--posix"}
}

// likeSSH gives the command that sshd would run. Every shell but bash reads its start-up file unasked.
func (s shells) likeSSH(command *pb.Command, v variables) *pb.Command {
	if command.Kind != pb.Command_KIND_SHELL_LINE {
		return &pb.Command{Kind: command.Kind, Path: command.Path, Arguments: command.Arguments, ThroughLogin: true}
	}
	line := s.search.restore(syntaxOf(v["SHELL"]))
	if isBash(v["SHELL"]) {
		// Some builds of bash read ~/.bashrc by themselves, but only at the first level. SHLVL keeps them from reading it twice.
		line, v["SHLVL"] = "[ ! -r ~/.bashrc ] || . ~/.bashrc; "+line, "1"
	}
	return &pb.Command{Kind: command.Kind, Path: append([]byte(line), command.Path...), Arguments: command.Arguments}
}
