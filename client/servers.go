package client

import (
	"context"
	"errors"
	"iter"

	"gridiron/proto/pb"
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

// Tokens lists the join tokens that can still be used.
func (c *Client) Tokens(ctx context.Context) ([]*pb.TokenStatus, error) {
	response, err := call(ctx, c, c.cluster.Tokens, &pb.TokensRequest{})
	return response.GetTokens(), err
}

// RevokeToken withdraws a token, and gives the hosts that have joined with it.
func (c *Client) RevokeToken(ctx context.Context, id string) (joined []string, err error) {
	response, err := call(ctx, c, c.cluster.RevokeToken, &pb.RevokeTokenRequest{Id: id})
	return response.GetJoined(), err
}

// Authority describes the key of the cluster's certificate authority.
func (c *Client) Authority(ctx context.Context) (*pb.AuthorityResponse, error) {
	return call(ctx, c, c.cluster.Authority, &pb.AuthorityRequest{})
}

// Rotate replaces the key that has the fingerprint, unless that has been done.
func (c *Client) Rotate(ctx context.Context, from []byte) error {
	_, err := call(ctx, c, c.cluster.Rotate, &pb.RotateRequest{From: from})
	return err
}

// Backup yields a copy of all that the server keeps, its secrets too. An error is the last thing yielded.
func (c *Client) Backup(ctx context.Context) iter.Seq2[*pb.CopyPart, error] {
	return func(yield func(*pb.CopyPart, error) bool) {
		begun := false
		if err := c.persist(ctx, c.timeout, func() error {
			if begun {
				return errors.New("the server went away in the middle of the backup")
			}
			return receive(ctx, c.cluster.Backup, &pb.BackupRequest{}, func(part *pb.CopyPart) bool { begun = true; return yield(part, nil) })
		}); err != nil {
			yield(nil, err)
		}
	}
}

// Audit reads the audit log, oldest first.
func (c *Client) Audit(ctx context.Context, request *pb.AuditRequest) (entries []*pb.AuditEntry, err error) {
	pages, err := collect(ctx, c, c.cluster.Audit, request)
	for _, page := range pages {
		entries = append(entries, page.Entries...)
	}
	return entries, err
}
