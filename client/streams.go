package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
)

// follow hands each page of a stream to take until that returns false. After a
// break it calls open again, which must ask for what is still missing.
func follow[Page any](ctx context.Context, c *Client, patience time.Duration,
	open func(context.Context) (grpc.ServerStreamingClient[Page], error), take func(*Page) bool,
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return c.persist(ctx, patience, func() error {
		stream, err := open(ctx)
		for err == nil {
			var page *Page
			if page, err = stream.Recv(); errors.Is(err, io.EOF) || err == nil && !take(page) {
				return nil
			}
		}
		return err
	})
}

// Status describes jobs, queues and hosts.
func (c *Client) Status(ctx context.Context, request *pb.StatusRequest) (*pb.StatusResponse, error) {
	var whole *pb.StatusResponse
	err := follow(ctx, c, c.patience, func(ctx context.Context) (rpc.Cluster_StatusClient, error) {
		whole = nil
		return c.cluster.Status(ctx, request)
	}, func(page *pb.StatusResponse) bool {
		if whole == nil {
			whole = page
			return true
		}
		whole.Jobs = append(whole.Jobs, page.Jobs...)
		whole.Queues = append(whole.Queues, page.Queues...)
		whole.Hosts = append(whole.Hosts, page.Hosts...)
		return true
	})
	return whole, err
}

// Accounting yields the endings that match, oldest first. An error is the last thing yielded.
func (c *Client) Accounting(ctx context.Context, request *pb.AccountingRequest) iter.Seq2[*pb.AccountingRecord, error] {
	return func(yield func(*pb.AccountingRecord, error) bool) {
		rest := proto.CloneOf(request)
		err := follow(ctx, c, c.patience, func(ctx context.Context) (rpc.Cluster_AccountingClient, error) {
			return c.cluster.Accounting(ctx, rest)
		}, func(page *pb.AccountingResponse) bool {
			for _, ending := range page.Records {
				rest.After = ending.Sequence
				if !yield(ending, nil) {
					return false
				}
			}
			return true
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// Watch yields news of a job until it has left, and each ending exactly once.
// It waits for the server however long that is away. An error is the last thing yielded.
func (c *Client) Watch(ctx context.Context, job id.Job) iter.Seq2[*pb.WatchResponse, error] {
	return func(yield func(*pb.WatchResponse, error) bool) {
		rest := &pb.WatchRequest{Job: uint64(job)}
		err := follow(ctx, c, forever, func(ctx context.Context) (rpc.Cluster_WatchClient, error) {
			return c.cluster.Watch(ctx, rest)
		}, func(news *pb.WatchResponse) bool {
			if n := len(news.Records); n > 0 {
				rest.After = news.Records[n-1].Sequence
			}
			return yield(news, nil)
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// Import takes over another system's site, all or nothing.
func (c *Client) Import(ctx context.Context, request *pb.ImportRequest) (response *pb.ImportResponse, err error) {
	const endingsPerMessage = 4096
	err = c.persist(ctx, c.patience, func() error {
		stream, err := c.cluster.Import(ctx)
		if err != nil {
			return err
		}
		// CloseAndRecv tells why, if sending fails.
		_ = stream.Send(&pb.ImportRequest{Changes: request.Changes, LastJob: request.LastJob, DryRun: request.DryRun})
		for endings := range slices.Chunk(request.Records, endingsPerMessage) {
			_ = stream.Send(&pb.ImportRequest{Records: endings})
		}
		response, err = stream.CloseAndRecv()
		return err
	})
	return response, err
}

// Logs copies one stream of a task. With request.Follow it waits for the server however long that is away.
func (c *Client) Logs(ctx context.Context, request *pb.LogsRequest, to io.Writer) error {
	rest, patience := proto.CloneOf(request), c.patience
	if request.Follow {
		patience = forever
	}
	var writeErr error
	err := follow(ctx, c, patience, func(ctx context.Context) (rpc.Cluster_LogsClient, error) {
		return c.cluster.Logs(ctx, rest)
	}, func(page *pb.LogsResponse) bool {
		rest.Bookmark = page.Bookmark
		_, writeErr = to.Write(page.Data)
		return writeErr == nil
	})
	return errors.Join(err, writeErr)
}
