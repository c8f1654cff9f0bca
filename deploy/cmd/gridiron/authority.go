package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gridiron/client"
	"gridiron/proto/pb"
)

func authorityCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "authority",
		Short: "Show the key of the cluster's certificate authority, and who has yet to learn of it (managers only)",
		Args:  cobra.NoArgs,
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, _ []string) error {
			authority, err := cluster.Authority(command.Context())
			if err == nil {
				printAuthority(authority)
			}
			return err
		}),
	}
	command.AddCommand(&cobra.Command{
		Use:   "rotate",
		Short: "Replace that key while the cluster runs, and withdraw every token (managers only)",
		Args:  cobra.NoArgs,
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, _ []string) error {
			return rotate(command.Context(), cluster)
		}),
	})
	return command
}

// spreadTimeout is how long a rotation waits for the servers and the connected hosts to take the new key.
const spreadTimeout = 30 * time.Second

func rotate(ctx context.Context, cluster *client.Client) error {
	old, err := cluster.Authority(ctx)
	if err != nil {
		return err
	}
	if err := cluster.Rotate(ctx, old.Fingerprint); err != nil {
		return err
	}
	// A host has no link for a moment while it takes the key, so it is waited for as long as a server's check-in.
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		now, err := cluster.Authority(ctx)
		if err != nil {
			return err
		}
		onlyAbsent := len(now.LaggingHosts) == len(now.AbsentHosts) && (len(now.AbsentHosts) == 0 || time.Since(began) > 3*time.Second)
		if onlyAbsent && len(now.LaggingServers) == 0 || time.Since(began) > spreadTimeout {
			printAuthority(now)
			fmt.Println("Every token is withdrawn. Earlier backups hold the old key, so take a new one.")
			return nil
		}
	}
}

func printAuthority(authority *pb.AuthorityResponse) {
	fmt.Printf("The authority's key is %.8x, since %s.\n", authority.Fingerprint, authority.Since.AsTime().Local().Format(time.DateTime))
	if lagging := slices.Concat(authority.LaggingServers, authority.LaggingHosts); len(lagging) > 0 {
		fmt.Printf("These take it when they next connect, and until then still trust an earlier key: %s\n", strings.Join(lagging, " "))
	} else {
		fmt.Println("Every server and host has it.")
	}
}
