package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/proto/pb"
)

func serversCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "servers",
		Short: "List the cluster's servers, and how many more may fail",
		Args:  cobra.NoArgs,
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, _ []string) error {
			servers, err := cluster.Servers(command.Context())
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "SERVER\tADDRESS\tROLE\tRELEASE\tSTATE")
			for _, s := range servers {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", s.Host, cli.Printable(s.Address), roles[s.Role], cli.Printable(cmp.Or(s.Release, "-")), cli.Printable(conditionOf(s)))
			}
			fmt.Fprintln(table, margin(servers))
			return table.Flush()
		}),
	}
	command.AddCommand(&cobra.Command{
		Use:   "remove HOST",
		Short: "Take a server out of the cluster (managers only)",
		Args:  cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			err := cluster.Dismiss(command.Context(), strings.ToLower(args[0]))
			if err == nil {
				fmt.Printf("%s is no longer a server. It still has the authority's key, with which it could speak for anybody: `gridiron authority rotate` shuts it out.\n", args[0])
			}
			return err
		}),
	}, aloneCommand())
	return command
}

var roles = map[pb.ServerStatus_Role]string{
	pb.ServerStatus_ROLE_LEADER: "leader", pb.ServerStatus_ROLE_FOLLOWER: "follower", pb.ServerStatus_ROLE_JOINING: "joining",
}

// A follower hears of a commit a moment after the leader, which is not worth a word.
const closeBehind = 100

func conditionOf(s *pb.ServerStatus) string {
	switch {
	case !s.Up && s.Heard != nil:
		return "down, last heard at " + s.Heard.AsTime().Local().Format(time.DateTime)
	case !s.Up:
		return "down"
	case s.Trouble != "":
		return "failing: " + s.Trouble
	case s.Behind > closeBehind:
		return fmt.Sprintf("behind by %d commits", s.Behind)
	}
	return "up"
}

func margin(servers []*pb.ServerStatus) string {
	voters, sound := 0, 0
	for _, s := range servers {
		if s.Role != pb.ServerStatus_ROLE_JOINING {
			if voters++; s.Up && s.Trouble == "" {
				sound++
			}
		}
	}
	switch spare := sound - (voters/2 + 1); {
	case spare == 1:
		return "The cluster goes on if any one of them fails."
	case spare > 1:
		return fmt.Sprintf("The cluster goes on if any %d of them fail.", spare)
	}
	return "If a server fails now, nothing starts until it is back. Running jobs go on."
}
