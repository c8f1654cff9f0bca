package main

import (
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/client"
	"gridiron/execd"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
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
	command.Flags().StringVar(&request.Host, "host", "", "let only this host use it, even if it is an admin host or is connected")
	return command
}

func joinCommand() *cobra.Command {
	const longestToken = 4096
	var state, name string
	command := &cobra.Command{
		Use:     "join",
		Short:   "Enrol this host, with a token from standard input",
		Example: "  gridiron token | ssh node1 gridiron join",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			text, err := io.ReadAll(io.LimitReader(command.InOrStdin(), longestToken))
			if err != nil {
				return err
			}
			token, err := trust.ParseToken(string(text))
			if err != nil {
				return err
			}
			syscall.Umask(0o022)
			if err := execd.Join(command.Context(), state, strings.ToLower(name), token); err != nil {
				return err
			}
			_, err = fmt.Printf("%s has joined the cluster at %s. Now start, or restart, `gridiron execd`.\n", name, token.Address)
			return err
		},
	}
	command.Flags().StringVar(&state, "state", wire.StateDir, "the exec daemon's state folder")
	command.Flags().StringVar(&name, "name", hostName(), "this host's name in the cluster")
	return command
}

func revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke HOST",
		Short: "Shut a host out until it joins again (managers only)",
		Args:  cobra.ExactArgs(1),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			_, err := cluster.Revoke(command.Context(), &pb.RevokeRequest{Host: strings.ToLower(args[0])})
			return err
		}),
	}
}
