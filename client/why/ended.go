package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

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

func (f Finding) culprit() *pb.Crash {
	if f.Ended == nil {
		return explain.Culprit(f.Crashes(), nil)
	}
	return explain.Culprit(f.Crashes(), f.Ended.Verdict)
}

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

// reportCrashes shows the first crash in full, and sums up the others. If there is no core, the note says how to get one.
func reportCrashes(rep *reporter, started time.Time) {
	crashes := rep.Crashes()
	if len(crashes) == 0 {
		rep.fact("Crashes", render.If(rep.Redacted && (rep.Reason == explain.ExitStatus || rep.Reason == explain.Signal), "are shown only to "+rep.Owner+" and to managers"))
		return
	}
	line := func(crash *pb.Crash) string {
		return fmt.Sprintf("%s (%s), %s into the run, as process %d", explain.DescribeCrash(crash), syscall.Signal(crash.Signal),
			formatDuration(max(crash.Time.AsTime().Sub(started), 0).Truncate(time.Second)), crash.Pid)
	}
	first := crashes[0]
	rep.fact(render.IfElse(first.Fault, "Crash", "Signal"), line(first))
	if first.Core != nil {
		rep.fact("Core", first.Host+":"+string(first.Core), first.CoreNote)
	} else {
		rep.fact("No core", first.CoreNote)
	}
	rep.fact("Backtrace", backtrace(first.Backtrace)...)
	var faults, signals []string
	for _, crash := range crashes[1:] {
		if crash.Fault {
			faults = append(faults, line(crash))
		} else {
			signals = append(signals, explain.SignalName(crash.Signal))
		}
	}
	if n := len(signals); n > 0 {
		// The count is a lower bound: a launcher answers the first crash by killing the other ranks, and only a few of those are recorded.
		faults = append(faults, fmt.Sprintf("at least %s other process%s died of %s", formatNumber(n), render.If(n > 1, "es"),
			strings.Join(slices.Compact(slices.Sorted(slices.Values(signals))), " or ")))
	}
	rep.fact("Also", faults...)
	if first.Core != nil {
		rep.advise("To look into the core, run `gdb PROGRAM CORE` on %s.", first.Host)
	}
}

func backtrace(stack *pb.Stack) (lines []string) {
	const deepest = 20
	for i, frame := range stack.GetFrames() {
		if i == deepest {
			return append(lines, "and "+plural(len(stack.Frames)-i, "more frame"))
		}
		place := cmp.Or(frame.Source, frame.Library)
		lines = append(lines, fmt.Sprintf("#%-2d %s", i, cmp.Or(frame.Function, "??"))+render.If(place != "", " ("+place+")"))
		if frame.Function == "main" {
			break
		}
	}
	return lines
}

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
		127: "A shell exits with 127 when it cannot find a command; a job's PATH is not that of a login.",
	}
	signalHints = map[syscall.Signal]string{
		syscall.SIGXCPU: "SIGXCPU is the warning of a soft limit on CPU time or memory, and ends a job that does not trap it.",
		syscall.SIGUSR1: "SIGUSR1 is the warning of a soft time limit or of a suspension, and ends a job that does not trap it.",
		syscall.SIGXFSZ: "SIGXFSZ comes when a file reaches the limit on its size.",
	}
)

func (e *Ended) advise(rep *reporter) {
	switch e.Reason {
	case explain.TimeLimit, explain.CPULimit, explain.MemoryLimit, explain.ScratchLimit:
		if passed := explain.Passed(e.AccountingRecord); passed != nil {
			rep.advise("If it needs that much, submit it again with more than `-l %s`.", explain.Setting(passed.Limit))
		}
		return
	case explain.DependencyFailed:
		rep.advise("`gridiron why %d` explains that job.", e.Verdict.Dependency.GetJob())
		if rep.Retryable {
			rep.advise("Once that has been retried, `gridiron retry %d` makes this one wait for it again.", rep.Job)
		}
		return
	case explain.SpoolFailed:
		rep.advise("Large output belongs in a file of the job's own, or with `-k oe` in the home folder: neither passes through the spool.")
	case explain.ExitStatus, explain.Signal:
		if hint := cmp.Or(statusHints[e.Verdict.ExitStatus], signalHints[syscall.Signal(e.Verdict.Signal)]); hint != "" {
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
