package session

import (
	"context"
	"iter"
	"time"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/streams"
)

// Cluster is a client.Client. The packages of qsub do not import that, so that its own program need not start gRPC.
type Cluster interface {
	SetPatience(time.Duration)
	Submit(context.Context, *pb.SubmitRequest) (*pb.SubmitResponse, error)
	Alter(context.Context, *pb.AlterRequest) (*pb.AlterResponse, error)
	Control(context.Context, *pb.ControlRequest) (*pb.ControlResponse, error)
	Reserve(context.Context, *pb.ReserveRequest) (*pb.ReserveResponse, error)
	Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error)
	Watch(context.Context, id.Job) iter.Seq2[*pb.WatchResponse, error]
	Attach(context.Context, *pb.Target, streams.Streams) (int, error)
}

// Dial gives the Cluster. In qsub's own program it starts the command afresh
// in the one that has all the rest, so it must come before anything is said or done.
type Dial func() (Cluster, error)
