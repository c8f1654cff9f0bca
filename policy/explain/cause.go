package explain

import (
	"cmp"
	"fmt"
	"strings"

	"gridiron/policy/failure"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Cause completes the sentence "The job ..." for a record, naming the signal, the limit or the file. It holds users' text, which is not
// escaped. If a crash explains the end, the sentence describes that crash: whoever may not see crashes must get a record without them.
func Cause(record *pb.AccountingRecord) string {
	verdict, crash := record.Verdict, Culprit(record.Crashes, record.Verdict)
	reason, afterwards := Verdict(verdict), when(failure.Afterwards(verdict), verdict.GetDetail())
	switch {
	case crash == nil:
	case reason == Completed, reason == EpilogFailed:
		return "exited with status 0, but " + DescribeCrash(crash) + prefixed(", and ", afterwards)
	case reason == ExitStatus, reason == Signal:
		return "failed: " + DescribeCrash(crash) + prefixed(", and ", afterwards)
	}
	sentence := ending(record)
	if reason != EpilogFailed {
		sentence += prefixed(", and ", afterwards)
	}
	if crash != nil {
		sentence += "; before that, " + DescribeCrash(crash)
	}
	return sentence
}

// ending is Cause without the crashes.
func ending(record *pb.AccountingRecord) string {
	verdict := record.Verdict
	detail, warning := verdict.GetDetail(), verdict.GetWarning()
	if DiedOfWarning(verdict) {
		return "was killed by " + describeWarning(warning)
	}
	warned := ""
	if warning != nil {
		warned = ", after " + describeWarning(warning)
	}
	switch Verdict(verdict) {
	case Completed:
		return "completed"
	case EpilogFailed:
		return "completed, but " + cmp.Or(detail, "a hook after it failed")
	case ExitStatus:
		return fmt.Sprint("failed with exit status ", verdict.ExitStatus, warned)
	case Signal:
		return "was killed by " + SignalName(verdict.Signal) + prefixed(" on ", record.Host) + warned
	case StartFailed:
		return "could not start" + prefixed(": ", detail)
	case DependencyFailed:
		return "never started" + prefixed(": ", detail)
	case Deleted:
		return deletion(record)
	case Preempted:
		return cmp.Or(strings.TrimPrefix(detail, "it "), "was preempted")
	case SpoolFailed:
		return "failed" + prefixed(": ", detail)
	case HostLost:
		return "was cut short: " + cmp.Or(detail, "a host was lost")
	}
	return "was killed: " + cmp.Or(detail, "it went past a limit") + prefixed(", ", Origin(verdict.Limit))
}

func deletion(record *pb.AccountingRecord) string {
	switch verdict := record.Verdict; {
	case verdict.Requester != "":
		return "was " + strings.Replace(verdict.Detail, verdict.Requester, verdict.Requester+when(record.Unstarted != nil, " while it waited"), 1)
	case verdict.Cause == pb.Cause_CAUSE_DELETED:
		return "was deleted" + prefixed(": ", verdict.Detail)
	default:
		return "was ended" + prefixed(": ", verdict.Detail)
	}
}

// describeWarning gives a phrase such as: SIGUSR1, the signal of its soft limit s_rt=00:10:00, which queue all.q sets.
func describeWarning(warning *pb.LimitWarning) string {
	limit, kind := warning.Limit, "signal of its soft limit"
	switch {
	case limit.GetHard() && limit.Kind == pb.Limit_KIND_RUN_TIME:
		kind = "warning of its limit"
	case limit.GetHard():
		kind = "signal of its limit"
	}
	return fmt.Sprintf("%s, the %s %s", SignalName(warning.Signal), kind, Setting(limit)) + prefixed(", ", Origin(limit))
}

// Origin says where a limit comes from, such as "which queue all.q sets". It is empty for a limit that the job asked for.
func Origin(limit *pb.Limit) string {
	switch {
	case limit.GetQueue() != "":
		return "which queue " + limit.Queue + " sets"
	case limit.GetByDefault():
		return "which is the default"
	case limit.GetGeneral():
		return "which the cluster sets"
	}
	return ""
}

// Setting writes a limit as its owner would ask for it, such as h_vmem=4G or mem=4gb.
func Setting(limit *pb.Limit) string {
	unit, amount := UnitOf(limit.GetKind()), cmp.Or(limit.GetStated(), limit.GetValue())
	if unit == resource.Memory && reslist.Lookup(limit.GetName()) != nil {
		return limit.Name + "=" + reslist.Bytes(amount)
	}
	return limit.GetName() + "=" + unit.Format(float64(amount))
}

// UnitOf says whether a limit is in seconds or in bytes.
func UnitOf(kind pb.Limit_Kind) resource.Type {
	if kind == pb.Limit_KIND_RUN_TIME || kind == pb.Limit_KIND_CPU_TIME || kind == pb.Limit_KIND_PROCESS_CPU_TIME {
		return resource.Time
	}
	return resource.Memory
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// prefixed gives nothing for an empty text.
func prefixed(prefix, text string) string { return when(text != "", prefix+text) }
