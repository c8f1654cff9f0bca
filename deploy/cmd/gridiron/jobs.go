package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"gridiron/client"
	"gridiron/deploy/jobcmd"
)

// withJob is for a command whose only argument is a job.
func withJob(run func(context.Context, *client.Client, jobcmd.Target) error) action {
	return withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
		target, err := jobcmd.FindTarget(command.Context(), cluster, args[0])
		if err != nil {
			return err
		}
		return run(command.Context(), cluster, target)
	})
}

func whyCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "why JOB",
		Short: "Say why a job waits, how it is doing, or how it ended",
		Long: "Says why a job waits, how it is doing, or how it ended, however long ago, and what to do next.\n" +
			"An array is summed up by outcome; name one task to see all about it.",
		Example: "  gridiron why 7\n  gridiron why 7.2\n  gridiron why 7 --json | jq -r .reason",
		Args:    orUsage(cobra.ExactArgs(1)),
		RunE: withJob(func(ctx context.Context, cluster *client.Client, target jobcmd.Target) error {
			return jobcmd.Why(ctx, cluster, os.Stdout, target, asJSON)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the answer as JSON")
	return command
}

func retryCommand() *cobra.Command {
	var options jobcmd.RetryOptions
	command := &cobra.Command{
		Use:   "retry JOB",
		Short: "Run a job's failed tasks again",
		Long: "Queues again, under the same number, the tasks that have failed, were deleted or are in the error state.\n" +
			"That is possible for a week after the job has ended. Only its owner and operators may.\n" +
			"-l and -q change the job's request, as qalter would; what -l does not name stays as it was.",
		Example: "  gridiron retry 7\n  gridiron retry 7.2\n  gridiron retry align -l h_vmem=8G",
		Args:    orUsage(cobra.ExactArgs(1)),
		RunE: withJob(func(ctx context.Context, cluster *client.Client, target jobcmd.Target) error {
			return jobcmd.Retry(ctx, cluster, os.Stdout, os.Stderr, target, options)
		}),
	}
	command.Flags().StringArrayVarP(&options.Resources, "resources", "l", nil, "ask for these `NAME=VALUE,...`, in either dialect's words; NAME= withdraws one")
	command.Flags().StringVarP(&options.Queue, "queue", "q", "", "run in this `QUEUE`")
	return command
}

func logsCommand() *cobra.Command {
	var options jobcmd.LogOptions
	command := &cobra.Command{
		Use:   "logs JOB",
		Short: "Print a job's output, from wherever that lies now",
		Long: "Prints a job's standard output, and its standard error on standard error, while it runs or after it has ended.\n" +
			"Only its owner and managers may.",
		Example: "  gridiron logs 7\n  gridiron logs -f 7.2\n  gridiron logs -e '7[2].head' | less",
		Args:    orUsage(cobra.ExactArgs(1)),
		RunE: withJob(func(ctx context.Context, cluster *client.Client, target jobcmd.Target) error {
			return jobcmd.Logs(ctx, cluster, os.Stdout, os.Stderr, target, options)
		}),
	}
	command.Flags().BoolVarP(&options.Follow, "follow", "f", false, "wait for the job to start, and go on until it is over")
	command.Flags().BoolVarP(&options.OnlyOutput, "stdout", "o", false, "print only its standard output")
	command.Flags().BoolVarP(&options.OnlyError, "stderr", "e", false, "print only its standard error, on standard output")
	command.MarkFlagsMutuallyExclusive("stdout", "stderr")
	return command
}

func psCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "ps JOB",
		Short:   "List a running job's processes on all of its hosts",
		Long:    "Lists every process of a running job by host, with its MPI rank, state, CPU time and memory.\nOnly its owner and managers may.",
		Example: "  gridiron ps 7\n  gridiron ps 7.2 --json",
		Args:    orUsage(cobra.ExactArgs(1)),
		RunE: withJob(func(ctx context.Context, cluster *client.Client, target jobcmd.Target) error {
			return jobcmd.Processes(ctx, cluster, os.Stdout, target, asJSON)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func stacksCommand() *cobra.Command {
	var options jobcmd.StackOptions
	command := &cobra.Command{
		Use:   "stacks JOB",
		Short: "Show where every rank of a running job stands",
		Long: "Merges the stacks of a job's MPI ranks, or of all its processes if it has no ranks, into one tree. The rarest branch comes first.\n" +
			"The job runs on. Its hosts need eu-stack (from elfutils) or gdb. Only its owner and managers may.",
		Example: "  gridiron stacks 7\n  gridiron stacks --threads --full '7[2].head'",
		Args:    orUsage(cobra.ExactArgs(1)),
		RunE: withJob(func(ctx context.Context, cluster *client.Client, target jobcmd.Target) error {
			return jobcmd.Stacks(ctx, cluster, os.Stdout, target, options)
		}),
	}
	command.Flags().BoolVarP(&options.Threads, "threads", "t", false, "show every thread, not only the main ones")
	command.Flags().BoolVarP(&options.Launchers, "all", "a", false, "show the processes that are not ranks too, such as the script and mpirun")
	command.Flags().BoolVarP(&options.Full, "full", "f", false, "show every frame, also inside MPI and the C library")
	command.Flags().BoolVar(&options.JSON, "json", false, "print JSON")
	return command
}

func bcastCommand() *cobra.Command {
	var job string
	command := &cobra.Command{
		Use:   "bcast FILE...",
		Short: "Copy files into $TMPDIR on every host of a running job",
		Long: "Copies files and folders, with their modes, into a running job's $TMPDIR on each of its hosts, and returns when all have them.\n" +
			"Inside a job, it is that job. Only its owner may.",
		Example: "  gridiron bcast mesh.dat tables/\n  gridiron bcast --job 7 mesh.dat",
		Args:    orUsage(cobra.MinimumNArgs(1)),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, paths []string) (err error) {
			if !command.Flags().Changed("job") {
				if job, err = jobcmd.EnclosingJob(); err != nil {
					return err
				}
			}
			return jobcmd.Broadcast(command.Context(), cluster, job, paths)
		}),
	}
	command.Flags().StringVarP(&job, "job", "j", "", "the `JOB` to copy to, from outside it")
	return command
}
