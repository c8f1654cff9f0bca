package main

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client"
	"gridiron/client/render"
	"gridiron/client/report"
	"gridiron/deploy/jobcmd"
	"gridiron/proto/pb"
)

const timeForms = "A TIME is 2026-03, 2026-03-31, '2026-03-31 14:30', today, yesterday, or an age such as 12h or 7d."

// periodFlags declares --since and --until. Both include the day or the month that they name.
func periodFlags(command *cobra.Command, since, until **timestamppb.Timestamp) {
	command.Flags().Func("since", "begin at this `TIME`", func(text string) error {
		span, err := report.ParseSpan(text, time.Now())
		*since = timestamppb.New(span.Start)
		return err
	})
	command.Flags().Func("until", "end at this `TIME`, or with this day or month", func(text string) error {
		span, err := report.ParseSpan(text, time.Now())
		*until = timestamppb.New(span.End)
		return err
	})
}

func historyCommand() *cobra.Command {
	var asJSON bool
	var name string
	request := new(pb.HistoryRequest)
	command := &cobra.Command{
		Use:   "history [JOB]",
		Short: "List your ended jobs, with their outcomes and what they used",
		Long: "Lists your ended jobs, the latest last, with their outcomes, and the time and memory that they used and asked for.\n" +
			"An array has one line, and only a task's last attempt counts. With a JOB, each of its tasks has a line.\n" + timeForms,
		Example: "  gridiron history\n  gridiron history --outcome failed --since yesterday\n  gridiron history 7 --outcome failed\n" +
			"  gridiron history --user '*' --name 'align*' --json",
		Args: orUsage(cobra.MaximumNArgs(1)),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			if len(args) > 0 {
				target, err := jobcmd.FindTarget(command.Context(), cluster, args[0])
				if err != nil {
					return err
				} else if target.Task != nil || target.Job == 0 {
					return fmt.Errorf("%q is not a whole job; `gridiron why` explains one task", args[0])
				}
				request.Job, request.Tasks = target.Job, true
			}
			request.Name, request.Own = []byte(name), len(request.Owners) == 0 && request.Job == 0
			return report.History(command.Context(), cluster, os.Stdout, os.Stderr, request, asJSON)
		}),
	}
	flags := command.Flags()
	flags.StringVarP(&name, "name", "N", "", "list only the jobs whose name matches this `PATTERN`")
	flags.StringSliceVarP(&request.Owners, "user", "u", nil, "list the jobs of these `USERS`, or with '*' everybody's")
	flags.StringSliceVarP(&request.Outcomes, "outcome", "o", nil, "list only the jobs with these `OUTCOMES`, such as completed, deleted, time_limit, or failed for every failure")
	flags.Uint32VarP(&request.Limit, "limit", "n", 100, "list the latest `N`, or with 0 all")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	periodFlags(command, &request.Since, &request.Until)
	return command
}

// defaultReportDays is the length of a report's period, unless its beginning is named.
const defaultReportDays = 30

func reportCommand() *cobra.Command {
	var asCSV, asJSON bool
	var options report.Options
	request := new(pb.ReportRequest)
	command := &cobra.Command{
		Use:   "report",
		Short: "Sum up use, waits and efficiency over a period",
		Long: "Sums up who used what, how full the cluster was, how long jobs waited, and how much they used of what they asked for.\n" +
			"The period is the last 30 days, unless you name one. A job counts with the part of its time that lies in it, also if it still runs.\n" + timeForms,
		Example: "  gridiron report --month last\n  gridiron report --by queue --since 7d\n  gridiron report --sort unused-memory\n" +
			"  gridiron report --by project,user --since 2026-01 --until 2026-12 --csv",
		Args: orUsage(cobra.NoArgs),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, _ []string) error {
			if request.Since == nil {
				request.Since = timestamppb.New(cmp.Or(request.Until, timestamppb.Now()).AsTime().AddDate(0, 0, -defaultReportDays))
			}
			options.Format = cmp.Or(render.If(asCSV, report.CSV), render.If(asJSON, report.JSON))
			return report.Print(command.Context(), cluster, os.Stdout, request, options)
		}),
	}
	flags := command.Flags()
	flags.StringSliceVar(&options.By, "by", []string{"user"}, "give a row to each combination of these `KEYS`: user, project, queue, host")
	flags.StringVar(&options.Sort, "sort", "slots", "put the largest first, in this `ORDER`: "+report.Orders())
	flags.StringSliceVarP(&request.Owners, "user", "u", nil, "count only the jobs of these `USERS`")
	flags.StringSliceVarP(&request.Projects, "project", "P", nil, "count only the jobs of these `PROJECTS`")
	flags.StringSliceVarP(&request.Queues, "queue", "q", nil, "count only the slots in these `QUEUES`")
	flags.StringSliceVar(&request.Hosts, "host", nil, "count only the slots on these `HOSTS`")
	flags.BoolVar(&asCSV, "csv", false, "print CSV, for a spreadsheet")
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	flags.Func("month", "cover this `MONTH`: 2026-03, this or last", func(text string) error {
		span, err := report.ParseMonth(text, time.Now())
		request.Since, request.Until = timestamppb.New(span.Start), timestamppb.New(span.End)
		return err
	})
	periodFlags(command, &request.Since, &request.Until)
	command.MarkFlagsMutuallyExclusive("csv", "json")
	command.MarkFlagsMutuallyExclusive("month", "since")
	command.MarkFlagsMutuallyExclusive("month", "until")
	return command
}
