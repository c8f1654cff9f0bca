package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client"
	"gridiron/deploy/admin"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/server/statedir"
)

// printing is for a command that has no arguments or flags.
func printing(run func(context.Context, *client.Client, io.Writer) error) action {
	return withClient(func(command *cobra.Command, cluster *client.Client, _ []string) error {
		return run(command.Context(), cluster, os.Stdout)
	})
}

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
				return admin.ListTokens(command.Context(), cluster, os.Stdout)
			case command.Flags().Changed("revoke"):
				return admin.RevokeToken(command.Context(), cluster, os.Stdin, os.Stdout, revoke)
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
	command.Flags().BoolVar(&request.Ephemeral, "ephemeral", false, "have a new host leave the cluster again once it is unreachable and has no jobs")
	command.Flags().BoolVar(&request.Server, "server", false, "make its bearer a further server, and not a node")
	command.Flags().StringVar(&request.Host, "host", "", "let only this host use it, even if it is an admin host or is connected")
	command.Flags().BoolVar(&list, "list", false, "list the tokens that can still be used")
	command.Flags().StringVar(&revoke, "revoke", "", "withdraw the token with this `ID`; with -, the token on standard input")
	for _, issuing := range []string{"lifetime", "reusable", "ephemeral", "server", "host"} {
		command.MarkFlagsMutuallyExclusive("list", "revoke", issuing)
	}
	return command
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

func authorityCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "authority",
		Short: "Show the key of the cluster's certificate authority, and who has yet to learn of it (managers only)",
		Args:  cobra.NoArgs,
		RunE:  printing(admin.ShowAuthority),
	}
	command.AddCommand(&cobra.Command{
		Use:   "rotate",
		Short: "Replace that key while the cluster runs, and withdraw every token (managers only)",
		Args:  cobra.NoArgs,
		RunE:  printing(admin.RotateAuthority),
	})
	return command
}

func serversCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "servers",
		Short: "List the cluster's servers, and how many more may fail",
		Args:  cobra.NoArgs,
		RunE:  printing(admin.ListServers),
	}
	command.AddCommand(&cobra.Command{
		Use:   "remove HOST",
		Short: "Take a server out of the cluster (managers only)",
		Args:  orUsage(cobra.ExactArgs(1)),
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
			return admin.Audit(command.Context(), cluster, os.Stdout, request)
		}),
	}
	command.Flags().Uint16Var(&days, "days", 0, "only so many days back")
	return command
}

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "backup FILE",
		Short:   "Write all that the running server keeps to a file, or with - to standard output (managers only)",
		Example: "  gridiron backup /srv/backups/gridiron-$(date +%F)",
		Args:    orUsage(cobra.ExactArgs(1)),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			return admin.Backup(command.Context(), cluster, args[0])
		}),
	}
}

// offline is for a command that works on a stopped server's state folder.
func offline(command *cobra.Command, stateDir *string) *cobra.Command {
	command.Flags().StringVar(stateDir, "state", hostfs.StateDir, "the server's state folder")
	command.PreRun = func(*cobra.Command, []string) { syscall.Umask(0o022) }
	return command
}

func recovering(recovery *statedir.Recovery, command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&recovery.Exact, "exact", false, "no job has been submitted or started since, so hold none and skip no numbers")
	return offline(command, &recovery.StateDir)
}

func restoreCommand() *cobra.Command {
	recovery := statedir.Recovery{Host: hostfs.HostName()}
	return recovering(&recovery, &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a server's state folder from a backup, or with - from standard input",
		Args:  orUsage(cobra.ExactArgs(1)),
		RunE: func(command *cobra.Command, args []string) error {
			return admin.Restore(command.Context(), os.Stdout, recovery, args[0])
		},
	})
}

func aloneCommand() *cobra.Command {
	recovery := statedir.Recovery{Host: hostfs.HostName()}
	return recovering(&recovery, &cobra.Command{
		Use:   "alone",
		Short: "Make this stopped server the only one, when most of the others are gone for good",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return admin.GoAlone(os.Stdout, recovery) },
	})
}

func repairCommand() *cobra.Command {
	repair := statedir.Repair{Host: hostfs.HostName()}
	command := &cobra.Command{
		Use:   "repair",
		Short: "Make this stopped server's files fit together again, when one is lost or is an older copy",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return admin.Repair(command.Context(), os.Stdout, repair)
		},
	}
	command.Flags().BoolVar(&repair.Older, "older", false, "the files are older copies though they fit together, so hold the jobs and skip numbers")
	command.Flags().BoolVar(&repair.NewAuthority, "new-authority", false, "replace a lost authority.pem; every host must then join again")
	return offline(command, &repair.StateDir)
}
