package jobcmd

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/inspect"
	"gridiron/client/jsonview"
	"gridiron/client/render"
	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

// Processes lists a running job's processes on all of its hosts.
func Processes(ctx context.Context, cluster *client.Client, out io.Writer, target Target, asJSON bool) error {
	return inspectJob(ctx, cluster, out, &pb.InspectRequest{Job: target.Job, Task: target.Task}, func(out *bufio.Writer, hosts []*pb.Inspection) error {
		if asJSON {
			return jsonview.Write(out, jsonview.Processes(target.Job, hosts))
		}
		return printProcesses(out, target.Job, hosts)
	})
}

// minIdleShown keeps the short pauses of a busy process out of the table.
const minIdleShown = 5 * time.Second

func printProcesses(to io.Writer, job uint64, hosts []*pb.Inspection) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "JOB\tHOST\tPID\tRANK\tSTATE\tCPU\tIDLE\tMEMORY\tCOMMAND")
	for _, host := range hosts {
		where := inspect.Name(job, host) + "\t" + cli.Printable(host.Host)
		if host.Processes == nil && host.Problem == "" {
			fmt.Fprintf(table, "%s\t-\t-\t-\t-\t-\t-\t(no process)\n", where)
		}
		inspect.Walk(host.Processes, func(p *pb.Process, depth int) {
			rank, idle := "-", "-"
			if p.Rank != nil {
				rank = fmt.Sprint(*p.Rank)
			}
			if p.Idle.AsDuration() >= minIdleShown {
				idle = detail.Clock(p.Idle.AsDuration().Seconds())
			}
			command := cmp.Or(string(bytes.Join(p.Arguments, []byte(" "))), string(p.Program))
			fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\t%s\t%s%s\n", where, p.Pid, rank, cli.Printable(inspect.State(p)),
				detail.Clock(p.Cpu.AsDuration().Seconds()), idle, detail.Size(float64(p.MemoryBytes), 1), strings.Repeat("  ", depth), cli.Printable(command))
		})
	}
	return table.Flush()
}

// StackOptions say what Stacks shows. Threads and Launchers are as in pb.InspectRequest, and Full as in inspect.Detail.
type StackOptions struct{ Threads, Launchers, Full, JSON bool }

// Stacks merges the stacks of a running job's processes into one tree for each run.
func Stacks(ctx context.Context, cluster *client.Client, out io.Writer, target Target, options StackOptions) error {
	request := &pb.InspectRequest{Job: target.Job, Task: target.Task, Stacks: true, Threads: options.Threads, Launchers: options.Launchers}
	return inspectJob(ctx, cluster, out, request, func(out *bufio.Writer, hosts []*pb.Inspection) error {
		var runs []*inspect.Stacks
		for _, run := range inspect.Runs(hosts) {
			runs = append(runs, inspect.Merge(run, inspect.Detail{Full: options.Full, Launchers: options.Launchers}))
		}
		if options.JSON {
			return jsonview.Write(out, jsonview.Stacks(target.Job, runs))
		}
		for i, run := range runs {
			if i > 0 {
				fmt.Fprintln(out)
			}
			run.Print(out, target.Job)
		}
		return nil
	})
}

// inspectJob shows what the hosts have answered, and then fails if any of them had a problem.
func inspectJob(ctx context.Context, cluster *client.Client, out io.Writer, request *pb.InspectRequest, show func(*bufio.Writer, []*pb.Inspection) error) error {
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
	buffered := bufio.NewWriter(out)
	return errors.Join(show(buffered, hosts), buffered.Flush(), groupProblems(problems))
}

// groupProblems gives an error with one line for each problem, which names the hosts that have it.
func groupProblems(problems map[string]string) error {
	hosts := render.GroupBy(slices.Sorted(maps.Keys(problems)), func(host string) string { return problems[host] })
	var errs []error
	for _, problem := range slices.Sorted(maps.Keys(hosts)) {
		errs = append(errs, fmt.Errorf("%s: %s", strings.Join(hosts[problem], ", "), cli.Printable(problem)))
	}
	return errors.Join(errs...)
}
