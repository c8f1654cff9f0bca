package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"gridiron/execd/host/hostfs"
)

// complaint gives all that a command line has printed, and its error.
func complaint(t *testing.T, line string) string {
	t.Setenv(hostfs.SocketVariable, filepath.Join(t.TempDir(), "none"))
	root, printed := rootCommand(), new(strings.Builder)
	root.SetArgs(strings.Fields(line))
	root.SetOut(printed)
	root.SetErr(printed)
	if err := execute(t.Context(), root); err != nil {
		printed.WriteString(err.Error())
	}
	return printed.String()
}

func TestEveryCommandAnswersAnUnknownFlagInOneLineAndPointsToItsHelp(t *testing.T) {
	var check func(*cobra.Command)
	check = func(command *cobra.Command) {
		path := command.CommandPath()
		if got := complaint(t, strings.TrimPrefix(path, "gridiron")+" --bogus"); got != "unknown flag: --bogus\nSee '"+path+" --help'." {
			t.Errorf("%s: got %q", path, got)
		}
		for _, subcommand := range command.Commands() {
			check(subcommand)
		}
	}
	check(rootCommand())
}

func TestOtherMistakesTakeTwoLinesToo(t *testing.T) {
	for line, want := range map[string]string{
		"atach 7":          `unknown command "atach" for "gridiron": did you mean attach?`,
		"help nothing":     `unknown command "nothing"`,
		"completion csh":   `unknown command "csh"`,
		"servers leave":    `unknown command "leave"`,
		"backup":           "usage: gridiron backup FILE",
		"attach -- ls":     "usage: gridiron attach",
		"attach 7 8 -- ls": "usage: gridiron attach",
		"logs -o -e 7":     "none of the others can be",
	} {
		if lines := strings.Split(complaint(t, line), "\n"); len(lines) != 2 || !strings.Contains(lines[0], want) || !strings.HasPrefix(lines[1], "See 'gridiron") {
			t.Errorf("gridiron %s: got %q, want %q", line, lines, want)
		}
	}
}

func TestAFailureOfTheCommandItselfPointsToNoHelp(t *testing.T) {
	if got := complaint(t, "restore --state "+t.TempDir()+" "+filepath.Join(t.TempDir(), "none")); got == "" || strings.Contains(got, "--help") {
		t.Errorf("got %q", got)
	}
}
