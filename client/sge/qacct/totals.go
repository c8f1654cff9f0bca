package qacct

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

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
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	for _, c := range t.columns {
		fmt.Fprint(table, c.heading, "\t")
	}
	fmt.Fprintf(table, "%13s %13s %13s %13s %18s %18s %18s\n", "WALLCLOCK", "UTIME", "STIME", "CPU", "MEMORY", "IO", "IOW")
	for _, k := range t.keys() {
		s, cells := t.sums[k], strings.Join(append(k[:len(t.columns)], ""), "\t")
		fmt.Fprintf(table, "%s%13d %13.3f %13.3f %13.3f %18.3f %18.3f %18.3f\n", cells, s.Wallclock, s.UserTime, s.SystemTime, s.CPU, s.Memory, s.IO, s.IOWait)
	}
	table.Flush()
	header, rows, _ := strings.Cut(text.String(), "\n")
	fmt.Fprintf(out, "%s%s\n%s\n%s", render.If(len(t.columns) == 0, "Total System Usage\n"), header, strings.Repeat("=", len(header)), rows)
}

func (t *totals) view() jsonview.Listing {
	return jsonview.Listing{Totals: render.Map(t.keys(), func(k key) jsonview.Total {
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
