package rpc

import (
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// Generated is a message with generated encoders. Those that travel in bulk have them: see buf.gen.codec.yaml.
type Generated interface {
	proto.Message
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
	UnmarshalVT([]byte) error
}

// answerCodec decodes the answers to this program's own calls. Requests come from anybody, and need the checks of protobuf's own decoder.
type answerCodec struct{ encoding.CodecV2 }

func newAnswerCodec() answerCodec { return answerCodec{encoding.GetCodecV2(protocodec.Name)} }

func (c answerCodec) Unmarshal(data mem.BufferSlice, value any) error {
	message, generated := value.(Generated)
	if !generated {
		return c.CodecV2.Unmarshal(data, value)
	}
	encoded := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer encoded.Free()
	proto.Reset(message)
	return message.UnmarshalVT(encoded.ReadOnlyData())
}
