package grpcserver

import (
	"context"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// answer is a message that is charged until gRPC has written it, which may be long after its handler has returned.
// It acts as the pool of its own buffer, so that gRPC calls Put when it is done with the buffer.
type answer struct {
	message proto.Message
	size    int
	room    share
	// stop cancels the release at the connection's close, which is needed because gRPC then drops its buffers without calling Put.
	stop func() bool
}

// answer charges a message before it is sent. A small one may report a change that has been made, and one on a two-way
// stream cannot be skipped, so those are never refused. They are charged as calls instead, which keeps new calls out.
func (c *call) answer(message proto.Message) (*answer, error) {
	a := &answer{message: message, size: proto.Size(message), room: c.takeReserved()}
	cost := answerCopies * int64(a.size)
	switch {
	case a.room.pool != nil:
	case c.clientStreams || cost <= callBytes:
		a.room = share{c.conn.calls, caller{principal: c.who.principal}, 1 + cost/callBytes}
		a.room.overdraw()
	default:
		var err error
		if a.room, err = c.await(c.conn.answers, cost, 0); err != nil {
			return nil, err
		}
	}
	a.stop = context.AfterFunc(c.conn.open, a.room.release)
	return a, nil
}

// Get gives a buffer of at least 2 KiB, since gRPC leaves smaller ones to the garbage collector and never calls Put.
func (a *answer) Get(size int) *[]byte { return mem.DefaultBufferPool().Get(max(size, 2<<10)) }

func (a *answer) Put(buffer *[]byte) {
	mem.DefaultBufferPool().Put(buffer)
	if a.stop() {
		a.room.release()
	}
}

// codec encodes an *answer into that answer's buffer.
type codec struct{ encoding.CodecV2 }

func (codec) Marshal(value any) (mem.BufferSlice, error) {
	a := value.(*answer)
	buffer := a.Get(a.size)
	encoded, err := proto.MarshalOptions{UseCachedSize: true}.MarshalAppend((*buffer)[:0], a.message)
	if err != nil {
		a.Put(buffer)
		return nil, err
	}
	*buffer, a.message = encoded, nil
	return mem.BufferSlice{mem.NewBuffer(buffer, a)}, nil
}
