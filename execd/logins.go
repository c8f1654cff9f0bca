package execd

import (
	"context"
	"errors"
	"net"
	"path/filepath"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"gridiron/execd/host/hostfs"
	"gridiron/execd/runtable"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// logins tells the PAM check of an ssh login who has a job here.
type logins struct {
	rpc.UnimplementedLoginsServer
	runs *runRegistry
}

func (l logins) Occupies(ctx context.Context, request *rpc.OccupiesRequest) (*rpc.OccupiesResponse, error) {
	who, err := trust.IdentifyUser(ctx)
	if err != nil {
		return nil, err
	}
	if who.User.Uid != 0 && who.User.Uid != request.Uid {
		return nil, wire.Refuse(pb.Problem_KIND_DENIED, "only root may ask about another user")
	}
	response := &rpc.OccupiesResponse{}
	l.runs.each(func(r *run) {
		live := r.Grant != nil && r.Phase < runtable.Ended && r.Want != pb.Order_WANT_STOP
		response.Occupies = response.Occupies || live && r.Grant.Owner.Uid == request.Uid
	})
	return response, nil
}

// Occupies asks the exec daemon in a runtime folder whether a user has a job on its host.
// It waits for a daemon that is restarting, until ctx ends.
func Occupies(ctx context.Context, runtimeDir string, uid uint32) (bool, error) {
	conn, err := rpc.Dial("localhost", insecure.NewCredentials(), grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(runtimeDir, hostfs.ExecdSocket))
	}))
	if err != nil {
		return false, err
	}
	defer conn.Close()
	response, err := rpc.NewLoginsClient(conn).Occupies(ctx, &rpc.OccupiesRequest{Uid: uid}, grpc.WaitForReady(true))
	switch {
	case err == nil:
		return response.Occupies, nil
	case ctx.Err() != nil:
		return false, errors.New("its exec daemon does not answer")
	}
	return false, errors.New(status.Convert(err).Message())
}
