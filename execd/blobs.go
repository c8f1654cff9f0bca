package execd

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/execd/host/relay"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// blobCache keeps scripts and environments by digest, so that an array's are fetched once.
type blobCache struct {
	mu       sync.Mutex
	contents map[string][]byte
	size     int
}

// It starts afresh when it holds this much.
const blobCacheSize = wire.MaxScript + 4*wire.MaxEnvironment

func (c *blobCache) get(digest []byte) ([]byte, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	content, found := c.contents[string(digest)]
	return content, found
}

func (c *blobCache) put(digest, content []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.contents == nil || c.size+len(content) > blobCacheSize {
		c.contents, c.size = map[string][]byte{}, 0
	}
	c.size += len(content) - len(c.contents[string(digest)])
	c.contents[string(digest)] = content
}

// fetch waits for the server however long that is away.
func (d *daemon) fetch(ctx context.Context, run id.Run, digest []byte) ([]byte, error) {
	for {
		if content, found := d.blobs.get(digest); found {
			return content, nil
		}
		if up, err := d.linked(); err == nil {
			response, err := up.nodes.Fetch(ctx, &pb.FetchRequest{Run: uint64(run), Digest: digest})
			if err == nil {
				d.blobs.put(digest, response.Content)
			}
			if status.Code(relay.Retriable(err)) != codes.Unavailable {
				return response.GetContent(), err
			}
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
