package session

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"syscall"
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/streams"
)

// Cluster is a client.Client. gridiron-qsub must not link gRPC, so qsub's packages cannot import that type.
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

type Dial func() (Cluster, error)

// Job is a job that the cluster has taken, and that a command stays with.
type Job struct {
	Cluster Cluster
	ID      id.Job
	// Display is the X display that is forwarded to it, if any.
	Display string
}

// ErrInterrupted says that the context ended during a wait. The job is still there.
var ErrInterrupted = errors.New("interrupted")

// ErrVanished says that a job left before it started, and without a record.
var ErrVanished = errors.New("left before it started")

// BlockedError says why a job will not start: it has ended, or waits in the error state.
type BlockedError struct{ Verdict *pb.Verdict }

func (e *BlockedError) Error() string { return explain.Describe(e.Verdict) }

// Records yields the final record of each task, until the job has left. An error is the last thing yielded.
func (j Job) Records(ctx context.Context) iter.Seq2[*pb.AccountingRecord, error] {
	return func(yield func(*pb.AccountingRecord, error) bool) {
		for news, err := range j.Cluster.Watch(ctx, j.ID) {
			if ctx.Err() != nil {
				news, err = nil, ErrInterrupted
			} else if news.GetStuck() != nil {
				err = &BlockedError{news.Stuck.Verdict}
			}
			for _, record := range news.GetRecords() {
				if explain.Final(record) && !yield(record, nil) {
					return
				}
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

// AwaitStart gives the first host of a job of one task.
func (j Job) AwaitStart(ctx context.Context) (host string, _ error) {
	for news, err := range j.Cluster.Watch(ctx, j.ID) {
		switch verdict := finalVerdict(news); {
		case ctx.Err() != nil:
			return "", ErrInterrupted
		case err != nil:
			return "", err
		case verdict != nil:
			return "", &BlockedError{verdict}
		case news.Host != "":
			return news.Host, nil
		}
	}
	return "", fmt.Errorf("job %d %w", j.ID, ErrVanished)
}

// AwaitFirstRun returns once some task has started, even if it has ended since.
func (j Job) AwaitFirstRun(ctx context.Context) error {
	never := fmt.Errorf("job %d %w", j.ID, ErrVanished)
	for news, err := range j.Cluster.Watch(ctx, j.ID) {
		ran := slices.ContainsFunc(news.GetRecords(), func(record *pb.AccountingRecord) bool { return len(record.Unstarted) == 0 && explain.Final(record) })
		switch {
		case ctx.Err() != nil:
			return ErrInterrupted
		case err != nil || ran || news.Host != "":
			return err
		case news.Stuck != nil:
			return &BlockedError{news.Stuck.Verdict}
		case finalVerdict(news) != nil:
			never = &BlockedError{finalVerdict(news)}
		}
	}
	return never
}

// finalVerdict says why a job of one task will run no more, or is nil.
func finalVerdict(news *pb.WatchResponse) *pb.Verdict {
	for _, record := range news.GetRecords() {
		if explain.Final(record) {
			return record.Verdict
		}
	}
	return news.GetStuck().GetVerdict()
}

// Outcome is how the connection to an interactive job ended.
type Outcome struct {
	// Status is the command's exit status, unless Err says why the job could not be reached.
	Status int
	Err    error
	// HungUp says that this side has left, which ends the job.
	HungUp bool
	// Aborted is set if the job did not end by its command's own exit.
	Aborted *pb.Verdict
}

// verdictTimeout bounds the wait for the server to hear that an interactive job has ended.
const verdictTimeout = 5 * time.Second

// Attach joins this program's streams to an interactive job that has started, until either side ends.
func (j Job) Attach(ctx context.Context, terminal, noInput bool) (outcome Outcome) {
	outcome.Status, outcome.Err = attach(ctx, j.Cluster, &pb.Target{Job: uint64(j.ID), Task: 1}, terminal, noInput, j.Display)
	if outcome.Err != nil && (ctx.Err() != nil || errors.Is(outcome.Err, syscall.EPIPE)) {
		return Outcome{HungUp: true}
	}
	// Waiting for the verdict also means that the slots are free for the user's next job.
	ctx, cancel := context.WithTimeout(ctx, verdictTimeout)
	defer cancel()
	for news, err := range j.Cluster.Watch(ctx, j.ID) {
		if verdict := finalVerdict(news); verdict != nil || err != nil {
			if verdict.GetCause() != pb.Cause_CAUSE_EXITED {
				outcome.Aborted = verdict
			}
			break
		}
	}
	return outcome
}

// Delete is for a job that nobody waits for any longer.
func (j Job) Delete() error {
	_, err := j.Cluster.Control(context.Background(), &pb.ControlRequest{
		Action: pb.ControlRequest_ACTION_DELETE, Selectors: []*pb.Selector{{Job: fmt.Append(nil, j.ID)}},
	})
	if err != nil {
		return fmt.Errorf("job %d was not deleted: %w", j.ID, err)
	}
	return nil
}
