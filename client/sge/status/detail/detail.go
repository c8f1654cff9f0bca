// Package detail describes single jobs and reservations, as qstat -j, qstat -r and qrstat do.
package detail

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gridiron/client/jsonview"
	"gridiron/client/render"
	"gridiron/policy/accounting"
	"gridiron/policy/config"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// The layouts of times in listings.
const (
	TimeLayout    = "01/02/2006 15:04:05"
	XMLTimeLayout = "2006-01-02T15:04:05"
)

// Usage is a run's usage in Grid Engine's units: seconds, gigabyte seconds, gigabytes and bytes.
type Usage struct{ CPU, Memory, IO, Resident, Peak float64 }

// UsageOf converts a run's usage to Grid Engine's units.
func UsageOf(usage *pb.Usage) Usage {
	u := jsonview.UsageOf(usage)
	return Usage{u.CPUSeconds, u.MemoryByteSeconds / accounting.Gigabyte, float64(u.IOBytes) / accounting.Gigabyte, float64(u.MemoryBytes), float64(u.PeakMemoryBytes)}
}

// Clock writes seconds as HH:MM:SS, with the days in front if there are any.
func Clock(seconds float64) string {
	whole := int64(seconds)
	return strings.TrimPrefix(fmt.Sprintf("%d:%02d:%02d:%02d", whole/86400, whole/3600%24, whole/60%60, whole%60), "0:")
}

// Size writes bytes in the largest unit that they fill.
func Size(bytes float64, decimals int) string {
	unit := ""
	for _, larger := range []string{"K", "M", "G", "T"} {
		if -1024 < bytes && bytes < 1024 {
			break
		}
		bytes, unit = bytes/1024, larger
	}
	return fmt.Sprintf("%.*f%s", decimals, bytes, unit)
}

func commas(words []string) string { return strings.Join(words, ",") }

func numbers(jobs []uint64) []string {
	return render.Map(jobs, func(job uint64) string { return fmt.Sprint(job) })
}

func slotRanges(ranges []*pb.Range) string { return options.FormatSlots(ranges) }

// submitVariable is one of the SGE_O_ variables, which describe where a job was submitted.
type submitVariable struct{ label, variable, value string }

func submitVariables(job *pb.JobStatus) []submitVariable {
	known := []submitVariable{
		{"sge_o_home", "HOME", ""},
		{"sge_o_log_name", "LOGNAME", ""},
		{"sge_o_path", "PATH", ""},
		{"sge_o_shell", "SHELL", ""},
		{"sge_o_tz", "TZ", ""},
		{"sge_o_mail", "MAIL", ""},
		{"sge_o_workdir", "WORKDIR", string(job.Spec.GetOrigin())},
		{"sge_o_host", "HOST", job.SubmitHost},
	}
	for _, binding := range job.Environment.GetIdentity() {
		for i, o := range known {
			if strings.HasSuffix(binding.Name, "_O_"+o.variable) && o.value == "" {
				known[i].value = string(binding.Otherwise)
			}
		}
	}
	return known
}

func recipients(job *pb.JobStatus) []string {
	if named := job.Spec.GetMail().GetRecipients(); len(named) > 0 {
		return named
	}
	return []string{pattern.MailAddress(job.Owner, job.SubmitHost)}
}

// bitFlag is a setting that is a word in text and a bit in XML.
type bitFlag struct {
	set  bool
	word string
	bit  int
}

func mailOptions(mail *pb.Mail) (letters []string, bits int) {
	return encodeFlags(bitFlag{mail.GetOnAbort(), "a", 1 << 18}, bitFlag{mail.GetOnBegin(), "b", 1 << 19},
		bitFlag{mail.GetOnEnd(), "e", 1 << 20}, bitFlag{mail.GetOnSuspend(), "s", 1 << 22})
}

func occasions(c *pb.Checkpointing) (letters []string, bits int) {
	has := func(letter string) bool { return strings.Contains(c.GetOccasions(), letter) }
	return encodeFlags(bitFlag{c != nil && c.Occasions != nil && *c.Occasions == "", "n", 1 << 3},
		bitFlag{has("s"), "s", 1 << 1}, bitFlag{has("m"), "m", 1}, bitFlag{has("x"), "x", 1 << 2}, bitFlag{has("r"), "r", 1 << 4})
}

// devices has an item for each host on which a run has devices. Each names its host, unless the run is in one place.
func devices(run *pb.RunStatus, list func(*pb.Devices) string) (items []string) {
	for _, d := range run.Allocation.GetDevices() {
		if text := list(d); text != "" {
			items = append(items, render.If(len(run.Allocation.Shares) > 1, d.Host+"=")+text)
		}
	}
	return items
}

// RunState gives the letters of a run's state.
func RunState(run *pb.RunStatus) string {
	return render.If(run.Deleted, "d") + render.If(len(run.Holds) > 0, "h") + render.If(run.Restarted, "R") +
		cmp.Or(render.If(run.Suspended, "s"), render.If(run.QueueSuspended, "S"), render.If(run.ThresholdSuspended, "T"), "r")
}

// hostSlots writes HOST:SLOTS for each of a run's hosts.
func hostSlots(run *pb.RunStatus) string {
	var hosts []string
	slots := map[string]uint32{}
	for _, share := range run.Allocation.GetShares() {
		hosts = append(hosts, share.Host)
		slots[share.Host] += share.Slots
	}
	return strings.Join(render.Map(slices.Compact(hosts), func(host string) string { return fmt.Sprint(host, ":", slots[host]) }), ", ")
}

// grantedRequests writes what a run takes of each consumable that a job can name.
func grantedRequests(run *pb.RunStatus, definitions Definitions) string {
	demands := render.Filter(run.Allocation.GetDemands(), func(d *pb.Demand) bool { return d.Resource != config.HostMemory })
	return strings.Join(render.Map(demands, func(d *pb.Demand) string {
		isMemory := definitions.attribute(&pb.Resource{Name: d.Resource}, "type") == "MEMORY"
		return d.Resource + "=" + render.IfElse(isMemory, Size(d.Amount, 3), resource.Double.Format(d.Amount))
	}), ", ")
}

func gpus(d *pb.Devices) string {
	return render.Commas(d.Gpus, func(gpu uint32) string { return fmt.Sprint(gpu) })
}

// resourceMaps writes NAME=HOST=(ID ID) for each map on each host.
func resourceMaps(run *pb.RunStatus) string {
	var items []string
	for _, d := range run.Allocation.GetDevices() {
		for _, m := range d.Maps {
			items = append(items, fmt.Sprintf("%s=%s=(%s)", m.Resource, cmp.Or(d.Host, config.Global), strings.Join(m.Ids, " ")))
		}
	}
	return strings.Join(items, ", ")
}

func jobType(spec *pb.JobSpec) (words []string, bits int) {
	kind := spec.GetCommand().GetKind()
	program := kind == pb.Command_KIND_PROGRAM
	return encodeFlags(
		bitFlag{spec.GetSession().GetXterm(), "", 1 << 1},
		bitFlag{kind == pb.Command_KIND_LOGIN && !spec.GetSession().GetXterm(), "qlogin", 1 << 2},
		bitFlag{kind != pb.Command_KIND_LOGIN && spec.GetSession() != nil, "qrsh", 1 << 3},
		bitFlag{program || kind == pb.Command_KIND_SHELL_LINE, "binary", 1 << 6},
		bitFlag{len(spec.GetTasks()) > 0, "", 1 << 7},
		bitFlag{program, "noshell", 1 << 8})
}

func encodeFlags(flags ...bitFlag) (words []string, bits int) {
	for _, f := range flags {
		if f.set {
			bits |= f.bit
		}
		if f.set && f.word != "" {
			words = append(words, f.word)
		}
	}
	return words, bits
}

func execFile(job *pb.JobStatus) string {
	return render.If(job.Spec.GetSession() == nil, fmt.Sprint("job_scripts/", job.Id))
}

func errorReason(job *pb.JobStatus, e *pb.TaskError) string {
	host := e.Verdict.GetHost()
	return fmt.Sprintf("%s [%d:0]: error: %s%s", e.Time.AsTime().Local().Format(TimeLayout), job.User.GetUid(),
		e.Verdict.GetDetail(), render.If(host != "", " (on host "+host+")"))
}

// Dominance is two letters: where a value is set, and what kind it is.
func Dominance(o *pb.Offer) string {
	return render.If(o.Level == pb.Offer_LEVEL_GLOBAL, "g") + render.If(o.Level == pb.Offer_LEVEL_HOST, "h") + render.If(o.Level == pb.Offer_LEVEL_QUEUE, "q") +
		render.If(o.Source == pb.Offer_SOURCE_LOAD, "l") + render.If(o.Source == pb.Offer_SOURCE_FIXED, "f") + render.If(o.Source == pb.Offer_SOURCE_CONSUMABLE, "c")
}

// Amount is an offer's value as a number, whatever its type.
func Amount(o *pb.Offer) float64 {
	if o.GetFlag() {
		return 1
	}
	return float64(o.GetInteger()) + o.GetNumber() + o.GetSeconds() + o.GetBytes()
}

// Value writes an offer's value as listings do.
func Value(o *pb.Offer) string {
	if integer, whole := o.Value.(*pb.Offer_Integer); whole {
		return fmt.Sprint(integer.Integer)
	}
	return DecimalValue(o)
}

// DecimalValue is Value, but gives decimals even to a whole number.
func DecimalValue(o *pb.Offer) string {
	if math.IsInf(Amount(o), 1) {
		return "infinity"
	}
	switch v := o.Value.(type) {
	case *pb.Offer_Text:
		return v.Text
	case *pb.Offer_Seconds:
		return Clock(v.Seconds)
	case *pb.Offer_Bytes:
		return Size(v.Bytes, 3)
	}
	return fmt.Sprintf("%f", Amount(o))
}

// QuotaFilter is one of the five filters of a quota rule.
type QuotaFilter struct{ Name, List string }

// QuotaFilters returns a rule's filters in Grid Engine's order.
func QuotaFilters(q *pb.QuotaStatus) []QuotaFilter {
	return []QuotaFilter{{"users", q.Users}, {"projects", q.Projects}, {"pes", q.ParallelEnvironments}, {"queues", q.Queues}, {"hosts", q.Hosts}}
}

// FilterItems returns the names and patterns in a filter's list. A "!" before one excludes it.
func FilterItems(list string) []string { return pattern.List(strings.Trim(list, "{}")) }
