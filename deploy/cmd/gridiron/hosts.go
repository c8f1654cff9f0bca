package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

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

func tokenCommand() *cobra.Command {
	request := &pb.IssueTokenRequest{}
	var lifetime time.Duration
	command := &cobra.Command{
		Use:   "token",
		Short: "Print a token with which a host joins (managers only)",
		Args:  cobra.NoArgs,
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, _ []string) error {
			request.Lifetime = durationpb.New(lifetime)
			response, err := cluster.IssueToken(command.Context(), request)
			if err == nil {
				_, err = fmt.Println(response.Token)
			}
			return err
		}),
	}
	command.Flags().DurationVar(&lifetime, "lifetime", time.Hour, "how long it can be used")
	command.Flags().BoolVar(&request.Reusable, "reusable", false, "let any number of hosts use it, as nodes booted from one image must")
	command.Flags().BoolVar(&request.Server, "server", false, "make its bearer a further server, and not a node")
	command.Flags().StringVar(&request.Host, "host", "", "let only this host use it, even if it is an admin host or is connected")
	return command
}

func revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke HOST",
		Short: "Shut a host out until it joins again (managers only)",
		Args:  orUsage(cobra.ExactArgs(1)),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			_, err := cluster.Revoke(command.Context(), &pb.RevokeRequest{Host: strings.ToLower(args[0])})
			return err
		}),
	}
}
