package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"gridiron/client"
	"gridiron/deploy/jobcmd"
)

func attachCommand() *cobra.Command {
	var options jobcmd.AttachOptions
	command := &cobra.Command{
		Use:   "attach [flags] JOB [-- COMMAND...]",
		Short: "Run a shell or a command inside a running job",
		Long: "Runs your shell, or a command, inside a running job, with the job's variables, folder, scratch space, GPUs and limits.\n" +
			"It exits with the command's status, and ends when the job does. Only the job's owner may.",
		Example: "  gridiron attach 7\n  gridiron attach 7.2 -- nvidia-smi\n  gridiron attach --host node2 7 -- sh -c 'du -sh $TMPDIR'",
		Args: orUsage(func(command *cobra.Command, args []string) error {
			if len(args) == 0 || command.ArgsLenAtDash() == 0 || command.ArgsLenAtDash() > 1 {
				return errors.New("name one job")
			}
			return nil
		}),
		RunE: func(command *cobra.Command, args []string) error {
			options.Command = args[1:]
			if !command.Flags().Changed("tty") {
				options.Terminal = jobcmd.OnTerminal()
			}
			return withJob(func(_ context.Context, cluster *client.Client, target jobcmd.Target) error {
				return jobcmd.Attach(cluster, target, options)
			})(command, args)
		},
	}
	command.Flags().StringVar(&options.Host, "host", "", "the `HOST` to run on, of a parallel job's hosts (default: the first)")
	command.Flags().BoolVarP(&options.Terminal, "tty", "t", false, "give it a terminal, or with --tty=false none (default: if no stream is redirected)")
	return command
}
