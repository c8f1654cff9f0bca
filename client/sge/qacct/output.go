package qacct

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"text/tabwriter"

	"gridiron/client/cli"
	"gridiron/client/jsonview"
	"gridiron/client/render"
	"gridiron/client/sge/layout"
	"gridiron/client/sge/status/detail"
	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

const undefined = "undefined"

// writeRecord prints the fields that a layout has. Some have trailing blanks, as in Grid Engine.
func writeRecord(out io.Writer, l *layout.Layout, e entry) {
	fmt.Fprintln(out, strings.Repeat("=", 62))
	values := fieldsOf(l, e)
	for _, label := range l.Record {
		writeField(out, label, values[label])
	}
}

// fieldsOf has the fields of every layout, by their labels.
func fieldsOf(l *layout.Layout, e entry) map[string]string {
	r := e.record
	date := func(t accounting.Time, never string) string {
		return render.IfElse(t.IsZero(), never, t.Local().Format(l.Time))
	}
	named := func(value string) string { return cli.Printable(cmp.Or(value, accounting.None)) }
	// either picks between a figure with its unit and a bare one.
	either := func(withUnit, bare string) string { return render.IfElse(l.Bare, bare, withUnit) }
	span := func(number float64) string { return either(seconds(number), decimal(number)) }
	memory := func(bytes float64) string { return either(size(bytes), detail.Size(bytes, 3)) }
	pages := func(number int64) string { return either(size(float64(number)), integer(number)) }
	failed := cmp.Or(l.Failures[e.message.Verdict.GetCause()], r.Failed)
	preempted := render.If(e.message.Verdict.GetPreempted(), " (preempted)") // Grid Engine has no code for that
	return map[string]string{
		"qname":        text(r.Queue),
		"hostname":     text(r.Host),
		"group":        text(r.Group),
		"owner":        text(r.Owner),
		"project":      text(r.Project),
		"department":   text(r.Department),
		"jobname":      text(r.Name),
		"jobnumber":    integer(r.Job),
		"taskid":       render.IfElse(e.message.Array || r.Task != 0, integer(r.Task), undefined),
		"pe_taskid":    text(r.Launch),
		"account":      text(r.Account),
		"priority":     integer(r.Priority),
		"cwd":          named(r.Directory),
		"submit_host":  named(r.SubmitHost),
		"submit_cmd":   named(r.SubmitCommand),
		"qsub_time":    date(r.Submitted, "-/-"),
		"start_time":   date(r.Started, "-/-"),
		"end_time":     date(r.Ended, "-/-"),
		"granted_pe":   text(r.ParallelEnvironment),
		"slots":        integer(r.Slots),
		"failed":       render.IfElse(failed == accounting.NoFailure, "0    ", fmt.Sprintf("%-3d : %s%s", failed, failed, preempted)),
		"deleted_by":   named(r.DeletedBy),
		"exit_status":  either(exitStatus(r.ExitStatus), integer(r.ExitStatus)),
		"ru_wallclock": either(fmt.Sprintf("%ds", r.Wallclock), decimal(r.RunTime())),
		"ru_utime":     span(r.UserTime),
		"ru_stime":     span(r.SystemTime),
		"ru_maxrss":    either(size(r.MaxRSS*1024), integer(int64(r.MaxRSS))),
		"ru_ixrss":     pages(r.SharedText),
		"ru_ismrss":    pages(r.SharedMemory),
		"ru_idrss":     pages(r.UnsharedData),
		"ru_isrss":     pages(r.Stack),
		"ru_minflt":    integer(r.MinorFaults),
		"ru_majflt":    integer(r.MajorFaults),
		"ru_nswap":     integer(r.Swaps),
		"ru_inblock":   integer(int64(r.BlocksIn)),
		"ru_oublock":   integer(r.BlocksOut),
		"ru_msgsnd":    integer(r.MessagesSent),
		"ru_msgrcv":    integer(r.MessagesReceived),
		"ru_nsignals":  integer(r.Signals),
		"ru_nvcsw":     integer(r.VoluntarySwitches),
		"ru_nivcsw":    integer(r.InvoluntarySwitches),
		"wallclock":    span(cmp.Or(r.Elapsed, r.RunTime())),
		"cpu":          span(r.CPU),
		"mem":          either(size(r.Memory*accounting.Gigabyte)+"s", decimal(r.Memory)),
		"io":           either(size(r.IO*accounting.Gigabyte), decimal(r.IO)),
		"iow":          span(r.IOWait),
		"ioops":        integer(r.IOOperations),
		"maxvmem":      memory(r.PeakMemory),
		"maxrss":       memory(r.PeakRSS),
		"maxpss":       memory(r.PeakPSS),
		"arid":         render.IfElse(r.AdvanceReservation != 0, integer(r.AdvanceReservation), undefined),
		"ar_sub_time":  date(r.AdvanceReservationSubmitted, undefined),
		"category":     cli.Printable(r.Category),
		"jc_name":      named(r.Class),
		"bound_cores":  named(r.BoundCores),
	}
}

// writeGPUs adds what was measured of a run's GPUs, which a classic record has no place for.
func writeGPUs(out io.Writer, usage *pb.Usage) {
	if busy := usage.GetGpuTime(); busy != nil {
		writeField(out, "gpu_time", seconds(busy.AsDuration().Seconds()))
	}
	if peak := usage.GetPeakGpuMemoryBytes(); peak > 0 {
		writeField(out, "gpu_maxmem", size(float64(peak)))
	}
}

func writeField(out io.Writer, key, value string) { fmt.Fprintf(out, "%-13s%s\n", key, value) }

func text(value string) string { return fmt.Sprintf("%-20s", cli.Printable(value)) }

func integer(number int64) string { return text(strconv.FormatInt(number, 10)) }

func decimal(number float64) string { return strconv.FormatFloat(number, 'f', 3, 64) }

func seconds(number float64) string { return decimal(number) + "s" }

func size(bytes float64) string {
	units := []string{"B", "KB", "MB", "GB", "TB"}
	for ; bytes >= 1024 && len(units) > 1; units = units[1:] {
		bytes /= 1024
	}
	return fmt.Sprintf("%.3f%s", bytes, units[0])
}

func exitStatus(status int64) string {
	const lastNamedSignal = 31
	if status <= 128 || status > 128+lastNamedSignal {
		return integer(status)
	}
	name := syscall.Signal(status - 128).String()
	return fmt.Sprintf("%s (%s%s)", integer(status), strings.ToUpper(name[:1]), name[1:])
}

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
