// Package takeover has what the dumps of Grid Engine and of Torque both come to: the work that waits in another system.
package takeover

import (
	"context"

	"gridiron/execd/host/passwd"
	"gridiron/proto/pb"
)

// Work is what waits in a dump, in the terms of an import.
type Work struct {
	*pb.ImportedWork
	// Taken says that the other system will not start the jobs.
	Taken bool
	// LastJob is the highest number of any job that the other system had.
	LastJob uint64
	// Problems are about the jobs and reservations that could not be read.
	Problems []*pb.ImportProblem
	// Staying lists the jobs with tasks that go on in the other system, and Blocked the moved jobs that wait for such tasks.
	Staying, Blocked []uint64
	// Unknown has, for each field that means nothing here, the jobs that have set it.
	Unknown map[string][]uint64
	// Remarks has, for each other thing that the report must say, the jobs that it is about.
	Remarks map[string][]uint64
}

func NewWork() *Work {
	return &Work{ImportedWork: &pb.ImportedWork{}, Unknown: map[string][]uint64{}, Remarks: map[string][]uint64{}}
}

// Note keeps a job's problem, if there is one.
func (w *Work) Note(job uint64, problem error) {
	if problem != nil {
		w.Problems = append(w.Problems, &pb.ImportProblem{Subject: &pb.ImportProblem_Job{Job: job}, Message: problem.Error()})
	}
}

// LookUpUser asks the name service of this host for an account, with its groups.
func LookUpUser(ctx context.Context, name string) (*pb.User, error) {
	account, err := passwd.ByName(ctx, name)
	if err != nil {
		return nil, err
	}
	return passwd.Caller(ctx, account.User.Uid)
}
