package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client"
	"gridiron/client/render"
	"gridiron/deploy/admin"
	"gridiron/proto/pb"
)

func drainCommand() *cobra.Command {
	request := &pb.DrainRequest{}
	var from, until string
	var length time.Duration
	var wait, reboot, remove bool
	command := &cobra.Command{
		Use:   "drain [HOST...]",
		Short: "Close hosts, at once or for a window, or list those that are closed (operators only)",
		Long: "Close hosts, at once or for a window. Their jobs go on, and none starts that could run into the window.\n" +
			"A HOST is a name, a pattern or an @group. With none, list the hosts that are closed, are going to be, or are powered off.",
		Example: "  gridiron drain node7 --reason 'bad memory' --wait\n" +
			"  gridiron drain @allhosts --reason 'new switches' --from '2027-03-01 08:00' --for 10h\n" +
			"  gridiron drain 'gpu*' --reason 'new driver' --reboot",
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, hosts []string) error {
			switch {
			case len(hosts) == 0 && command.Flags().NFlag() == 0:
				return admin.ListDrained(command.Context(), cluster, os.Stdout)
			case len(hosts) == 0:
				return errors.New("name the hosts to drain: @allhosts or '*' is all of them")
			case reboot:
				request.WhenEmpty = pb.WhenEmpty_WHEN_EMPTY_REBOOT
			case remove:
				request.WhenEmpty = pb.WhenEmpty_WHEN_EMPTY_REMOVE
			}
			var err error
			start := time.Now()
			if command.Flags().Changed("from") {
				if start, err = render.ParseTime(from, start); err != nil {
					return fmt.Errorf("--from %q: %w", from, err)
				}
				request.Start = timestamppb.New(start)
			}
			if command.Flags().Changed("until") {
				end, err := render.ParseTime(until, start.Local())
				if err != nil {
					return fmt.Errorf("--until %q: %w", until, err)
				}
				request.End = timestamppb.New(end)
			} else if command.Flags().Changed("for") {
				request.End = timestamppb.New(start.Add(length))
			}
			request.Hosts = hosts
			return admin.Drain(command.Context(), cluster, os.Stdout, request, wait)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&request.Reason, "reason", "", "the `TEXT` that users see")
	flags.StringVar(&from, "from", "", "close them at this `TIME`, such as '2027-03-01 08:00'")
	flags.StringVar(&until, "until", "", "open them again at this `TIME`; a time of day is the next such after the start")
	flags.DurationVar(&length, "for", 0, "open them again after so long")
	flags.BoolVar(&wait, "wait", false, "return only once each is empty, or has rebooted or left")
	flags.BoolVar(&reboot, "reboot", false, "reboot each as it empties, and then open it again")
	flags.BoolVar(&remove, "remove", false, "take each out of the cluster for good as it empties (managers only)")
	command.MarkFlagsMutuallyExclusive("until", "for", "remove")
	command.MarkFlagsMutuallyExclusive("reboot", "remove")
	return command
}

func resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resume HOST...",
		Short: "Open hosts, however they were closed, and cancel their maintenance (operators only)",
		Args:  cobra.MinimumNArgs(1),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, hosts []string) error {
			return admin.Drain(command.Context(), cluster, os.Stdout, &pb.DrainRequest{Hosts: hosts, Resume: true}, false)
		}),
	}
}
