package core

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/mail"
	"gridiron/server/state"
	"gridiron/server/summary"
)

// Output is what a Core has decided since it was last asked.
type Output struct {
	Records    []*pb.Record
	Blobs      []*pb.StoreEntry
	Accounting []*pb.AccountingRecord
	Audit      []*pb.AuditEntry

	// The rest must wait until the above is durable.
	Orders  map[string][]*pb.Order
	Mail    []mail.Notice
	Power   []PowerCall
	Touched []id.Job
	Starts  []summary.Start

	pressing bool
	// repeated has the jobs whose numbers have been given to a repeat of their request.
	repeated []id.Job
}

// Journal applies each decision to the State, and collects the Output.
type Journal struct {
	// State may be read by anybody, and changes only by a record.
	State *state.State
	out   Output
	// actor is whose request is being decided, if anybody's.
	actor     *pb.Caller
	lastStamp *timestamppb.Timestamp

	// Subscribers hear of each record, and of each job that has changed or left. They only take note, and record nothing.
	onRecord []func(*pb.Record, state.Effects)
	onJob    []func(id.Job)
}

// record applies a decision to the State, and keeps it for the next commit.
func (j *Journal) record(record *pb.Record) {
	record.Time = j.stamp()
	effects, err := j.State.Apply(record)
	if err != nil {
		// Nothing wrong has been stored, so a restart is the safe way on.
		panic(fmt.Sprintf("the server made a decision that it cannot apply: %v", err))
	}
	j.out.Records = append(j.out.Records, record)
	j.out.Accounting = append(j.out.Accounting, effects.Accounting...)
	j.out.Touched = append(j.out.Touched, effects.Touched...)
	for _, subscriber := range j.onRecord {
		subscriber(record, effects)
	}
	j.review(effects.Touched)
}

func (j *Journal) review(jobs []id.Job) {
	for _, number := range jobs {
		for _, subscriber := range j.onJob {
			subscriber(number)
		}
	}
}

// reviewAll is for a start, and for a change of the configuration.
func (j *Journal) reviewAll() {
	j.review(slices.Concat(j.State.Jobs.Keys(), j.State.Remembered.Keys()))
}

func (j *Journal) now() time.Time { return j.State.Now() }

// stamp is now, as a message that all records of that time share.
func (j *Journal) stamp() *timestamppb.Timestamp {
	if j.lastStamp == nil || !j.lastStamp.AsTime().Equal(j.now()) {
		j.lastStamp = timestamppb.New(j.now())
	}
	return j.lastStamp
}

func (j *Journal) config() *config.Cluster { return j.State.Config() }

// send drops an order for a host that is away, which is told everything when it returns.
func (j *Journal) send(host string, order *pb.Order) {
	if !j.State.Connected(host) {
		return
	}
	if j.out.Orders == nil {
		j.out.Orders = map[string][]*pb.Order{}
	}
	j.out.Orders[host] = append(j.out.Orders[host], order)
	j.out.pressing = j.out.pressing || order.Want != pb.Order_WANT_FORGET
}

// Pending reports whether something has been decided that is not stored yet.
func (j *Journal) Pending() bool { return len(j.out.Records)+len(j.out.Audit) > 0 }

func (j *Journal) Ordering() bool { return len(j.out.Orders) > 0 }

// Pressing reports whether any order does more than acknowledge a result.
func (j *Journal) Pressing() bool { return j.out.pressing }

// Take hands over the Output.
func (j *Journal) Take() Output {
	out := j.out
	j.out = Output{}
	return out
}

// The records that several parts make.

func (j *Journal) deleteWaiting(job *state.Job, tasks taskset.Set, verdict *pb.Verdict) {
	if !tasks.Empty() {
		j.record(&pb.Record{Decision: &pb.Record_TasksDeleted{TasksDeleted: &pb.TasksDeleted{Job: uint64(job.ID), Tasks: tasks.Ranges(), Verdict: verdict}}})
	}
}

func (j *Journal) clearErrors(job *state.Job, tasks taskset.Set) {
	if !tasks.Empty() {
		j.record(&pb.Record{Decision: &pb.Record_ErrorsCleared{ErrorsCleared: &pb.ErrorsCleared{Job: uint64(job.ID), Tasks: tasks.Ranges()}}})
	}
}

func (j *Journal) redefine(job *state.Job, definition *pb.JobDefinition) {
	j.record(&pb.Record{Decision: &pb.Record_Altered{Altered: &pb.Altered{Job: uint64(job.ID), Definition: definition}}})
}

func (j *Journal) forget(job id.Job) {
	j.record(&pb.Record{Decision: &pb.Record_Forgotten{Forgotten: uint64(job)}})
}

func (j *Journal) setQueueState(queue *pb.QueueState) {
	j.record(&pb.Record{Decision: &pb.Record_QueueChanged{QueueChanged: queue}})
}

func (j *Journal) setEnrolment(enrolment *pb.Enrolment) {
	if !proto.Equal(enrolment, j.State.Hosts[enrolment.Host]) {
		j.record(&pb.Record{Decision: &pb.Record_EnrolmentChanged{EnrolmentChanged: enrolment}})
	}
}

// configure records changes that are known to be sound, and tells the audit log.
func (j *Journal) configure(changes []*pb.Change) {
	for _, change := range changes {
		j.audit("%s", describeChange(change))
	}
	j.configureQuietly(changes)
}

func (j *Journal) configureQuietly(changes []*pb.Change) {
	before := j.config()
	j.record(&pb.Record{Decision: &pb.Record_Configured{Configured: &pb.Configured{Changes: changes}}})
	if j.config() == before {
		return
	}
	for _, instance := range j.config().Instances {
		if instance.StartsDisabled && before.Instance(instance.InstanceName) == nil {
			j.setQueueState(&pb.QueueState{Queue: instance.Queue, Host: instance.Host, Disabled: true})
		}
	}
}
