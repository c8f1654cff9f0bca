package main

import (
	"strings"

	"github.com/spf13/cobra"

	"gridiron/client"
	"gridiron/proto/pb"
)

func withClient(run func(*cobra.Command, *client.Client, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		cluster, err := client.Dial()
		if err != nil {
			return err
		}
		defer cluster.Close()
		return run(command, cluster, args)
	}
}

func revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke HOST",
		Short: "Shut a host out until it joins again, and give up its jobs (managers only)",
		Args:  orUsage(cobra.ExactArgs(1)),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			_, err := cluster.Revoke(command.Context(), &pb.RevokeRequest{Host: strings.ToLower(args[0])})
			return err
		}),
	}
}
