package boltfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"
)

// Check reads a whole file, and must run under Guard. It makes sure that every key can be found, and that no page in use is listed as free.
func Check(tx *bolt.Tx) error {
	// bbolt's check runs in another goroutine, where Guard cannot catch a bad read. So the same pages are first read here.
	fault := checkExtents(tx)
	if fault == nil {
		fault = checkKeys(tx.Cursor().Bucket())
	}
	if fault == nil {
		for found := range tx.Check(bolt.WithKVStringer(noQuotes{})) {
			fault = found
		}
	}
	if fault != nil {
		return Damaged(tx.DB().Path(), fault)
	}
	return nil
}

// CheckFile is Check for a file that is not open.
func CheckFile(path string) error {
	db, err := Open(path)
	if err != nil {
		return err
	}
	return errors.Join(View(db, Check), db.Close())
}

// noQuotes keeps bbolt from quoting a key in its findings, since the key's length may be what is damaged.
type noQuotes struct{}

func (noQuotes) KeyToString([]byte) string   { return "..." }
func (noQuotes) ValueToString([]byte) string { return "..." }

func checkExtents(tx *bolt.Tx) error {
	pages := int(tx.Size()) / tx.DB().Info().PageSize
	for id := 2; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type == "free" {
			continue
		}
		id += page.OverflowCount
		if id >= pages {
			return fmt.Errorf("page %d goes on beyond the end", page.ID)
		}
	}
	return nil
}

func checkKeys(bucket *bolt.Bucket) error {
	seeker := bucket.Cursor()
	return bucket.ForEach(func(key, value []byte) error {
		if found, _ := seeker.Seek(key); !bytes.Equal(found, key) {
			return fmt.Errorf("the key %.40q is out of place", key)
		}
		if value == nil && bucket.Bucket(key) != nil {
			return checkKeys(bucket.Bucket(key))
		}
		return nil
	})
}

// An entry's checksum is encoded as one more field at the end of its message. So it can share a file with the
// entries that the first release wrote, which have none.
var checksumTag = protowire.AppendTag(nil, protowire.MaxValidNumber, protowire.Fixed32Type)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum is the CRC-32C of an entry.
func Checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

// Message is a protobuf message that has generated encoders.
type Message interface {
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// Put stores a message with its checksum.
func Put(bucket *bolt.Bucket, key []byte, message Message) error {
	value, err := message.MarshalVT()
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

// Unmarshal reads what Put has stored into an empty message.
func Unmarshal(key, value []byte, message Message) error {
	value, err := Verify(key, value)
	if err != nil {
		return err
	}
	return message.UnmarshalVT(value)
}
