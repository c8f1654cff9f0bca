package status

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strings"

	"gridiron/client"
	"gridiron/client/jsonview"
	"gridiron/client/sge/flags"
	"gridiron/client/sge/status/listing"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

type qhost struct {
	query
	jobs bool
}

// Qhost lists the execution hosts.
func Qhost(args []string) int {
	var q qhost
	q.EachSlot, q.QueueWidth = true, 10
	table := q.table()
	return run(table, table.Parse(args), q.list)
}

func (q *qhost) table() flags.Command {
	return flags.Command{Name: "qhost", Options: append([]flags.Option{
		{Name: "-h", Argument: "host_list", Help: "only these hosts or @groups", Apply: flags.Append(&q.place.Hosts)},
		{Name: "-j", Help: "list the jobs on each host", Apply: flags.Set(&q.jobs, true)},
		{Name: "-q", Help: "list the queues on each host", Apply: flags.Set(&q.ByQueue, true)},
		q.resourceOption(),
	}, q.viewOptions()...)}
}

func (q *qhost) list(ctx context.Context, cluster *client.Client, out *bufio.Writer) error {
	q.jobs = q.jobs || len(q.users) > 0
	request := &pb.StatusRequest{Hosts: true, Queues: q.jobs || q.ByQueue, AllUsers: true}
	if q.jobs {
		request.Detail = pb.StatusRequest_DETAIL_SUMMARY
	}
	status, err := q.fetch(ctx, cluster, request)
	if err != nil {
		return err
	}
	if err := q.checkHosts(status.Hosts); err != nil {
		return err
	}
	if len(q.place.Resources) > 0 {
		status.Hosts = slices.DeleteFunc(status.Hosts, func(h *pb.HostStatus) bool { return h.Name == config.Global })
	}
	l := listing.Listing{Form: q.Form, Jobs: q.chosenJobs(status, running|suspended), Queues: status.Queues, Hosts: status.Hosts}
	switch q.format {
	case asJSON:
		return jsonview.Write(out, q.document(&l))
	case asXML:
		l.HostsXML(out)
	default:
		l.HostsText(out)
	}
	return nil
}

// checkHosts refuses a misspelt name, which would otherwise look like a host without news.
func (q *qhost) checkHosts(found []*pb.HostStatus) error {
	for _, name := range q.place.Hosts {
		named := func(h *pb.HostStatus) bool { return pattern.HostMatches(name, h.Name) }
		if len(q.place.Resources) == 0 && pattern.Plain(name) && !strings.HasPrefix(name, "@") && !slices.ContainsFunc(found, named) {
			return fmt.Errorf("%q is not an execution host", name)
		}
	}
	return nil
}

func (q *qhost) document(l *listing.Listing) jsonview.Listing {
	for _, host := range l.Hosts {
		host.Offers = listing.Named(host.Offers, q.ResourceNames)
	}
	document := jsonview.Listing{Hosts: jsonview.Hosts(l.Hosts)}
	if q.ByQueue {
		document.Queues = q.queuesView(l.Queues)
	}
	if q.jobs {
		document.Jobs = jsonview.Jobs(l.Jobs)
	}
	return document
}

func (q *query) queuesView(queues []*pb.QueueStatus) []jsonview.Queue {
	for _, queue := range queues {
		queue.Offers = listing.Named(queue.Offers, q.ResourceNames)
	}
	return jsonview.Queues(queues)
}
