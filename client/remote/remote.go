// Package remote holds the steps that the commands of both dialects take to call the server.
package remote

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"math/rand/v2"
	"time"

	"gridiron/client"
	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Call is one call of a command, which is connected to the cluster. Errors in writing to Out show when Run flushes it.
type Call struct {
	Ctx     context.Context
	Cluster *client.Client
	Out     *bufio.Writer
}

// Run connects to the cluster, and runs work with a buffer in front of stdout.
func Run(stdout io.Writer, work func(*Call) error) error {
	cluster, err := client.Dial()
	if err != nil {
		return err
	}
	defer cluster.Close()
	out := bufio.NewWriterSize(stdout, 64<<10)
	return cmp.Or(work(&Call{context.Background(), cluster, out}), out.Flush())
}

// Snapshot is the cluster's configuration at one moment, and who has asked for it.
type Snapshot struct {
	Config config.Objects
	// Head is the server's host.
	Head    string
	LastJob uint64
	Caller  *pb.Caller
}

// ReadConfig fetches the objects of the given kinds or, without any, of all kinds.
func ReadConfig(ctx context.Context, cluster *client.Client, kinds ...pb.Kind) (Snapshot, error) {
	response, err := cluster.GetConfig(ctx, &pb.GetConfigRequest{Kinds: kinds})
	s := Snapshot{config.Objects{}, response.GetHead(), response.GetLastJob(), response.GetCaller()}
	for _, object := range response.GetObjects() {
		s.Config[config.KeyOf(object)] = object
	}
	return s, err
}

// RetryConflicts calls update, which reads and then changes the configuration.
// It calls update again whenever somebody else's change has come between the two.
func RetryConflicts(update func() error) error {
	const attempts = 100
	for attempt := 1; ; attempt++ {
		err := update()
		if refusal := wire.RefusalOf(err); refusal == nil || refusal.Kind != pb.Problem_KIND_CONFLICT || attempt == attempts {
			return err
		}
		time.Sleep(rand.N(time.Duration(attempt) * 10 * time.Millisecond)) //nolint:gosec // the pause only spreads rival writers out
	}
}
