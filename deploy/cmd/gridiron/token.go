package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
)

func tokenCommand() *cobra.Command {
	request := &pb.IssueTokenRequest{}
	var lifetime time.Duration
	var list bool
	var revoke string
	command := &cobra.Command{
		Use:   "token",
		Short: "Print a token with which a host joins, or list or revoke tokens (managers only)",
		Args:  cobra.NoArgs,
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, _ []string) error {
			switch {
			case list:
				return listTokens(command.Context(), cluster)
			case command.Flags().Changed("revoke"):
				return revokeToken(command.Context(), cluster, revoke)
			}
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
	command.Flags().BoolVar(&list, "list", false, "list the tokens that can still be used")
	command.Flags().StringVar(&revoke, "revoke", "", "withdraw the token with this `ID`; with -, the token on standard input")
	for _, issuing := range []string{"lifetime", "reusable", "server", "host"} {
		command.MarkFlagsMutuallyExclusive("list", "revoke", issuing)
	}
	return command
}

func readToken(from io.Reader) (trust.Token, error) {
	const longestToken = 4096
	text, err := io.ReadAll(io.LimitReader(from, longestToken))
	if err != nil {
		return trust.Token{}, err
	}
	return trust.ParseToken(string(text))
}

func listTokens(ctx context.Context, cluster *client.Client) error {
	tokens, err := cluster.Tokens(ctx)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tADMITS\tHOST\tEXPIRES\tISSUER\tJOINED")
	for _, token := range tokens {
		admits := "node"
		if token.Server {
			admits = "server"
		} else if token.Reusable {
			admits = "nodes"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\n", token.Id, admits, cli.Printable(cmp.Or(token.Host, "any")),
			token.Expires.AsTime().Local().Format(time.RFC3339), cli.Printable(cmp.Or(token.Issuer, "-")), len(token.Joined))
	}
	return table.Flush()
}

func revokeToken(ctx context.Context, cluster *client.Client, word string) error {
	id, err := trust.ParseTokenID(word)
	if word == "-" {
		var token trust.Token
		token, err = readToken(os.Stdin)
		id = token.ID()
	}
	if err != nil {
		return err
	}
	joined, err := cluster.RevokeToken(ctx, string(id))
	if err != nil {
		return err
	}
	fmt.Printf("Token %s admits nobody now.\n", id)
	if len(joined) > 0 {
		fmt.Printf("These have joined with it, and stay until they are revoked or removed: %s\n", strings.Join(joined, " "))
	}
	return nil
}
