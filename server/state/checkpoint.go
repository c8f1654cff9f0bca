package state

import (
	"fmt"
	"iter"
	"maps"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Checkpoint gives the rows that have changed since the last checkpoint, and costs only that. Once it is stored, the records before it can go.
func (s *State) Checkpoint() *pb.Checkpoint {
	s.put(&pb.Row{Row: &pb.Row_Counters{Counters: s.counters()}})
	for number := range s.changedJobs {
		if job := s.Known(number); job != nil {
			s.changedRows.put(&pb.Row{Row: &pb.Row_Job{Job: job.stored()}})
			if len(job.Runs) == 0 {
				job.pack()
			}
		} else {
			s.changedRows.drop(&pb.Row{Row: &pb.Row_Job{Job: &pb.StoredJob{Id: uint64(number)}}})
		}
	}
	checkpoint := &pb.Checkpoint{Unused: s.Blobs.collect()}
	for key, row := range s.changedRows {
		checkpoint.Rows = append(checkpoint.Rows, &pb.KeyedRow{Key: []byte(key), Row: row})
	}
	s.changedRows, s.changedJobs, s.runsToRewrite = changedRows{}, map[id.Job]bool{}, 0
	return checkpoint
}

func (s *State) counters() *pb.Counters {
	return &pb.Counters{Job: uint64(s.LastJob), Run: uint64(s.LastRun), Sequence: s.LastSequence, Reservation: uint64(s.LastReservation)}
}

// RunsToRewrite is about how many runs the next checkpoint must write only because they share a row with one that has changed.
func (s *State) RunsToRewrite() int { return s.runsToRewrite }

// JobKeys is what the keys of jobs' rows begin with.
const JobKeys = "job/"

// Restore makes the State that the rows of all checkpoints and the records since then sum up. The rows
// come in the order of their keys, but those of jobs last. It keeps no more of a row than it needs.
func Restore(rows, jobs iter.Seq[*pb.Row], records iter.Seq[*pb.Record]) (*State, error) {
	return empty().restore(rows, jobs, records)
}

func (s *State) restore(rows, jobs iter.Seq[*pb.Row], records iter.Seq[*pb.Record]) (*State, error) {
	for row := range rows {
		if row.Row == nil {
			return nil, ErrUnknownKind
		}
		upgradeReservation(row.GetReservation())
		s.take(row)
	}
	compiled, err := config.Compile(s.Objects)
	if err != nil {
		return nil, err
	}
	s.Cluster.SetConfig(compiled)
	for row := range jobs {
		upgradeJob(row.GetJob())
		if err := s.restoreJob(row.GetJob()); err != nil {
			return nil, fmt.Errorf("job %d: %w", row.GetJob().GetId(), err)
		}
	}
	for record := range records {
		s.upgradeRecord(record)
		if _, err := s.Apply(record); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func keyOf(row *pb.Row) string {
	switch r := row.Row.(type) {
	case *pb.Row_Object:
		return fmt.Sprintf("object/%d/%s", r.Object.Kind, r.Object.Name)
	case *pb.Row_Queue:
		return "queue/" + r.Queue.Queue + "@" + r.Queue.Host
	case *pb.Row_Enrolment:
		return "host/" + r.Enrolment.Host
	case *pb.Row_Host:
		return "hoststate/" + r.Host.Host
	case *pb.Row_Token:
		return fmt.Sprintf("token/%x", r.Token.Digest)
	case *pb.Row_Job:
		return fmt.Sprintf(JobKeys+"%016x", r.Job.Id)
	case *pb.Row_Receipt:
		return fmt.Sprintf("receipt/%016x", r.Receipt.Job)
	case *pb.Row_Reservation:
		return fmt.Sprintf("reservation/%016x", r.Reservation.GetReservation().GetId())
	case *pb.Row_Delivery:
		return fmt.Sprintf("parcel/%016x", r.Delivery.Run)
	case *pb.Row_Consumption:
		return "consumption/" + strconv.Quote(r.Consumption.User) + "/" + strconv.Quote(r.Consumption.Project)
	case *pb.Row_Adoption:
		return fmt.Sprintf("adoption/%016x", r.Adoption.Job)
	case *pb.Row_SkippedNumbers:
		return fmt.Sprintf("skipped/%016x", r.SkippedNumbers.First)
	case *pb.Row_Name:
		return "name"
	}
	return "counters"
}

// put takes in a row, other than a job's, and notes it for the next checkpoint.
func (s *State) put(row *pb.Row) {
	s.changedRows.put(row)
	s.take(row)
}

func (s *State) take(row *pb.Row) {
	switch r := row.Row.(type) {
	case *pb.Row_Counters:
		s.LastJob, s.LastRun, s.LastSequence = id.Job(r.Counters.Job), id.Run(r.Counters.Run), r.Counters.Sequence
		s.LastReservation = id.Reservation(r.Counters.Reservation)
	case *pb.Row_Name:
		s.Name = r.Name
	case *pb.Row_Reservation:
		s.Reservations[id.Reservation(r.Reservation.Reservation.Id)] = r.Reservation
		s.Cluster.Reserve(r.Reservation.Reservation)
	case *pb.Row_Consumption:
		s.Cluster.Remember(r.Consumption)
	case *pb.Row_Delivery:
		s.Deliveries[id.Run(r.Delivery.Run)] = r.Delivery
	case *pb.Row_Object:
		s.Objects[config.KeyOf(r.Object)] = r.Object
	case *pb.Row_Queue:
		s.Cluster.Queues[config.InstanceName{Queue: r.Queue.Queue, Host: r.Queue.Host}] = r.Queue
	case *pb.Row_Enrolment:
		s.Hosts[r.Enrolment.Host] = r.Enrolment
	case *pb.Row_Host:
		s.Cluster.SetHostState(r.Host)
	case *pb.Row_Token:
		s.Tokens[string(r.Token.Digest)] = r.Token
	case *pb.Row_Receipt:
		s.Receipts.add(r.Receipt)
	case *pb.Row_Adoption:
		s.Imports.jobs[id.Job(r.Adoption.Job)] = r.Adoption
	case *pb.Row_SkippedNumbers:
		s.Imports.skipped = append(s.Imports.skipped, r.SkippedNumbers)
	}
}

// changedRows are what the next checkpoint must write, by key. A row that is to be deleted is nil.
type changedRows map[string]*pb.Row

func (c changedRows) put(row *pb.Row)  { c[keyOf(row)] = row }
func (c changedRows) drop(row *pb.Row) { c[keyOf(row)] = nil }

// storedSets pairs each set of tasks with its place on disk.
func storedSets(job *Job, stored *pb.StoredJob) [7]storedSet {
	return [...]storedSet{
		{&job.Waiting, &stored.Waiting},
		{&job.Held[pb.Hold_HOLD_USER], &stored.UserHold},
		{&job.Held[pb.Hold_HOLD_OPERATOR], &stored.OperatorHold},
		{&job.Held[pb.Hold_HOLD_SYSTEM], &stored.SystemHold},
		{&job.Failed, &stored.Failed},
		{&job.Restarted, &stored.Restarted},
		{&job.Checkpointed, &stored.Checkpointed},
	}
}

type storedSet struct {
	tasks  *taskset.Set
	ranges *[]*pb.Range
}

func (j *Job) stored() *pb.StoredJob {
	stored := &pb.StoredJob{
		Id: uint64(j.ID), Owner: j.Owner, Host: j.Host, Submitted: timestamppb.New(j.Submitted),
		Revision: j.Revision, Script: j.Script, Definition: j.Definition(), Errors: j.Errors, Counts: j.Counts, LastRecord: j.LastRecord,
		Reruns: maps.Clone(j.Reruns), Preemptions: maps.Clone(j.Preemptions), Logged: j.Logged,
	}
	left := j.Unfinished()
	for _, set := range storedSets(j, stored) {
		*set.ranges = set.tasks.Intersect(left).Ranges()
	}
	for _, run := range j.SortedRuns() {
		stored.Runs = append(stored.Runs, run.CloneVT())
	}
	return stored
}

func (s *State) restoreJob(stored *pb.StoredJob) error {
	job := &Job{
		ID: id.Job(stored.Id), Owner: stored.Owner, Host: stored.Host, Submitted: stored.Submitted.AsTime(),
		Revision: stored.Revision, Script: stored.Script, Errors: stored.Errors,
		Counts: stored.Counts, LastRecord: stored.LastRecord, Reruns: maps.Clone(stored.Reruns), Preemptions: maps.Clone(stored.Preemptions), Logged: stored.Logged,
	}
	var err error
	if job.All, err = TasksOf(stored.Definition.GetSpec()); err != nil {
		return err
	}
	s.interner.share(job, stored.Definition)
	if len(stored.Runs) == 0 {
		job.pack()
	}
	if job.LastRecord != nil {
		s.remember(job)
		return nil
	}
	for _, set := range storedSets(job, stored) {
		if *set.tasks, err = job.All.Select(*set.ranges); err != nil {
			return err
		}
	}
	for _, run := range stored.Runs {
		s.addRun(job, run.CloneVT())
	}
	s.addJob(job)
	return nil
}
