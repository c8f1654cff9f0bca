package status

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/client/jsonview"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/sge/flags"
	"gridiron/client/sge/layout"
	"gridiron/client/sge/status/listing"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

type qhost struct {
	query
	jobs bool
}

func Qhost(args []string) int { return run(new(qhost), args) }

func (q *qhost) table() flags.Command {
	return flags.Command{Name: "qhost", Options: append([]flags.Option{
		{Name: "-h", Argument: "host_list", Help: "only these hosts or @groups", Apply: flags.Append(&q.place.Hosts)},
		{Name: "-j", Help: "list the jobs on each host", Apply: flags.Set(&q.jobs, true)},
		{Name: "-q", Help: "list the queues on each host", Apply: flags.Set(&q.ByQueue, true)},
		q.resourceOption(),
	}, q.viewOptions()...)}
}

func (q *qhost) list(call *remote.Call) error {
	q.EachSlot, q.QueueWidth, q.Layout = true, 10, layout.Chosen()
	q.jobs = q.jobs || len(q.users) > 0
	request := &pb.StatusRequest{Hosts: true, Queues: q.jobs || q.ByQueue, AllUsers: true}
	if q.jobs {
		request.Detail = pb.StatusRequest_DETAIL_SUMMARY
	}
	status, err := q.fetch(call, request)
	if err != nil {
		return err
	}
	if err := q.checkHosts(status.Hosts); err != nil {
		return err
	}
	if len(q.place.Resources) > 0 {
		status.Hosts = slices.DeleteFunc(status.Hosts, func(h *pb.HostStatus) bool { return h.Name == config.Global })
	}
	hosts := listing.Hosts{Options: q.Options, Hosts: status.Hosts, Queues: status.Queues, Jobs: q.chosenJobs(status, running|suspended)}
	return q.format.print(call.Out, hosts, func() jsonview.Listing {
		return jsonview.Listing{
			Hosts:  jsonview.Hosts(hosts.Hosts, q.ResourceNames),
			Queues: render.If(q.ByQueue, jsonview.Queues(hosts.Queues, q.ResourceNames)),
			Jobs:   render.If(q.jobs, jsonview.Jobs(hosts.Jobs)),
		}
	})
}

// checkHosts refuses a misspelt name. An empty listing would look like a host that has not reported yet.
func (q *qhost) checkHosts(found []*pb.HostStatus) error {
	for _, name := range q.place.Hosts {
		named := func(h *pb.HostStatus) bool { return pattern.HostMatches(name, h.Name) }
		if len(q.place.Resources) == 0 && pattern.Plain(name) && !strings.HasPrefix(name, "@") && !slices.ContainsFunc(found, named) {
			return fmt.Errorf("%q is not an execution host", name)
		}
	}
	return nil
}
