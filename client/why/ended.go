package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"gridiron/client/render"
	"gridiron/policy/explain"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

// Ended is how a run ended, or how tasks were deleted while they waited.
type Ended struct {
	*pb.AccountingRecord
	Reason explain.Reason
	// Uses is empty if the run never started.
	Uses []explain.Use
}

func OfRecord(record *pb.AccountingRecord) Finding {
	ended := &Ended{AccountingRecord: record, Reason: explain.Verdict(record.Verdict)}
	if record.Started != nil && ended.Reason != explain.StartFailed {
		ended.Uses = explain.UsesOf(record)
	}
	return Finding{Reason: ended.Reason, Ended: ended}
}

// Hosts lists the run's hosts, beginning with the script's.
func (e *Ended) Hosts() []string { return hostsOf(jobattr.Allocation(e.AccountingRecord)) }

func (e *Ended) report(rep *reporter) {
	rep.headline(e.describe())
	ran := len(e.Uses) > 0
	exited := ran && e.Reason != explain.HostLost && e.Verdict.GetSignal() == 0
	if e.Ended != nil {
		rep.fact("Ended", rep.when(e.Ended.AsTime())+render.If(exited, fmt.Sprint(", with exit status ", e.Verdict.GetExitStatus())))
	}
	rep.fact(render.IfElse(ran, "Ran", "Tried"), render.If(e.Host != "", placement(e.Slots, e.Hosts())+", in "+e.Queue+", for "+e.Owner))
	reportUses(rep, e.Uses)
	reportGPUs(rep, e.Usage)
	rep.fact("Unused", render.If(ran && len(e.UnusedHosts) > 0, "nothing was ever started on "+names(slices.Sorted(slices.Values(e.UnusedHosts)))))
	reportCrashes(rep, e.Started.AsTime())
	e.reportOutputs(rep)
	e.advise(rep)
	if ran && len(e.UnusedHosts) > 0 && (e.Reason == explain.Completed || e.Reason == explain.TimeLimit) {
		adviseOnLaunchers(rep)
	}
}

func (e *Ended) describe() string { return explain.Cause(e.AccountingRecord) }

func (e *Ended) reportOutputs(rep *reporter) {
	var written, missing []string
	for _, output := range e.Outputs {
		switch path := output.Host + ":" + string(output.Path); {
		case output.Missing:
			missing = append(missing, path+": "+output.Problem)
		case output.Kind != pb.Output_KIND_STAGED && output.Problem == "" && !slices.Contains(written, path):
			written = append(written, path)
		}
	}
	rep.fact("Output", written...)
	rep.fact("Not copied", firstLines(missing)...)
}

// statusHints and signalHints explain the exit statuses and signals that have one usual cause.
var (
	statusHints = map[uint32]string{
		126: "A shell exits with 126 when a program may not be executed.",
		127: "A shell exits with 127 when it cannot find a command, and a program when it lacks a shared library; a job's PATH is not that of a login.",
	}
	signalHints = map[syscall.Signal]string{
		syscall.SIGXCPU: "SIGXCPU comes when a process reaches a soft limit on its CPU time.",
		syscall.SIGUSR1: "SIGUSR1 announces a suspension to a job with -notify, and ends one that does not trap it.",
		syscall.SIGXFSZ: "SIGXFSZ comes when a file reaches the limit on its size.",
	}
)

// adviseOnLimit offers a higher limit to the runs of a job or a task that one has ended, and reports whether one has.
func adviseOnLimit(rep *reporter, records ...*pb.AccountingRecord) bool {
	settings := strings.Join(explain.Raised(records...), ",")
	if settings == "" {
		return false
	}
	where := ""
	if queue := explain.Passed(records[0]).GetLimit().GetQueue(); queue != "" {
		where = ", in a queue that allows more than " + queue
	}
	switch {
	case !rep.Retryable:
		rep.advise("If it needs more, submit it again with `-l %s`%s.", settings, where)
	case rep.Summary != nil:
		rep.advise("If its tasks need more, `gridiron retry %d -l %s` runs the failed ones again%s.", rep.Job, settings, where)
	default:
		rep.advise("If it needs more, `gridiron retry %s -l %s` runs it again%s.", rep.nativeID(), settings, where)
	}
	return true
}

func (e *Ended) advise(rep *reporter) {
	if adviseOnLimit(rep, e.AccountingRecord) {
		return
	}
	switch e.Reason {
	case explain.DependencyFailed:
		rep.advise("`gridiron why %d` explains that job.", e.Verdict.Dependency.GetJob())
		if rep.Retryable {
			rep.advise("Once that has been retried, `gridiron retry %d` makes this one wait for it again.", rep.Job)
		}
		return
	case explain.SpoolFailed:
		rep.advise("Large output belongs in a file of the job's own, or with `-k oe` in the home folder: neither passes through the spool.")
	case explain.ExitStatus, explain.Signal:
		signal := syscall.Signal(cmp.Or(rep.culprit().GetSignal(), e.Verdict.Signal))
		if hint := cmp.Or(statusHints[e.Verdict.ExitStatus], signalHints[signal]); hint != "" {
			rep.advise("%s", hint)
		}
		if !rep.Redacted {
			rep.advise("`gridiron logs %s` shows its output.", rep.nativeID())
		}
	}
	if rep.Retryable && rep.Failed() {
		rep.advise("`gridiron retry %s` runs it again.", rep.nativeID())
	}
}
