package grpcserver

import (
	"google.golang.org/protobuf/encoding/protowire"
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
