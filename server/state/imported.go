package state

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Imports is what the cluster knows of other systems' job numbers. It is kept for good, so that no import brings a job twice.
type Imports struct {
	skipped []*pb.SkippedNumbers
	jobs    map[id.Job]*pb.Adoption
}

// Skipped reports whether an import has passed over a number, so that this cluster has never given it out.
func (i *Imports) Skipped(number id.Job) bool {
	return slices.ContainsFunc(i.skipped, func(s *pb.SkippedNumbers) bool { return s.First <= uint64(number) && uint64(number) <= s.Last })
}

// Adoption finds the note of an imported job, or nil.
func (i *Imports) Adoption(number id.Job) *pb.Adoption { return i.jobs[number] }

// skipNumbers lets job numbers go on from another system's last.
func (s *State) skipNumbers(last id.Job) {
	if last > s.LastJob {
		s.put(&pb.Row{Row: &pb.Row_SkippedNumbers{SkippedNumbers: &pb.SkippedNumbers{First: uint64(s.LastJob + 1), Last: uint64(last)}}})
		s.LastJob = last
	}
}

// Inherit gives a new job the past that it has had in another system. It changes only the job.
func (j *Job) Inherit(past *pb.Inheritance) (err error) {
	among := func(tasks taskset.Set, ranges []*pb.Range) taskset.Set {
		picked, failure := tasks.Select(ranges)
		err = cmp.Or(err, failure)
		return picked
	}
	j.Submitted, j.Waiting = past.GetSubmitted().AsTime(), among(j.All, past.GetWaiting())
	j.Failed, j.Restarted = among(j.Waiting, past.GetFailed()), among(j.Waiting, past.GetRestarted())
	j.Held[pb.Hold_HOLD_SYSTEM] = among(j.Waiting, past.GetBlocked())
	j.Errors = past.GetErrors()[:min(len(past.GetErrors()), maxErrors)]
	return err
}

// Fork gives a State to try decisions on. It has all that admission reads, and no hosts.
func (s *State) Fork() (*State, error) {
	rows := []*pb.Row{{Row: &pb.Row_Counters{Counters: s.counters()}}}
	for _, object := range s.Objects {
		rows = append(rows, &pb.Row{Row: &pb.Row_Object{Object: object}})
	}
	for _, queue := range s.Cluster.Queues {
		rows = append(rows, &pb.Row{Row: &pb.Row_Queue{Queue: queue}})
	}
	for _, host := range s.Cluster.HostStates {
		rows = append(rows, &pb.Row{Row: &pb.Row_Host{Host: host}})
	}
	for _, reservation := range s.Reservations {
		rows = append(rows, &pb.Row{Row: &pb.Row_Reservation{Reservation: reservation}})
	}
	for _, projects := range s.Cluster.History {
		for _, usage := range projects {
			rows = append(rows, &pb.Row{Row: &pb.Row_Consumption{Consumption: usage}})
		}
	}
	jobs := func(yield func(*pb.Row) bool) {
		for _, job := range slices.Concat(s.Jobs.Values(), s.Remembered.Values()) {
			if !yield(&pb.Row{Row: &pb.Row_Job{Job: proto.CloneOf(job.stored())}}) {
				return
			}
		}
	}
	fork := empty()
	fork.Cluster.Now = s.Now()
	fork.Imports = Imports{slices.Clone(s.Imports.skipped), maps.Clone(s.Imports.jobs)}
	maps.Copy(fork.Blobs.sizes, s.Blobs.sizes)
	return fork.restore(slices.Values(rows), jobs, slices.Values([]*pb.Record(nil)))
}
