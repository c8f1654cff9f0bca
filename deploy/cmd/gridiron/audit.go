package main

import (
	"bufio"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/proto/pb"
)

func auditCommand() *cobra.Command {
	var days uint16
	command := &cobra.Command{
		Use:   "audit",
		Short: "List every change of the configuration, and all that operators and managers have changed (managers only)",
		Args:  cobra.NoArgs,
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, _ []string) error {
			request := &pb.AuditRequest{}
			if command.Flags().Changed("days") {
				request.Since = timestamppb.New(time.Now().AddDate(0, 0, -int(days)))
			}
			deeds, err := cluster.Audit(command.Context(), request)
			if err != nil {
				return err
			}
			out := bufio.NewWriter(os.Stdout)
			for _, deed := range deeds {
				who := "-"
				if deed.User != "" {
					who = deed.User + "@" + deed.Host
				}
				fmt.Fprintln(out, deed.Time.AsTime().Local().Format(time.RFC3339), cli.Printable(who), cli.Printable(deed.What))
			}
			return out.Flush()
		}),
	}
	command.Flags().Uint16Var(&days, "days", 0, "only so many days back")
	return command
}
