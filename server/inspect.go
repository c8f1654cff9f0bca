package server

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/query"
)

// hostsAtOnce bounds the connections and the answers that one inspection holds.
const hostsAtOnce = 128

func (s runService) Inspect(request *pb.InspectRequest, stream rpc.Cluster_InspectServer) error {
	var array bool
	parts, err := ask(stream.Context(), s.users, func(c *core.Core, caller auth.Caller) ([]query.RunPart, error) {
		parts, err := query.Parts(c.State, caller, id.Job(request.Job), request.Task)
		array = err == nil && c.State.Job(id.Job(request.Job)).Array()
		return parts, err
	})
	if err != nil {
		return err
	}
	hosts, ctx := errgroup.WithContext(stream.Context())
	hosts.SetLimit(hostsAtOnce)
	var sending sync.Mutex
	counts := map[id.Run]uint32{}
	for _, part := range parts {
		position := counts[part.Run]
		counts[part.Run]++
		hosts.Go(func() error {
			found := s.examine(ctx, part, request)
			found.Task, found.Host, found.Position, found.Array = uint32(part.Task), part.Host, position, array
			sending.Lock()
			defer sending.Unlock()
			return stream.Send(found)
		})
	}
	return hosts.Wait()
}

// examine asks one host. If that fails, the answer says why.
func (s runService) examine(ctx context.Context, part query.RunPart, request *pb.InspectRequest) (found *pb.Inspection) {
	timeout := wire.LinkTimeout
	if request.Stacks {
		timeout += wire.StacksTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := s.hosts.call(part.Contact, func(conn *grpc.ClientConn) (err error) {
		found, err = rpc.NewInspectorClient(conn).Examine(ctx, &pb.ExamineRequest{
			Run: uint64(part.Run), Stacks: request.Stacks, Threads: request.Threads, Launchers: request.Launchers,
		})
		return err
	})
	switch deadline, _ := ctx.Deadline(); {
	case err == nil:
		return found
	case time.Now().After(deadline):
		return &pb.Inspection{Problem: fmt.Sprint("no answer within ", timeout)}
	}
	return &pb.Inspection{Problem: status.Convert(err).Message()}
}
