package why

import (
	"fmt"
	"slices"

	"gridiron/client/render"
	"gridiron/policy/explain"
)

func (s *Summary) report(rep *reporter) {
	var parts []string
	deleted := 0
	for _, g := range s.Groups {
		if g.Reason == explain.Deleted {
			deleted += g.Count
		}
	}
	for _, part := range []struct {
		tasks int
		state string
	}{{s.Failed - deleted, "failed"}, {deleted, "deleted"}, {s.Succeeded, "completed"}, {s.Running, "running"}, {s.Waiting, "waiting"}} {
		if part.tasks == s.Total() {
			parts = append(parts, render.If(part.tasks > 1, "all ")+part.state)
		} else if part.tasks > 0 {
			parts = append(parts, formatNumber(part.tasks)+" "+part.state)
		}
	}
	if rep.Wait != nil && len(s.Groups) == 1 && s.Waiting == s.Total() {
		rep.headline(rep.Describe(rep.now))
		rep.fact("Tasks", fmt.Sprintf("%s (%s), all waiting", formatNumber(s.Total()), formatRanges(s.Groups[0].Tasks)))
		rep.Wait.report(rep)
		return
	}
	rep.headline("has " + render.If(s.Partial && s.Unread == 0, "at least ") + plural(s.Total(), "task") + ": " + names(parts))
	s.reportGroups(rep)
	if rep.Wait != nil {
		rep.Wait.report(rep)
	}
	sample := slices.IndexFunc(s.Groups, func(g Group) bool { return g.Failed() || g.culprit() != nil })
	rep.advise("`gridiron why %d.%d` explains one task.", rep.Job, s.Groups[max(sample, 0)].Sample)
	if rep.Retryable && s.Failed > 0 {
		rep.advise("`gridiron retry %d` runs again the %s that did not complete.", rep.Job, render.IfElse(s.Failed == 1, "task", plural(s.Failed, "task")))
	}
}

func (s *Summary) reportGroups(rep *reporter) {
	const most = 12
	for i, g := range s.Groups {
		if i == most {
			rep.fact("The rest", "fall into "+plural(len(s.Groups)-most, "more group")+", which --json lists")
			break
		}
		subject := render.IfElse(g.variesByTask(), fmt.Sprintf("like task %d, which ", g.Sample), "each ")
		rep.fact(plural(g.Count, "task"), formatRanges(g.Tasks)+": "+render.If(g.Count > 1, subject)+g.Describe(rep.now))
	}
	if s.Unread > 0 {
		rep.fact(plural(s.Unread, "task"), "ended earlier, and are only counted")
	}
	if s.Partial {
		rep.advise("This comes from the job's newest %s records; `qacct -j %d --json` has them all.", formatNumber(MaxRecords), rep.Job)
	}
}

// variesByTask reports whether the sample's description has details that may differ for the group's other tasks, such as a host.
func (g Group) variesByTask() bool {
	return g.culprit() != nil || g.Run != nil && g.Run.problem() > stopping ||
		slices.Contains([]explain.Reason{explain.Signal, explain.MemoryLimit, explain.CPULimit, explain.StartFailed, explain.SpoolFailed, explain.Error}, g.Reason)
}
