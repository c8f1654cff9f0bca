package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/inspect"
	"gridiron/client/jsonview"
	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

// noticeableIdle keeps the pauses of a process that is at work out of the table.
const noticeableIdle = 5 * time.Second

func psCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "ps JOB",
		Short:   "List a running job's processes on all of its hosts",
		Long:    "Lists every process of a running job by host, with its MPI rank, state, CPU time and memory.\nOnly its owner and managers may.",
		Example: "  gridiron ps 7\n  gridiron ps 7.2 --json",
		Args:    orUsage(cobra.ExactArgs(1)),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			request := &pb.InspectRequest{}
			return inspectJob(command.Context(), cluster, args[0], request, func(out *bufio.Writer, hosts []*pb.Inspection) error {
				if asJSON {
					return jsonview.Write(out, jsonview.Processes(request.Job, hosts))
				}
				return printProcesses(out, request.Job, hosts)
			})
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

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
			if p.Idle.AsDuration() >= noticeableIdle {
				idle = detail.Clock(p.Idle.AsDuration().Seconds())
			}
			command := cmp.Or(string(bytes.Join(p.Arguments, []byte(" "))), string(p.Program))
			fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\t%s\t%s%s\n", where, p.Pid, rank, cli.Printable(inspect.State(p)),
				detail.Clock(p.Cpu.AsDuration().Seconds()), idle, detail.Size(float64(p.MemoryBytes), 1), strings.Repeat("  ", depth), cli.Printable(command))
		})
	}
	return table.Flush()
}
