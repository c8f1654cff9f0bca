package server

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"gridiron/execd/host/filetransfer"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/ledger"
	"gridiron/server/query"
)

// runService reaches the hosts of a job's runs for its owner: to read output, to inspect processes and to broadcast files.
type runService struct {
	users    *userCalls
	hosts    hostCaller
	ledger   *ledger.Ledger
	watchers jobWatchers
	// files reads the output that lies on the server's own host.
	files *filetransfer.Service
}

// Output that is not found is sought again at each outputPause until outputTimeout. Its run may not have reached its host yet, or may just have left it.
const (
	outputTimeout = 3 * time.Second
	outputPause   = 250 * time.Millisecond
)

func (s runService) Logs(request *pb.LogsRequest, stream rpc.Cluster_LogsServer) error {
	ctx := stream.Context()
	// finished is the last run that has been read to its end.
	finished, deadline := id.Run(0), time.Now().Add(outputTimeout)
	for {
		source, changed, err := s.findOutput(ctx, request)
		if err != nil {
			return err
		}
		if source.Read != nil && source.Run != finished {
			err = s.readOutput(ctx, source, func(piece *pb.Piece) error {
				source.Read.Offset, deadline = source.Read.Offset+uint64(len(piece.Data)), time.Now().Add(outputTimeout)
				request.Bookmark = &pb.Bookmark{Run: source.Read.Run, Offset: source.Read.Offset}
				return stream.Send(&pb.LogsResponse{Data: piece.Data, Bookmark: request.Bookmark})
			})
		}
		var again <-chan time.Time
		switch waiting := request.Follow && source.Live; {
		case wire.KindOf(err) == pb.Problem_KIND_NOT_FOUND && (waiting || time.Now().Before(deadline)):
			again = time.After(outputPause)
		case err != nil || !waiting:
			return err
		default:
			finished = source.Run
		}
		select {
		case <-changed:
			deadline = time.Now().Add(outputTimeout)
		case <-again:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// findOutput finds where a task's output lies. If the task waits or runs, changed is closed at its job's next change.
func (s runService) findOutput(ctx context.Context, request *pb.LogsRequest) (source query.Log, changed <-chan struct{}, err error) {
	var viewer auth.Viewer
	now, err := ask(ctx, s.users, func(c *core.Core, caller auth.Caller) (query.Log, error) {
		viewer = caller.Viewer(c.State)
		source, err := query.RunningLog(c, caller, request)
		if source.Live {
			changed = s.watchers.watch(id.Job(request.Job))
		}
		return source, err
	})
	if err != nil || now.Read != nil {
		return now, changed, err
	}
	last, err := s.lastRecord(viewer, request)
	if err == nil && last != nil {
		source, err = ask(ctx, s.users, func(c *core.Core, caller auth.Caller) (query.Log, error) {
			return query.EndedLog(c, caller, request, last)
		})
	}
	source.Live = now.Live
	if err == nil && source.Read == nil && len(last.GetOutputs()) == 0 && (!source.Live || !request.Follow) {
		err = noOutput(request, last, source.Live)
	}
	return source, changed, err
}

func noOutput(request *pb.LogsRequest, last *pb.AccountingRecord, live bool) error {
	switch {
	case live:
		return wire.NotFound("job %d has not started; -f waits for it", request.Job)
	case last == nil && request.Task != nil:
		return wire.NotFound("job %d does not exist, or has no task %d", request.Job, *request.Task)
	case last == nil:
		return wire.NotFound("job %d does not exist", request.Job)
	case last.Started == nil:
		return wire.NotFound("job %d never started: %s", request.Job, last.Verdict.GetDetail())
	case last.Verdict.GetCause() == pb.Cause_CAUSE_HOST_LOST:
		return wire.NotFound("job %d left no record of where its output is, since %s", request.Job, last.Verdict.Detail)
	}
	return wire.NotFound("job %d left no record of where its output is", request.Job)
}

// lastRecord finds a task's last accounting record, and prefers that of a run. It returns nil if there is none.
func (s runService) lastRecord(viewer auth.Viewer, request *pb.LogsRequest) (last *pb.AccountingRecord, err error) {
	subject := admission.Subject{Job: id.Job(request.Job), Task: id.Task(request.GetTask()), Single: request.Task != nil}
	if subject.Job == 0 {
		return nil, nil // a query for job 0 would match every job
	}
	for record, err := range visibleRecords(s.ledger, viewer, subject.Query()) {
		if err != nil || record.Array != subject.Single {
			return record, err
		}
		if record.Launch == "" && (record.Run != 0 || last == nil) {
			last = record
		}
	}
	return last, nil
}

func (s runService) readOutput(ctx context.Context, source query.Log, take func(*pb.Piece) error) error {
	if source.Contact == nil {
		return s.files.ReadLocal(ctx, source.Read, take)
	}
	return s.hosts.call(source.Contact, func(conn *grpc.ClientConn) error {
		pieces, err := rpc.NewFileTransferClient(conn).Read(ctx, source.Read)
		if err != nil {
			return err
		}
		for piece, err := pieces.Recv(); !errors.Is(err, io.EOF); piece, err = pieces.Recv() {
			if err != nil {
				return err
			} else if err := take(piece); err != nil {
				return err
			}
		}
		return nil
	})
}
