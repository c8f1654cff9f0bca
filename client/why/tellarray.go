package why

import (
	"fmt"
	"slices"
	"time"

	"gridiron/client/render"
	"gridiron/policy/explain"
)

func (t *teller) tellArray() {
	s := t.Summary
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
			parts = append(parts, number(part.tasks)+" "+part.state)
		}
	}
	if t.Wait != nil && len(s.Groups) == 1 && s.Waiting == s.Total() {
		t.headline(t.waitPredicate(t.Finding))
		t.fact("Tasks", fmt.Sprintf("%s (%s), all waiting", number(s.Total()), spell(s.Groups[0].Tasks)))
		t.waitFacts()
		return
	}
	t.headline("has " + render.If(s.Partial && s.Unread == 0, "at least ") + counted(s.Total(), "task") + ": " + names(parts))
	t.tellGroups()
	if t.Wait != nil {
		t.waitFacts()
	}
	telling := slices.IndexFunc(s.Groups, func(g Group) bool { return g.Failed() || g.culprit() != nil })
	t.advise("`gridiron why %d.%d` explains one task.", t.Job, s.Groups[max(telling, 0)].Sample)
	if t.Retryable && s.Failed > 0 {
		t.advise("`gridiron retry %d` runs again the %s that did not complete.", t.Job, render.IfElse(s.Failed == 1, "task", counted(s.Failed, "task")))
	}
}

func (t *teller) tellGroups() {
	const most = 12
	s := t.Summary
	for i, g := range s.Groups {
		if i == most {
			t.fact("The rest", "fall into "+counted(len(s.Groups)-most, "more group")+", which --json lists")
			break
		}
		subject := render.IfElse(g.particular(), fmt.Sprintf("like task %d, which ", g.Sample), "each ")
		t.fact(counted(g.Count, "task"), spell(g.Tasks)+": "+render.If(g.Count > 1, subject)+t.predicate(g.Finding))
	}
	if s.Unread > 0 {
		t.fact(counted(s.Unread, "task"), "ended earlier, and are only counted")
	}
	if s.Partial {
		t.advise("This comes from the job's newest %s records; `qacct -j %d --json` has them all.", number(MaxRecords), t.Job)
	}
}

// particular reports whether the finding's words hold things that may differ from task to task, such as a host.
func (g Group) particular() bool {
	return g.culprit() != nil || g.Run != nil && g.Run.trouble() > beingEnded ||
		slices.Contains([]explain.Reason{explain.Signal, explain.MemoryLimit, explain.CPULimit, explain.StartFailed, explain.SpoolFailed, explain.Error}, g.Reason)
}

func (t *teller) predicate(f Finding) string {
	switch {
	case f.Wait != nil:
		return t.waitPredicate(f)
	case f.Run != nil:
		return t.runPredicate(f)
	}
	return f.Ended.predicate()
}

// Describe completes "The task ...", for one of the answer's groups or attempts.
func (a *Answer) Describe(f Finding, now time.Time) string {
	return (&teller{Answer: a, now: now}).predicate(f)
}
