package server

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/ledger"
)

// importService takes over what another system has.
type importService struct {
	users  *userCalls
	ledger *ledger.Ledger
	// turn is held from reading the ledger to adding to it, so that two imports cannot both bring a record.
	turn *sync.Mutex
}

func (s importService) Import(stream rpc.Cluster_ImportServer) error {
	// The caller is checked first, so that only a manager can fill the server's memory.
	if _, err := ask(stream.Context(), s.users, managersOnly); err != nil {
		return err
	}
	whole, work := new(pb.ImportRequest), 0
	for part, err := stream.Recv(); !errors.Is(err, io.EOF); part, err = stream.Recv() {
		if err != nil {
			return err
		}
		proto.Merge(whole, part)
		work += proto.Size(part.Work)
		if work > wire.MaxImportedWork {
			return wire.PastLimit("the jobs of one import, with their scripts and variables, may take at most %d GiB", wire.MaxImportedWork>>30)
		}
		if len(whole.Records) > wire.MaxImport {
			return wire.PastLimit("an import may bring at most %d accounting records", wire.MaxImport)
		}
	}
	response, err := s.take(stream.Context(), whole)
	if err != nil {
		return err
	}
	return stream.SendAndClose(response)
}

// take leaves out the records that the cluster has already. The core goes on meanwhile, since a ledger may take many seconds to read.
func (s importService) take(ctx context.Context, request *pb.ImportRequest) (*pb.ImportResponse, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	intake := ledger.NewIntake(request.Records)
	// A job that the core no longer knows is in the ledger by the time of this answer.
	lastSeen, err := ask(ctx, s.users, func(c *core.Core, _ auth.Caller) (id.Job, error) {
		for _, record := range request.Records {
			if job := c.State.Known(id.Job(record.Job)); job != nil {
				intake.SeeJob(record.Job, job.Owner.Name, job.Submitted)
			}
		}
		return c.State.LastJob, nil
	})
	if err != nil {
		return nil, err
	}
	if err := intake.Sift(s.ledger); err != nil {
		return nil, err
	}
	request.Records = intake.Records
	// A job may wait for one that an earlier import has brought, and that has ended since.
	history := admission.History{}
	if err := readHistory(s.ledger, history, admission.Predecessors(request.Work)); err != nil {
		return nil, err
	}
	return change(ctx, s.users, request, func(c *core.Core, caller auth.Caller) (*pb.ImportResponse, error) {
		for number := lastSeen + 1; number <= c.State.LastJob; number++ {
			intake.SeeJob(uint64(number), "", time.Time{})
		}
		intake.MarkNamesakes()
		return c.Import(caller, request, history)
	})
}
