// Package admin does the work of the `gridiron` commands for administrators: tokens, servers, backups, joining and logins.
package admin

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
)

// ListServers lists the cluster's servers, and says how many more may fail.
func ListServers(ctx context.Context, cluster *client.Client, out io.Writer) error {
	servers, err := cluster.Servers(ctx)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SERVER\tADDRESS\tROLE\tRELEASE\tSTATE")
	for _, s := range servers {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", s.Host, cli.Printable(s.Address), roles[s.Role], cli.Printable(cmp.Or(s.Release, "-")), cli.Printable(serverState(s)))
	}
	fmt.Fprintln(table, faultTolerance(servers))
	return table.Flush()
}

var roles = map[pb.ServerStatus_Role]string{
	pb.ServerStatus_ROLE_LEADER: "leader", pb.ServerStatus_ROLE_FOLLOWER: "follower", pb.ServerStatus_ROLE_JOINING: "joining",
}

// normalLag is how many commits a follower may be behind before that is shown. It always hears of them a moment late.
const normalLag = 100

func serverState(s *pb.ServerStatus) string {
	switch {
	case !s.Up && s.Heard != nil:
		return "down, last heard at " + s.Heard.AsTime().Local().Format(time.DateTime)
	case !s.Up:
		return "down"
	case s.Trouble != "":
		return "failing: " + s.Trouble
	case s.Behind > normalLag:
		return fmt.Sprintf("behind by %d commits", s.Behind)
	}
	return "up"
}

func faultTolerance(servers []*pb.ServerStatus) string {
	voters, healthy := 0, 0
	for _, s := range servers {
		if s.Role == pb.ServerStatus_ROLE_JOINING {
			continue
		}
		voters++
		if s.Up && s.Trouble == "" {
			healthy++
		}
	}
	switch spare := healthy - (voters/2 + 1); {
	case spare == 1:
		return "The cluster goes on if any one of them fails."
	case spare > 1:
		return fmt.Sprintf("The cluster goes on if any %d of them fail.", spare)
	}
	return "If a server fails now, nothing starts until it is back. Running jobs go on."
}

// Audit prints the audit log.
func Audit(ctx context.Context, cluster *client.Client, out io.Writer, request *pb.AuditRequest) error {
	entries, err := cluster.Audit(ctx, request)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(out)
	for _, entry := range entries {
		who := render.IfElse(entry.User == "", "-", entry.User+"@"+entry.Host)
		fmt.Fprintln(buffered, entry.Time.AsTime().Local().Format(time.RFC3339), cli.Printable(who), cli.Printable(entry.What))
	}
	return buffered.Flush()
}

func ReadToken(from io.Reader) (trust.Token, error) {
	const longestToken = 4096
	text, err := io.ReadAll(io.LimitReader(from, longestToken))
	if err != nil {
		return trust.Token{}, err
	}
	return trust.ParseToken(string(text))
}

// ListTokens lists the join tokens that can still be used.
func ListTokens(ctx context.Context, cluster *client.Client, out io.Writer) error {
	tokens, err := cluster.Tokens(ctx)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tADMITS\tHOST\tEXPIRES\tISSUER\tJOINED")
	for _, token := range tokens {
		admits := "node"
		if token.Server {
			admits = "server"
		} else if token.Reusable {
			admits = "nodes"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%d\n", token.Id, render.If(token.Ephemeral, "ephemeral-")+admits, cli.Printable(cmp.Or(token.Host, "any")),
			token.Expires.AsTime().Local().Format(time.RFC3339), cli.Printable(cmp.Or(token.Issuer, "-")), len(token.Joined))
	}
	return table.Flush()
}

// RevokeToken withdraws the token with an id. For the word "-", it reads the token itself from in.
func RevokeToken(ctx context.Context, cluster *client.Client, in io.Reader, out io.Writer, word string) error {
	id, err := trust.ParseTokenID(word)
	if word == "-" {
		var token trust.Token
		token, err = ReadToken(in)
		id = token.ID()
	}
	if err != nil {
		return err
	}
	joined, err := cluster.RevokeToken(ctx, string(id))
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Token %s admits nobody now.\n", id)
	if len(joined) > 0 {
		fmt.Fprintf(out, "These have joined with it, and stay until they are revoked or removed: %s\n", strings.Join(joined, " "))
	}
	return nil
}

// ShowAuthority prints the certificate authority's key, and who does not have it yet.
func ShowAuthority(ctx context.Context, cluster *client.Client, out io.Writer) error {
	authority, err := cluster.Authority(ctx)
	if err == nil {
		printAuthority(out, authority)
	}
	return err
}

// rotationTimeout is how long a rotation waits for the servers and the connected hosts to take the new key.
const rotationTimeout = 30 * time.Second

// RotateAuthority replaces the certificate authority's key, and waits until it has spread.
func RotateAuthority(ctx context.Context, cluster *client.Client, out io.Writer) error {
	old, err := cluster.Authority(ctx)
	if err != nil {
		return err
	}
	if err := cluster.Rotate(ctx, old.Fingerprint); err != nil {
		return err
	}
	// A host drops its link for a moment while it takes the key, so even an absent one is waited for briefly.
	for began := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		now, err := cluster.Authority(ctx)
		if err != nil {
			return err
		}
		onlyAbsent := len(now.LaggingHosts) == len(now.AbsentHosts) && (len(now.AbsentHosts) == 0 || time.Since(began) > 3*time.Second)
		if onlyAbsent && len(now.LaggingServers) == 0 || time.Since(began) > rotationTimeout {
			printAuthority(out, now)
			fmt.Fprintln(out, "Every token is withdrawn. Earlier backups hold the old key, so take a new one.")
			return nil
		}
	}
}

func printAuthority(out io.Writer, authority *pb.AuthorityResponse) {
	fmt.Fprintf(out, "The authority's key is %.8x, since %s.\n", authority.Fingerprint, authority.Since.AsTime().Local().Format(time.DateTime))
	if lagging := slices.Concat(authority.LaggingServers, authority.LaggingHosts); len(lagging) > 0 {
		fmt.Fprintf(out, "These take it when they next connect, and until then still trust an earlier key: %s\n", strings.Join(lagging, " "))
	} else {
		fmt.Fprintln(out, "Every server and host has it.")
	}
}
