package admin

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/proto/pb"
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
		who := "-"
		if entry.User != "" {
			who = entry.User + "@" + entry.Host
		}
		fmt.Fprintln(buffered, entry.Time.AsTime().Local().Format(time.RFC3339), cli.Printable(who), cli.Printable(entry.What))
	}
	return buffered.Flush()
}
