package listing

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/sge/status/detail"
	"gridiron/client/sge/status/markup"
	"gridiron/client/sge/syntax"
	"gridiron/proto/pb"
)

// QuotasText writes a line for each limit, and nothing if there is none.
func QuotasText(out *bufio.Writer, quotas []*pb.QuotaStatus) {
	const layout = "%-18s %-20s %s"
	for i, q := range quotas {
		if i == 0 {
			cli.Say(out, layout, "resource quota rule", "limit", "filter")
			rule(out, "-", 80)
		}
		var words []string
		for _, filter := range detail.QuotaFilters(q) {
			if filter.List != "" {
				words = append(words, filter.Name, filter.List)
			}
		}
		cli.Say(out, layout, q.Rule, q.Resource+"="+when(q.Used != "", q.Used+"/")+q.Limit, cmp.Or(strings.Join(words, " "), "-"))
	}
}

// QuotasXML is QuotasText as XML.
func QuotasXML(out *bufio.Writer, quotas []*pb.QuotaStatus) {
	schemas := strings.Replace(markup.Schemas, "/source/", "/source/source/", 1)
	fmt.Fprintf(out, "%s<qquota_result xmlns=\"%sqquota/qquota.xsd\">\n", markup.Declaration, schemas)
	for _, q := range quotas {
		fmt.Fprintf(out, " <qquota_rule name='%s'>\n", markup.Escape(q.Rule))
		for _, filter := range detail.QuotaFilters(q) {
			for _, item := range syntax.List(strings.Trim(filter.List, "{}")) {
				item, excluded := strings.CutPrefix(item, "!")
				fmt.Fprintf(out, "   <%s>%s</%[1]s>\n", when(excluded, "x")+filter.Name, markup.Escape(item))
			}
		}
		fmt.Fprintf(out, "   <limit resource='%s' limit='%s'%s/>\n </qquota_rule>\n",
			markup.Escape(q.Resource), markup.Escape(q.Limit), when(q.Used != "", " value='"+markup.Escape(q.Used)+"'"))
	}
	out.WriteString("</qquota_result>\n")
}
