package core

import (
	"github.com/tidwall/btree"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/server/admission"
	"gridiron/server/state"
)

// router passes on the jobs that wait in routing queues.
type router struct {
	*Journal
	waiting btree.Set[id.Job]
	// due is set while something has happened that may make room for one of them.
	due bool
}

func (r *router) recorded(record *pb.Record, _ state.Effects) {
	switch record.Decision.(type) {
	case *pb.Record_Altered, *pb.Record_Retried, *pb.Record_RunEnded, *pb.Record_TasksDeleted, *pb.Record_Configured:
		r.due = true
	}
}

func (r *router) reviewJob(number id.Job) {
	if job := r.State.Job(number); job != nil && r.State.InRoutingQueue(job) {
		r.waiting.Insert(number)
	} else {
		r.waiting.Delete(number)
	}
}

// route tries each job, the oldest first. A job that no destination would ever take is deleted.
func (r *router) route() {
	if !r.due {
		return
	}
	for _, number := range r.waiting.Keys() {
		job := r.State.Job(number)
		if admitted, err := admission.Route(r.State, job); err != nil {
			r.deleteWaiting(job, job.Waiting, &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED, Detail: err.Error()})
		} else if admitted != nil {
			r.redefine(job, admitted.Definition)
		}
	}
	r.due = false
}
