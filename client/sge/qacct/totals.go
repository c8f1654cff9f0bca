package qacct

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"gridiron/client/cli"
	"gridiron/client/jsonview"
	"gridiron/client/render"
	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

// The columns that totals can be grouped by, from left to right.
const (
	byHost = iota
	byQueue
	byGroup
	byOwner
	byProject
	byDepartment
	byAccount
	byEnvironment
	bySlots
	byReservation
	columnCount
)

type record = accounting.Record

type column struct {
	heading string
	cell    func(*record) string
	// view fills in the key of a JSON total. A column without a view is left out of JSON.
	view func(*jsonview.Total, *pb.AccountingRecord)
}

func allColumns() [columnCount]column {
	type total = jsonview.Total
	return [...]column{
		byHost:        {"HOST", func(r *record) string { return r.Host }, func(t *total, e *pb.AccountingRecord) { t.Host = &e.Host }},
		byQueue:       {"CLUSTER QUEUE", func(r *record) string { return r.Queue }, func(t *total, e *pb.AccountingRecord) { t.Queue = &e.Queue }},
		byGroup:       {"GROUP", func(r *record) string { return r.Group }, func(t *total, e *pb.AccountingRecord) { t.Group = &e.Group }},
		byOwner:       {"OWNER", func(r *record) string { return r.Owner }, func(t *total, e *pb.AccountingRecord) { t.Owner = &e.Owner }},
		byProject:     {"PROJECT", func(r *record) string { return r.Project }, func(t *total, e *pb.AccountingRecord) { t.Project = &e.Project }},
		byDepartment:  {"DEPARTMENT", func(r *record) string { return r.Department }, func(t *total, e *pb.AccountingRecord) { t.Department = &e.Department }},
		byAccount:     {"ACCOUNT", func(r *record) string { return r.Account }, nil},
		byEnvironment: {"PE", func(r *record) string { return r.ParallelEnvironment }, func(t *total, e *pb.AccountingRecord) { t.ParallelEnvironment = &e.ParallelEnvironment }},
		bySlots:       {"SLOTS", func(r *record) string { return fmt.Sprintf("%5d", r.Slots) }, func(t *total, e *pb.AccountingRecord) { t.Slots = &e.Slots }},
		byReservation: {"AR   ", func(r *record) string { return fmt.Sprintf("%5d", r.AdvanceReservation) }, nil},
	}
}

// A key holds a row's cells, one for each chosen column.
type key [columnCount]string

// totals keeps, for each key, its first record with the usage of all the others added.
type totals struct {
	columns []column
	sums    map[key]*record
}

func newTotals(columns []column) *totals { return &totals{columns, map[key]*record{}} }

func (t *totals) add(r *record) {
	var k key
	for i, c := range t.columns {
		k[i] = cli.Printable(c.cell(r))
	}
	sum := t.sums[k]
	if sum == nil {
		t.sums[k] = new(*r)
		return
	}
	sum.Wallclock += r.Wallclock
	sum.UserTime += r.UserTime
	sum.SystemTime += r.SystemTime
	sum.CPU += r.CPU
	sum.Memory += r.Memory
	sum.IO += r.IO
	sum.IOWait += r.IOWait
}

func (t *totals) keys() []key {
	return slices.SortedFunc(maps.Keys(t.sums), func(a, b key) int { return slices.Compare(a[:], b[:]) })
}

func (t *totals) write(out io.Writer) {
	var headings key
	for i, c := range t.columns {
		headings[i] = c.heading
	}
	keys, widths := t.keys(), make([]int, len(t.columns))
	for _, k := range append(keys, headings) {
		for i := range widths {
			widths[i] = max(widths[i], utf8.RuneCountInString(k[i]))
		}
	}
	cells := func(k key) (line string) {
		for i, width := range widths {
			line += fmt.Sprintf("%-*s ", width, k[i])
		}
		return line
	}
	if len(t.columns) == 0 {
		fmt.Fprintln(out, "Total System Usage")
	}
	header := cells(headings) + fmt.Sprintf("%13s %13s %13s %13s %18s %18s %18s", "WALLCLOCK", "UTIME", "STIME", "CPU", "MEMORY", "IO", "IOW")
	fmt.Fprintf(out, "%s\n%s\n", header, strings.Repeat("=", len(header)))
	for _, k := range keys {
		s := t.sums[k]
		fmt.Fprintf(out, "%s%13d %13.3f %13.3f %13.3f %18.3f %18.3f %18.3f\n", cells(k), s.Wallclock, s.UserTime, s.SystemTime, s.CPU, s.Memory, s.IO, s.IOWait)
	}
}

func (t *totals) view() jsonview.Totals {
	return jsonview.Totals{Totals: render.Map(t.keys(), func(k key) jsonview.Total {
		s := t.sums[k]
		row := jsonview.Total{
			WallclockSeconds: float64(s.Wallclock), UserSeconds: s.UserTime, SystemSeconds: s.SystemTime, CPUSeconds: s.CPU,
			MemoryByteSeconds: s.Memory * accounting.Gigabyte, IOBytes: uint64(s.IO * accounting.Gigabyte),
		}
		for _, c := range t.columns {
			c.view(&row, s.Proto())
		}
		return row
	})}
}
