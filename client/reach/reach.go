// Package reach repeats calls while the cluster is away, and submits a job without linking gRPC.
package reach

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/passwd"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// TimeoutVariable holds how long calls wait for a cluster that does not answer, such as "5s".
const TimeoutVariable = "GRIDIRON_PATIENCE"

const (
	defaultTimeout = time.Minute
	// MaxTimeout is below the ten minutes for which the server remembers a submit. A later repeat would double the job.
	MaxTimeout = 5 * time.Minute
)

func Timeout() (time.Duration, error) {
	text := os.Getenv(TimeoutVariable)
	if text == "" {
		return defaultTimeout, nil
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout > MaxTimeout {
		return 0, fmt.Errorf("%s=%s: write a time of at most %s, such as 5s", TimeoutVariable, text, MaxTimeout)
	}
	return timeout, nil
}

type UnreachableError struct {
	Waited time.Duration
	Cause  string
	// NameService is set if a daemon did answer, but could not look the user up.
	NameService bool
}

func (e *UnreachableError) Error() string {
	if e.NameService {
		return fmt.Sprintf("cannot look up your account (tried for %s): %s", e.Waited.Round(time.Second), e.Cause)
	}
	return fmt.Sprintf("cannot reach the Gridiron server (tried for %s): %s", e.Waited.Round(time.Second), e.Cause)
}

// IsOutage reports whether a call failed because no cluster answered, and not because the cluster said no.
func IsOutage(err error) bool {
	_, unreachable := errors.AsType[*UnreachableError](err)
	return unreachable || errors.Is(err, hostfs.ErrNoDaemon)
}

// Away turns a failure to connect into an error for Persist, which tries again unless this host has no daemon at all.
func Away(cause error) error {
	if errors.Is(cause, hostfs.ErrNoDaemon) {
		return hostfs.ErrNoDaemon
	}
	return status.Error(codes.Unavailable, cause.Error())
}

// Persist repeats attempt while the cluster is out of reach.
func Persist(ctx context.Context, timeout time.Duration, attempt func() error) error {
	start := time.Now()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := attempt()
		if err == nil || errors.Is(err, hostfs.ErrNoDaemon) {
			return err
		}
		deadline, bounded := ctx.Deadline()
		switch refusal := wire.RefusalOf(err); {
		case ctx.Err() != nil:
			return ctx.Err()
		case refusal != nil:
			return refusal
		case bounded && (status.Code(err) == codes.DeadlineExceeded || !time.Now().Before(deadline)):
			return context.DeadlineExceeded // the server's timer may fire before the context's
		case status.Code(err) == codes.Unimplemented:
			return fmt.Errorf("the server, or this host's daemon, is of an older release than this program (%s) and cannot do that; upgrade and restart it", wire.Version)
		case status.Code(err) != codes.Unavailable:
			return errors.New(status.Convert(err).Message())
		}
		if waited := time.Since(start); waited >= timeout {
			return &UnreachableError{waited, status.Convert(err).Message(), passwd.Unavailable(err)}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// Identify gives a request its id, unless it has one, so that the server can tell a repeat from a new request.
func Identify(requestID *[]byte) error {
	if *requestID != nil {
		return nil
	}
	*requestID = make([]byte, 16)
	_, err := unix.Getrandom(*requestID, 0) // crypto/rand would bring a dozen packages to initialise
	return err
}

// gracePeriod is how long a submit goes on after its context has ended.
// To drop an answer that is on its way would leave a job whose number nobody knows.
const gracePeriod = time.Second

// Submit queues a job through this host's daemon. If ctx ends before the server has answered, the server takes the job back.
func Submit(ctx context.Context, request *pb.SubmitRequest, timeout time.Duration) (response *pb.SubmitResponse, err error) {
	if err := Identify(&request.RequestId); err != nil {
		return nil, err
	}
	lingering, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(gracePeriod, cancel) })()
	err = Persist(lingering, min(timeout, MaxTimeout), func() error {
		socket, err := hostfs.FindSocket()
		if err != nil {
			return Away(err)
		}
		response, err = wire.FastSubmit(lingering, socket, request)
		return err
	})
	if errors.Is(err, context.Canceled) {
		return nil, errors.New("interrupted while waiting for the server")
	}
	return response, err
}

// Self names the user who runs this program. It waits for the name service as a call waits for the cluster.
func Self() (*pb.User, error) {
	timeout, err := Timeout()
	if err != nil {
		return nil, err
	}
	var account *pb.Account
	err = Persist(context.Background(), timeout, func() (err error) {
		account, err = passwd.ByUID(context.Background(), uint32(os.Getuid()))
		return err
	})
	return account.GetUser(), err
}
