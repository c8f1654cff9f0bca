package client

import (
	"context"
	"errors"
	"iter"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"gridiron/client/reach"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
)

// UnreachableError says that the cluster did not answer.
type UnreachableError = reach.UnreachableError

const forever = time.Duration(1<<63 - 1)

// Client is safe for concurrent use.
type Client struct {
	conn      *grpc.ClientConn
	cluster   rpc.ClusterClient
	timeout   time.Duration
	dialError atomic.Pointer[error]
}

// Dial finds this host's daemon. It connects at the first call.
func Dial() (*Client, error) { return dial(hostfs.FindSocket) }

// DialSocket uses the daemon at a given socket.
func DialSocket(path string) (*Client, error) {
	return dial(func() (string, error) { return path, nil })
}

func dial(find func() (string, error)) (*Client, error) {
	timeout, err := reach.Timeout()
	if err != nil {
		return nil, err
	}
	c := &Client{timeout: timeout}
	connect := func(ctx context.Context, _ string) (conn net.Conn, err error) {
		path, err := find()
		if err == nil {
			conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
		}
		c.dialError.Store(&err)
		return conn, err
	}
	// No TLS is needed: the socket's path vouches for the daemon, and the kernel tells the daemon who calls.
	if c.conn, err = rpc.Dial("localhost", insecure.NewCredentials(), grpc.WithContextDialer(connect)); err != nil {
		return nil, err
	}
	c.cluster = rpc.NewClusterClient(c.conn)
	return c, nil
}

// SetPatience changes how long calls wait for a cluster that does not answer, up to five minutes. Call it before any other method.
func (c *Client) SetPatience(timeout time.Duration) { c.timeout = min(timeout, reach.MaxTimeout) }

// Close ends every call.
func (c *Client) Close() error { return c.conn.Close() }

// persist repeats attempt while the cluster is out of reach.
func (c *Client) persist(ctx context.Context, timeout time.Duration, attempt func() error) error {
	return reach.Persist(ctx, timeout, func() error {
		err := attempt()
		if dialError := c.dialError.Load(); status.Code(err) == codes.Unavailable && dialError != nil && *dialError != nil {
			return reach.Away(*dialError)
		}
		return err
	})
}

func call[Request, Response any](ctx context.Context, c *Client,
	method func(context.Context, *Request, ...grpc.CallOption) (*Response, error), request *Request,
) (response *Response, err error) {
	err = c.persist(ctx, c.timeout, func() error {
		response, err = method(ctx, request)
		return err
	})
	return response, err
}

// Submit queues a job. It fills in the request's id, so that a repeat never doubles the job.
func (c *Client) Submit(ctx context.Context, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	if err := reach.Identify(&request.RequestId); err != nil {
		return nil, err
	}
	return call(ctx, c, c.cluster.Submit, request)
}

// Control deletes, holds, releases, suspends, resumes or reschedules jobs.
func (c *Client) Control(ctx context.Context, request *pb.ControlRequest) (*pb.ControlResponse, error) {
	return call(ctx, c, c.cluster.Control, request)
}

// Alter replaces what a job asks for.
func (c *Client) Alter(ctx context.Context, request *pb.AlterRequest) (*pb.AlterResponse, error) {
	return call(ctx, c, c.cluster.Alter, request)
}

// Retry runs a job's failed tasks again.
func (c *Client) Retry(ctx context.Context, request *pb.RetryRequest) (*pb.RetryResponse, error) {
	return call(ctx, c, c.cluster.Retry, request)
}

// GetConfig reads the configuration.
func (c *Client) GetConfig(ctx context.Context, request *pb.GetConfigRequest) (*pb.GetConfigResponse, error) {
	return call(ctx, c, c.cluster.GetConfig, request)
}

// Configure makes all of the changes or none.
func (c *Client) Configure(ctx context.Context, request *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	return call(ctx, c, c.cluster.Configure, request)
}

// Drain closes hosts, at once or for a window, or opens them again. It gives the hosts that the request has matched.
func (c *Client) Drain(ctx context.Context, request *pb.DrainRequest) ([]string, error) {
	response, err := call(ctx, c, c.cluster.Drain, request)
	return response.GetHosts(), err
}

// ControlQueues changes the state of queue instances.
func (c *Client) ControlQueues(ctx context.Context, request *pb.ControlQueuesRequest) (*pb.ControlQueuesResponse, error) {
	return call(ctx, c, c.cluster.ControlQueues, request)
}

// Reserve sets slots aside. It fills in the request's id, as Submit does.
func (c *Client) Reserve(ctx context.Context, request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	if err := reach.Identify(&request.RequestId); err != nil {
		return nil, err
	}
	return call(ctx, c, c.cluster.Reserve, request)
}

// CancelReservations ends reservations, and the jobs in them.
func (c *Client) CancelReservations(ctx context.Context, request *pb.CancelReservationsRequest) (*pb.CancelReservationsResponse, error) {
	return call(ctx, c, c.cluster.CancelReservations, request)
}

// IssueToken makes a token with which hosts join.
func (c *Client) IssueToken(ctx context.Context, request *pb.IssueTokenRequest) (*pb.IssueTokenResponse, error) {
	return call(ctx, c, c.cluster.IssueToken, request)
}

// Revoke shuts a host out until it joins again.
func (c *Client) Revoke(ctx context.Context, request *pb.RevokeRequest) (*pb.RevokeResponse, error) {
	return call(ctx, c, c.cluster.Revoke, request)
}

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
