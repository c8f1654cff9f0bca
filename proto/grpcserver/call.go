package grpcserver

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

const (
	maxCalls = 50_000
	// callBytes is about the memory that an idle call takes. A call that holds more is charged as several.
	callBytes = 16 << 10
	// requestCopies is how often a request is in memory at once: as it came, decoded, and on its way to the disk or the server.
	requestCopies = 3
	// estimateAboveBytes spares small requests the estimate of their decoded size, since they cannot grow to much.
	estimateAboveBytes = 128 << 10
	// answerCopies counts an answer as a message and encoded.
	answerCopies = 2
	// requestTimeout frees the share of a sender that has stopped halfway.
	requestTimeout = 2 * time.Minute
)

// call has the shares that one call holds.
type call struct {
	conn *conn
	who  caller
	ctx  context.Context
	// cancel breaks off a read.
	cancel func()
	// clientStreams is set if the caller may send more than one request, and received once it has sent one.
	clientStreams, received bool

	mu sync.Mutex
	// The shares in kept last as long as the handler, and those in latest until it asks for the next request.
	kept, latest []share
	// reserved is room for the next answer.
	reserved share
	ended    bool
}

type callKey struct{}

// take takes a share, or fails at once if there is no room.
func (c *call) take(p *pool, amount int64) (share, error) {
	s := share{p, c.who, amount}
	if !s.take() {
		return share{}, c.conn.refuse(p, c.who)
	}
	return s, nil
}

// await waits for a share. Meanwhile the caller can send a window of bytes, so those are charged too.
func (c *call) await(p *pool, amount, window int64) (share, error) {
	s := share{p, c.who, amount}
	if s.take() {
		return s, nil
	}
	if window > 0 {
		unread := share{c.conn.calls, c.who, window / callBytes}
		if !unread.take() {
			return share{}, c.conn.refuse(p, c.who)
		}
		defer unread.release()
	}
	switch {
	case s.await(c.ctx):
		return s, nil
	case c.ctx.Err() != nil:
		return share{}, status.FromContextError(c.ctx.Err()).Err()
	}
	return share{}, c.conn.refuse(p, c.who)
}

// keep puts a share in one of the call's lists. After the handler has returned it releases the share, since nothing else would.
func (c *call) keep(list *[]share, s share) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		s.release()
	} else {
		*list = append(*list, s)
	}
}

func (c *call) release(list *[]share) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range *list {
		s.release()
	}
	*list = nil
}

// end releases all shares, when the handler has returned.
func (c *call) end() {
	c.mu.Lock()
	c.ended = true
	c.mu.Unlock()
	c.release(&c.kept)
	c.release(&c.latest)
	c.takeReserved().release()
}

// receive reads and decodes a request of a known size. It charges the bytes before it reads them, and the decoded size before it decodes.
func (c *call) receive(size uint64, read func(int) (mem.BufferSlice, error), request proto.Message) error {
	if size > trust.MaxAnonymousBytes && c.who.role == anonymous {
		return status.Error(codes.Unavailable, "a caller without a certificate may send no more than a join takes")
	}
	if size > wire.MaxMessage {
		return wire.PastLimit("the request is larger than the limit of %d MiB", wire.MaxMessage/mib)
	}
	// A handler may keep the first request of a stream, so a large one stays charged. A small one is covered by the stream's window.
	list, window := &c.latest, c.conn.window
	if !c.received && int64(size) > 2*window {
		list = &c.kept
	}
	if c.clientStreams {
		window = 0
	}
	c.received = true
	room, err := c.await(c.conn.requests, requestCopies*int64(size), window)
	if err != nil {
		return err
	}
	c.keep(list, room)

	timeout := time.AfterFunc(requestTimeout, c.cancel)
	pieces, err := read(int(size))
	if !timeout.Stop() && err != nil {
		return status.Errorf(codes.Unavailable, "the request did not arrive within %s", requestTimeout)
	} else if err != nil {
		return err
	}
	encoded := pieces.MaterializeToBuffer(mem.DefaultBufferPool())
	defer encoded.Free()
	pieces.Free()

	if c.conn.requests.heldBy(c.who.principal) > estimateAboveBytes {
		room, err = c.await(c.conn.decoded, overhead(request.ProtoReflect().Descriptor(), encoded.ReadOnlyData(), maxDepth), 0)
		if err != nil {
			return err
		}
		c.keep(list, room)
	}
	if err := (proto.UnmarshalOptions{RecursionLimit: maxDepth}).Unmarshal(encoded.ReadOnlyData(), request); err != nil {
		return wire.Invalid("the request cannot be read: %v", err)
	}
	return nil
}

// HoldConnections charges the call behind ctx with connections that its handler is about to open.
func HoldConnections(ctx context.Context, count int) error {
	c := ctx.Value(callKey{}).(*call)
	held, err := c.take(c.conn.connections, int64(count))
	c.keep(&c.kept, held)
	return err
}

// ReserveAnswer charges so many bytes of the next answer, before the handler reads them into memory. It ignores small sizes.
func ReserveAnswer(ctx context.Context, size int) error {
	if size < mib {
		return nil
	}
	c := ctx.Value(callKey{}).(*call)
	earlier := c.takeReserved()
	earlier.release()
	room, err := c.await(c.conn.answers, earlier.amount+answerCopies*int64(size), 0)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reserved = room
	return err
}

func (c *call) takeReserved() (room share) {
	c.mu.Lock()
	defer c.mu.Unlock()
	room, c.reserved = c.reserved, share{}
	return room
}

// Linked notes that the server has accepted the link behind ctx. While the link lasts, a user's calls through its host share one limit
// with those through other hosts. A host without a link may be revoked, so its calls in a user's name must not use up that user's share.
func Linked(ctx context.Context) {
	c := ctx.Value(callKey{}).(*call)
	c.conn.countLink(c.who.key, +1)
	context.AfterFunc(ctx, func() { c.conn.countLink(c.who.key, -1) })
}
