package grpcserver

import (
	"context"
	"gridiron/proto/rpc"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxDepth is far deeper than any of our messages nests.
const maxDepth = 32

// What the parts of a decoded message take at most, in bytes. Those of a list allow for its growth.
const (
	messageBytes = 64
	fieldBytes   = 24
	elementBytes = 3 * fieldBytes
	numberBytes  = 3 * 8
)

// overhead estimates the memory that a message takes when it is decoded, beyond its encoded size. Two bytes can stand
// for an empty message that takes hundreds. The estimate stops at malformed input, as the decoder will.
func overhead(kind protoreflect.MessageDescriptor, encoded []byte, depth int) int64 {
	fields := kind.Fields()
	total := int64(messageBytes + fieldBytes*fields.Len())
	for len(encoded) > 0 && depth > 0 {
		number, wireType, tagSize := protowire.ConsumeTag(encoded)
		if tagSize < 0 {
			break
		}
		valueSize := protowire.ConsumeFieldValue(number, wireType, encoded[tagSize:])
		if valueSize < 0 {
			break
		}
		if field := fields.ByNumber(number); field != nil {
			total += fieldOverhead(field, wireType, encoded[tagSize:][:valueSize], depth)
		}
		encoded = encoded[tagSize+valueSize:]
	}
	return total
}

func fieldOverhead(field protoreflect.FieldDescriptor, wireType protowire.Type, value []byte, depth int) (total int64) {
	repeated := field.Cardinality() == protoreflect.Repeated
	if repeated {
		total = elementBytes
	}
	if wireType != protowire.BytesType {
		return total
	}
	content, _ := protowire.ConsumeBytes(value)
	switch kind := field.Kind(); {
	case kind == protoreflect.MessageKind:
		total += overhead(field.Message(), content, depth-1)
	case repeated && kind != protoreflect.BytesKind && kind != protoreflect.StringKind:
		total += numberBytes * int64(len(content)) // packed, at a byte or more for each number
	}
	return total
}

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
	a := &answer{message: message, size: sizeOf(message), room: c.takeReserved()}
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
	encoded, err := encode(a.message, (*buffer)[:a.size])
	if err != nil {
		a.Put(buffer)
		return nil, err
	}
	*buffer, a.message = encoded, nil
	return mem.BufferSlice{mem.NewBuffer(buffer, a)}, nil
}

func sizeOf(message proto.Message) int {
	if generated, is := message.(rpc.Generated); is {
		return generated.SizeVT()
	}
	return proto.Size(message)
}

// encode takes a buffer of the length that sizeOf has just given.
func encode(message proto.Message, buffer []byte) ([]byte, error) {
	if generated, is := message.(rpc.Generated); is {
		_, err := generated.MarshalToSizedBufferVT(buffer)
		return buffer, err
	}
	return proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(buffer[:0], message)
}
