package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"gridiron/client/cli"
	"gridiron/client/jsonview"
	"gridiron/client/render"
	"gridiron/client/sge/status/detail"
)

type tableColumn struct {
	heading string
	// shown is asked about the total.
	shown func(jsonview.ReportRow) bool
	cell  func(jsonview.ReportRow) string
}

var tableColumns = []tableColumn{
	{"RUNS", always, func(r jsonview.ReportRow) string { return fmt.Sprint(r.Runs) }},
	{"FAILED", always, func(r jsonview.ReportRow) string { return fmt.Sprint(r.Failed) }},
	{"PREEMPTED", anyPreempted, func(r jsonview.ReportRow) string { return fmt.Sprint(r.Preempted) }},
	{"SLOT-HOURS", always, func(r jsonview.ReportRow) string { return hours(r.SlotSeconds) }},
	{"FULL", always, func(r jsonview.ReportRow) string { return percent(r.SlotUtilization) }},
	{"CPU-HOURS", always, func(r jsonview.ReportRow) string { return hours(r.CPUSeconds) }},
	{"GPU-HOURS", hasGPUs, func(r jsonview.ReportRow) string { return hours(r.GPUSeconds) }},
	{"GPU-FULL", hasGPUs, func(r jsonview.ReportRow) string { return percent(r.GPUUtilization) }},
	{"MEAN-WAIT", always, func(r jsonview.ReportRow) string { return clock(r.MeanWaitSeconds) }},
	{"MAX-WAIT", always, func(r jsonview.ReportRow) string { return clock(r.LongestWaitSeconds) }},
	{"CPU", always, func(r jsonview.ReportRow) string { return percent(r.CPUEfficiency) }},
	{"MEMORY", always, func(r jsonview.ReportRow) string { return percent(r.MemoryEfficiency) }},
	{"TIME", always, func(r jsonview.ReportRow) string { return percent(r.TimeEfficiency) }},
	{"GPU", hasGPUs, func(r jsonview.ReportRow) string { return percent(r.GPUEfficiency) }},
}

func always(jsonview.ReportRow) bool { return true }

func anyPreempted(total jsonview.ReportRow) bool { return total.Preempted > 0 }

func hasGPUs(total jsonview.ReportRow) bool {
	return total.GPUSeconds > 0 || total.GPUUtilization != nil
}

func hours(seconds float64) string { return fmt.Sprintf("%.2f", seconds/3600) }

func percent(ratio *float64) string {
	if ratio == nil {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100**ratio)
}

func clock(seconds *float64) string {
	if seconds == nil {
		return "-"
	}
	return detail.Clock(*seconds)
}

func (s sheet) writeTable(to io.Writer) error {
	columns := render.Filter(tableColumns, func(c tableColumn) bool { return c.shown(s.Total) })
	line := func(keys []string, row jsonview.ReportRow) []string {
		return slices.Concat(keys, render.Map(columns, func(c tableColumn) string { return c.cell(row) }))
	}
	lines := [][]string{slices.Concat(s.keyHeadings(), render.Map(columns, func(c tableColumn) string { return c.heading }))}
	for i, row := range s.Rows {
		lines = append(lines, line(render.Map(s.keys[i], func(key string) string { return orDash(cli.Printable(key)) }), row))
	}
	lines = append(lines, line(append([]string{"TOTAL"}, make([]string, len(s.by)-1)...), s.Total))

	out := bufio.NewWriter(to)
	fmt.Fprintf(out, "From %s until %s%s.\n\n", s.Since.Local().Format(minuteLayout), s.Until.Local().Format(minuteLayout+" MST"),
		render.If(s.OwnOnly, ", for your own jobs: the others are private"))
	writeAligned(out, lines, len(s.by))
	fmt.Fprintf(out, "\nFULL is the part of today's slots that was held. CPU, MEMORY%s say how much was used of what was asked for.\n",
		render.IfElse(hasGPUs(s.Total), ", TIME and GPU", " and TIME"))
	return out.Flush()
}

// writeAligned sets so many columns flush left, and the rest flush right. A tabwriter can do only one of the two.
func writeAligned(out *bufio.Writer, lines [][]string, left int) {
	widths := make([]int, len(lines[0]))
	for _, cells := range lines {
		for i, cell := range cells {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, cells := range lines {
		for i, cell := range cells {
			fmt.Fprintf(out, "%s%*s", render.If(i > 0, "  "), render.IfElse(i < left, -widths[i], widths[i]), cell)
		}
		out.WriteByte('\n')
	}
}
