package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/inspect"
	"gridiron/client/jsonview"
	"gridiron/proto/pb"
)

func stacksCommand() *cobra.Command {
	request := &pb.InspectRequest{Stacks: true}
	var full, asJSON bool
	command := &cobra.Command{
		Use:   "stacks JOB",
		Short: "Show where every rank of a running job stands",
		Long: "Merges the stacks of a job's MPI ranks, or of all its processes if it has no ranks, into one tree. The rarest branch comes first.\n" +
			"The job runs on. Its hosts need eu-stack (from elfutils) or gdb. Only its owner and managers may.",
		Example: "  gridiron stacks 7\n  gridiron stacks --threads --full '7[2].head'",
		Args:    orUsage(cobra.ExactArgs(1)),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			return inspectJob(command.Context(), cluster, args[0], request, func(out *bufio.Writer, hosts []*pb.Inspection) error {
				var runs []*inspect.Stacks
				for _, run := range inspect.Runs(hosts) {
					runs = append(runs, inspect.Merge(run, inspect.Detail{Full: full, Launchers: request.Launchers}))
				}
				if asJSON {
					return jsonview.Write(out, jsonview.Stacks(request.Job, runs))
				}
				for i, run := range runs {
					if i > 0 {
						fmt.Fprintln(out)
					}
					run.Print(out, request.Job)
				}
				return nil
			})
		}),
	}
	command.Flags().BoolVarP(&request.Threads, "threads", "t", false, "show every thread, not only the main ones")
	command.Flags().BoolVarP(&request.Launchers, "all", "a", false, "show the processes that are not ranks too, such as the script and mpirun")
	command.Flags().BoolVarP(&full, "full", "f", false, "show every frame, also inside MPI and the C library")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

// inspectJob shows what there is, and then fails if any host's part is missing.
func inspectJob(ctx context.Context, cluster *client.Client, job string, request *pb.InspectRequest, show func(*bufio.Writer, []*pb.Inspection) error) (err error) {
	if request.Job, request.Task, err = parseTask(job); err != nil {
		return err
	}
	hosts, err := cluster.Inspect(ctx, request)
	if err != nil {
		return err
	}
	problems := map[string]string{}
	for _, host := range hosts {
		if host.Problem != "" {
			problems[host.Host] = host.Problem
		}
	}
	out := bufio.NewWriter(os.Stdout)
	return errors.Join(show(out, hosts), out.Flush(), byHost(problems))
}

// byHost has one line for each problem, with the hosts that have it.
func byHost(problems map[string]string) error {
	hosts := map[string][]string{}
	for _, host := range slices.Sorted(maps.Keys(problems)) {
		hosts[problems[host]] = append(hosts[problems[host]], host)
	}
	var errs []error
	for _, problem := range slices.Sorted(maps.Keys(hosts)) {
		errs = append(errs, fmt.Errorf("%s: %s", strings.Join(hosts[problem], ", "), cli.Printable(problem)))
	}
	return errors.Join(errs...)
}
