package boltfile

import (
	"bytes"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

// Check reads a whole file, under Guard. It makes sure that every key can be found, and that no page in use is taken for free.
func Check(tx *bolt.Tx) error {
	// bbolt's own check has a goroutine of its own, where a stray read cannot be survived. So its paths are trodden here first.
	fault := checkExtents(tx)
	if fault == nil {
		fault = checkKeys(tx.Cursor().Bucket())
	}
	if fault == nil {
		for found := range tx.Check(bolt.WithKVStringer(unread{})) {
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
	return errors.Join(Guard(path, func() error { return db.View(Check) }), db.Close())
}

// unread keeps bbolt from quoting a key, whose length may be the damage.
type unread struct{}

func (unread) KeyToString([]byte) string   { return "..." }
func (unread) ValueToString([]byte) string { return "..." }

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
		if id += page.OverflowCount; id >= pages {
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
		if value != nil {
			return nil
		} else if inner := bucket.Bucket(key); inner != nil {
			return checkKeys(inner)
		}
		return nil
	})
}
