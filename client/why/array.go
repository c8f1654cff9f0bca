package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Summary groups the tasks of an array by their state and its reason.
type Summary struct {
	// Groups begins with the group that matters most.
	Groups []Group
	// These count every task, even the Unread ones, whose records are too old to have been read and are in no group.
	Waiting, Running, Succeeded, Failed int
	Unread                              int
	// Partial says that older records were not read. For an imported job, they are then not counted either.
	Partial bool
}

// Group is tasks that are in the same state for the same reason. The Finding is that of the Sample.
type Group struct {
	Finding
	Tasks  []*pb.Range
	Count  int
	Sample uint32
	// overLimit has the records of the tasks, if a limit has ended them.
	overLimit []*pb.AccountingRecord
}

func (s *Summary) Total() int { return s.Waiting + s.Running + s.Succeeded + s.Failed }

func groupOf(finding Finding, tasks []*pb.Range, sample uint32) Group {
	return Group{Finding: finding, Tasks: tasks, Count: taskset.Count(tasks...), Sample: sample}
}

// rank orders groups: those that need somebody to act, then those that wait, run, have failed, and the rest.
func (g Group) rank() int {
	return slices.Index([]bool{g.Reason == explain.Error, g.Wait != nil && g.Wait.Obstacles != nil, g.Wait != nil, g.Run != nil, g.Failed(), g.culprit() != nil, true}, true)
}

func sortGroups(groups []Group) {
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(b.Count, a.Count), cmp.Compare(a.Sample, b.Sample))
	})
}

// liveGroups groups the tasks that wait or run or, if task is set, only that one.
func liveGroups(job *pb.JobStatus, task *uint32, others []*pb.JobStatus) (groups []Group) {
	for _, waiting := range job.GetWaiting() {
		if task != nil && !taskset.Contains(waiting.Tasks, *task) {
			continue
		} else if task != nil {
			waiting = proto.CloneOf(waiting)
			waiting.Tasks = []*pb.Range{taskset.Single(*task)}
		}
		groups = append(groups, groupOf(OfWaiting(job, waiting, others), waiting.Tasks, waiting.Tasks[0].First))
	}
	type runKey struct {
		reason  explain.Reason
		problem problem
	}
	place, now := map[runKey]int{}, time.Now()
	for _, run := range job.GetRuns() {
		if task != nil && run.Task != *task {
			continue
		}
		finding := OfRun(run, now)
		like := runKey{finding.Reason, finding.Run.problem()}
		if at, seen := place[like]; seen {
			groups[at].add(run.Task)
		} else {
			place[like], groups = len(groups), append(groups, groupOf(finding, []*pb.Range{taskset.Single(run.Task)}, run.Task))
		}
	}
	sortGroups(groups)
	return groups
}

// add adds a task, which must be higher than all that the group has.
func (g *Group) add(task uint32) {
	g.Count++
	if last := g.Tasks[len(g.Tasks)-1]; last.Last+1 == task {
		last.Last = task
	} else {
		g.Tasks = append(g.Tasks, taskset.Single(task))
	}
}

// outcome is what ended tasks must share to be in one group.
type outcome struct {
	reason         explain.Reason
	status, signal uint32
	step           pb.Step
	limit, culprit string
	// limitValue tells apart the tries before and after a limit was raised.
	limitValue  uint64
	crashSignal uint32
	crashKind   pb.Crash_Kind
	began       bool
}

func outcomeOf(e *pb.AccountingRecord) outcome {
	v := e.Verdict
	limit := explain.Passed(e).GetLimit()
	o := outcome{
		reason: explain.Verdict(v), status: v.GetExitStatus(), signal: v.GetSignal(), step: v.GetStep(),
		limit: limit.GetName(), limitValue: cmp.Or(limit.GetStated(), limit.GetValue()), culprit: v.GetRequester(), began: e.Unstarted == nil,
	}
	if o.reason == explain.HostLost {
		o.culprit = v.Host
	}
	if crash := explain.Culprit(e.Crashes, v); crash != nil {
		o.crashSignal, o.crashKind = crash.Signal, crash.Kind
	}
	return o
}

// endedGroups groups the tasks that are not live by their last record. Records are oldest first.
func endedGroups(records []*pb.AccountingRecord, live []*pb.Range) ([]Group, error) {
	records = render.Filter(records, func(e *pb.AccountingRecord) bool { return e.Disposition == pb.Disposition_DISPOSITION_DONE })
	seen := slices.Clone(live)
	for _, record := range records {
		seen = append(seen, jobinfo.Tasks(record)...)
	}
	all, err := taskset.New(seen)
	if err != nil {
		return nil, err
	}
	taken, err := all.Select(live)
	if err != nil {
		return nil, err
	}

	// An operation on a set costs as much as the set has pieces, so single tasks are collected apart and added at the end.
	type collected struct {
		last      *pb.AccountingRecord
		singles   []id.Task
		bulk      taskset.Set
		overLimit []*pb.AccountingRecord
	}
	alike, single := map[outcome]*collected{}, map[id.Task]bool{}
	for _, record := range slices.Backward(records) {
		key, tasks := outcomeOf(record), jobinfo.Tasks(record)
		g := cmp.Or(alike[key], &collected{last: record})
		if task := id.Task(tasks[0].First); taskset.Count(tasks...) > 1 {
			deleted, err := all.Select(tasks)
			if err != nil {
				return nil, err
			}
			alike[key], g.bulk, taken = g, g.bulk.Union(deleted.Minus(taken)), taken.Union(deleted)
		} else if !single[task] && !taken.Has(task) {
			alike[key], g.singles, single[task] = g, append(g.singles, task), true
			if explain.Passed(record) != nil {
				g.overLimit = append(g.overLimit, record)
			}
		}
	}

	var groups []Group
	singles := all.Only(slices.Collect(maps.Keys(single))...)
	for _, g := range alike {
		tasks := g.bulk.Minus(singles).Union(all.Only(g.singles...))
		if tasks.Empty() {
			continue
		}
		sample := g.last.Task
		if g.last.Unstarted != nil {
			sample = uint32(tasks.First())
		}
		group := groupOf(OfRecord(g.last), tasks.Ranges(), sample)
		group.overLimit = g.overLimit
		groups = append(groups, group)
	}
	return groups, nil
}

// summarise needs counts only for the tasks whose records were not read.
func summarise(live []Group, records []*pb.AccountingRecord, counts *pb.TaskCounts) (*Summary, error) {
	tasks := slices.Concat(render.Map(live, func(g Group) []*pb.Range { return g.Tasks })...)
	ended, err := endedGroups(records, tasks)
	s := &Summary{Groups: slices.Concat(live, ended)}
	sortGroups(s.Groups)
	for _, group := range s.Groups {
		switch {
		case group.Wait != nil:
			s.Waiting += group.Count
		case group.Run != nil:
			s.Running += group.Count
		case group.Failed():
			s.Failed += group.Count
		default:
			s.Succeeded += group.Count
		}
	}
	read := s.Succeeded + s.Failed
	s.Succeeded, s.Failed = max(s.Succeeded, int(counts.GetSucceeded())), max(s.Failed, int(counts.GetFailed()))
	s.Unread = s.Succeeded + s.Failed - read
	return s, err
}

func (s *Summary) report(rep *reporter) {
	deleted := 0
	for _, g := range s.Groups {
		if g.Reason == explain.Deleted {
			deleted += g.Count
		}
	}
	var parts []string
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
	// The groups are in the order of their sizes, so this is the limit that has ended most tasks.
	others := s.Failed
	if at := slices.IndexFunc(s.Groups, func(g Group) bool { return g.overLimit != nil }); at >= 0 && adviseOnLimit(rep, s.Groups[at].overLimit...) {
		others -= s.Groups[at].Count // without a change, they would only fail again
	}
	if rep.Retryable && others > 0 {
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
		slices.Contains([]explain.Reason{explain.Signal, explain.MemoryLimit, explain.CPULimit, explain.ScratchLimit, explain.StartFailed, explain.SpoolFailed, explain.Error}, g.Reason)
}
