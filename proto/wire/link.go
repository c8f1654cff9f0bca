package wire

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// maxBatch keeps a message below MaxMessage, even if all of its items are of the largest size.
const maxBatch = 64

// Link is one end of the stream between the server and an exec daemon.
// Posting to it never blocks, and what queues up is sent together.
type Link[Item any] struct {
	mu     sync.Mutex
	queued []Item
	wake   chan struct{}
}

func NewLink[Item any]() *Link[Item] { return &Link[Item]{wake: make(chan struct{}, 1)} }

// Post queues items.
func (l *Link[Item]) Post(items ...Item) {
	l.mu.Lock()
	l.queued = append(l.queued, items...)
	l.mu.Unlock()
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Len is how many items wait to be sent.
func (l *Link[Item]) Len() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queued)
}

// Run sends what is posted, or an empty batch as a heartbeat, and calls receive in a loop. It returns when receive fails or the
// other end falls silent. The caller must then end the stream, which unblocks a pending send or receive.
func (l *Link[Item]) Run(ctx context.Context, send func([]Item) error, receive func() error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(LinkTimeout, func() { cancel(fmt.Errorf("nothing heard for %s", LinkTimeout)) })
	defer silence.Stop()
	go func() {
		err := receive()
		for ; err == nil && ctx.Err() == nil; err = receive() {
			silence.Reset(LinkTimeout)
		}
		cancel(err)
	}()
	go l.sendLoop(ctx, send)
	<-ctx.Done()
	return context.Cause(ctx)
}

// sendLoop stops without a word when send fails, since receive then fails too, with a more useful error.
func (l *Link[Item]) sendLoop(ctx context.Context, send func([]Item) error) {
	heartbeat := time.NewTimer(HeartbeatInterval)
	defer heartbeat.Stop()
	for {
		l.mu.Lock()
		batch := l.queued[:min(len(l.queued), maxBatch)]
		l.queued = l.queued[len(batch):]
		l.mu.Unlock()
		if len(batch) == 0 {
			select {
			case <-ctx.Done():
				return
			case <-l.wake:
				continue
			case <-heartbeat.C:
			}
		}
		heartbeat.Reset(HeartbeatInterval)
		if send(batch) != nil {
			return
		}
	}
}
