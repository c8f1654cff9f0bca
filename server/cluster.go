package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
	"gridiron/server/core"
	"gridiron/server/store"
)

// clusterService answers commands, from this host's socket or through another host's daemon.
type clusterService struct {
	rpc.UnsafeClusterServer
	*api
}

func (s clusterService) Submit(ctx context.Context, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	response, err := (*pb.SubmitResponse)(nil), core.ErrUnverified
	if !s.gate.closed.Load() {
		response, err = s.submit(ctx, core.Verification{}, request)
	}
	for errors.Is(err, core.ErrUnverified) {
		response, err = s.verifyAndSubmit(ctx, request)
	}
	return response, err
}

func (s clusterService) submit(ctx context.Context, passed core.Verification, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	script, err := core.ScriptBlob(request.Script)
	if err != nil {
		return nil, err
	}
	environment, err := core.EnvironmentBlob(request.Environment)
	if err != nil {
		return nil, err
	}
	enclosed := core.Enclosures{Script: script, Environment: environment, History: core.History{}}
	return changeWithHistory(ctx, s.api, request, enclosed.History, func(c *core.Core, caller core.Caller) (*pb.SubmitResponse, error) {
		return c.SubmitVerified(caller, passed, request, enclosed)
	})
}

func (s clusterService) Alter(ctx context.Context, request *pb.AlterRequest) (*pb.AlterResponse, error) {
	enclosed := core.Enclosures{History: core.History{}}
	if request.Environment != nil {
		var err error
		if enclosed.Environment, err = core.EnvironmentBlob(request.Environment); err != nil {
			return nil, err
		}
	}
	return changeWithHistory(ctx, s.api, request, enclosed.History, func(c *core.Core, caller core.Caller) (*pb.AlterResponse, error) {
		return c.AlterVerified(caller, request, enclosed)
	})
}

func (s clusterService) Control(ctx context.Context, request *pb.ControlRequest) (*pb.ControlResponse, error) {
	return change(ctx, s.api, request, with((*core.Core).Control, request))
}

func (s clusterService) Retry(ctx context.Context, request *pb.RetryRequest) (*pb.RetryResponse, error) {
	subject := core.Subject{Job: id.Job(request.Job), Task: id.Task(request.GetTask()), Single: request.Task != nil}
	if _, err := ask(ctx, s.api, with((*core.Core).Retriable, subject.Job)); err != nil {
		return nil, err
	}
	failures, history := &core.Failures{Lost: s.vault.Ledger.Lost()}, core.History{}
	for ending, err := range s.vault.Ledger.Outcomes(subject.Query()) {
		if err != nil {
			return nil, err
		}
		failures.Add(ending)
	}
	return changeWithHistory(ctx, s.api, request, history, func(c *core.Core, caller core.Caller) (*pb.RetryResponse, error) {
		return c.Retry(caller, subject, failures, history)
	})
}

func (s clusterService) GetConfig(ctx context.Context, request *pb.GetConfigRequest) (*pb.GetConfigResponse, error) {
	return ask(ctx, s.api, with((*core.Core).GetConfig, request))
}

func (s clusterService) Configure(ctx context.Context, request *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	return change(ctx, s.api, request, with((*core.Core).Configure, request))
}

func (s clusterService) ControlQueues(ctx context.Context, request *pb.ControlQueuesRequest) (*pb.ControlQueuesResponse, error) {
	return change(ctx, s.api, request, with((*core.Core).ControlQueues, request))
}

func (s clusterService) Reserve(ctx context.Context, request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	return change(ctx, s.api, request, with((*core.Core).Reserve, request))
}

func (s clusterService) CancelReservations(ctx context.Context, request *pb.CancelReservationsRequest) (*pb.CancelReservationsResponse, error) {
	return change(ctx, s.api, request, with((*core.Core).CancelReservations, request))
}

func (s clusterService) Import(stream rpc.Cluster_ImportServer) error {
	// Nobody else gets to fill the server's memory.
	if _, err := ask(stream.Context(), s.api, managersOnly); err != nil {
		return err
	}
	whole := new(pb.ImportRequest)
	for part, err := stream.Recv(); !errors.Is(err, io.EOF); part, err = stream.Recv() {
		if err != nil {
			return err
		}
		if proto.Merge(whole, part); len(whole.Records) > wire.MaxImport {
			return wire.Refuse(pb.Problem_KIND_LIMIT, "an import may bring at most %d accounting records", wire.MaxImport)
		}
	}
	response, err := change(stream.Context(), s.api, whole, with((*core.Core).Import, whole))
	if err != nil {
		return err
	}
	return stream.SendAndClose(response)
}

func (s clusterService) Revoke(ctx context.Context, request *pb.RevokeRequest) (*pb.RevokeResponse, error) {
	return change(ctx, s.api, request, func(c *core.Core, caller core.Caller) (*pb.RevokeResponse, error) {
		return &pb.RevokeResponse{}, c.Revoke(caller, request.Host)
	})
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
		if page, size = append(page, item), size+proto.Size(item); size >= pageBytes {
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

// each yields items as prepare leaves them.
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

func (s clusterService) Status(request *pb.StatusRequest, stream rpc.Cluster_StatusServer) error {
	picture, err := ask(stream.Context(), s.api, with((*core.Core).Status, request))
	if err != nil {
		return err
	}
	jobs, queues, hosts := picture.Jobs, picture.Queues, picture.Hosts
	picture.Jobs, picture.Queues, picture.Hosts = nil, nil, nil
	picture.Now, picture.CertifiedUntil = timestamppb.Now(), timestamppb.New(s.identity.Certificate().Leaf.NotAfter)
	complete := func(job *pb.JobStatus) (*pb.JobStatus, error) {
		return s.addPrivate(stream.Context(), job, picture.Private)
	}
	err = cmp.Or(
		stream.Send(picture.StatusResponse),
		paginate(each(queues, asIs), func(page []*pb.QueueStatus) error { return stream.Send(&pb.StatusResponse{Queues: page}) }),
		paginate(each(hosts, asIs), func(page []*pb.HostStatus) error { return stream.Send(&pb.StatusResponse{Hosts: page}) }))
	for ; err == nil; jobs = picture.Jobs {
		err = paginate(each(jobs, complete), func(page []*pb.JobStatus) error { return stream.Send(&pb.StatusResponse{Jobs: page}) })
		if from := picture.Next; err == nil && from != 0 {
			picture, err = ask(stream.Context(), s.api, func(c *core.Core, caller core.Caller) (core.Picture, error) { return c.MoreJobs(caller, request, from) })
		} else {
			break
		}
	}
	return err
}

// addPrivate gives a copy, so that only one page of scripts and environments is in memory at a time.
func (s clusterService) addPrivate(ctx context.Context, job *pb.JobStatus, visible map[id.Job]core.Private) (*pb.JobStatus, error) {
	private, found := visible[id.Job(job.Id)]
	if !found {
		return job, nil
	}
	job = proto.CloneOf(job)
	encoded, err := s.vault.Store.Blob(private.Environment)
	if err == nil {
		job.Environment = new(pb.Environment)
		err = proto.Unmarshal(encoded, job.Environment)
	}
	if err == nil && private.Script != nil {
		job.Script, err = s.blob(ctx, private.Script)
	}
	if errors.Is(err, store.ErrNoBlob) {
		err = nil // the job has left since
	}
	return job, err
}

func (s clusterService) Accounting(request *pb.AccountingRequest, stream rpc.Cluster_AccountingServer) error {
	// Asking the core checks the caller, and waits for endings that are on their way to the disk.
	viewer, err := ask(stream.Context(), s.api, func(c *core.Core, caller core.Caller) (core.Viewer, error) { return c.Viewer(caller), nil })
	if err != nil {
		return err
	}
	return paginate(s.endings(viewer, request), func(page []*pb.AccountingRecord) error { return stream.Send(&pb.AccountingResponse{Records: page}) })
}

// endings leaves out those that the viewer may not see.
func (a *api) endings(viewer core.Viewer, request *pb.AccountingRequest) iter.Seq2[*pb.AccountingRecord, error] {
	return func(yield func(*pb.AccountingRecord, error) bool) {
		for ending, err := range a.vault.Ledger.Query(request) {
			if (err != nil || viewer.Sees(ending.Owner)) && !yield(viewer.Veil(ending), err) {
				return
			}
		}
	}
}

func (s clusterService) Watch(request *pb.WatchRequest, stream rpc.Cluster_WatchServer) error {
	ctx, job := stream.Context(), id.Job(request.Job)
	query := &pb.AccountingRequest{Job: request.Job, After: request.After, Unstarted: true}
	told := &pb.WatchResponse{}
	for {
		var changed <-chan struct{}
		var viewer core.Viewer
		news, err := ask(ctx, s.api, func(c *core.Core, caller core.Caller) (*pb.WatchResponse, error) {
			viewer = c.Viewer(caller)
			news, err := c.News(viewer, job)
			if news != nil {
				changed = s.watch(job)
			}
			return news, err
		})
		if err != nil {
			return err
		}
		after := query.After
		if err := paginate(s.endings(viewer, query), func(page []*pb.AccountingRecord) error {
			after = page[len(page)-1].Sequence
			return stream.Send(&pb.WatchResponse{Records: page})
		}); err != nil || news == nil {
			return err
		}
		if query.After = after; !proto.Equal(news, told) {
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
