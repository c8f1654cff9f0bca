package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/policy/explain"
	"gridiron/policy/requisition"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

func (t *teller) tellWait() {
	t.headline(t.waitPredicate(t.Finding))
	t.fact("Submitted", t.moment(t.Wait.Submitted)+" by "+t.Owner)
	t.waitFacts()
}

// waitPredicate completes "Job 7 ...".
func (t *teller) waitPredicate(f Finding) string {
	w := f.Wait
	switch f.Reason {
	case explain.Error:
		return "is in the error state: " + w.failure()
	case explain.Never:
		return "can never run on the cluster as it is configured: " + w.objection(w.chiefObstacle(), false)
	case explain.Hold:
		return "is held: it has " + w.holds()
	case explain.DependencyFailed:
		return fmt.Sprintf("waits for job %d, which is stuck in the error state", w.After[slices.IndexFunc(w.After, Predecessor.stuck)].Job)
	case explain.Dependency:
		return "waits for " + w.awaits()
	case explain.StartTime:
		return "waits for its start time, " + t.moment(w.NotBefore)
	}
	predicate := map[explain.Reason]string{explain.Resources: "waits for resources", explain.Priority: "waits for its turn", explain.Quota: "is held back by a quota"}[f.Reason]
	if start := f.ExpectedStart(); !start.IsZero() {
		predicate += ", and should start " + render.IfElse(start.After(t.now), t.moment(start), "any moment now")
	}
	if len(w.Obstacles) == 0 {
		return predicate
	}
	return predicate + ": " + w.objection(w.chiefObstacle(), false)
}

func (t *teller) waitFacts() {
	w := t.Wait
	t.fact("Asks for", w.request())
	if w.Error != nil {
		t.fact("Error", render.If(w.Error.Time != nil, t.moment(w.Error.Time.AsTime())+render.If(w.Error.Verdict.GetHost() != "", " on "+w.Error.Verdict.GetHost())))
		t.advise("Mend the cause; then `gridiron retry %s` lets it try again.", t.native())
	}
	t.fact("Held by", w.holds())
	for _, hold := range w.Holds {
		t.advise(map[pb.Hold]string{
			pb.Hold_HOLD_USER:     "Its owner can release it with `qrls %s`.",
			pb.Hold_HOLD_OPERATOR: "Only an operator can release it, with `qrls -h o %s`.",
			pb.Hold_HOLD_SYSTEM:   "Only a manager can release it, with `qrls -h s %s`.",
		}[hold], t.classic())
	}
	t.tellPredecessors()
	t.fact("Not before", render.If(!w.NotBefore.IsZero(), t.moment(w.NotBefore)))
	if !w.NotBefore.IsZero() {
		t.advise("`qalter -a TIME %s` changes its start time.", t.classic())
	}
	t.tellObstacles()
	t.tellForecast()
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
	var words []string
	for _, hold := range w.Holds {
		words = append(words, jobinfo.HoldNames[hold])
	}
	return names(words)
}

func (w *Wait) request() string {
	words := []string{counted(w.Slots, "slot")}
	resources, queues := w.Spec.GetHard().GetResources(), w.Spec.GetHard().GetQueues()
	if environment := w.Spec.GetParallelism().GetEnvironment(); environment != "" {
		words[0] += " in the parallel environment " + environment
	}
	if asked := w.Spec.GetQueueRequest(); asked != nil {
		resources, queues = requisition.Of(asked), []string{asked.Queue}
	}
	for _, asked := range resources {
		value := asked.Value
		if seconds, err := resource.Time.Parse(value); err == nil && slices.Contains(limitNames[pb.Limit_KIND_RUN_TIME], asked.Name) {
			value = resource.Time.Format(seconds.Number)
		}
		words = append(words, asked.Name+"="+value)
	}
	if len(queues) > 0 {
		words = append(words, "queue "+strings.Join(queues, " or "))
	}
	return strings.Join(words, ", ")
}

var eventVerbs = map[pb.Dependency_Event]string{
	pb.Dependency_EVENT_STARTED: "start", pb.Dependency_EVENT_SUCCEEDED: "succeed", pb.Dependency_EVENT_FAILED: "fail", pb.Dependency_EVENT_ENDED: "end",
}

// standings complete "job 7 ...".
var standings = map[explain.Reason]string{
	explain.Running: "is running", explain.Suspended: "is suspended", explain.Resources: "waits for resources", explain.Priority: "waits for its turn", explain.Hold: "is held",
	explain.Dependency: "waits for other jobs in turn", explain.StartTime: "waits for its start time", explain.Quota: "is held back by a quota",
	explain.Never: "can never run", explain.Error: "is in the error state",
}

func (p Predecessor) condition() string {
	subject := fmt.Sprint("job ", p.Job) + render.If(p.Name != "", " ("+p.Name+")")
	switch {
	case p.TaskByTask:
		subject = "the matching tasks of " + subject
	case p.Task != nil:
		subject = fmt.Sprintf("task %d of %s", *p.Task, subject)
	case p.Count > 0:
		subject = counted(p.Count, "task") + " of " + subject
	}
	return subject + " to " + eventVerbs[p.Event]
}

func (w *Wait) awaits() string {
	switch {
	case len(w.After) == 0:
		return counted(w.Awaited, "more job") + " to name it with depend=before"
	case len(w.After) == 1:
		return w.After[0].condition()
	}
	return counted(len(w.After), "other job")
}

func (w *Wait) predecessorLines() (lines []string) {
	for _, p := range w.After {
		line := p.condition() + render.If(p.Reason != "", "; that "+standings[p.Reason])
		if p.stuck() {
			lines = slices.Insert(lines, 0, line)
		} else {
			lines = append(lines, line)
		}
	}
	return few(lines)
}

func (t *teller) tellPredecessors() {
	w := t.Wait
	t.fact("Waits for", append(w.predecessorLines(), render.If(w.Awaited > 0, counted(w.Awaited, "more job")+" to name it"))...)
	at := slices.IndexFunc(w.After, Predecessor.stuck)
	if at < 0 {
		at = slices.IndexFunc(w.After, func(p Predecessor) bool { return p.Reason != "" && p.Reason != explain.Running })
	}
	if at >= 0 {
		t.advise("`gridiron why %d` explains that job.", w.After[at].Job)
	}
}

// chiefObstacle is the one that says most: one that decides the reason, one that is about the job as a whole,
// one that may pass, and then the one in most places.
func (w *Wait) chiefObstacle() *pb.Obstacle {
	rank := func(o *pb.Obstacle) int {
		barred := o.Kind == pb.Obstacle_KIND_QUEUE || o.Kind == pb.Obstacle_KIND_ACCESS
		// Without an offer it is the wrong kind of place, such as any host but the one that was asked for.
		lasting := barred || o.Kind == pb.Obstacle_KIND_RESOURCE && (o.Offer == nil || !w.Never && o.Offer.Source == pb.Offer_SOURCE_FIXED)
		return slices.Index([]bool{explain.IsQuota(o), explain.IsReserved(o), o.PlaceCount == 0, !lasting, !barred, true}, true)
	}
	return slices.MinFunc(w.Obstacles, func(a, b *pb.Obstacle) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.PlaceCount, a.PlaceCount))
	})
}

// requisitionWords turns the wishes that the server makes of a requisition back into what was asked for.
var requisitionWords = strings.NewReplacer("h_rt", requisition.Walltime, "h_vmem", "pmem")

func (w *Wait) inOwnWords(text string) string {
	if w.Spec.GetQueueRequest() == nil {
		return text
	}
	return requisitionWords.Replace(text)
}

// objection puts an obstacle's places in the place of its "it": all.q on 3 hosts has no free slot.
func (w *Wait) objection(o *pb.Obstacle, inFull bool) string {
	reason := w.inOwnWords(o.Reason) + render.If(inFull && o.Quota.GetUsed() != "", ", with "+o.Quota.GetUsed()+" in use")
	if o.PlaceCount == 0 {
		return reason
	}
	var queues, hosts []string
	for _, place := range o.Places {
		queue, host, _ := strings.Cut(place, "@")
		queues, hosts = append(queues, queue), append(hosts, host)
	}
	queues, hosts = slices.Compact(queues), slices.Compact(slices.Sorted(slices.Values(hosts)))
	subject := queues[0] + " on " + counted(len(hosts), "host") + render.If(inFull, " ("+names(hosts)+")")
	if len(queues) > 1 || int(o.PlaceCount) > len(o.Places) {
		subject = "each of " + counted(o.PlaceCount, "queue instance") + render.If(inFull, " ("+list(o.Places, int(o.PlaceCount))+")")
	} else if len(hosts) == 1 {
		subject = queues[0] + " on " + hosts[0]
	}
	if rest, aboutPlace := strings.CutPrefix(reason, "it "); aboutPlace {
		return subject + " " + rest
	}
	return "for " + subject + ", " + reason
}

func (t *teller) tellObstacles() {
	w := t.Wait
	var lines []string
	for _, obstacle := range w.Obstacles {
		lines = append(lines, w.objection(obstacle, true))
	}
	t.fact("In its way", few(lines)...)
	t.fact("Closed", few(w.closures())...)
	for i, remedy := range w.Remedies {
		t.advise("%s, %s.", render.IfElse(i == 0, "To make it fit", "Or else"), w.inOwnWords(remedy))
	}
	if w.Never {
		t.advise("%s`qalter` changes a waiting job, and `qdel %s` deletes it.", render.If(w.Remedies == nil, "No single change to its request would make it fit. "), t.classic())
	}
	if slices.ContainsFunc(w.Obstacles, func(o *pb.Obstacle) bool { return o.Quota != nil }) {
		t.advise("`qquota -u %s` shows the quotas in use.", t.Owner)
	}
}

// closures gives the causes behind "in the error state" and "overloaded".
func (w *Wait) closures() (lines []string) {
	for _, queue := range w.Closed {
		for _, cause := range slices.Concat(queue.Errors, queue.Alarms, queue.SuspendAlarms) {
			lines = append(lines, fmt.Sprintf("%s@%s: %s", queue.Queue, queue.Host, cause))
		}
	}
	return lines
}

func (w *Wait) ahead() string {
	all := int(w.Estimate.GetAheadCount())
	if all > 0 && len(w.Estimate.Ahead) == 0 { // the cluster keeps jobs private
		return render.If(all >= explain.MaxAhead, "at least ") + counted(all, "other job")
	}
	if all >= explain.MaxAhead {
		return "jobs " + strings.Replace(list(w.Estimate.Ahead, all), " and ", " and at least ", 1)
	}
	return render.If(all > 0, "job"+render.If(all > 1, "s")+" "+list(w.Estimate.GetAhead(), all))
}

// tasks words one of a forecast's counts of runs.
func tasks(count uint32, noun string) string {
	return render.If(count >= explain.MaxInTheWay, "at least ") + counted(count, noun)
}

// unforeseeable says why a forecast has no start.
func (w *Wait) unforeseeable() string {
	switch f := w.Estimate; {
	case f.Unlimited > 0:
		return fmt.Sprintf("%s in its way %s no time limit", tasks(f.Unlimited, "running task"), render.IfElse(f.Unlimited == 1, "has", "have"))
	case slices.ContainsFunc(w.Obstacles, func(o *pb.Obstacle) bool { return o.Kind == pb.Obstacle_KIND_UNAVAILABLE }):
		return "it needs a place that is closed now"
	case f.AheadCount > 0:
		return "the jobs ahead of it have no time limit, or are too many to see past"
	case f.RunningCount >= explain.MaxInTheWay:
		return "the running jobs are too many to see past, or the end of none would let it start"
	}
	return "the end of no running job would let it start"
}

func (t *teller) tellForecast() {
	w := t.Wait
	f := w.Estimate
	if f == nil {
		return
	}
	t.fact("Behind", render.If(f.AheadCount > 0, w.ahead()+", which "+render.IfElse(f.AheadCount == 1, "goes", "go")+" first"))
	if len(f.Running) > 0 {
		others := int(f.RunningCount) > len(f.Running)
		t.fact("Running", "job"+render.If(len(f.Running) > 1, "s")+" "+list(f.Running, 0)+
			render.If(others, " ("+tasks(f.RunningCount, "task")+" in all)")+", on hosts that it could use")
	} else if f.RunningCount > 0 {
		t.fact("Running", tasks(f.RunningCount, "task")+" of other users, on hosts that it could use")
	}
	if f.Start == nil {
		t.fact("Start", "cannot be foreseen: "+w.unforeseeable())
	} else {
		t.fact("Start", t.moment(f.Start.AsTime())+", if every job takes all of its time and none arrives that goes first")
	}
	if t.Reason == explain.Priority {
		t.advise("With a short enough %s it could use the free slots meanwhile.", w.inOwnWords("`-l h_rt=TIME`"))
	}
}
