package client

import (
	"context"
	"errors"
	"iter"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
)

// Servers describes the cluster's servers, as the leader sees them.
func (c *Client) Servers(ctx context.Context) ([]*pb.ServerStatus, error) {
	response, err := call(ctx, c, c.cluster.Servers, &pb.ServersRequest{})
	return response.GetServers(), err
}

// Dismiss takes a server out of the cluster.
func (c *Client) Dismiss(ctx context.Context, host string) error {
	_, err := call(ctx, c, c.cluster.Dismiss, &pb.DismissRequest{Host: host})
	return err
}

// Backup yields a copy of all that the server keeps, its secrets too. An error is the last thing yielded.
func (c *Client) Backup(ctx context.Context) iter.Seq2[*pb.CopyPart, error] {
	return func(yield func(*pb.CopyPart, error) bool) {
		begun := false
		if err := follow(ctx, c, c.patience, func(ctx context.Context) (rpc.Cluster_BackupClient, error) {
			if begun {
				return nil, errors.New("the server went away in the middle of the backup")
			}
			return c.cluster.Backup(ctx, &pb.BackupRequest{})
		}, func(part *pb.CopyPart) bool {
			begun = true
			return yield(part, nil)
		}); err != nil {
			yield(nil, err)
		}
	}
}

// Audit reads the audit log, oldest first.
func (c *Client) Audit(ctx context.Context, request *pb.AuditRequest) (deeds []*pb.Deed, err error) {
	err = follow(ctx, c, c.patience, func(ctx context.Context) (rpc.Cluster_AuditClient, error) {
		deeds = nil
		return c.cluster.Audit(ctx, request)
	}, func(page *pb.AuditResponse) bool {
		deeds = append(deeds, page.Deeds...)
		return true
	})
	return deeds, err
}
