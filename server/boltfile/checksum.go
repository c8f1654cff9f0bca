package boltfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// An entry's checksum is the last field of its message, so entries with and without one can share a file.
var checksumTag = protowire.AppendTag(nil, protowire.MaxValidNumber, protowire.Fixed32Type)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum is the CRC-32C of an entry.
func Checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

// Marshal encodes a message that is to be stored under key, with a checksum.
func Marshal(key []byte, message proto.Message) ([]byte, error) {
	value, err := proto.Marshal(message)
	return binary.LittleEndian.AppendUint32(append(value, checksumTag...), Checksum(key, value)), err
}

// Verify gives a stored value without its checksum. A value that has none passes.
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

// Unmarshal decodes what Marshal wrote.
func Unmarshal(key, value []byte, message proto.Message) error {
	value, err := Verify(key, value)
	if err != nil {
		return err
	}
	return proto.Unmarshal(value, message)
}
