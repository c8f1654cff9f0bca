package execd

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/execd/host/relay"
	"gridiron/execd/staging"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
)

func (d *daemon) carrier(r *run, moving func()) staging.Transport {
	call := func(ctx context.Context, run id.Run, host string, use func(rpc.FileTransferClient) error) error {
		up, err := d.linkedForFiles()
		if err != nil {
			return err
		}
		route := &pb.RouteResponse{}
		d.mu.Lock()
		leader := up.leader
		d.mu.Unlock()
		if host != leader {
			if route, err = up.nodes.Route(ctx, &pb.RouteRequest{Run: uint64(run), Host: host}); err != nil {
				return err
			}
		}
		// Most files go to the head, to which there is a connection already.
		if route.Contact == nil {
			return use(rpc.NewFileTransferClient(up.conn))
		}
		conn, err := relay.DialHost(d.identity, route.Contact)
		if err != nil {
			return err
		}
		defer conn.Close()
		return use(rpc.NewFileTransferClient(conn))
	}
	return staging.Transport{Call: call, Progress: moving, Others: func() []*staging.Files { return d.parcelsBesides(r) }}
}

// linkedForFiles takes a host that is shut out for one that is away, since a refusal would be taken for one about the run.
func (d *daemon) linkedForFiles() (*uplink, error) {
	up, err := d.linked()
	if err != nil {
		return nil, status.Error(codes.Unavailable, status.Convert(err).Message())
	}
	return up, nil
}

// nextLink gives a channel that is closed when the server next accepts this host.
func (d *daemon) nextLink() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.relinked
}

func (d *daemon) parcelsBesides(own *run) (parcels []*staging.Files) {
	var others []id.Run
	d.mu.Lock()
	for _, r := range d.runs.Runs {
		if r != own && r.shepherd != nil && len(r.Grant.Spec.Files.GetStageIn()) > 0 {
			others = append(others, r.ID)
		}
	}
	d.mu.Unlock()
	for _, number := range others {
		if p, _ := staging.Open(string(d.node.Spool), number); p != nil {
			parcels = append(parcels, p)
		}
	}
	return parcels
}

// permit asks the server as whom this host may read and write for another.
func (d *daemon) permit(ctx context.Context, request *pb.PermitRequest) (*pb.User, error) {
	up, err := d.linkedForFiles()
	if err != nil {
		return nil, err
	}
	owner, err := up.nodes.Permit(ctx, request)
	return owner, relay.Retriable(err)
}
