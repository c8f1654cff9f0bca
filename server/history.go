package server

import (
	"context"
	"time"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/history"
	"gridiron/server/ledger"
	"gridiron/server/query"
)

// historyService lists ended jobs, and sums up periods.
type historyService struct {
	users  *userCalls
	ledger *ledger.Ledger
}

// source checks the caller, and gives their name. Like each turn of its survey, it waits for the records that are on their way to the disk.
func (s historyService) source(ctx context.Context) (_ history.Source, user string, _ error) {
	viewer, err := ask(ctx, s.users, func(c *core.Core, caller auth.Caller) (auth.Viewer, error) {
		user = caller.User.Name
		return caller.Viewer(c.State), nil
	})
	if err != nil {
		return history.Source{}, "", err
	}
	return history.Source{Ledger: s.ledger, Viewer: viewer, Live: query.Survey(func(turn func(*core.Core)) error {
		_, err := ask(ctx, s.users, func(c *core.Core, _ auth.Caller) (struct{}, error) {
			turn(c)
			return struct{}{}, nil
		})
		return err
	})}, user, nil
}

func (s historyService) History(request *pb.HistoryRequest, stream rpc.Cluster_HistoryServer) error {
	source, user, err := s.source(stream.Context())
	if err != nil {
		return err
	} else if request.Own {
		request.Owners = []string{user}
	}
	return paginate(source.Jobs(stream.Context(), request), func(page []*pb.EndedJob) error { return stream.Send(&pb.HistoryResponse{Jobs: page}) })
}

func (s historyService) Report(request *pb.ReportRequest, stream rpc.Cluster_ReportServer) error {
	source, _, err := s.source(stream.Context())
	if err != nil {
		return err
	}
	report, err := source.Report(stream.Context(), request, time.Now())
	if err != nil {
		return err
	}
	rows := report.Rows
	report.Rows = nil
	if err := stream.Send(report); err != nil {
		return err
	}
	return paginate(each(rows, asIs), func(page []*pb.ReportRow) error { return stream.Send(&pb.ReportResponse{Rows: page}) })
}
