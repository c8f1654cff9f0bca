// Package query answers questions about a Core: listings, the way to a job's output and processes, and surveys for
// the metrics and the status page. It decides nothing and changes nothing.
package query

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/state"
)

// Page is the answer to a StatusRequest, or a part of a long one.
type Page struct {
	*pb.StatusResponse
	// Private holds what the caller may also see, and is still to be read from the store.
	Private map[id.Job]Private
	// Next is the job with which the next page begins; 0 if there is none.
	Next id.Job
}

// Private gives the digests of a job's environment and, if it was asked for, its script.
type Private struct{ Environment, Script []byte }

// listing is one page in the making.
type listing struct {
	*core.Core
	caller  auth.Caller
	viewer  auth.Viewer
	request *pb.StatusRequest
	place   *place
	page    Page
	// explainer is nil unless the request asks for reasons.
	explainer *sched.Explainer
	// workBefore is the cluster's Work when the page was begun.
	workBefore int
}

// Status describes jobs, queues and hosts. From is 0 for the first page, and later pages have only jobs.
func Status(c *core.Core, caller auth.Caller, request *pb.StatusRequest, from id.Job) (Page, error) {
	s := c.State
	place, err := readPlace(s, request.Place)
	if err != nil {
		return Page{}, wire.Invalid("%v", err)
	}
	l := &listing{c, caller, caller.Viewer(s), request, place, Page{StatusResponse: &pb.StatusResponse{}, Private: map[id.Job]Private{}}, nil, s.Cluster.Work}
	if request.Reasons {
		l.explainer = sched.NewExplainer(pageExplainBudget)
	}
	if from == 0 {
		l.addCluster()
		if err := l.addBackfill(); err != nil {
			return Page{}, err
		}
	}
	if request.Detail != pb.StatusRequest_DETAIL_UNSPECIFIED {
		l.addJobs(from)
	}
	return l.page, nil
}

func (l *listing) addCluster() {
	page, caller, request := l.page, l.caller, l.request
	page.User, page.Host, page.Operator = caller.User.Name, caller.Host, caller.Operator
	settings := &l.State.Config().Settings
	page.Head, page.FinishedJobs = l.State.ClusterName(), uint32(cmp.Or(settings.FinishedJobsMax, settings.FinishedJobs))
	if settings.FinishedJobsAge > 0 {
		page.FinishedJobs, page.FinishedSince = uint32(settings.FinishedJobsMax), timestamppb.New(l.State.Now().Add(-settings.FinishedJobsAge))
	}
	if request.Queues {
		page.Queues = l.queues()
	}
	if request.Hosts {
		page.Hosts = l.hosts()
	}
	if request.Quotas {
		page.Quotas = l.quotas()
	}
	if request.Reservations {
		page.Reservations = l.reservations()
	}
	if request.FairShares {
		page.FairShares = l.fairShares()
	}
	if request.ShareTree {
		page.ShareTree = slices.DeleteFunc(l.Dispatcher.Scheduler.Priorities().ShareTree(), func(node *pb.ShareNodeStatus) bool {
			return node.User != "" && !l.viewer.Sees(node.User)
		})
	}
	if request.Deliveries {
		page.Deliveries = slices.DeleteFunc(l.Deliveries.Outstanding(), func(delivery *pb.Delivery) bool {
			return !caller.Operator && !caller.Is(delivery.Owner) ||
				len(request.Jobs) > 0 && !slices.ContainsFunc(request.Jobs, func(word []byte) bool { return string(word) == fmt.Sprint(delivery.Job) })
		})
	}
}

// pageExplainBudget bounds the Work that one page spends on reasons.
const pageExplainBudget = 30_000

// pageRelatedJobs ends a page early, once its jobs have had so many predecessors and successors.
const pageRelatedJobs = 100_000

// maxAdvised is how many jobs of one request get a start estimate or remedies.
const maxAdvised = 3

func (l *listing) addJobs(from id.Job) {
	jobs := slices.DeleteFunc(l.namedJobs(), func(job *state.Job) bool { return job.ID < from })
	if len(l.request.Jobs) == 0 {
		jobs = l.jobsFrom(from)
	}
	if len(jobs) == 0 {
		return // without ranking everybody else's
	}
	priorities, detail := l.Dispatcher.Scheduler.Priorities(), l.request.Detail
	related := 0
	for _, job := range jobs {
		if related > pageRelatedJobs {
			l.page.Next = job.ID
			return
		}
		status := jobStatus(l.Core, job, l.place, detail)
		if status == nil {
			continue
		}
		if detail >= pb.StatusRequest_DETAIL_SPEC && !l.request.WithoutRelatedJobs {
			related += addRelatedJobs(l.State, status, job)
		}
		status.Priorities = priorities.Waiting(job.ID)
		if status.Priorities == nil && len(job.Runs) > 0 {
			status.Priorities = priorities.Running(l.Runs.Request(job), job.Submitted)
		}
		if l.explainer != nil && !l.State.Eligible(job).Empty() {
			status.Reason = string(reasonInBacklog(l.Core, job, l.explainer))
		}
		l.page.Jobs = append(l.page.Jobs, status)
		if detail >= pb.StatusRequest_DETAIL_FULL {
			l.addInside(status, job, l.request.Advice && from == 0 && len(l.page.Jobs) <= maxAdvised)
		}
		l.redact(status, job)
	}
}

// addInside adds what only DETAIL_FULL has.
func (l *listing) addInside(status *pb.JobStatus, job *state.Job, advise bool) {
	status.Errors = job.Errors
	status.Obstacles, status.Never = obstacles(l.Core, job, advise || l.State.Cluster.Work-l.workBefore < pageExplainBudget)
	if advise && status.Never {
		status.Remedies = l.State.Cluster.Query(l.Runs.Request(job)).Remedies()
	} else if advise {
		status.StartEstimate = l.Dispatcher.EstimateStart(job, l.request.AdviceTask)
	}
	for _, described := range status.Runs {
		addHealth(l.Core, described, job.Runs[id.Task(described.Task)], l.caller.SeesInside(job))
	}
	if l.caller.SeesInside(job) {
		private := Private{Environment: job.Environment}
		if l.request.Detail == pb.StatusRequest_DETAIL_SCRIPT {
			private.Script = job.Script
		}
		l.page.Private[job.ID] = private
	}
}

// redact takes out of a job's status what the caller may not know, of this job and of others.
func (l *listing) redact(status *pb.JobStatus, job *state.Job) {
	status.LastRecord = l.viewer.Redact(status.LastRecord)
	if status.Spec != nil && !l.caller.Controls(job) {
		status.Spec = withoutArguments(status.Spec)
	}
	if l.viewer.SeesAll() {
		return
	}
	hidden := func(number uint64) bool {
		other := l.State.Known(id.Job(number))
		return other == nil || !l.viewer.Sees(other.Owner.Name)
	}
	status.Before, status.BeforeTasks = slices.DeleteFunc(status.Before, hidden), slices.DeleteFunc(status.BeforeTasks, hidden)
	status.Dependants = slices.DeleteFunc(status.Dependants, func(d *pb.Dependency) bool { return hidden(d.Job) })
	if status.StartEstimate != nil {
		estimate := proto.CloneOf(status.StartEstimate)
		estimate.Ahead, estimate.Running = slices.DeleteFunc(estimate.Ahead, hidden), slices.DeleteFunc(estimate.Running, hidden)
		status.StartEstimate = estimate
	}
}

// withoutArguments leaves only the name of what a job runs, since people do put passwords on command lines.
func withoutArguments(spec *pb.JobSpec) *pb.JobSpec {
	program := spec.Command.GetPath()
	if words := bytes.Fields(program); spec.Command.GetKind() == pb.Command_KIND_SHELL_LINE && len(words) > 0 {
		program, _, _ = bytes.Cut(words[0], []byte("=")) // a line may begin by setting a variable
	}
	if len(spec.Command.GetArguments()) == 0 && len(program) == len(spec.Command.GetPath()) {
		return spec
	}
	spec = proto.CloneOf(spec)
	spec.Command.Path, spec.Command.Arguments = program, nil
	return spec
}

// Config lists objects by kind and name. Anybody may read them, but for the users that enforce_user auto
// has made in a private cluster: those show who has lately submitted a job.
func Config(s *state.State, caller auth.Caller, request *pb.GetConfigRequest) *pb.GetConfigResponse {
	response := &pb.GetConfigResponse{Caller: caller.Caller, Head: s.ClusterName(), LastJob: uint64(s.LastJob)}
	viewer := caller.Viewer(s)
	for key, object := range s.Objects {
		visible := key.Kind != pb.Kind_KIND_USER || viewer.Sees(key.Name) || !config.Expires(object)
		if visible && (len(request.Kinds) == 0 || slices.Contains(request.Kinds, key.Kind)) {
			response.Objects = append(response.Objects, s.Shown(key))
		}
	}
	slices.SortFunc(response.Objects, func(a, b *pb.Object) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return response
}
