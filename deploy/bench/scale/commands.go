package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"gridiron/execd/host/hostfs"
)

// commands is a folder with the real programs.
type commands string

func buildCommands() commands {
	dir := must(os.MkdirTemp(*folder, "gridiron-commands"))
	build := exec.Command("make", "-s", "build", "BUILD="+dir)
	build.Stderr = os.Stderr
	check(build.Run())
	return commands(dir)
}

func (c commands) remove() { check(os.RemoveAll(string(c))) }

// timeSubcommand makes this program time a command. The benchmark's own process would
// add milliseconds to each start, in which the stand-ins' sockets are copied and closed.
const timeSubcommand = "time"

// timeQuery gives the median time of `NAME -j JOB`, as the manager calls it on the head.
func (c commands) timeQuery(h *head, name string, tries int, job func(try int) uint64) time.Duration {
	timer := exec.Command(must(os.Executable()), timeSubcommand, filepath.Join(string(c), "gridiron-commands"), name)
	for try := range tries {
		timer.Args = append(timer.Args, fmt.Sprint(job(try)))
	}
	timer.Env, timer.Stderr = append(os.Environ(), hostfs.SocketVariable+"="+h.socket()), os.Stderr
	return must(time.ParseDuration(string(must(timer.Output()))))
}

func timeCommand(program, name string, jobs []string) {
	fmt.Print(median(len(jobs), func(try int) {
		check((&exec.Cmd{Path: program, Args: []string{name, "-j", jobs[try]}, Stderr: os.Stderr}).Run())
	}))
}
