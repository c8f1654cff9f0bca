package jobcmd

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/term"

	"gridiron/client"
	"gridiron/client/session"
	"gridiron/client/submission"
	"gridiron/proto/pb"
)

// ExitStatus is an error that has nothing more to say than the status to exit with.
type ExitStatus int

func (s ExitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }
func (s ExitStatus) ExitCode() int { return int(s) }

// hungUp is the status after a signal or a closed output has made this side leave.
const hungUp = ExitStatus(128 + syscall.SIGHUP)

// AttachOptions say what Attach runs, and where.
type AttachOptions struct {
	// Host is empty for the job's first.
	Host string
	// Command is empty for the owner's shell.
	Command  []string
	Terminal bool
}

// OnTerminal reports whether all three standard streams are terminals. Otherwise a terminal in the job would change or mix their bytes.
func OnTerminal() bool {
	return term.IsTerminal(syscall.Stdin) && term.IsTerminal(syscall.Stdout) && term.IsTerminal(syscall.Stderr)
}

// Attach runs a shell or a command inside a running job, on this program's streams. Any status but 0 is an ExitStatus.
func Attach(cluster *client.Client, target Target, options AttachOptions) error {
	launch := &pb.Launch{Attached: true, Host: options.Host, Command: &pb.Command{Kind: pb.Command_KIND_LOGIN}}
	if words := options.Command; len(words) > 0 {
		launch.Command = &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte(words[0]), Arguments: submission.Words(words[1:])}
	}
	if options.Terminal {
		launch.Terminal, launch.Exported = session.WindowSize(), submission.WithTerminalType(nil)
	}
	if err := submission.CheckWords(launch.Command, launch.Exported); err != nil {
		return err
	}
	to := &pb.Target{Job: target.Job, WithoutTask: target.Task == nil, Launch: launch}
	if target.Task != nil {
		to.Task = *target.Task
	}
	ctx := session.Context()
	switch status, err := session.Attach(ctx, cluster, to, options.Terminal, false); {
	case err != nil && (ctx.Err() != nil || errors.Is(err, syscall.EPIPE)):
		return hungUp
	case err != nil || status == 0:
		return err
	default:
		return ExitStatus(status)
	}
}
