package execd

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"

	"gridiron/execd/host/filetransfer"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
)

// Receive writes a broadcast into a run's scratch folder, as its owner.
func (d inspector) Receive(stream rpc.Inspector_ReceiveServer) error {
	opening, err := stream.Recv()
	if err != nil {
		return err
	}
	a, err := d.admit(stream.Context(), id.Run(opening.Run))
	if err != nil {
		return err
	}
	user, err := filetransfer.LookUp(stream.Context(), a.Owner, a.Spec.Group)
	if err == nil {
		err = user.Do(func() error { return receive(stream, a.scratch) })
	}
	if err != nil {
		return wire.Refuse(pb.Problem_KIND_INVALID, "%s", filetransfer.Explain(err, ""))
	}
	return stream.SendAndClose(&pb.BroadcastResponse{Hosts: 1})
}

func receive(stream rpc.Inspector_ReceiveServer, scratch string) error {
	sink := filetransfer.Sink{
		// Several broadcasts may come at once, and each needs its own name for the file that it is at.
		Run: rand.Uint64(), Exact: true, //nolint:gosec // the folder is private
		Root: func(entry *pb.Entry) string { return filepath.Join(scratch, string(entry.Base)) },
	}
	return sink.Receive(stream.Context(), func() (*pb.Piece, error) {
		request, err := stream.Recv()
		if entry := request.GetPiece().GetEntry(); entry != nil && len(entry.Name) == 0 && !filepath.IsLocal(string(entry.Base)) {
			return nil, fmt.Errorf("%q lies outside the folder", entry.Base)
		}
		return request.GetPiece(), err
	})
}
