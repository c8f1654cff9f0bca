package submit

import (
	"context"
	"errors"
	"os"
	"strconv"
	"syscall"

	"gridiron/client/cli"
	"gridiron/client/session"
	"gridiron/client/sge/options"
	"gridiron/client/submission"
	"gridiron/proto/pb"
)

// inherit starts a process in the parallel job that we run in. MPI launchers
// call it for every host, so it reads no request file and needs no server.
func (d Dialect) inherit(args []string) error {
	line, words, err := commandLine(options.Inherit, args)
	if err != nil {
		return err
	}
	request := options.New(options.Inherit)
	if err := request.Apply(line); err != nil {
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
	warn(request, new(pb.SubmitResponse))
	if request.Verbose {
		cli.Say(os.Stderr, "Starting a task of job %d on host %s", number, words[0])
	}
	status, err := d.launch(request, &pb.Target{Job: number, Task: uint32(task)}, words[0], words[1:])
	switch {
	case errors.Is(err, syscall.EPIPE):
		return errReported
	case err != nil:
		return fail(exitFailure, "error: executing task of job %d failed: %v", number, err)
	}
	return &exit{status: status}
}

func (d Dialect) launch(request *options.Request, target *pb.Target, host string, words []string) (int, error) {
	launch := &pb.Launch{Host: host, Command: &pb.Command{}, Exported: request.Exported(), Directory: request.Spec.Files.Directory}
	target.Launch = launch
	setProgram(launch.Command, options.Inherit, request.NoShell, words)
	// -v PWD is the classic way to say -cwd here.
	for _, variable := range request.Variables {
		if string(variable.Name) == "PWD" && launch.Directory == nil {
			launch.Directory = variable.Value
		}
	}
	if request.Terminal != nil && *request.Terminal {
		launch.Terminal, launch.Exported = session.WindowSize(), submission.WithTerminalType(launch.Exported)
	}
	if err := submission.CheckWords(launch.Command, launch.Exported); err != nil {
		return 0, err
	}
	cluster, err := d.Dial()
	if err != nil {
		return 0, err
	}
	ctx := context.Background()
	if launch.Terminal != nil {
		ctx = session.Context()
	}
	return session.Attach(ctx, cluster, target, launch.Terminal != nil, request.NoInput)
}
