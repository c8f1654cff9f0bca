package why

import (
	"context"
	"iter"

	"gridiron/proto/pb"
)

// Cluster is where the facts come from: a client.Client for the commands, and the server itself for its status page.
type Cluster interface {
	Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error)
	Accounting(context.Context, *pb.AccountingRequest) iter.Seq2[*pb.AccountingRecord, error]
	Inspect(context.Context, *pb.InspectRequest) ([]*pb.Inspection, error)
}
