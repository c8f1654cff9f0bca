package core

import (
	"bytes"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// With query_other_jobs = False, an ordinary user learns two things of other users' jobs: the totals of hosts
// and queues, and that a number is in use while its job is listed. Torque tells as much. All else goes through a Viewer.

// Viewer says whose jobs somebody may know of. It may be used away from the Core.
type Viewer struct {
	all, manager bool
	user         string
}

// Viewer applies query_other_jobs.
func (c *Core) Viewer(caller Caller) Viewer {
	viewer := Viewer{all: !c.Site().Server.PrivateJobs || caller.GetOperator(), manager: caller.GetManager()}
	if caller.trusted {
		viewer.user = caller.User.Name
	}
	return viewer
}

// SeesAll reports whether nobody's jobs are kept from the viewer.
func (v Viewer) SeesAll() bool { return v.all }

// Sees reports whether that includes a user's.
func (v Viewer) Sees(owner string) bool { return v.all || v.user == owner }

// Veil gives an ending without what only its owner and managers may see: the programs and stacks of its crashes.
func (v Viewer) Veil(ending *pb.AccountingRecord) *pb.AccountingRecord {
	if len(ending.GetCrashes()) == 0 || v.manager || v.user == ending.Owner {
		return ending
	}
	veiled := proto.CloneOf(ending)
	veiled.Crashes = nil
	return veiled
}

// knownTo is Known, less the hidden jobs that are no longer listed. Only a job that failed is remembered for so long.
func (c *Core) knownTo(viewer Viewer, number id.Job) *state.Job {
	job := c.Known(number)
	if job == nil || !viewer.Sees(job.Owner.Name) && !c.shown(job, pb.StatusRequest_ENDED_LATELY) {
		return nil
	}
	return job
}

// notOwner names the owner only to those who could look that up.
func (c *Core) notOwner(caller Caller, job *state.Job) error {
	if !c.Viewer(caller).Sees(job.Owner.Name) {
		return denied("job %d belongs to somebody else", job.ID)
	}
	return denied("job %d belongs to %s", job.ID, job.Owner.Name)
}

// hideFrom takes out of a job's status what the caller may not know, of this job and of others.
func (c *Core) hideFrom(caller Caller, status *pb.JobStatus, job *state.Job) {
	viewer := c.Viewer(caller)
	status.LastRecord = viewer.Veil(status.LastRecord)
	if status.Spec != nil && !caller.controls(job) {
		status.Spec = withoutArguments(status.Spec)
	}
	if viewer.all {
		return
	}
	hidden := func(number uint64) bool {
		other := c.Known(id.Job(number))
		return other == nil || !viewer.Sees(other.Owner.Name)
	}
	status.Before, status.BeforeTasks = slices.DeleteFunc(status.Before, hidden), slices.DeleteFunc(status.BeforeTasks, hidden)
	status.Dependants = slices.DeleteFunc(status.Dependants, func(d *pb.Dependency) bool { return hidden(d.Job) })
	if status.StartEstimate != nil {
		forecast := proto.CloneOf(status.StartEstimate)
		forecast.Ahead, forecast.Running = slices.DeleteFunc(forecast.Ahead, hidden), slices.DeleteFunc(forecast.Running, hidden)
		status.StartEstimate = forecast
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

// checkPredecessorsVisible refuses a new dependency that would tell how a hidden job fares, or what tasks it has.
// Waiting for the end of a whole job tells nothing new. It comes before anything is changed, as checkHistory does.
func (c *Core) checkPredecessorsVisible(caller Caller, before, after *pb.JobSpec, history History) error {
	viewer := c.Viewer(caller)
	if viewer.all || len(after.GetDependencies()) > maxDependencies {
		return nil
	}
	const private = "is not one of yours, and this cluster keeps jobs private: wait for the end of all of it, with afterany or -hold_jid"
	for _, word := range after.GetAfterTasks() {
		number, numeric := jobNumber(word)
		if other := c.Job(number); numeric && other != nil && !viewer.Sees(other.Owner.Name) &&
			!slices.ContainsFunc(before.GetAfterTasks(), func(earlier []byte) bool { return bytes.Equal(earlier, word) }) {
			return denied("job %d %s", number, private)
		}
	}
	var needs NeedsHistory
	for _, d := range without(after.GetDependencies(), before.GetDependencies()) {
		job, own := c.Known(id.Job(d.Job)), Subject{Job: id.Job(d.Job), owner: viewer.user}
		switch {
		case d.Event == pb.Dependency_EVENT_ENDED && d.Task == nil && d.Count == 0:
		case d.Job == 0 || id.Job(d.Job) > c.LastJob || job != nil && viewer.Sees(job.Owner.Name):
		case job == nil && history[own] == nil:
			needs = append(needs, own)
		case job != nil || (standing{TaskCounts: history[own]}).total() == 0:
			return badDependency(d, private)
		}
	}
	if needs != nil {
		return needs
	}
	return nil
}

// reservationsFor gives those that the caller may know of: in a private cluster, their own and those that they may use.
func (c *Core) reservationsFor(caller Caller) []*pb.Reservation {
	viewer := c.Viewer(caller)
	return slices.DeleteFunc(c.sortedReservations(), func(r *pb.Reservation) bool {
		return !viewer.Sees(r.Owner.Name) && (!caller.trusted || !c.mayUse(r, caller.User))
	})
}

// ownQuotas gives the counts that the caller's jobs go into, but not those of a project in which they have no job.
func (c *Core) ownQuotas(caller Caller, request *pb.StatusRequest, p *place) []*pb.QuotaStatus {
	if !caller.trusted || !matchesAny(usersOf(caller, request), caller.User.Name) {
		return nil
	}
	projects := map[string]bool{}
	if owned := c.Owned[caller.User.Name]; owned != nil {
		for _, job := range owned.Scan {
			projects[job.Outline.Project] = true
		}
	}
	return slices.DeleteFunc(c.Cluster.Quotas([]*pb.User{caller.User}, p.has), func(quota *pb.QuotaStatus) bool {
		return c.Site().Projects[quota.Projects] != nil && !projects[quota.Projects]
	})
}

// queueError says why a queue instance is in the error state. What is stored names a job.
func (v Viewer) queueError(queue *pb.QueueState) string {
	if v.all || queue.Suspect != nil && v.Sees(queue.Suspect.Owner) {
		return queue.Error
	}
	return fmt.Sprintf("queue %s marked QERROR as result of a hook's failure at host %s, of which operators see more", queue.Queue, queue.Host)
}

// seesObject keeps back the users that enforce_user auto has made, who are those that have lately submitted a job.
func (v Viewer) seesObject(object *pb.Object) bool {
	return object.Kind != pb.Kind_KIND_USER || v.Sees(object.Name) || !config.Expires(object)
}
