// Package qmake is Grid Engine's qmake: the system's GNU make, with its recipes run through qrsh. One build calls it in three ways.
//
//	qmake OPTIONS -- ARGUMENTS            becomes the qrsh that submits the next
//	qmake -inherit OPTIONS -- ARGUMENTS   in the job, becomes make, and has make call the next in place of a shell
//	qmake -recipe SHELL -c LINE           becomes that shell, or a qrsh that runs it elsewhere
package qmake

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"gridiron/client/cli"
	"gridiron/client/sge"
)

const (
	// makeVariable and optionsVariable tell recipes the path of make, and the lines of OPTIONS.
	makeVariable, optionsVariable = "GRIDIRON_QMAKE", "GRIDIRON_QMAKE_OPTIONS"
	// recipeVariable is exported by the makefile, so the calls of $(shell) lack it. placedVariable is set once a recipe has its slot.
	recipeVariable, placedVariable = "GRIDIRON_QMAKE_RECIPE", "GRIDIRON_QMAKE_PLACED"
	// hookVariable is one that make expands after it has read the makefiles, and that sub-makes inherit.
	// So its value can wrap whichever SHELL a makefile has chosen, where SHELL= on the command line would replace that.
	hookVariable = "GPATH"
	// exitFailure is make's own status for an error.
	exitFailure = 2
)

func Synopsis() cli.Synopsis {
	return cli.Synopsis{Name: "qmake", Operands: "-- [MAKE_ARGUMENT...]", Options: []cli.Option{
		{Name: "-pe", Argument: "NAME SLOTS", Help: "spread the recipes over these slots; without it, each is a job. All options of qrsh are taken"},
		{Name: "-inherit", Help: "run in the job that this is called from"},
		{Name: "-help", Help: "print this text"},
	}}
}

// Qmake returns only if it cannot become another program.
func Qmake(args []string) int {
	var err error
	switch split := slices.Index(args, "--"); {
	case len(args) > 1 && args[0] == "-recipe":
		err = runRecipe(args[1:])
	case split < 0 && other() != "":
		err = become(other(), args...)
	case slices.Contains(args, "-help") || slices.Equal(args, []string{"--help"}):
		fmt.Print(sge.Usage(Synopsis(), "   %-18s %s\n"))
		return 0
	case split < 0:
		err = become("make", args...)
	case slices.Contains(args[:split], "-inherit"):
		err = inherit(slices.DeleteFunc(args[:split], func(word string) bool { return word == "-inherit" }), args[split+1:])
	default:
		err = submit(args[:split], args[split+1:])
	}
	cli.Say(os.Stderr, "qmake: %v", err)
	return exitFailure
}

// other finds a program of the same name that this one hides. Qt has one, and jobs have Gridiron's commands first on their PATH.
func other() string {
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		path, err := exec.LookPath(filepath.Join(folder, filepath.Base(os.Args[0])))
		if target, _ := filepath.EvalSymlinks(path); err == nil && filepath.Base(target) != "gridiron-commands" {
			return path
		}
	}
	return ""
}

func become(program string, args ...string) error {
	path, err := exec.LookPath(program)
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return err
	}
	return fmt.Errorf("cannot run %s: %w", path, syscall.Exec(path, append([]string{program}, args...), os.Environ()))
}

// command gives the path of one of this installation's commands.
func command(name string) string {
	own, _ := os.Executable() // without it the path is wrong, which the caller reports
	return filepath.Join(own, "..", "..", "bin", "lx-"+runtime.GOARCH, name)
}

// submit keeps a build to the architecture that it was started on, unless it asks for resources itself.
func submit(options, arguments []string) error {
	if arch := os.Getenv("SGE_ARCH"); arch != "" && !slices.Contains(options, "-l") {
		options = slices.Concat([]string{"-l", "arch=" + arch}, options)
	}
	return become(command("qrsh"), slices.Concat([]string{"-noshell"}, options, []string{"qmake", "-inherit"}, options, []string{"--"}, arguments)...)
}

func inherit(options, arguments []string) error {
	program, err := exec.LookPath("make")
	if err != nil {
		return fmt.Errorf("it needs GNU make: %w", err)
	}
	if os.Getenv(placedVariable) != "" {
		return become(program, arguments...) // it would wait for the slot that its own caller holds
	}
	slots, err := readSlots()
	if err != nil {
		return err
	}
	if slots != nil {
		arguments = append(arguments, fmt.Sprint("-j", len(slots)))
	}
	err = errors.Join(os.Setenv(makeVariable, program), os.Setenv(optionsVariable, strings.Join(options, "\n")), os.Setenv(hookVariable, withoutHook()+hook()))
	if err != nil {
		return err
	}
	return become(program, arguments...)
}

// wrapper goes before the makefile's SHELL.
func wrapper() string { return command("qmake") + " -recipe " }

// hook expands to nothing. Under .ONESHELL, make would take a SHELL of several words for one file's name.
func hook() string {
	return `$(if $(shell grep -ls '^\.ONESHELL' /dev/null $(wordlist 1,20,$(MAKEFILE_LIST))),$(warning qmake: with .ONESHELL all recipes run on this host),` +
		`$(eval override SHELL := ` + wrapper() + `$$(SHELL))$(eval export ` + recipeVariable + ` := 1))`
}

func withoutHook() string { return strings.ReplaceAll(os.Getenv(hookVariable), hook(), "") }
