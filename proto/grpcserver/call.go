package grpcserver

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

const (
	maxCalls = 50_000
	// callBytes is about what an idle call costs. One that holds more counts as several.
	callBytes = 16 << 10
	// requestCopies is how often a request is in memory at once: as it came, decoded, and on its way to the disk or the server.
	requestCopies = 3
	// unweighedBytes of requests cannot grow to much however they decode, so a caller who holds no more is spared the estimate.
	unweighedBytes = 128 << 10
	// answerCopies counts an answer as a message and encoded.
	answerCopies = 2
	// requestTimeout frees the room of a sender that has stopped halfway.
	requestTimeout = 2 * time.Minute
)

// call is one call's hold on the pools.
type call struct {
	conn *conn
	who  caller
	ctx  context.Context
	// cancel breaks off a read.
	cancel func()
	// dialogue is set if the caller may send more than one request, and received once it has sent one.
	dialogue, received bool

	mu sync.Mutex
	// kept lasts as long as the handler, and latest until the next request is asked for.
	kept, latest []share
	// reserved is room for the next answer.
	reserved share
	over     bool
}

type callKey struct{}

// take fails at once if there is no room.
func (c *call) take(p *pool, amount int64) (share, error) {
	s := share{p, c.who, amount}
	if !s.take() {
		return share{}, c.conn.refuse(p, c.who)
	}
	return s, nil
}

// await waits for room. Meanwhile the caller can send a window's worth, so that is charged too.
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

// keep holds a share in one of the call's lists. A goroutine that outlives the handler gets to hold nothing.
func (c *call) keep(list *[]share, s share) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.over {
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

// end is for when the handler returns.
func (c *call) end() {
	c.mu.Lock()
	c.over = true
	c.mu.Unlock()
	c.release(&c.kept)
	c.release(&c.latest)
	c.takeReserved().release()
}

// receive makes room for a request of a known size before it reads it, and for what decoding adds before it decodes it.
func (c *call) receive(size uint64, read func(int) (mem.BufferSlice, error), request proto.Message) error {
	if size > trust.MaxAnonymousBytes && c.who.role == strangers {
		return status.Error(codes.Unavailable, "a caller without a certificate may send no more than a join takes")
	}
	if size > wire.MaxMessage {
		return wire.Refuse(pb.Problem_KIND_LIMIT, "the request is larger than the limit of %d MiB", wire.MaxMessage/mib)
	}
	// A handler may keep the opening of a dialogue. A dialogue is charged for its window, which covers a small one.
	list, window := &c.latest, c.conn.window
	if !c.received && int64(size) > 2*window {
		list = &c.kept
	}
	if c.dialogue {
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

	if c.conn.requests.heldBy(c.who.party) > unweighedBytes {
		room, err = c.await(c.conn.decoded, overhead(request.ProtoReflect().Descriptor(), encoded.ReadOnlyData(), maxDepth), 0)
		if err != nil {
			return err
		}
		c.keep(list, room)
	}
	if err := (proto.UnmarshalOptions{RecursionLimit: maxDepth}).Unmarshal(encoded.ReadOnlyData(), request); err != nil {
		return wire.Refuse(pb.Problem_KIND_INVALID, "the request cannot be read: %v", err)
	}
	return nil
}

// Receive reads the one request, of the given size, of a connection that a Server has accepted and that does not speak gRPC.
// The request counts until done is called, even after an error.
func Receive(ctx context.Context, from net.Conn, body io.Reader, size uint64, request proto.Message) (done func(), err error) {
	own := from.(*conn)
	c := &call{conn: own, who: caller{party: own.who}, ctx: ctx, cancel: func() { _ = own.Close() }}
	if !own.settle() {
		return c.end, own.refuse(own.connections, c.who)
	}
	return c.end, c.receive(size, func(size int) (mem.BufferSlice, error) {
		encoded := make(mem.SliceBuffer, size)
		if _, err := io.ReadFull(body, encoded); err != nil {
			return nil, status.Errorf(codes.Unavailable, "the request did not arrive whole: %v", err)
		}
		return mem.BufferSlice{encoded}, nil
	}, request)
}

// HoldConnections charges the call behind ctx with connections that its handler is about to open.
func HoldConnections(ctx context.Context, count int) error {
	c := ctx.Value(callKey{}).(*call)
	held, err := c.take(c.conn.connections, int64(count))
	c.keep(&c.kept, held)
	return err
}

// ReserveAnswer waits for room for so many bytes of the next answer, before the handler reads them into memory.
// An answer that is not large needs no such care.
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

// Linked says that the server has accepted the link behind ctx. While that lasts, a user's calls through the host share one
// limit with those through other hosts. Any other host may be revoked, and what it does in a user's name must not cost that user.
func Linked(ctx context.Context) {
	c := ctx.Value(callKey{}).(*call)
	c.conn.countLink(c.who.key, +1)
	context.AfterFunc(ctx, func() { c.conn.countLink(c.who.key, -1) })
}
