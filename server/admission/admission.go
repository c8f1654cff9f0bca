// Package admission decides whether a job gets in, and in what form. It reads the State and changes nothing.
//
// A job that is submitted, altered, retried or routed passes the same steps, which Candidate.Admit lists.
// Before that, submit.go and alter.go check the caller's rights.
package admission

import (
	"cmp"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// Reason is why a job is being admitted.
type Reason uint8

// A routed job moves on from a routing queue in which it has waited.
const (
	Submitted Reason = iota
	Altered
	Retried
	Routed
)

// Candidate is a job that asks to be let in.
type Candidate struct {
	state  *state.State
	reason Reason
	// job has no number and no definition if it is new.
	job *state.Job
	// before is the job's spec so far, or nil. Admit works on spec.
	before, spec *pb.JobSpec
	// tasks is how many tasks the job would add to those that wait or run.
	tasks  int
	inputs Inputs
	// changed is set for a retry that comes with a new request.
	changed bool
	// immediate is set for a new job that must start at once.
	immediate bool
	// unbounded lets a manager's change go past a queue's bounds.
	unbounded bool
	// imported is set for a job that another system has let into its queue, which may since have been closed to new ones.
	imported bool
	// lookUp and lookUpTasks are AlterRequest's after_given and after_tasks_given.
	lookUp, lookUpTasks bool

	// laidOut is what the job's keywords come to, if it has any.
	laidOut reslist.Layout
	request *sched.Request
	result  Admitted
}

// Admitted is a job that may be recorded.
type Admitted struct {
	Definition *pb.JobDefinition
	Warnings   []string
	// Never says why the cluster, as it is configured, could never run the job.
	Never []*pb.Obstacle
	// Failed is a dependency that can no longer come true.
	Failed *pb.Dependency
	// Growth is what the job adds to its owner's storage.
	Growth config.Storage
}

// steps are the rules for every job, in the order in which they are applied.
var steps = []func(*Candidate) error{
	(*Candidate).checkSpec,
	(*Candidate).respell,
	(*Candidate).enterNamedQueue,
	(*Candidate).resolveQOS,
	(*Candidate).resolveHostReservation,
	(*Candidate).resolveMinRunTime,
	(*Candidate).resolveNames,
	(*Candidate).checkResourceBounds,
	(*Candidate).enterAnyQueue,
	(*Candidate).checkReservation,
	(*Candidate).checkTimeWarning,
	(*Candidate).resolveDependencies,
	(*Candidate).writeCategory,
}

// Admit applies the rules, and completes the spec. It gives nil for a check that changes nothing.
func (c *Candidate) Admit(check pb.Check) (*Admitted, error) {
	c.result.Definition = &pb.JobDefinition{Spec: c.spec, Environment: c.job.Environment}
	for _, step := range steps {
		if err := step(c); err != nil {
			return nil, err
		}
	}
	if c.isEdited() {
		c.result.Never = c.state.Cluster.Query(c.request).Never()
	}
	obstacles := c.result.Never
	if check == pb.Check_CHECK_ONLY_NOW {
		obstacles = c.state.Cluster.Query(c.request).NotNow()
	}
	switch {
	case check != pb.Check_CHECK_UNSPECIFIED && obstacles != nil:
		return nil, Unsuitable(obstacles)
	case check == pb.Check_CHECK_ONLY || check == pb.Check_CHECK_ONLY_NOW:
		return nil, nil
	}
	return &c.result, c.checkStorage()
}

// isEdited reports whether the spec comes from a caller, rather than from the job as it is stored.
func (c *Candidate) isEdited() bool { return c.reason == Submitted || c.reason == Altered || c.changed }

func (c *Candidate) warn(format string, args ...any) {
	c.result.Warnings = append(c.result.Warnings, fmt.Sprintf(format, args...))
}

// Unsuitable refuses what no place could take.
func Unsuitable(obstacles []*pb.Obstacle) error {
	refusal := wire.Refuse(pb.Problem_KIND_UNSUITABLE, "no suitable queues")
	refusal.Obstacles = obstacles
	return refusal
}

// Retry admits so many of a job's failed tasks again. They meet the rules that a new job would, but stay in their job's queue unless
// the request names another. A changed request also meets the rules for an alteration, and is refused if it could never be met.
func Retry(s *state.State, caller auth.Caller, job *state.Job, request *pb.RetryRequest, tasks int, history History) (*Admitted, error) {
	before := job.Spec()
	c := &Candidate{state: s, reason: Retried, job: job, before: before, spec: proto.CloneOf(before), tasks: tasks, inputs: Inputs{History: history}}
	check := pb.Check_CHECK_UNSPECIFIED
	if request.Hard != nil {
		c.spec.Hard, c.spec.Queue, c.changed, c.unbounded, check = proto.CloneOf(request.Hard), request.Queue, true, caller.Manager, pb.Check_CHECK_REFUSE
		alteration := &pb.AlterRequest{Job: request.Job, Revision: request.Revision, Spec: c.spec}
		if err := KeepClass(s, caller, job, alteration); err != nil {
			return nil, err
		}
		if err := c.checkAlteration(caller, alteration); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(c.checkHistory(job.Pending), c.checkClusterRules()); err != nil {
		return nil, err
	}
	return c.Admit(check)
}

// errStillRouting ends the admission of a job that none of its queue's destinations takes for now.
var errStillRouting = errors.New("the job stays in its routing queue")

// Route passes a job on from its routing queue. It gives nil if the job has to wait, and fails only if no destination would ever take it.
func Route(s *state.State, job *state.Job) (*Admitted, error) {
	if !s.Config().Queues[job.SchedSpec.Queue].Started {
		return nil, nil
	}
	before := job.Spec()
	c := &Candidate{state: s, reason: Routed, job: job, before: before, spec: proto.CloneOf(before)}
	admitted, err := c.Admit(pb.Check_CHECK_UNSPECIFIED)
	if errors.Is(err, errStillRouting) {
		return nil, nil
	}
	return admitted, err
}

// checkReservation applies the rules for a job that names an advance reservation.
func (c *Candidate) checkReservation() error {
	if c.spec.Reservation == 0 || c.reason == Routed {
		return nil
	}
	r := c.state.Reservations[id.Reservation(c.spec.Reservation)].GetReservation()
	switch {
	case r == nil:
		return wire.Invalid("the advance reservation id %d is invalid", c.spec.Reservation)
	case r.WholeHosts != nil:
		return wire.Invalid("reservation %d is of whole hosts, and the jobs that have access to it run there without asking", r.Id)
	case !auth.MayUse(c.state.Config(), r, c.job.Owner):
		return wire.Denied("user %q has no access to advance reservation %d", c.job.Owner.Name, r.Id)
	case c.request.TimeLimit() > r.End.AsTime().Sub(state.Later(r.Start.AsTime(), c.state.Now())):
		return wire.Invalid("the job's time limit is longer than what is left of advance reservation %d", r.Id)
	case c.spec.NotBefore.AsTime().After(r.End.AsTime()):
		return wire.Invalid("the job's start time is after the end of advance reservation %d", r.Id)
	}
	return nil
}
