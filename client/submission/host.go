package submission

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gridiron/client/cli"
	"gridiron/client/script"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/wire"
)

// StandardInput is the name of a script that was piped in.
const StandardInput = "STDIN"

// InDialect picks what goes with the cluster's dialect, or with the one that the user has set.
func InDialect[T any](gridEngine, torque T) (none T, _ error) {
	dialect := hostfs.ChosenDialect()
	switch dialect {
	case "", "sge", "univa":
		return gridEngine, nil
	case "torque":
		return torque, nil
	}
	return none, fmt.Errorf("%s=%s: write sge or torque, or univa for sge with its layout", hostfs.DialectVariable, dialect)
}

// Read reads the script at a path, or for "-" the one on standard input.
func Read(path string) (*script.File, error) {
	if path == "-" {
		return script.Piped(StandardInput, wire.MaxScript)
	}
	return script.Open(path, wire.MaxScript)
}

// WorkingFolder is the current folder, with its symbolic links resolved.
func WorkingFolder() (string, error) {
	here, err := syscall.Getwd()
	if err != nil {
		return "", fmt.Errorf("cannot tell the current folder: %s", cli.Reason(err))
	}
	return here, nil
}

// AsEntered names the current folder as $PWD does, links and all. Where $PWD is stale or unset, it gives resolved.
func AsEntered(resolved string) string {
	entered := os.Getenv("PWD")
	if entered == resolved || !filepath.IsAbs(entered) || entered != filepath.Clean(entered) {
		return resolved
	}
	if target, _ := filepath.EvalSymlinks(entered); target != resolved {
		return resolved
	}
	return entered
}

// Absolute takes a relative path from the current folder, for a job's working folder.
func Absolute(path string) (string, error) {
	here, err := WorkingFolder()
	return throughHome(filepath.Join(here, path)), err
}

// throughHome writes a resolved path that lies in the home folder from $HOME on, as Grid Engine's -cwd does.
// $HOME means the same on every host, while its target may be a file server's own name for the folder.
func throughHome(path string) string {
	home := filepath.Clean(os.Getenv("HOME"))
	if !filepath.IsAbs(home) || strings.HasPrefix(path+"/", home+"/") {
		return path
	}
	target, _ := filepath.EvalSymlinks(home) // if this fails, so does Rel
	if rest, err := filepath.Rel(target, path); err == nil && filepath.IsLocal(rest) {
		return filepath.Join(home, rest)
	}
	return path
}

// Join takes a relative path from a folder as the kernel would: a leading .. is the parent of a link's target.
func Join(folder, path string) string {
	if !filepath.IsLocal(path) {
		if target, err := filepath.EvalSymlinks(folder); err == nil {
			folder = target
		}
	}
	return filepath.Join(folder, path)
}
