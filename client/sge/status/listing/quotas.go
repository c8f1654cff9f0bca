package listing

import (
	"bufio"
	"cmp"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

type Quotas []*pb.QuotaStatus

// Text writes a line for each limit, and nothing if there is none.
func (quotas Quotas) Text(out *bufio.Writer) {
	const layout = "%-18s %-20s %s"
	for i, q := range quotas {
		if i == 0 {
			cli.Say(out, layout, "resource quota rule", "limit", "filter")
			writeRule(out, "-", 80)
		}
		var words []string
		for _, filter := range detail.QuotaFilters(q) {
			if filter.List != "" {
				words = append(words, filter.Name, filter.List)
			}
		}
		cli.Say(out, layout, q.Rule, q.Resource+"="+render.If(q.Used != "", q.Used+"/")+q.Limit, cmp.Or(strings.Join(words, " "), "-"))
	}
}

func (quotas Quotas) XML(out *bufio.Writer) {
	schemas := strings.Replace(detail.Schemas, "/source/", "/source/source/", 1)
	singleQuoted(out).Document("qquota_result", `xmlns="`+schemas+`qquota/qquota.xsd"`, func(w render.XML) {
		for _, q := range quotas {
			w.Element("qquota_rule", func(w render.XML) {
				for _, filter := range detail.QuotaFilters(q) {
					for _, item := range detail.FilterItems(filter.List) {
						item, excluded := strings.CutPrefix(item, "!")
						w.Text(render.If(excluded, "x")+filter.Name, item)
					}
				}
				w.Empty("limit", append([]string{"resource", q.Resource, "limit", q.Limit}, render.If(q.Used != "", []string{"value", q.Used})...)...)
			}, "name", q.Rule)
		}
	})
}
