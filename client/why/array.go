package why

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/accounting"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Summary sorts the tasks of an array by how they stand.
type Summary struct {
	// Groups has the one that matters most first.
	Groups []Group
	// These count every task, even the Unread ones: those that ended too long before the rest to be in a group.
	Waiting, Running, Succeeded, Failed int
	Unread                              int
	// Partial says that older records were left unread. Those of an imported job are then not even counted.
	Partial bool
}

// Group is tasks that stand alike, and the finding on one of them.
type Group struct {
	Finding
	Tasks  []*pb.Range
	Count  int
	Sample uint32
}

// Total counts the array's tasks.
func (s *Summary) Total() int { return s.Waiting + s.Running + s.Succeeded + s.Failed }

func groupOf(finding Finding, tasks []*pb.Range, sample uint32) Group {
	return Group{finding, tasks, taskset.Count(tasks...), sample}
}

// concern orders groups: what needs somebody, what waits, what runs, what has failed, and the rest.
func (g Group) concern() int {
	return slices.Index([]bool{g.Reason == explain.Error, g.Wait != nil && g.Wait.Obstacles != nil, g.Wait != nil, g.Run != nil, g.Failed(), g.culprit() != nil, true}, true)
}

func sortGroups(groups []Group) {
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(a.concern(), b.concern()), cmp.Compare(b.Count, a.Count), cmp.Compare(a.Sample, b.Sample))
	})
}

// liveGroups judges the tasks that wait or run; given a task, only that one.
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
	type likeness struct {
		reason  explain.Reason
		trouble trouble
	}
	place, now := map[likeness]int{}, time.Now()
	for _, run := range job.GetRuns() {
		if task != nil && run.Task != *task {
			continue
		}
		finding := OfRun(job, run, now)
		like := likeness{finding.Reason, finding.Run.trouble()}
		if at, seen := place[like]; seen {
			groups[at].add(run.Task)
		} else {
			place[like], groups = len(groups), append(groups, groupOf(finding, []*pb.Range{taskset.Single(run.Task)}, run.Task))
		}
	}
	sortGroups(groups)
	return groups
}

// add takes a task above all that the group has.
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
	crash          uint32
	began          bool
}

func outcomeOf(e *pb.AccountingRecord) outcome {
	v := e.Verdict
	o := outcome{explain.Verdict(v), v.GetExitStatus(), v.GetSignal(), v.GetStep(), v.GetLimit().GetName(), v.GetRequester(), 0, e.Unstarted == nil}
	if o.reason == explain.HostLost {
		o.culprit = v.Host
	}
	if crash := accounting.Culprit(e.Crashes, v); crash != nil {
		o.crash = crash.Signal
	}
	return o
}

func tasksOf(e *pb.AccountingRecord) []*pb.Range {
	if e.Unstarted != nil {
		return e.Unstarted
	}
	return []*pb.Range{taskset.Single(e.Task)}
}

// endedGroups sorts the tasks that are not live by their last ending. Endings are oldest first.
func endedGroups(endings []*pb.AccountingRecord, live []*pb.Range) ([]Group, error) {
	endings = slices.DeleteFunc(slices.Clone(endings), func(e *pb.AccountingRecord) bool { return e.Disposition != pb.Disposition_DISPOSITION_DONE })
	seen := slices.Clone(live)
	for _, ending := range endings {
		seen = append(seen, tasksOf(ending)...)
	}
	all, err := taskset.New(seen)
	if err != nil {
		return nil, err
	}
	taken, err := all.Select(live)
	if err != nil {
		return nil, err
	}

	// Sets cost what they have pieces, so single tasks are gathered apart and added at the end.
	type gathering struct {
		last    *pb.AccountingRecord
		singles []id.Task
		bulk    taskset.Set
	}
	alike, single := map[outcome]*gathering{}, map[id.Task]bool{}
	for _, ending := range slices.Backward(endings) {
		key, tasks := outcomeOf(ending), tasksOf(ending)
		g := cmp.Or(alike[key], &gathering{last: ending})
		if task := id.Task(tasks[0].First); taskset.Count(tasks...) > 1 {
			withdrawn, err := all.Select(tasks)
			if err != nil {
				return nil, err
			}
			alike[key], g.bulk, taken = g, g.bulk.Union(withdrawn.Minus(taken)), taken.Union(withdrawn)
		} else if !single[task] && !taken.Has(task) {
			alike[key], g.singles, single[task] = g, append(g.singles, task), true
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
		groups = append(groups, groupOf(OfRecord(g.last), tasks.Ranges(), sample))
	}
	return groups, nil
}

// summarise needs the tally only to count the tasks whose endings were not read.
func summarise(live []Group, endings []*pb.AccountingRecord, tally *pb.TaskCounts) (*Summary, error) {
	var tasks []*pb.Range
	for _, group := range live {
		tasks = append(tasks, group.Tasks...)
	}
	ended, err := endedGroups(endings, tasks)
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
	s.Succeeded, s.Failed = max(s.Succeeded, int(tally.GetSucceeded())), max(s.Failed, int(tally.GetFailed()))
	s.Unread = s.Succeeded + s.Failed - read
	return s, err
}
