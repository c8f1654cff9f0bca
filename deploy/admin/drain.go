package admin

import (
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

	"google.golang.org/protobuf/types/known/timestamppb"
)

// Drain closes or opens hosts, and shows how they then stand. With wait, it goes on until each is empty, or has rebooted or left.
func Drain(ctx context.Context, cluster *client.Client, out io.Writer, request *pb.DrainRequest, wait bool) error {
	names, err := cluster.Drain(ctx, request)
	if err != nil {
		return err
	}
	hosts, err := hostsNamed(ctx, cluster, names)
	if err != nil {
		return err
	}
	if err := writeHosts(out, hosts); err != nil || !wait {
		return err
	}
	return awaitDrained(ctx, cluster, out, request, names)
}

// ListDrained shows the hosts that are closed, are going to be, or are powered off.
func ListDrained(ctx context.Context, cluster *client.Client, out io.Writer) error {
	hosts, err := hostsNamed(ctx, cluster, nil)
	if err != nil {
		return err
	}
	hosts = slices.DeleteFunc(hosts, func(host drainedHost) bool {
		return host.Closure == nil && host.Windows == nil && host.Power == pb.Power_POWER_UNSPECIFIED
	})
	if len(hosts) == 0 {
		_, err := fmt.Fprintln(out, "No host is closed or powered off, and no maintenance is planned.")
		return err
	}
	return writeHosts(out, hosts)
}

type drainedHost struct {
	*pb.HostStatus
	// sending is set while the host has files of ended jobs to deliver. The server does not reboot or remove it until then.
	sending bool
}

// hostsNamed takes sorted names, or nil for all.
func hostsNamed(ctx context.Context, cluster *client.Client, names []string) (hosts []drainedHost, err error) {
	status, err := cluster.Status(ctx, &pb.StatusRequest{Hosts: true, Deliveries: true})
	sending := map[string]bool{}
	for _, delivery := range status.GetDeliveries() {
		if slices.ContainsFunc(delivery.Outputs, func(output *pb.Output) bool { return output.Problem != "" && !output.Missing }) {
			sending[delivery.Source] = true
		}
	}
	for _, host := range status.GetHosts() {
		if _, named := slices.BinarySearch(names, host.Name); named || names == nil {
			hosts = append(hosts, drainedHost{host, sending[host.Name] && !host.Unreachable})
		}
	}
	return hosts, err
}

func writeHosts(out io.Writer, hosts []drainedHost) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "HOST\tSTATE\tSLOTS IN USE\tFROM\tUNTIL\tBY\tREASON")
	when := func(at *timestamppb.Timestamp) string {
		return render.IfElse(at == nil, "-", at.AsTime().Local().Format(time.DateTime))
	}
	for _, host := range hosts {
		row := func(state string, c *pb.Closure) {
			fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\t%s\n", host.Name, state, host.Used, when(c.GetSince()), when(c.GetUntil()),
				cli.Printable(cmp.Or(c.GetBy(), "-")), cli.Printable(cmp.Or(c.GetNote(), "-")))
		}
		if host.Power != pb.Power_POWER_UNSPECIFIED {
			row(powerStates[host.Power], &pb.Closure{Since: host.PowerSince, Note: host.PowerProblem})
		}
		if host.Closure != nil {
			row(closedState(host), host.Closure)
		} else if host.Windows == nil && host.Power == pb.Power_POWER_UNSPECIFIED {
			row(render.IfElse(host.Unreachable, "open, out of reach", "open"), nil)
		}
		for i, window := range host.Windows {
			row("planned"+render.If(i == 0 && host.Closure == nil, nextSteps[host.WhenEmpty]), window)
		}
	}
	return table.Flush()
}

var (
	powerStates = map[pb.Power]string{pb.Power_POWER_OFF: "powered off", pb.Power_POWER_STARTING: "starting", pb.Power_POWER_FAILED: "failed to start"}
	nextSteps   = map[pb.WhenEmpty]string{pb.WhenEmpty_WHEN_EMPTY_REBOOT: ", to reboot", pb.WhenEmpty_WHEN_EMPTY_REMOVE: ", to be removed"}
)

func closedState(host drainedHost) string {
	switch {
	case host.Rebooting:
		return "rebooting"
	case host.Used > 0:
		return "draining" + nextSteps[host.WhenEmpty]
	}
	return render.IfElse(host.sending, "delivering output", "drained") + nextSteps[host.WhenEmpty]
}

// awaitDrained tells of each host as it is done, and fails if any has not got where it should.
func awaitDrained(ctx context.Context, cluster *client.Client, out io.Writer, request *pb.DrainRequest, names []string) error {
	var failed []string
	for pause := 100 * time.Millisecond; len(names) > 0; pause = min(2*pause, 2*time.Second) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return fmt.Errorf("stopped waiting for %s; the drain goes on", strings.Join(names, " "))
		}
		hosts, err := hostsNamed(ctx, cluster, names)
		if err != nil {
			return err
		}
		byName := map[string]*drainedHost{}
		for _, host := range hosts {
			byName[host.Name] = &host
		}
		names = slices.DeleteFunc(names, func(name string) bool {
			news, well := drainOutcome(request, byName[name])
			if news != "" {
				fmt.Fprintln(out, name, cli.Printable(news))
			}
			if news != "" && !well {
				failed = append(failed, name)
			}
			return news != ""
		})
	}
	if failed != nil {
		return fmt.Errorf("not done on %s", strings.Join(failed, " "))
	}
	return nil
}

// drainOutcome completes "HOST ...", or gives "" while there is more to wait for. The host is nil once it has left the cluster.
func drainOutcome(request *pb.DrainRequest, host *drainedHost) (news string, well bool) {
	switch {
	case host == nil:
		return "has left the cluster", request.WhenEmpty != pb.WhenEmpty_WHEN_EMPTY_REBOOT
	case request.WhenEmpty != pb.WhenEmpty_WHEN_EMPTY_UNSPECIFIED && host.WhenEmpty == request.WhenEmpty:
		return "", false
	case request.WhenEmpty == pb.WhenEmpty_WHEN_EMPTY_REBOOT && host.Rebooted:
		return "has rebooted, and is " + render.IfElse(host.Closure == nil, "open", "still closed"), true
	case request.WhenEmpty != pb.WhenEmpty_WHEN_EMPTY_UNSPECIFIED && host.Closure != nil:
		return "stays closed: " + host.Closure.Note, false
	case host.Closure != nil && host.Used == 0 && !host.sending:
		return "is empty", true
	case host.Closure != nil, slices.ContainsFunc(host.Windows, func(w *pb.Closure) bool { return w.Since.AsTime().Equal(request.Start.AsTime()) }):
		return "", false
	}
	return "is open again", false
}
