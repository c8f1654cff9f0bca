package status

import (
	"slices"
	"strings"

	"gridiron/client/jsonview"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/sge/flags"
	"gridiron/client/sge/status/detail"
	"gridiron/client/sge/status/listing"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

type qquota struct {
	query
	resources, projects, environments []string
}

// Qquota shows how much of each quota is in use.
func Qquota(args []string) int { return run(new(qquota), args, defaultFiles("qquota")...) }

func (q *qquota) list(call *remote.Call) error {
	status, err := q.fetch(call, &pb.StatusRequest{Quotas: true})
	if err != nil {
		return err
	}
	quotas := slices.DeleteFunc(status.Quotas, func(quota *pb.QuotaStatus) bool {
		return len(q.resources) > 0 && !slices.Contains(q.resources, quota.Resource) ||
			!passesAny(quota.Projects, q.projects) || !passesAny(quota.ParallelEnvironments, q.environments)
	})
	return q.format.print(call.Out, listing.Quotas(quotas), func() jsonview.Listing { return jsonview.Listing{Quotas: render.Map(quotas, jsonview.QuotaOf)} })
}

func (q *qquota) table() flags.Command {
	return flags.Command{Name: "qquota", Options: append([]flags.Option{
		{Name: "-h", Argument: "host_list", Help: "only limits that hold on these hosts or @groups", Apply: flags.Append(&q.place.Hosts)},
		{Name: "-l", Argument: "resource_names", Help: "only limits on these resources", Apply: flags.Append(&q.resources)},
		{Name: "-P", Argument: "project_list", Help: "only limits that hold for these projects", Apply: flags.Append(&q.projects)},
		{Name: "-pe", Argument: "pe_list", Help: "only limits that hold for these parallel environments", Apply: flags.Append(&q.environments)},
		{Name: "-q", Argument: "queue_list", Help: "only limits that hold in these queues", Apply: flags.Append(&q.place.Queues)},
		{Name: "-u", Argument: "user_list", Help: "the limits of these users; '*' is everybody", Apply: userList(&q.users)},
	}, q.formatOptions()...)}
}

func passesAny(filter string, names []string) bool {
	return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return passes(filter, name) })
}

// passes reports whether a quota's filter lets through a name, or some name that a pattern stands for.
func passes(filter, name string) bool {
	restricted, included := false, false
	for _, item := range detail.FilterItems(filter) {
		switch item, excludes := strings.CutPrefix(item, "!"); {
		case !excludes:
			restricted, included = true, included || pattern.Glob(item, name) || pattern.Glob(name, item)
		case pattern.Glob(item, name):
			return false
		}
	}
	return included || !restricted
}
