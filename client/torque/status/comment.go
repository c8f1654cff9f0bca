package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/client/why"
	"gridiron/policy/id"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

// comment says why an entry waits, or when it started and what has happened to it since.
func (e entry) comment() string {
	var remarks []string
	if started := e.started(); !started.IsZero() {
		remarks = append(remarks, started.Local().Format("Job started on Mon Jan 02 at 15:04"))
	}
	switch verdict := e.ending.GetVerdict(); {
	case e.waiting != nil:
		return "Not Running: " + cmp.Or(strings.Join(append(e.impediments(), e.insights()...), "; "), "scheduling is off")
	case e.run.GetQueueSuspended():
		remarks = append(remarks, "its queue is suspended")
	case e.run.GetThresholdSuspended():
		remarks = append(remarks, "it is suspended for its host's load")
	case verdict.GetDetail() != "":
		remarks = append(remarks, render.If(remarks == nil, "Not Run: ")+verdict.Detail)
	}
	return strings.Join(append(remarks, e.insights()...), "; ")
}

// insights are what gridiron why adds: the outlook of one that waits, and what is amiss with one that has started.
func (e entry) insights() []string {
	switch {
	case e.waiting != nil && !e.throttled:
		return why.OfWaiting(e.JobStatus, e.waiting, nil).Remarks()
	case e.Array && !e.id.Member:
	case e.run != nil:
		return why.OfRun(e.JobStatus, e.run, time.Now()).Remarks()
	case e.ending != nil:
		return why.OfRecord(e.ending).Remarks()
	}
	return nil
}

func (e entry) impediments() (reasons []string) {
	w := e.waiting
	if e.parked() {
		reasons = append(reasons, e.failure()+"; qrls lets it try again")
	} else if w.Failed {
		reasons = append(reasons, e.failure()+"; it tries again later, or at once after qrls")
	}
	for _, hold := range w.Holds {
		reasons = append(reasons, "it has "+jobinfo.HoldNames[hold])
	}
	if w.WaitsForJobs || w.WaitsForTasks {
		reasons = append(reasons, "it waits for "+e.awaits())
	}
	if w.WaitsForTime {
		reasons = append(reasons, "it may not start before "+e.Spec.NotBefore.AsTime().Local().Format(time.ANSIC))
	}
	switch {
	case e.Never:
		return append(reasons, "the cluster, as it is configured, can never run it: "+pbs.Reasons(e.Obstacles))
	case e.throttled:
		return append(reasons, fmt.Sprintf("at most %d members of its array may run at once", e.Spec.TaskConcurrency))
	case reasons == nil && e.Obstacles != nil:
		return []string{pbs.Reasons(e.Obstacles)}
	}
	return reasons
}

func (e entry) failure() string {
	for _, failure := range slices.Backward(e.Errors) {
		if !e.id.Member || id.Task(failure.Task) == e.id.Task {
			return "it could not start: " + failure.Verdict.GetDetail()
		}
	}
	return "it could not start"
}

// undelivered is sched_hint: the files that are not where they should be.
func (v *viewer) undelivered(e entry) string {
	var hints []string
	for _, output := range e.ending.GetOutputs() {
		if output.Missing {
			hints = append(hints, jobattr.CopyFailure(output))
		}
	}
	for _, parcel := range v.picture.Deliveries {
		if parcel.Job != e.Id || e.id.Member && id.Task(parcel.Task) != e.id.Task {
			continue
		}
		job := fmt.Sprint(e.Id, render.If(e.Array, fmt.Sprint(".", parcel.Task)))
		for _, output := range parcel.Outputs {
			kept := fmt.Sprintf("; %s keeps it and tries again (see gridiron logs %s)", parcel.Source, job)
			hints = append(hints, jobattr.CopyFailure(output)+render.IfElse(output.Missing, "", kept))
		}
	}
	const most = 10
	if len(hints) > most {
		hints = append(hints[:most], fmt.Sprintf("and %d more", len(hints)-most))
	}
	return strings.Join(hints, "; ")
}

var suffixes = map[pb.Dependency_Event]string{
	pb.Dependency_EVENT_STARTED: "", pb.Dependency_EVENT_SUCCEEDED: "ok", pb.Dependency_EVENT_FAILED: "notok", pb.Dependency_EVENT_ENDED: "any",
}

// terms writes dependencies as afterok:1.head:2.head, with a term for each kind.
func (e entry) terms(side string, list []*pb.Dependency) (terms []string) {
	place := map[string]int{}
	for _, d := range list {
		other, kind, count := pbs.ID{Job: id.Job(d.Job), Server: e.id.Server}, side+suffixes[d.Event], ""
		switch {
		case side == "before":
		case d.Task != nil:
			other = other.WithMember(*d.Task)
		case d.Count > 0:
			kind, other.Array, count = side+cmp.Or(suffixes[d.Event], "start")+"array", true, fmt.Sprintf("][%d]", d.Count)
		}
		if _, seen := place[kind]; !seen {
			place[kind], terms = len(terms), append(terms, kind)
		}
		terms[place[kind]] += ":" + strings.Replace(other.String(), "]", cmp.Or(count, "]"), 1)
	}
	return terms
}

func onEnding(jobs ...[]uint64) (list []*pb.Dependency) {
	for _, job := range slices.Concat(jobs...) {
		list = append(list, &pb.Dependency{Event: pb.Dependency_EVENT_ENDED, Job: job})
	}
	return list
}

func (e entry) awaits() string {
	terms := e.terms("after", slices.Concat(e.Pending, onEnding(e.After, e.AfterTasks)))
	if e.Awaited > 0 {
		terms = append(terms, fmt.Sprint("on:", e.Awaited))
	}
	return strings.Join(terms, ",")
}

// dependencies gives depend: what it still waits for, and what waits for it.
func (e entry) dependencies() string {
	if e.state == complete {
		return ""
	}
	before := e.terms("before", slices.Concat(e.Dependants, onEnding(e.Before, e.BeforeTasks)))
	return strings.Trim(e.awaits()+","+strings.Join(before, ","), ",")
}
