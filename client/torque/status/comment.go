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

// comment says why a job waits, or else when it started and what has happened since.
func (e entry) comment() string {
	var remarks []string
	if started := e.started(); started != nil {
		remarks = append(remarks, started.AsTime().Local().Format("Job started on Mon Jan 02 at 15:04"))
	}
	switch verdict := e.record.GetVerdict(); {
	case e.waiting != nil:
		return "Not Running: " + cmp.Or(strings.Join(append(e.waitReasons(), e.remarks()...), "; "), "scheduling is off")
	case e.run.GetQueueSuspended():
		remarks = append(remarks, "its queue is suspended")
	case e.run.GetThresholdSuspended():
		remarks = append(remarks, "it is suspended for its host's load")
	case verdict.GetDetail() != "":
		remarks = append(remarks, render.If(remarks == nil, "Not Run: ")+verdict.Detail)
	}
	return strings.Join(append(remarks, e.remarks()...), "; ")
}

// remarks are what gridiron why adds: when a waiting job may start, or what is wrong with one that has started.
func (e entry) remarks() []string {
	switch {
	case e.waiting != nil && !e.throttled:
		return why.OfWaiting(e.JobStatus, e.waiting, nil).Remarks()
	case e.Array && !e.id.Member:
	case e.run != nil:
		return why.OfRun(e.JobStatus, e.run, time.Now()).Remarks()
	case e.record != nil:
		return why.OfRecord(e.record).Remarks()
	}
	return nil
}

func (e entry) waitReasons() (reasons []string) {
	w := e.waiting
	if e.inErrorState() {
		reasons = append(reasons, e.startFailure()+"; qrls lets it try again")
	} else if w.Failed {
		reasons = append(reasons, e.startFailure()+"; it tries again later, or at once after qrls")
	}
	for _, hold := range w.Holds {
		reasons = append(reasons, "it has "+jobinfo.HoldNames[hold])
	}
	if w.WaitsForJobs || w.WaitsForTasks {
		reasons = append(reasons, "it waits for "+awaited(e.JobStatus, e.id.Server))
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

func (e entry) startFailure() string {
	for _, failure := range slices.Backward(e.Errors) {
		if !e.id.Member || id.Task(failure.Task) == e.id.Task {
			return "it could not start: " + failure.Verdict.GetDetail()
		}
	}
	return "it could not start"
}

// undelivered is sched_hint: the files that are not where they should be.
func undelivered(e entry, deliveries []*pb.Delivery) string {
	var hints []string
	for _, output := range e.record.GetOutputs() {
		if output.Missing {
			hints = append(hints, jobattr.CopyFailure(output))
		}
	}
	for _, delivery := range deliveries {
		if delivery.Job != e.Id || e.id.Member && id.Task(delivery.Task) != e.id.Task {
			continue
		}
		job := fmt.Sprint(e.Id, render.If(e.Array, fmt.Sprint(".", delivery.Task)))
		for _, output := range delivery.Outputs {
			kept := fmt.Sprintf("; %s keeps it and tries again (see gridiron logs %s)", delivery.Source, job)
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

// dependTerms writes dependencies as afterok:1.head:2.head, with a term for each kind. Side is "after" or "before".
func dependTerms(server, side string, list []*pb.Dependency) (terms []string) {
	place := map[string]int{}
	for _, d := range list {
		other, kind, count := pbs.ID{Job: id.Job(d.Job), Server: server}, side+suffixes[d.Event], ""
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

func afterAny(jobs ...[]uint64) (list []*pb.Dependency) {
	for _, job := range slices.Concat(jobs...) {
		list = append(list, &pb.Dependency{Event: pb.Dependency_EVENT_ENDED, Job: job})
	}
	return list
}

// awaited lists the dependencies that a job still waits for.
func awaited(job *pb.JobStatus, server string) string {
	terms := dependTerms(server, "after", slices.Concat(job.Pending, afterAny(job.After, job.AfterTasks)))
	if job.Awaited > 0 {
		terms = append(terms, fmt.Sprint("on:", job.Awaited))
	}
	return strings.Join(terms, ",")
}

// depend is the attribute of that name: what a job still waits for, and the jobs that wait for it.
func depend(job *pb.JobStatus, server string) string {
	before := dependTerms(server, "before", slices.Concat(job.Dependants, afterAny(job.Before, job.BeforeTasks)))
	return strings.Trim(awaited(job, server)+","+strings.Join(before, ","), ",")
}
