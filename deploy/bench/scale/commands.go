package main

import (
	"os"
	"os/exec"
	"path/filepath"

	"gridiron/proto/wire"
)

// commands is a folder with the real program behind the classic commands.
type commands string

func buildCommands() commands {
	dir := must(os.MkdirTemp(*folder, "gridiron-commands"))
	build := exec.Command("go", "build", "-trimpath", "-tags", "grpcnotrace", "-o", dir, "gridiron/client/cmd/gridiron-commands")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
	return commands(dir)
}

// run calls one on the head, as its manager.
func (c commands) run(h *head, name string, args ...string) {
	command := exec.Command(filepath.Join(string(c), "gridiron-commands"), args...)
	command.Args[0], command.Env, command.Stderr = name, append(os.Environ(), wire.SocketVariable+"="+h.socket()), os.Stderr
	check(command.Run())
}

func (c commands) remove() { check(os.RemoveAll(string(c))) }
