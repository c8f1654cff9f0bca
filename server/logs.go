package server

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"gridiron/execd/host/relay"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
	"gridiron/server/core"
	"gridiron/server/engine"
)

const (
	// trailPatience covers a run that has not reached its host yet, or has just left it.
	trailPatience = 3 * time.Second
	trailPause    = 250 * time.Millisecond
)

// permit is for this host's own courier.
func (a *api) permit(ctx context.Context, request *pb.PermitRequest) (owner *pb.User, err error) {
	if leader, follows, err := a.leader(); err != nil {
		return nil, err
	} else if follows {
		owner, err = rpc.NewNodesClient(leader).Permit(ctx, request)
		return owner, relay.Retriable(err)
	}
	err = a.do(ctx, engine.Reads, func(c *core.Core) (err error) {
		owner, err = c.Permit(a.Host, request)
		return err
	})
	return owner, err
}

func (s clusterService) Logs(request *pb.LogsRequest, stream rpc.Cluster_LogsServer) error {
	ctx := stream.Context()
	// finished is the last run that has been read to its end.
	finished, patience := id.Run(0), time.Now().Add(trailPatience)
	for {
		trail, changed, err := s.findTrail(ctx, request)
		if err != nil {
			return err
		}
		if trail.Read != nil && trail.Run != finished {
			err = s.readTrail(ctx, trail, func(piece *pb.Piece) error {
				trail.Read.Offset, patience = trail.Read.Offset+uint64(len(piece.Data)), time.Now().Add(trailPatience)
				request.Bookmark = &pb.Bookmark{Run: trail.Read.Run, Offset: trail.Read.Offset}
				return stream.Send(&pb.LogsResponse{Data: piece.Data, Bookmark: request.Bookmark})
			})
		}
		var again <-chan time.Time
		switch waiting := request.Follow && trail.Live; {
		case wire.KindOf(err) == pb.Problem_KIND_NOT_FOUND && (waiting || time.Now().Before(patience)):
			again = time.After(trailPause)
		case err != nil || !waiting:
			return err
		default:
			finished = trail.Run
		}
		select {
		case <-changed:
			patience = time.Now().Add(trailPatience)
		case <-again:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// findTrail also gives a channel that is closed at the next change to a task that is live.
func (s clusterService) findTrail(ctx context.Context, request *pb.LogsRequest) (trail core.Trail, changed <-chan struct{}, err error) {
	var viewer core.Viewer
	now, err := ask(ctx, s.api, func(c *core.Core, caller core.Caller) (core.Trail, error) {
		viewer = c.Viewer(caller)
		trail, err := c.TrailOfRun(caller, request)
		if trail.Live {
			changed = s.watch(id.Job(request.Job))
		}
		return trail, err
	})
	if err != nil || now.Read != nil {
		return now, changed, err
	}
	last, err := s.lastEnding(viewer, request)
	if err == nil && last != nil {
		trail, err = ask(ctx, s.api, func(c *core.Core, caller core.Caller) (core.Trail, error) {
			return c.TrailOfEnding(caller, request, last)
		})
	}
	if trail.Live = now.Live; err == nil && trail.Read == nil && len(last.GetOutputs()) == 0 && (!trail.Live || !request.Follow) {
		err = noOutput(request, last, trail.Live)
	}
	return trail, changed, err
}

func noOutput(request *pb.LogsRequest, last *pb.AccountingRecord, live bool) error {
	refuse := func(format string, args ...any) error {
		return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "job %d "+format, append([]any{request.Job}, args...)...)
	}
	switch {
	case live:
		return refuse("has not started; -f waits for it")
	case last == nil && request.Task != nil:
		return refuse("does not exist, or has no task %d", *request.Task)
	case last == nil:
		return refuse("does not exist")
	case last.Started == nil:
		return refuse("never started: %s", last.Verdict.GetDetail())
	case last.Verdict.GetCause() == pb.Cause_CAUSE_HOST_LOST:
		return refuse("left no record of where its output is, since %s", last.Verdict.Detail)
	}
	return refuse("left no record of where its output is")
}

// lastEnding prefers that of a run. It gives nil if the accounting has none.
func (a *api) lastEnding(viewer core.Viewer, request *pb.LogsRequest) (last *pb.AccountingRecord, err error) {
	subject := core.Subject{Job: id.Job(request.Job), Task: id.Task(request.GetTask()), Single: request.Task != nil}
	if subject.Job == 0 {
		return nil, nil // which would match every job
	}
	for ending, err := range a.endings(viewer, subject.Query()) {
		if err != nil || ending.Array != subject.Single {
			return ending, err
		}
		if ending.Launch == "" && (ending.Run != 0 || last == nil) {
			last = ending
		}
	}
	return last, nil
}

func (a *api) readTrail(ctx context.Context, trail core.Trail, take func(*pb.Piece) error) error {
	if trail.Contact == nil {
		return a.courier.ReadLocal(ctx, trail.Read, take)
	}
	return a.callHost(trail.Contact, func(conn *grpc.ClientConn) error {
		pieces, err := rpc.NewFileTransferClient(conn).Read(ctx, trail.Read)
		for err == nil {
			var piece *pb.Piece
			if piece, err = pieces.Recv(); errors.Is(err, io.EOF) {
				return nil
			} else if err == nil {
				err = take(piece)
			}
		}
		return err
	})
}
