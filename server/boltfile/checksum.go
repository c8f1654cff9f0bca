package boltfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// An entry's checksum is encoded as one more field at the end of its message. So it can share a file with the
// entries that the first release wrote, which have none.
var checksumTag = protowire.AppendTag(nil, protowire.MaxValidNumber, protowire.Fixed32Type)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum is the CRC-32C of an entry.
func Checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

// Put stores a message with its checksum.
func Put(bucket *bolt.Bucket, key []byte, message proto.Message) error {
	value, err := proto.Marshal(message)
	if err != nil {
		return err
	}
	return bucket.Put(key, binary.LittleEndian.AppendUint32(append(value, checksumTag...), Checksum(key, value)))
}

// Verify returns a stored value without its checksum. A value that has none passes.
func Verify(key, value []byte) ([]byte, error) {
	end := len(value) - len(checksumTag) - crc32.Size
	if end < 0 || !bytes.HasPrefix(value[end:], checksumTag) {
		return value, nil
	}
	if binary.LittleEndian.Uint32(value[len(value)-crc32.Size:]) != Checksum(key, value[:end]) {
		return nil, fmt.Errorf("entry %x does not match its checksum", key)
	}
	return value[:end], nil
}

// Unmarshal decodes what Put stored.
func Unmarshal(key, value []byte, message proto.Message) error {
	value, err := Verify(key, value)
	if err != nil {
		return err
	}
	return proto.Unmarshal(value, message)
}
