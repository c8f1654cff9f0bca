package session_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"syscall"
	"testing"

	"gridiron/client/session"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/streams"
)

// cluster tells the same news to every watch, and then fails with err if that is set.
type cluster struct {
	session.Cluster
	news      []*pb.WatchResponse
	err       error
	attachErr error
	input     bool
}

func (c *cluster) Watch(ctx context.Context, _ id.Job) iter.Seq2[*pb.WatchResponse, error] {
	return func(yield func(*pb.WatchResponse, error) bool) {
		for _, news := range c.news {
			if !yield(news, nil) {
				return
			}
		}
		if err := errors.Join(c.err, ctx.Err()); err != nil {
			yield(nil, err)
		}
	}
}

func (c *cluster) Attach(_ context.Context, _ *pb.Target, stdio streams.Streams) (int, error) {
	c.input = stdio.Input != nil
	return 3, c.attachErr
}

func (c *cluster) Control(context.Context, *pb.ControlRequest) (*pb.ControlResponse, error) {
	return nil, c.err
}

func ended(task uint32, cause pb.Cause, disposition pb.Disposition) *pb.WatchResponse {
	return &pb.WatchResponse{Records: []*pb.AccountingRecord{{Task: task, Disposition: disposition, Verdict: &pb.Verdict{Cause: cause, Detail: "why"}}}}
}

const done = pb.Disposition_DISPOSITION_DONE

var (
	errAway = errors.New("away")
	stuck   = &pb.WatchResponse{Stuck: &pb.TaskError{Verdict: &pb.Verdict{Detail: "no folder"}}}
)

func cancelled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestRecordsAreTheFinalOnesAndThenWhyTheyStop(t *testing.T) {
	news := []*pb.WatchResponse{{Host: "node1"}, ended(1, pb.Cause_CAUSE_EXITED, done+1), ended(2, pb.Cause_CAUSE_EXITED, done)}
	for _, c := range []struct {
		ctx     context.Context
		cluster *cluster
		want    string
	}{
		{t.Context(), &cluster{news: news}, "2"},
		{t.Context(), &cluster{news: news, err: errAway}, "2|away"},
		{t.Context(), &cluster{news: []*pb.WatchResponse{news[2], stuck, news[2]}}, "2|no folder"},
		{cancelled(), &cluster{news: news}, "interrupted"},
	} {
		var got []string
		for record, err := range (session.Job{Cluster: c.cluster}).Records(c.ctx) {
			if err != nil {
				got = append(got, err.Error())
			} else {
				got = append(got, fmt.Sprint(record.Task))
			}
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("got %q, want %s", got, c.want)
		}
	}
}

func TestAwaitStart(t *testing.T) {
	await := func(ctx context.Context, news ...*pb.WatchResponse) (string, error) {
		return session.Job{Cluster: &cluster{news: news}, ID: 7}.AwaitStart(ctx)
	}
	if host, err := await(t.Context(), &pb.WatchResponse{}, &pb.WatchResponse{Host: "node1"}); host != "node1" || err != nil {
		t.Errorf("got %q, %v", host, err)
	}
	for _, news := range []*pb.WatchResponse{stuck, ended(1, pb.Cause_CAUSE_TIME_LIMIT, done)} {
		if _, err := await(t.Context(), news); !errors.As(err, new(*session.BlockedError)) {
			t.Errorf("%v gave %v", news, err)
		}
	}
	if _, err := await(t.Context()); !errors.Is(err, session.ErrVanished) {
		t.Errorf("a job that left gave %v", err)
	}
	if _, err := await(cancelled()); !errors.Is(err, session.ErrInterrupted) {
		t.Errorf("an interrupt gave %v", err)
	}
}

func TestAttachTellsAHangUpFromAJobThatWasEnded(t *testing.T) {
	exited, killed := ended(1, pb.Cause_CAUSE_EXITED, done), ended(1, pb.Cause_CAUSE_TIME_LIMIT, done)
	for _, c := range []struct {
		ctx  context.Context
		err  error
		news *pb.WatchResponse
		want session.Outcome
	}{
		{t.Context(), nil, exited, session.Outcome{Status: 3}},
		{t.Context(), nil, killed, session.Outcome{Status: 3, Aborted: killed.Records[0].Verdict}},
		{t.Context(), errAway, &pb.WatchResponse{}, session.Outcome{Status: 3, Err: errAway}},
		{t.Context(), syscall.EPIPE, killed, session.Outcome{HungUp: true}},
		{cancelled(), context.Canceled, killed, session.Outcome{HungUp: true}},
	} {
		job := session.Job{Cluster: &cluster{news: []*pb.WatchResponse{c.news}, attachErr: c.err}}
		if got := job.Attach(c.ctx, false, true); got != c.want {
			t.Errorf("after %v and %v: got %+v", c.err, c.news, got)
		}
	}
}

func TestInputIsKeptFromAJobOnRequest(t *testing.T) {
	for _, noInput := range []bool{false, true} {
		c := new(cluster)
		session.Job{Cluster: c}.Attach(t.Context(), false, noInput)
		if c.input == noInput {
			t.Errorf("noInput is %v, and the job has input: %v", noInput, c.input)
		}
	}
}

func TestAFailedDeleteNamesTheJob(t *testing.T) {
	if err := (session.Job{Cluster: &cluster{err: errAway}, ID: 7}).Delete(); fmt.Sprint(err) != "job 7 was not deleted: away" {
		t.Error(err)
	}
}
