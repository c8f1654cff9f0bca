package boltfile

import (
	"bytes"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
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
