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
	"gridiron/proto/pb"
)

// Crashes gives the processes that failed, beginning with what failed first, and apart from them those that a launcher then ended.
func (f Finding) Crashes() (failures, cleanup []*pb.Crash) { return explain.Aftermath(f.evidence()) }

func (f Finding) culprit() *pb.Crash { return explain.Culprit(f.evidence()) }

func (f Finding) evidence() ([]*pb.Crash, *pb.Verdict) {
	switch {
	case f.Run != nil:
		return f.Run.Crashes, nil
	case f.Ended != nil:
		return f.Ended.Crashes, f.Ended.Verdict
	}
	return nil, nil
}

// reportCrashes shows the first failure in full, and sums up the others.
func reportCrashes(rep *reporter, started time.Time) {
	failures, cleanup := rep.Crashes()
	rep.fact("Crashes", render.If(rep.Redacted && (rep.Reason == explain.ExitStatus || rep.Reason == explain.Signal), "are shown only to "+rep.Owner+" and to managers"))
	if len(failures) > 0 {
		reportFirstCrash(rep, failures[0], started)
		rep.fact("Also", render.Map(failures[1:], func(crash *pb.Crash) string { return crashLine(crash, started) })...)
	}
	var signals []string
	for _, crash := range cleanup {
		if crash.Signal != 0 {
			signals = append(signals, explain.SignalName(crash.Signal))
		}
	}
	// The count is a lower bound, since only a few crashes are recorded.
	if n := len(signals); n > 0 {
		rep.fact("Clean-up", fmt.Sprintf("the launcher then ended at least %d other process%s, with %s", n, render.If(n > 1, "es"),
			strings.Join(slices.Compact(slices.Sorted(slices.Values(signals))), " or ")))
	}
}

// reportFirstCrash has a note that says how to get a core, if there is none.
func reportFirstCrash(rep *reporter, crash *pb.Crash, started time.Time) {
	rep.fact(render.IfElse(crash.Fault, "Crash", render.IfElse(crash.Signal != 0, "Signal", "Failure")), crashLine(crash, started))
	if crash.Core == nil {
		rep.fact("No core", crash.CoreNote)
	} else {
		rep.fact("Core", crash.Host+":"+string(crash.Core), crash.CoreNote)
		rep.advise("To look into the core, run `gdb PROGRAM CORE` on %s.", crash.Host)
	}
	rep.fact("Backtrace", backtrace(crash.Backtrace)...)
}

func crashLine(crash *pb.Crash, started time.Time) string {
	return explain.DescribeCrash(crash) + render.If(crash.Signal != 0, fmt.Sprintf(" (%s)", syscall.Signal(crash.Signal))) +
		", " + formatDuration(max(crash.Time.AsTime().Sub(started), 0).Truncate(time.Second)) + " into the run" + render.If(crash.Pid != 0, fmt.Sprint(", as process ", crash.Pid))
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
