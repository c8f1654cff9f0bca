// Gridiron runs the daemons, and has the commands that Grid Engine and Torque lack. This package only declares
// commands and their flags. The work is done in admin, doctor, jobcmd, migrate and private.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/proto/wire"
)

// buildCommands are added by build tags, for the Makefile. The installed program has none.
var buildCommands []*cobra.Command

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "gridiron",
		Short:         "A batch scheduler that runs Grid Engine jobs unchanged",
		Version:       wire.Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(upCommand(), serverCommand(), execdCommand(), tokenCommand(), joinCommand(), revokeCommand(), doctorCommand(),
		importCommand(), exportCommand(), simulateCommand(), whyCommand(), retryCommand(), logsCommand(), psCommand(), stacksCommand(), bcastCommand())
	root.AddCommand(attachCommand())
	root.AddCommand(historyCommand(), reportCommand())
	root.AddCommand(drainCommand(), resumeCommand(), serversCommand(), authorityCommand(), backupCommand(), restoreCommand(), repairCommand(), auditCommand())
	root.AddCommand(append(buildCommands, pamCheckCommand())...)
	return root
}

// exitError is the end of a program that a command has run, and that has said for itself what went wrong.
type exitError interface {
	error
	ExitCode() int
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	// A second signal ends the program the usual way.
	context.AfterFunc(ctx, stop)
	err := execute(ctx, rootCommand())
	if exit, ok := errors.AsType[exitError](err); ok && exit.ExitCode() > 0 {
		os.Exit(exit.ExitCode())
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "gridiron:", cli.PrintableLines([]byte(err.Error())))
		os.Exit(1)
	}
}

// action is what a command does.
type action = func(command *cobra.Command, args []string) error

func withClient(run func(*cobra.Command, *client.Client, []string) error) action {
	return func(command *cobra.Command, args []string) error {
		cluster, err := client.Dial()
		if err != nil {
			return err
		}
		defer cluster.Close()
		return run(command, cluster, args)
	}
}
