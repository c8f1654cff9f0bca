package client

import (
	"cmp"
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
)

// streamMethod is a call that the server answers with a stream of pages.
type streamMethod[Request, Page any] = func(context.Context, *Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Page], error)

// receive makes one call, and hands each page to take until that returns false.
func receive[Request, Page any](ctx context.Context, method streamMethod[Request, Page], request *Request, take func(*Page) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := method(ctx, request)
	for err == nil {
		var page *Page
		page, err = stream.Recv()
		if errors.Is(err, io.EOF) || err == nil && !take(page) {
			return nil
		}
	}
	return err
}

// follow sends the request again after a break, so take must make it ask for what is still missing.
func follow[Request, Page any](ctx context.Context, c *Client, timeout time.Duration,
	method streamMethod[Request, Page], request *Request, take func(*Page) bool,
) error {
	return c.persist(ctx, timeout, func() error { return receive(ctx, method, request, take) })
}

// collect gives all pages of an answer. After a break it starts again from the first.
func collect[Request, Page any](ctx context.Context, c *Client, method streamMethod[Request, Page], request *Request) (pages []*Page, err error) {
	err = c.persist(ctx, c.timeout, func() error {
		pages = nil
		return receive(ctx, method, request, func(page *Page) bool { pages = append(pages, page); return true })
	})
	return pages, err
}

// Status describes jobs, queues and hosts.
func (c *Client) Status(ctx context.Context, request *pb.StatusRequest) (*pb.StatusResponse, error) {
	pages, err := collect(ctx, c, c.cluster.Status, request)
	if len(pages) == 0 {
		return nil, err
	}
	whole := pages[0]
	for _, page := range pages[1:] {
		whole.Jobs = append(whole.Jobs, page.Jobs...)
		whole.Queues = append(whole.Queues, page.Queues...)
		whole.Hosts = append(whole.Hosts, page.Hosts...)
	}
	return whole, err
}

// Inspect looks into a running job on each of its hosts, and gives them by task, a run's first host first.
// A host that does not answer is there too, with a problem.
func (c *Client) Inspect(ctx context.Context, request *pb.InspectRequest) ([]*pb.Inspection, error) {
	all, err := collect(ctx, c, c.cluster.Inspect, request)
	slices.SortFunc(all, func(a, b *pb.Inspection) int {
		return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.Position, b.Position))
	})
	return all, err
}

// Accounting yields the records that match, oldest first. An error is the last thing yielded.
func (c *Client) Accounting(ctx context.Context, request *pb.AccountingRequest) iter.Seq2[*pb.AccountingRecord, error] {
	return func(yield func(*pb.AccountingRecord, error) bool) {
		rest := proto.CloneOf(request)
		err := follow(ctx, c, c.timeout, c.cluster.Accounting, rest, func(page *pb.AccountingResponse) bool {
			for _, record := range page.Records {
				rest.After = record.Sequence
				if !yield(record, nil) {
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

// Watch yields news of a job until the job has left, and each accounting record exactly once.
// It waits for the server however long that is away. An error is the last thing yielded.
func (c *Client) Watch(ctx context.Context, job id.Job) iter.Seq2[*pb.WatchResponse, error] {
	return func(yield func(*pb.WatchResponse, error) bool) {
		rest := &pb.WatchRequest{Job: uint64(job)}
		err := follow(ctx, c, forever, c.cluster.Watch, rest, func(news *pb.WatchResponse) bool {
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
	const recordsPerMessage = 4096
	err = c.persist(ctx, c.timeout, func() error {
		stream, err := c.cluster.Import(ctx)
		if err != nil {
			return err
		}
		// CloseAndRecv tells why, if sending fails.
		first := &pb.ImportRequest{Changes: request.Changes, LastJob: request.LastJob, DryRun: request.DryRun, ChargeUsage: request.ChargeUsage}
		if work := request.Work; work != nil {
			first.Work = &pb.ImportedWork{Reservations: work.Reservations, Queues: work.Queues, Usage: work.Usage}
		}
		_ = stream.Send(first)
		for job := range slices.Chunk(request.Work.GetJobs(), 1) { // one script may fill a message
			_ = stream.Send(&pb.ImportRequest{Work: &pb.ImportedWork{Jobs: job}})
		}
		for records := range slices.Chunk(request.Records, recordsPerMessage) {
			_ = stream.Send(&pb.ImportRequest{Records: records})
		}
		response, err = stream.CloseAndRecv()
		return err
	})
	return response, err
}

// Logs copies one stream of a task. With request.Follow it waits for the server however long that is away.
func (c *Client) Logs(ctx context.Context, request *pb.LogsRequest, to io.Writer) error {
	rest, timeout := proto.CloneOf(request), c.timeout
	if request.Follow {
		timeout = forever
	}
	var writeErr error
	err := follow(ctx, c, timeout, c.cluster.Logs, rest, func(page *pb.LogsResponse) bool {
		rest.Bookmark = page.Bookmark
		_, writeErr = to.Write(page.Data)
		return writeErr == nil
	})
	return errors.Join(err, writeErr)
}

// Broadcast copies what read sends into a running job's scratch folder on each of its hosts. After a break, read is called again.
func (c *Client) Broadcast(ctx context.Context, to *pb.BroadcastRequest, read func(send func(*pb.Piece) error) error) (response *pb.BroadcastResponse, err error) {
	var readErr error
	err = c.persist(ctx, c.timeout, func() error {
		// The hosts drop the file that they are writing if the call is cancelled.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := c.cluster.Broadcast(ctx)
		if err != nil {
			return err
		}
		// CloseAndRecv tells why, if sending fails.
		sendErr := stream.Send(to)
		if sendErr == nil {
			err = read(func(piece *pb.Piece) error {
				sendErr = stream.Send(&pb.BroadcastRequest{Piece: piece})
				return sendErr
			})
		}
		if err != nil && sendErr == nil {
			readErr = err
			return nil
		}
		response, err = stream.CloseAndRecv()
		return err
	})
	return response, cmp.Or(readErr, err)
}
