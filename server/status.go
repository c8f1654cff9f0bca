package server

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/id"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/ledger"
	"gridiron/server/query"
	"gridiron/server/storage"
	"gridiron/server/store"
)

// statusService streams listings of jobs, queues, hosts, the accounting and the audit log.
type statusService struct {
	users    *userCalls
	disk     *storage.Storage
	identity *trust.Identity
	watchers jobWatchers
}

// pageBytes is roughly the size at which a stream's message is sent.
const pageBytes = 256 << 10

// paginate sends items in messages of a modest size.
func paginate[Item proto.Message](items iter.Seq2[Item, error], send func([]Item) error) error {
	var page []Item
	size := 0
	for item, err := range items {
		if err != nil {
			return err
		}
		page, size = append(page, item), size+proto.Size(item)
		if size >= pageBytes {
			if err := send(page); err != nil {
				return err
			}
			page, size = nil, 0
		}
	}
	if page == nil {
		return nil
	}
	return send(page)
}

// each yields what prepare makes of each item.
func each[Item any](items []Item, prepare func(Item) (Item, error)) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for _, item := range items {
			if !yield(prepare(item)) {
				return
			}
		}
	}
}

func asIs[Item any](item Item) (Item, error) { return item, nil }

// Status takes one turn of the loop for each page of jobs, so that a long listing holds up nobody.
func (s statusService) Status(request *pb.StatusRequest, stream rpc.Cluster_StatusServer) error {
	for from := id.Job(0); ; {
		page, err := ask(stream.Context(), s.users, func(c *core.Core, caller auth.Caller) (query.Page, error) {
			if from == 0 {
				c.Dispatcher.Schedule() // so that nothing is seen to wait for no reason
			}
			return query.Status(c, caller, request, from)
		})
		if err != nil {
			return err
		}
		jobs := each(page.Jobs, func(job *pb.JobStatus) (*pb.JobStatus, error) {
			return s.addPrivate(stream.Context(), job, page.Private)
		})
		if from == 0 {
			err = s.sendAllButJobs(page.StatusResponse, stream)
		}
		if err == nil {
			err = paginate(jobs, func(jobs []*pb.JobStatus) error { return stream.Send(&pb.StatusResponse{Jobs: jobs}) })
		}
		if err != nil || page.Next == 0 {
			return err
		}
		from = page.Next
	}
}

func (s statusService) sendAllButJobs(first *pb.StatusResponse, stream rpc.Cluster_StatusServer) error {
	queues, hosts := first.Queues, first.Hosts
	first.Jobs, first.Queues, first.Hosts = nil, nil, nil
	first.Now, first.CertifiedUntil = timestamppb.Now(), timestamppb.New(s.identity.Certificate().Leaf.NotAfter)
	return cmp.Or(
		stream.Send(first),
		paginate(each(queues, asIs), func(page []*pb.QueueStatus) error { return stream.Send(&pb.StatusResponse{Queues: page}) }),
		paginate(each(hosts, asIs), func(page []*pb.HostStatus) error { return stream.Send(&pb.StatusResponse{Hosts: page}) }))
}

// addPrivate returns a copy of a job with its environment and script, so that only one page of scripts and environments is in memory at a time.
func (s statusService) addPrivate(ctx context.Context, job *pb.JobStatus, visible map[id.Job]query.Private) (*pb.JobStatus, error) {
	private, found := visible[id.Job(job.Id)]
	if !found {
		return job, nil
	}
	job = proto.CloneOf(job)
	encoded, err := s.disk.Store.Blob(private.Environment)
	if err == nil {
		job.Environment = new(pb.Environment)
		err = proto.Unmarshal(encoded, job.Environment)
	}
	if err == nil && private.Script != nil {
		job.Script, err = readBlob(ctx, s.disk.Store, private.Script)
	}
	if errors.Is(err, store.ErrNoBlob) {
		err = nil // the job has left since
	}
	return job, err
}

func (s statusService) Accounting(request *pb.AccountingRequest, stream rpc.Cluster_AccountingServer) error {
	// Asking the core checks the caller, and waits for the records that are on their way to the disk.
	viewer, err := ask(stream.Context(), s.users, func(c *core.Core, caller auth.Caller) (auth.Viewer, error) { return caller.Viewer(c.State), nil })
	if err != nil {
		return err
	}
	return paginate(visibleRecords(s.disk.Ledger, viewer, request), func(page []*pb.AccountingRecord) error { return stream.Send(&pb.AccountingResponse{Records: page}) })
}

// visibleRecords queries the accounting, and leaves out what the viewer may not see.
func visibleRecords(from *ledger.Ledger, viewer auth.Viewer, request *pb.AccountingRequest) iter.Seq2[*pb.AccountingRecord, error] {
	return func(yield func(*pb.AccountingRecord, error) bool) {
		for record, err := range from.Query(request) {
			if (err != nil || viewer.Sees(record.Owner)) && !yield(viewer.Redact(record), err) {
				return
			}
		}
	}
}

func (s statusService) Watch(request *pb.WatchRequest, stream rpc.Cluster_WatchServer) error {
	ctx, job := stream.Context(), id.Job(request.Job)
	wanted := &pb.AccountingRequest{Job: request.Job, After: request.After, Unstarted: true}
	told := &pb.WatchResponse{}
	for {
		var changed <-chan struct{}
		var viewer auth.Viewer
		news, err := ask(ctx, s.users, func(c *core.Core, caller auth.Caller) (*pb.WatchResponse, error) {
			viewer = caller.Viewer(c.State)
			news, err := query.News(c, viewer, job)
			if news != nil {
				changed = s.watchers.watch(job)
			}
			return news, err
		})
		if err != nil {
			return err
		}
		after := wanted.After
		if err := paginate(visibleRecords(s.disk.Ledger, viewer, wanted), func(page []*pb.AccountingRecord) error {
			after = page[len(page)-1].Sequence
			return stream.Send(&pb.WatchResponse{Records: page})
		}); err != nil || news == nil {
			return err
		}
		wanted.After = after
		if !proto.Equal(news, told) {
			if err := stream.Send(news); err != nil {
				return err
			}
			told = news
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s statusService) Audit(request *pb.AuditRequest, stream rpc.Cluster_AuditServer) error {
	if _, err := ask(stream.Context(), s.users, managersOnly); err != nil {
		return err
	}
	return paginate(s.disk.Store.AuditLog(request.Since.AsTime()), func(page []*pb.AuditEntry) error { return stream.Send(&pb.AuditResponse{Entries: page}) })
}

// readBlob reads a script or an environment for the answer to a call. It first waits for room in memory, since a thousand hosts may ask at once.
func readBlob(ctx context.Context, from *store.Store, digest []byte) ([]byte, error) {
	size, err := from.BlobSize(digest)
	if err != nil {
		return nil, err
	}
	if err := grpcserver.ReserveAnswer(ctx, size); err != nil {
		return nil, err
	}
	return from.Blob(digest)
}
