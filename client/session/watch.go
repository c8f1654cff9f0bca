package session

import (
	"context"
	"fmt"
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// lastWordPatience bounds the wait for the server to hear that a session's job has ended.
const lastWordPatience = 5 * time.Second

// LastWord says why a job of one task will run no more, or is nil.
func LastWord(news *pb.WatchResponse) *pb.Verdict {
	for _, ending := range news.GetRecords() {
		if explain.Final(ending) {
			return ending.Verdict
		}
	}
	return news.GetStuck().GetVerdict()
}

// AwaitVerdict gives nil if the server does not tell soon how the job ended.
func AwaitVerdict(ctx context.Context, cluster Cluster, job id.Job) *pb.Verdict {
	ctx, cancel := context.WithTimeout(ctx, lastWordPatience)
	defer cancel()
	for news, err := range cluster.Watch(ctx, job) {
		if verdict := LastWord(news); verdict != nil || err != nil {
			return verdict
		}
	}
	return nil
}

// Abandon deletes a job that nobody waits for any longer.
func Abandon(cluster Cluster, job id.Job) error {
	_, err := cluster.Control(context.Background(), &pb.ControlRequest{
		Action: pb.ControlRequest_ACTION_DELETE, Selectors: []*pb.Selector{{Job: fmt.Append(nil, job)}},
	})
	if err != nil {
		return fmt.Errorf("job %d was not deleted: %w", job, err)
	}
	return nil
}
