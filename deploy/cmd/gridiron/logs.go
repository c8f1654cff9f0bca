package main

import (
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"
	"google.golang.org/protobuf/proto"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
)

var dottedTask = regexp.MustCompile(`^(\d+)\.(\d+)$`)

// parseTask reads a job as either dialect spells it. The task is nil if none is named.
func parseTask(text string) (job uint64, task *uint32, err error) {
	parsed, ok := pbs.ParseID(dottedTask.ReplaceAllString(text, "$1[$2]"))
	if !ok {
		return 0, nil, fmt.Errorf("%q is not a job: write 7 or 7.head, and for a task of an array 7.2 or 7[2]", text)
	}
	if parsed.Member {
		task = proto.Uint32(uint32(parsed.Task))
	}
	return uint64(parsed.Job), task, nil
}

func logsCommand() *cobra.Command {
	var follow, onlyOutput, onlyError bool
	command := &cobra.Command{
		Use:   "logs JOB",
		Short: "Print a job's output, from wherever that lies now",
		Long: "Prints a job's standard output, and its standard error on standard error, while it runs or after it has ended.\n" +
			"Only its owner and managers may.",
		Example: "  gridiron logs 7\n  gridiron logs -f 7.2\n  gridiron logs -e '7[2].head' | less",
		Args:    orUsage(cobra.ExactArgs(1)),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			job, task, err := parseTask(args[0])
			if err != nil {
				return err
			}
			streams, ctx := errgroup.WithContext(command.Context())
			if !follow {
				streams.SetLimit(1)
			}
			show := func(kind pb.Output_Kind, file *os.File) {
				request := &pb.LogsRequest{Job: job, Task: task, Kind: kind, Follow: follow, UnlessMerged: !onlyError}
				streams.Go(func() error {
					if !term.IsTerminal(int(file.Fd())) {
						return cluster.Logs(ctx, request, file)
					}
					screen := &cli.Screen{To: file}
					defer screen.Flush()
					return cluster.Logs(ctx, request, screen)
				})
			}
			if onlyError {
				show(pb.Output_KIND_STANDARD_ERROR, os.Stdout)
			} else if show(pb.Output_KIND_STANDARD_OUTPUT, os.Stdout); !onlyOutput {
				show(pb.Output_KIND_STANDARD_ERROR, os.Stderr)
			}
			if err := streams.Wait(); command.Context().Err() == nil {
				return err
			}
			return nil // an interrupt is the usual way to stop following
		}),
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "wait for the job to start, and go on until it is over")
	command.Flags().BoolVarP(&onlyOutput, "stdout", "o", false, "print only its standard output")
	command.Flags().BoolVarP(&onlyError, "stderr", "e", false, "print only its standard error, on standard output")
	command.MarkFlagsMutuallyExclusive("stdout", "stderr")
	return command
}
