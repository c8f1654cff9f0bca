package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gridiron/client/dialect"
	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/policy/explain"
	"gridiron/policy/resource"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Wait is all that keeps a task from starting.
type Wait struct {
	Submitted time.Time
	Spec      *pb.JobSpec
	Slots     uint32

	// Error is set if the task is in the error state.
	Error *pb.TaskError
	Holds []pb.Hold
	// Blocked is set if an import has set the system hold.
	Blocked bool
	// After is what other jobs must do first. Awaited counts the jobs that have yet to name this one with depend=before.
	After     []Predecessor
	Awaited   uint32
	NotBefore time.Time

	// Never is set when no state of the cluster would remove the obstacles.
	Never     bool
	Obstacles []*pb.Obstacle
	Remedies  []string
	// Closed holds the queue instances that the obstacles call unavailable.
	Closed []*pb.QueueStatus
	// Estimate is for the first of the tasks. With Several, there are others, which may start much later.
	Estimate *pb.StartEstimate
	Several  bool
}

// OfWaiting explains tasks that wait for the same reasons. Others holds those of the jobs that they wait for which have been fetched.
func OfWaiting(job *pb.JobStatus, tasks *pb.WaitingTasks, others []*pb.JobStatus) Finding {
	w := &Wait{Submitted: job.Submitted.AsTime(), Spec: job.Spec, Slots: job.Slots, Holds: tasks.Holds, Never: job.Never}
	w.Blocked = slices.Contains(w.Holds, pb.Hold_HOLD_SYSTEM) && slices.ContainsFunc(tasks.Tasks, func(r *pb.Range) bool { return taskset.Contains(job.Blocked, r.First) })
	if tasks.Failed {
		failure := render.Find(job.Errors, func(e *pb.TaskError) bool { return taskset.Contains(tasks.Tasks, e.Task) })
		w.Error = cmp.Or(failure, &pb.TaskError{})
	}
	if tasks.WaitsForJobs || tasks.WaitsForTasks {
		w.After, w.Awaited = predecessors(job, others), job.Awaited
	}
	w.NotBefore = render.If(tasks.WaitsForTime, job.Spec.GetNotBefore().AsTime())
	reason := explain.Ineligible(tasks, job.Never, slices.ContainsFunc(w.After, Predecessor.stuck))
	if reason == "" {
		bystander := func(o *pb.Obstacle) bool { return o.Effect == pb.Obstacle_EFFECT_NONE }
		reason, w.Obstacles = explain.Obstacles(job.Obstacles), slices.DeleteFunc(slices.Clone(job.Obstacles), bystander)
	}
	if isEstimated(job, tasks) {
		w.Estimate, w.Several = job.StartEstimate, taskset.Count(tasks.Tasks...) > 1
	}
	if job.Never {
		w.Obstacles, w.Remedies = job.Obstacles, job.Remedies
	}
	return Finding{Reason: reason, Wait: w}
}

// isEstimated reports whether a job's start estimate is for the first of some tasks. It is for the task that was asked about, or else for the next to start.
func isEstimated(job *pb.JobStatus, tasks *pb.WaitingTasks) bool {
	considered := func(tasks *pb.WaitingTasks) bool {
		reason := explain.Ineligible(tasks, job.Never, false)
		return reason == "" || reason == explain.StartTime
	}
	earlier := func(other *pb.WaitingTasks) bool {
		return considered(other) && other.Tasks[0].First < tasks.Tasks[0].First
	}
	return considered(tasks) && (job.StartEstimate.GetOwnTasksAhead() > 0 || !slices.ContainsFunc(job.Waiting, earlier))
}

// describeWait completes "Job 7 ...".
func describeWait(f Finding, now time.Time) string {
	w := f.Wait
	switch f.Reason {
	case explain.Error:
		return "is in the error state: " + w.failure()
	case explain.Never:
		return "can never run on the cluster as it is configured: " + w.describeObstacle(w.mainObstacle(), false)
	case explain.Hold:
		return "is held: it has " + w.holds()
	case explain.DependencyFailed:
		return fmt.Sprintf("waits for job %d, which is stuck in the error state", w.After[slices.IndexFunc(w.After, Predecessor.stuck)].Job)
	case explain.Dependency:
		switch len(w.After) {
		case 0:
			return "waits for " + plural(w.Awaited, "more job") + " to name it with depend=before"
		case 1:
			return "waits for " + w.After[0].condition()
		}
		return "waits for " + plural(len(w.After), "other job")
	case explain.StartTime:
		return "waits for its start time, " + formatTime(w.NotBefore, now) + render.If(f.ExpectedStart().After(w.NotBefore), shouldStart(f, now))
	}
	if hosts := w.Estimate.GetBootingHosts(); hosts != nil {
		return "waits for " + names(hosts) + " to boot"
	}
	predicate := reasonPhrases[f.Reason] + shouldStart(f, now)
	if len(w.Obstacles) == 0 {
		return predicate
	}
	return predicate + ": " + w.describeObstacle(w.mainObstacle(), false)
}

// shouldStart is a clause to add to a sentence. It is empty if the start cannot be foreseen.
func shouldStart(f Finding, now time.Time) string {
	start := f.ExpectedStart()
	if start.IsZero() {
		return ""
	}
	return ", and " + render.If(f.Wait.Several, "the first ") + "should start " + render.IfElse(start.After(now), formatTime(start, now), "any moment now")
}

func (w *Wait) report(rep *reporter) {
	rep.fact("Asks for", w.request())
	if w.Error != nil {
		rep.fact("Error", render.If(w.Error.Time != nil, rep.when(w.Error.Time.AsTime())+render.If(w.Error.Verdict.GetHost() != "", " on "+w.Error.Verdict.GetHost())))
		rep.advise("Mend the cause; then `gridiron retry %s` lets it try again.", rep.nativeID())
	}
	rep.fact("Held by", w.holds())
	if w.Blocked {
		rep.advise("It waits for a job that stayed in the system which it was imported from. Once that has ended, the next import releases it.")
	}
	for _, hold := range w.Holds {
		rep.advise(map[pb.Hold]string{
			pb.Hold_HOLD_USER:     "Its owner can release it with `qrls %s`.",
			pb.Hold_HOLD_OPERATOR: "Only an operator can release it, with `qrls -h o %s`.",
			pb.Hold_HOLD_SYSTEM:   "Only a manager can release it, with `qrls -h s %s`.",
		}[hold], rep.dialectID())
	}
	w.reportPredecessors(rep)
	if !w.NotBefore.IsZero() {
		rep.fact("Not before", rep.when(w.NotBefore))
		rep.advise("`qalter -a TIME %s` changes its start time.", rep.dialectID())
	}
	w.reportObstacles(rep)
	w.reportEstimate(rep)
}

func (w *Wait) failure() string {
	switch verdict := w.Error.Verdict; {
	case verdict.GetDetail() != "":
		return verdict.Detail
	case verdict.GetExitStatus() != 0:
		return fmt.Sprintf("it exited with status %d, which asks for that", verdict.ExitStatus)
	}
	return "it could not start"
}

func (w *Wait) holds() string {
	return names(render.Map(w.Holds, func(hold pb.Hold) string { return jobinfo.HoldNames[hold] }))
}

func (w *Wait) request() string {
	words := []string{plural(w.Slots, "slot")}
	resources, queues := dialect.Requests(w.Spec)
	if environment := w.Spec.GetParallelism().GetEnvironment(); environment != "" {
		words[0] += " in the parallel environment " + environment
	}
	for _, asked := range resources {
		value := asked.Value
		if seconds, err := resource.Time.Parse(value); err == nil && (asked.Name == "h_rt" || asked.Name == "s_rt") {
			value = resource.Time.Format(seconds.Number)
		}
		words = append(words, asked.Name+"="+value)
	}
	if len(queues) > 0 {
		words = append(words, "queue "+strings.Join(queues, " or "))
	}
	return strings.Join(words, ", ")
}

// reasonPhrases complete the sentence "job 7 ...".
var reasonPhrases = map[explain.Reason]string{
	explain.Running: "is running", explain.Suspended: "is suspended", explain.Resources: "waits for resources", explain.Priority: "waits for its turn", explain.Hold: "is held",
	explain.Dependency: "waits for other jobs in turn", explain.StartTime: "waits for its start time", explain.Quota: "is held back by a quota",
	explain.Never: "can never run", explain.Error: "is in the error state",
}

// mainObstacle picks, of the obstacles that bind, the one that explains most. In order, it prefers a quota or a reservation, which decide the reason;
// an obstacle to the job as a whole; an obstacle that may go away; and the obstacle that is in most places.
func (w *Wait) mainObstacle() *pb.Obstacle {
	rank := func(o *pb.Obstacle) int {
		barred := o.Kind == pb.Obstacle_KIND_QUEUE || o.Kind == pb.Obstacle_KIND_ACCESS
		// A resource obstacle without an offer means the wrong kind of place, such as any host but the one that was asked for.
		lasting := barred || o.Kind == pb.Obstacle_KIND_RESOURCE && (o.Offer == nil || !w.Never && o.Offer.Source == pb.Offer_SOURCE_FIXED)
		return slices.Index([]bool{explain.IsQuota(o), explain.IsReserved(o), o.PlaceCount == 0, !lasting, !barred, true}, true)
	}
	return slices.MinFunc(explain.Binding(w.Obstacles), func(a, b *pb.Obstacle) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.PlaceCount, a.PlaceCount))
	})
}

// describeObstacle makes the places the subject of the reason: "it has no free slot" becomes "all.q on 3 hosts has no free slot".
func (w *Wait) describeObstacle(o *pb.Obstacle, inFull bool) string {
	reason := dialect.InOwnWords(w.Spec, o.Reason) + render.If(inFull && o.Quota.GetUsed() != "", ", with "+o.Quota.GetUsed()+" in use")
	if o.PlaceCount == 0 {
		return reason
	}
	var queues, hosts []string
	for _, place := range o.Places {
		queue, host, _ := strings.Cut(place, "@")
		queues, hosts = append(queues, queue), append(hosts, host)
	}
	queues, hosts = slices.Compact(queues), slices.Compact(slices.Sorted(slices.Values(hosts)))
	subject := queues[0] + " on " + plural(len(hosts), "host") + render.If(inFull, " ("+names(hosts)+")")
	if len(queues) > 1 || int(o.PlaceCount) > len(o.Places) {
		subject = "each of " + plural(o.PlaceCount, "queue instance") + render.If(inFull, " ("+list(o.Places, int(o.PlaceCount))+")")
	} else if len(hosts) == 1 {
		subject = queues[0] + " on " + hosts[0]
	}
	if rest, aboutPlace := strings.CutPrefix(reason, "it "); aboutPlace {
		return subject + " " + rest
	}
	return "for " + subject + ", " + reason
}

func (w *Wait) reportObstacles(rep *reporter) {
	lines := render.Map(w.Obstacles, func(o *pb.Obstacle) string { return w.describeObstacle(o, true) })
	rep.fact("In its way", firstLines(lines)...)
	rep.fact("Closed", firstLines(w.closures())...)
	for i, remedy := range w.Remedies {
		rep.advise("%s, %s.", render.IfElse(i == 0, "To make it fit", "Or else"), dialect.InOwnWords(w.Spec, remedy))
	}
	if w.Never {
		rep.advise("%s`qalter` changes a waiting job, and `qdel %s` deletes it.", render.If(w.Remedies == nil, "No single change to its request would make it fit. "), rep.dialectID())
	}
	if slices.ContainsFunc(w.Obstacles, func(o *pb.Obstacle) bool { return o.Quota != nil }) {
		rep.advise("`qquota -u %s` shows the quotas in use.", rep.Owner)
	}
}

// closures lists why the closed queue instances are offline, in the error state or overloaded.
func (w *Wait) closures() (lines []string) {
	for _, queue := range w.Closed {
		for _, cause := range slices.Concat(queue.Closures, queue.Errors, queue.Alarms, queue.SuspendAlarms) {
			lines = append(lines, fmt.Sprintf("%s@%s: %s", queue.Queue, queue.Host, cause))
		}
	}
	return lines
}

// jobsAhead names the waiting jobs that go first, or is empty if there are none.
func jobsAhead(f *pb.StartEstimate) string {
	all := int(f.GetAheadCount())
	if all > 0 && len(f.Ahead) == 0 { // the cluster keeps jobs private
		return render.If(all >= explain.MaxAhead, "at least ") + plural(all, "other job")
	}
	if all >= explain.MaxAhead {
		return "jobs " + strings.Replace(list(f.Ahead, all), " and ", " and at least ", 1)
	}
	return render.If(all > 0, "job"+render.If(all > 1, "s")+" "+list(f.GetAhead(), all))
}

// runCount writes a start estimate's count of runs. The server stops counting at a limit.
func runCount(count uint32, noun string) string {
	return render.If(count >= explain.MaxInTheWay, "at least ") + plural(count, noun)
}

// whyNoEstimate says why the start estimate has no time.
func (w *Wait) whyNoEstimate() string {
	f := w.Estimate
	if f.Unforeseen == pb.StartEstimate_UNFORESEEN_RUN_WITHOUT_LIMIT && f.Unlimited > 0 {
		return fmt.Sprintf("%s in its way %s no time limit", runCount(f.Unlimited, "running task"), render.IfElse(f.Unlimited == 1, "has", "have"))
	}
	return explain.Unforeseen(f.Unforeseen)
}

func (w *Wait) reportEstimate(rep *reporter) {
	f := w.Estimate
	if f == nil {
		return
	}
	rep.fact("Behind", render.If(f.AheadCount > 0, jobsAhead(f)+", which "+render.IfElse(f.AheadCount == 1, "goes", "go")+" first"),
		render.If(f.OwnTasksAhead > 0, plural(f.OwnTasksAhead, "earlier task")+" of the same array"))
	if len(f.Running) > 0 {
		others := int(f.RunningCount) > len(f.Running)
		rep.fact("Running", "job"+render.If(len(f.Running) > 1, "s")+" "+list(f.Running, 0)+
			render.If(others, " ("+runCount(f.RunningCount, "task")+" in all)")+", holding what it needs")
	} else if f.RunningCount > 0 {
		rep.fact("Running", runCount(f.RunningCount, "task")+" of other users, holding what it needs")
	}
	if f.Start == nil {
		rep.fact("Start", "cannot be foreseen: "+w.whyNoEstimate())
	} else {
		rep.fact("Start", rep.when(f.Start.AsTime())+render.If(w.Several, " for the first task")+", if every job takes all of its time and none arrives that goes first")
	}
	if rep.Reason == explain.Priority {
		rep.advise("With a short enough %s it could use the free slots meanwhile.", dialect.InOwnWords(w.Spec, "`-l h_rt=TIME`"))
	}
}

// Predecessor is something that another job must do first.
type Predecessor struct {
	*pb.Dependency
	// TaskByTask means that each task waits for its counterpart.
	TaskByTask bool
	// Name and Reason describe the other job. They are empty if it was not fetched.
	Name   string
	Reason explain.Reason
}

func predecessors(job *pb.JobStatus, others []*pb.JobStatus) (list []Predecessor) {
	list = render.Map(job.Pending, func(d *pb.Dependency) Predecessor { return Predecessor{Dependency: d} })
	for i, number := range slices.Concat(job.After, job.AfterTasks) {
		list = append(list, Predecessor{Dependency: &pb.Dependency{Event: pb.Dependency_EVENT_ENDED, Job: number}, TaskByTask: i >= len(job.After)})
	}
	for i, p := range list {
		if other := render.Find(others, func(other *pb.JobStatus) bool { return other.Id == p.Job }); other != nil {
			list[i].Name, list[i].Reason = string(other.Name), reasonOf(other, p.Task)
		}
	}
	return list
}

// reasonOf sums up a job that another waits for. If some of its tasks run, that matters more than that the rest wait.
func reasonOf(job *pb.JobStatus, task *uint32) explain.Reason {
	groups := liveGroups(job, task, nil)
	switch running := slices.IndexFunc(groups, func(g Group) bool { return g.Run != nil }); {
	case len(groups) == 0:
		return ""
	case running >= 0 && groups[0].Reason != explain.Error:
		return groups[running].Reason
	}
	return groups[0].Reason
}

// stuck reports whether the dependency cannot be met until somebody clears an error.
// If only some tasks of an array are needed, then the array's other tasks may still meet it.
func (p Predecessor) stuck() bool { return p.Reason == explain.Error && p.Count == 0 && !p.TaskByTask }

var eventVerbs = map[pb.Dependency_Event]string{
	pb.Dependency_EVENT_STARTED: "start", pb.Dependency_EVENT_SUCCEEDED: "succeed", pb.Dependency_EVENT_FAILED: "fail", pb.Dependency_EVENT_ENDED: "end",
}

func (p Predecessor) condition() string {
	subject := fmt.Sprint("job ", p.Job) + render.If(p.Name != "", " ("+p.Name+")")
	switch {
	case p.TaskByTask:
		subject = "the matching tasks of " + subject
	case p.Task != nil:
		subject = fmt.Sprintf("task %d of %s", *p.Task, subject)
	case p.Count > 0:
		subject = plural(p.Count, "task") + " of " + subject
	}
	return subject + " to " + eventVerbs[p.Event]
}

func (w *Wait) predecessorLines() (lines []string) {
	for _, p := range w.After {
		line := p.condition() + render.If(p.Reason != "", "; that "+reasonPhrases[p.Reason])
		if p.stuck() {
			lines = slices.Insert(lines, 0, line)
		} else {
			lines = append(lines, line)
		}
	}
	return firstLines(lines)
}

func (w *Wait) reportPredecessors(rep *reporter) {
	rep.fact("Waits for", append(w.predecessorLines(), render.If(w.Awaited > 0, plural(w.Awaited, "more job")+" to name it"))...)
	at := slices.IndexFunc(w.After, Predecessor.stuck)
	if at < 0 {
		at = slices.IndexFunc(w.After, func(p Predecessor) bool { return p.Reason != "" && p.Reason != explain.Running })
	}
	if at >= 0 {
		rep.advise("`gridiron why %d` explains that job.", w.After[at].Job)
	}
}
