package server

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
	"gridiron/server/core"
)

// These are the commands about the servers themselves, and not about jobs or hosts.

func (s clusterService) Servers(ctx context.Context, _ *pb.ServersRequest) (*pb.ServersResponse, error) {
	return ask(ctx, s.api, func(*core.Core, core.Caller) (*pb.ServersResponse, error) {
		if q := s.quorum.Load(); q != nil {
			return &pb.ServersResponse{Servers: q.Status()}, nil
		}
		own := &pb.ServerStatus{Host: s.Host, Address: s.Advertise, Role: pb.ServerStatus_ROLE_LEADER, Release: wire.Version, Up: true}
		if trouble := s.engine.StoreError(); trouble != nil {
			own.Trouble = trouble.Error()
		}
		return &pb.ServersResponse{Servers: []*pb.ServerStatus{own}}, nil
	})
}

func (s clusterService) Dismiss(ctx context.Context, request *pb.DismissRequest) (*pb.DismissResponse, error) {
	q := s.quorum.Load()
	if _, err := ask(ctx, s.api, managersOnly); err != nil {
		return nil, err
	} else if q == nil {
		return nil, wire.Refuse(pb.Problem_KIND_INVALID, "%s is the cluster's only server", s.Host)
	}
	if err := q.MayDismiss(request.Host); err != nil {
		return nil, err
	}
	if request.Host != s.Host {
		if _, err := change(ctx, s.api, request, managersOnly); err != nil {
			return nil, err
		}
	}
	return &pb.DismissResponse{}, q.Dismiss(ctx, request.Host)
}

func (s clusterService) Backup(request *pb.BackupRequest, stream rpc.Cluster_BackupServer) error {
	name, err := change(stream.Context(), s.api, request, managersOnly)
	if err != nil {
		return err
	}
	authority, err := s.keyring.Present().File()
	if err != nil {
		return err
	}
	if err := stream.Send(&pb.CopyPart{Header: &pb.CopyHeader{Name: name, Taken: timestamppb.Now(), Authority: authority}}); err != nil {
		return err
	}
	return s.vault.Copy(0, stream.Send)
}

func (s clusterService) Audit(request *pb.AuditRequest, stream rpc.Cluster_AuditServer) error {
	if _, err := ask(stream.Context(), s.api, managersOnly); err != nil {
		return err
	}
	return paginate(s.vault.Store.AuditLog(request.Since.AsTime()), func(page []*pb.AuditEntry) error { return stream.Send(&pb.AuditResponse{Entries: page}) })
}
