package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"gridiron/proto/express"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
)

// PatienceVariable holds how long calls wait for a cluster that does not answer, such as "5s".
const PatienceVariable = "GRIDIRON_PATIENCE"

const (
	defaultPatience = time.Minute
	// MaxPatience is below the ten minutes for which the server remembers a submit. A later repeat would double the job.
	MaxPatience = 5 * time.Minute
	forever     = time.Duration(1<<63 - 1)
)

// UnreachableError says that the cluster did not answer.
type UnreachableError struct {
	Waited time.Duration
	Cause  string
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("cannot reach the Gridiron server (tried for %s): %s", e.Waited.Round(time.Second), e.Cause)
}

// Client is safe for concurrent use.
type Client struct {
	find func() (socket string, err error)
	conn *lazyConn
	// submitted is set by the first submit, which alone does without gRPC.
	submitted atomic.Bool
	cluster   rpc.ClusterClient
	patience  time.Duration
	dialError atomic.Pointer[error]
}

// Dial finds this host's daemon. It connects at the first call.
func Dial() (*Client, error) { return dial(wire.FindSocket) }

// DialSocket uses the daemon at a given socket.
func DialSocket(path string) (*Client, error) {
	return dial(func() (string, error) { return path, nil })
}

func dial(find func() (string, error)) (*Client, error) {
	c := &Client{find: find, patience: defaultPatience}
	var err error
	if text := os.Getenv(PatienceVariable); text != "" {
		if c.patience, err = time.ParseDuration(text); err != nil || c.patience > MaxPatience {
			return nil, fmt.Errorf("%s=%s: write a time of at most %s, such as 5s", PatienceVariable, text, MaxPatience)
		}
	}
	connect := func(ctx context.Context, _ string) (conn net.Conn, err error) {
		path, err := find()
		if err == nil {
			conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
		}
		c.dialError.Store(&err)
		return conn, err
	}
	// The socket's place vouches for the daemon, and the kernel for us.
	c.conn = &lazyConn{dial: func() (*grpc.ClientConn, error) {
		return wire.Dial("localhost", insecure.NewCredentials(), grpc.WithContextDialer(connect))
	}}
	c.cluster = rpc.NewClusterClient(c.conn)
	return c, nil
}

// SetPatience changes how long calls wait for a cluster that does not answer, up to five minutes. It comes before any call.
func (c *Client) SetPatience(patience time.Duration) { c.patience = min(patience, MaxPatience) }

var errClosed = errors.New("the client is closed")

// Close ends every call.
func (c *Client) Close() error {
	c.submitted.Store(true)
	return c.conn.close()
}

// persist repeats attempt while the cluster is out of reach.
func (c *Client) persist(ctx context.Context, patience time.Duration, attempt func() error) error {
	start := time.Now()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := attempt()
		switch refusal := wire.RefusalOf(err); {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case refusal != nil:
			return refusal
		case status.Code(err) == codes.Unimplemented:
			return fmt.Errorf("the server, or this host's daemon, is of an older release than this program (%s) and cannot do that; upgrade and restart it", wire.Version)
		case status.Code(err) != codes.Unavailable:
			return errors.New(status.Convert(err).Message())
		}
		cause := status.Convert(err).Message()
		if dialError := c.dialError.Load(); dialError != nil && *dialError != nil {
			if errors.Is(*dialError, wire.ErrNoDaemon) {
				return wire.ErrNoDaemon
			}
			cause = (*dialError).Error()
		}
		if waited := time.Since(start); waited >= patience {
			return &UnreachableError{waited, cause}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func call[Request, Response any](ctx context.Context, c *Client,
	method func(context.Context, *Request, ...grpc.CallOption) (*Response, error), request *Request,
) (response *Response, err error) {
	err = c.persist(ctx, c.patience, func() error {
		response, err = method(ctx, request)
		return err
	})
	return response, err
}

func newRequestID() []byte {
	requestID := make([]byte, 16)
	rand.Read(requestID)
	return requestID
}

// Submit queues a job. It fills in the request's id, so that a repeat never doubles the job.
func (c *Client) Submit(ctx context.Context, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	if request.RequestId == nil {
		request.RequestId = newRequestID()
	}
	return call(ctx, c, c.submit, request)
}

func (c *Client) submit(ctx context.Context, request *pb.SubmitRequest, _ ...grpc.CallOption) (*pb.SubmitResponse, error) {
	if c.submitted.Swap(true) {
		return c.cluster.Submit(ctx, request)
	}
	if socket, err := c.find(); err == nil {
		if response, err := express.Submit(ctx, socket, request); status.Code(err) != codes.Unavailable {
			return response, err
		}
	}
	return c.cluster.Submit(ctx, request)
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

// ControlQueues changes the state of queue instances.
func (c *Client) ControlQueues(ctx context.Context, request *pb.ControlQueuesRequest) (*pb.ControlQueuesResponse, error) {
	return call(ctx, c, c.cluster.ControlQueues, request)
}

// Reserve sets slots aside. It fills in the request's id, as Submit does.
func (c *Client) Reserve(ctx context.Context, request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	if request.RequestId == nil {
		request.RequestId = newRequestID()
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
