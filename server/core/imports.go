package core

import (
	"bytes"
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// Import takes over another system's site and the work that waits there, all or nothing.
//
// A job can be judged only under the new configuration, and beside the jobs before it. So the import is first made on a fork
// of the State. If that shows no problem, the records that the work has led to there are applied here.
func (c *Core) Import(caller auth.Caller, request *pb.ImportRequest, history admission.History) (*pb.ImportResponse, error) {
	if request.Work == nil || !caller.Manager {
		return c.Configuration.Import(caller, request)
	}
	for _, job := range request.Work.Jobs {
		request.LastJob = max(request.LastJob, job.Job)
	}
	fork, err := c.State.Fork()
	if err != nil {
		return nil, err
	}
	trial := takeover{Core: New(fork, c.State.Head, c.now()), manager: caller, history: history, response: &pb.ImportResponse{}}
	trial.actor = c.actor
	if _, err := trial.Configuration.Import(caller, &pb.ImportRequest{Changes: request.Changes, LastJob: request.LastJob}); err != nil {
		return nil, err
	}
	trial.Take()
	trial.takeWork(request.Work)
	if len(trial.response.Problems) > 0 {
		return trial.response, nil
	}
	response, err := c.Configuration.Import(caller, request)
	if err != nil {
		return nil, err
	}
	if !request.DryRun {
		c.replay(trial.Take())
	}
	proto.Merge(response, trial.response)
	return response, nil
}

// replay makes a fork's decisions this Core's own.
func (c *Core) replay(decided Output) {
	for _, blob := range decided.Blobs {
		c.Jobs.store(admission.Blob{Content: blob.Value, Digest: blob.Key})
	}
	var hosts []string
	for _, record := range decided.Records {
		c.record(record)
		if queue := record.GetQueueChanged(); queue != nil {
			hosts = append(hosts, queue.Host)
		}
	}
	c.out.Audit = append(c.out.Audit, decided.Audit...)
	c.Runs.reviewSuspensions(hosts...)
}

// takeover adds another system's work to a fork. It goes on after a problem, so that one import tells of all.
type takeover struct {
	*Core
	manager  auth.Caller
	history  admission.History
	response *pb.ImportResponse
}

func (t *takeover) takeWork(work *pb.ImportedWork) {
	for _, queue := range work.Queues {
		t.takeQueueState(queue)
	}
	for _, usage := range work.Usage {
		t.takeUsage(usage)
	}
	slices.SortFunc(work.Reservations, func(a, b *pb.Reservation) int { return cmp.Compare(a.Id, b.Id) })
	for _, r := range work.Reservations {
		if err := t.takeReservation(r); err != nil {
			t.response.Problems = append(t.response.Problems, &pb.ImportProblem{Subject: &pb.ImportProblem_Reservation{Reservation: r.Id}, Message: err.Error()})
		}
	}
	for _, job := range work.Jobs {
		if err := t.takeJob(job); err != nil {
			t.response.Problems = append(t.response.Problems, &pb.ImportProblem{Subject: &pb.ImportProblem_Job{Job: job.Job}, Message: err.Error()})
		}
	}
	t.dependencies.settle()
}

// takeQueueState passes over an instance that the configuration lacks, since a manager may have left its host out.
func (t *takeover) takeQueueState(queue *pb.QueueState) {
	name := config.InstanceName{Queue: queue.Queue, Host: queue.Host}
	ours := queueState(t.State, name)
	if t.config().Instance(name) != nil && (ours.Disabled != queue.Disabled || ours.Suspended != queue.Suspended) {
		ours.Disabled, ours.Suspended = queue.Disabled, queue.Suspended
		t.setQueueState(ours)
	}
}

func (t *takeover) takeUsage(usage *pb.Consumption) {
	if usage.Time.AsTime().After(t.State.Cluster.History[usage.User][usage.Project].GetTime().AsTime()) {
		t.record(&pb.Record{Decision: &pb.Record_UsageImported{UsageImported: usage}})
	}
}

// takeReservation keeps the slots that the other system has granted. It leaves out a reservation that has ended, there or here.
func (t *takeover) takeReservation(r *pb.Reservation) error {
	ours := t.State.Reservations[id.Reservation(r.Id)].GetReservation()
	switch {
	case r.Owner.GetName() == "" || len(r.Allocation.GetShares()) == 0 || r.Start == nil:
		return wire.Invalid("an imported reservation needs an owner, slots and a start")
	case ours != nil && !proto.Equal(ours.Submitted, r.Submitted):
		return wire.Invalid("this cluster has given its number to another reservation")
	case ours != nil || !r.End.AsTime().After(t.now()):
		return nil
	case id.Reservation(r.Id) <= t.State.LastReservation:
		t.response.SpentReservations = append(t.response.SpentReservations, r.Id)
		return nil
	}
	if what := missing(t.config(), r.Allocation); what != "" {
		return wire.Invalid("there is no %s", what)
	}
	// Unlike a new reservation, this one may have begun.
	rest := &pb.Reservation{End: r.End, Spec: r.Spec, Users: r.Users, BarredUsers: r.BarredUsers}
	if err := cmp.Or(t.Reservations.check(t.manager, &pb.ReserveRequest{Reservation: rest}), t.Reservations.checkStorage(r.Owner, r)); err != nil {
		return err
	}
	request, err := sched.NewRequest(t.config(), r.Owner, r.Spec)
	if err != nil {
		return err
	}
	r.Allocation = t.State.Cluster.Query(request).ReservationOn(r.Allocation)
	t.record(&pb.Record{Decision: &pb.Record_Reserved{Reserved: &pb.StoredReservation{Reservation: r}}})
	t.response.Reservations++
	return nil
}

func (t *takeover) takeJob(imported *pb.ImportedJob) error {
	number := id.Job(imported.Job)
	switch earlier := t.State.Imports.Adoption(number); {
	case earlier != nil && earlier.Owner == imported.Owner.GetName() && bytes.Equal(earlier.Command, imported.Request.GetSpec().GetCommand().GetPath()):
		return t.unblock(earlier, imported)
	case earlier != nil || !t.State.Imports.Skipped(number):
		return wire.Invalid("this cluster has given its number to another job")
	}
	inputs, err := admission.ImportedInputs(imported)
	if err != nil {
		return err
	}
	inputs.History = t.history
	candidate, err := admission.Import(t.State, t.manager, imported, inputs)
	if err != nil {
		return err
	}
	t.Jobs.keepUser(imported.Owner.Name)
	admitted, err := candidate.Admit(pb.Check_CHECK_UNSPECIFIED)
	if err != nil {
		return err
	}
	job := t.Jobs.add(&pb.Submitted{Job: imported.Job, Owner: imported.Owner, Host: imported.Host, Inheritance: imported.Inheritance}, admitted, inputs)
	for i, tasks := range [][]*pb.Range{imported.UserHold, imported.OperatorHold, imported.SystemHold} {
		t.changeHold(job, tasks, state.EveryHold[i], true)
	}
	t.response.Jobs++
	return nil
}

// unblock releases those tasks of a job from an earlier import that no longer wait for anything in the other system.
func (t *takeover) unblock(earlier *pb.Adoption, imported *pb.ImportedJob) error {
	job := t.State.Job(id.Job(imported.Job))
	if job == nil || earlier.Blocked == nil {
		return nil
	}
	before, _ := job.All.Select(earlier.Blocked) // it has been admitted
	still, err := before.Select(slices.Concat(imported.Inheritance.GetBlocked(), imported.SystemHold))
	freed := before.Minus(still)
	if err != nil || freed.Empty() {
		return err
	}
	// What it waited for may not have ended there, but have been imported since.
	again := &pb.AlterRequest{Job: imported.Job, Revision: job.Revision, Spec: proto.CloneOf(job.Spec()), AfterGiven: true, AfterTasksGiven: true}
	if _, err := t.Jobs.Alter(t.manager, again, admission.Inputs{}); err != nil {
		return err
	}
	t.changeHold(job, freed.Ranges(), pb.Hold_HOLD_SYSTEM, false)
	note := proto.CloneOf(earlier)
	note.Blocked = still.Ranges()
	t.record(&pb.Record{Decision: &pb.Record_AdoptionChanged{AdoptionChanged: note}})
	t.response.Released++
	return nil
}

// changeHold passes over a job that a failed dependency has ended at once.
func (t *takeover) changeHold(job *state.Job, tasks []*pb.Range, hold pb.Hold, held bool) {
	if len(tasks) > 0 && !job.Finished() {
		t.record(&pb.Record{Decision: &pb.Record_HoldsChanged{HoldsChanged: &pb.HoldsChanged{Job: uint64(job.ID), Tasks: tasks, Holds: []pb.Hold{hold}, Held: held}}})
	}
}
