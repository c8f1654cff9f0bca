package submit

import (
	"context"
	"errors"
	"os"
	"strconv"
	"syscall"

	"gridiron/client/cli"
	"gridiron/client/session"
	"gridiron/client/submission"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// Inherits reports whether a call of qrsh is qrsh -inherit.
func Inherits(args []string) bool {
	line, _, _ := commandLine(options.Qrsh, args)
	return line.has("-inherit")
}

// Inherit is qrsh -inherit, which starts a process in the parallel job that it runs in. MPI launchers
// call it for every host, so it reads no request file and needs no server.
func (c Commands) Inherit(args []string) int { return finish(options.Inherit, c.inherit(args)) }

func (c Commands) inherit(args []string) error {
	line, words, err := commandLine(options.Inherit, args)
	if err != nil {
		return err
	}
	request, err := newRequest(options.Inherit, line)
	if err != nil {
		return usage(options.Inherit, err)
	}
	if len(words) < 2 {
		return usage(options.Inherit, errors.New("name a host and a command"))
	}
	number, err := strconv.ParseUint(os.Getenv("JOB_ID"), 10, 64)
	if err != nil {
		return fail(exitFailure, `error: "qrsh" called with option "-inherit", but "JOB_ID" not set in environment to a job's number`)
	}
	task, err := strconv.ParseUint(os.Getenv("SGE_TASK_ID"), 10, 31)
	if err != nil {
		task = 1 // the job is not an array
	}
	request.warn(noAdvice)
	if request.Verbose {
		cli.Say(os.Stderr, "Starting a task of job %d on host %s", number, words[0])
	}
	status, err := c.launch(request, &pb.Target{Job: number, Task: uint32(task)}, words[0], words[1:])
	switch {
	case errors.Is(err, syscall.EPIPE):
		return errReported
	case err != nil:
		return fail(exitFailure, "error: executing task of job %d failed: %v", number, err)
	}
	return &exit{status: status}
}

func (c Commands) launch(request *request, target *pb.Target, host string, words []string) (int, error) {
	launch := &pb.Launch{Host: host, Command: &pb.Command{}, Exported: request.exported(), Directory: request.Spec.Files.Directory}
	target.Launch = launch
	request.setProgram(launch.Command, words)
	// -v PWD is the classic way to say -cwd here.
	if folder, given := options.LookupVariable(request.Environment.Exported, "PWD"); given && launch.Directory == nil {
		launch.Directory = []byte(folder)
	}
	if request.wantsTerminal(false) {
		launch.Terminal, launch.Exported = session.WindowSize(), submission.WithTerminalType(launch.Exported)
	}
	if err := submission.CheckWords(launch.Command, launch.Exported); err != nil {
		return 0, err
	}
	cluster, err := c.Dial()
	if err != nil {
		return 0, err
	}
	ctx := context.Background()
	if launch.Terminal != nil {
		ctx = session.Context()
	}
	return session.Attach(ctx, cluster, target, launch.Terminal != nil, request.NoInput)
}
