package store

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

func TestALargeScriptIsNotWrittenAgainWithItsNeighbours(t *testing.T) {
	const large, count = 1 << 20, 6
	s, err := Open(filepath.Join(t.TempDir(), "server.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	s.db.NoSync = true
	digest := func(serial int) []byte { return new(sha256.Sum256(fmt.Append(nil, serial)))[:] }
	var commits uint64
	commit := func(c *pb.Commit) {
		commits++
		c.Number = commits
		before := s.db.Stats()
		if err := s.Commit(c, 0); err != nil {
			t.Fatal(err)
		}
		after := s.db.Stats()
		written, added := after.TxStats.GetPageAlloc()-before.TxStats.GetPageAlloc(), 0
		for _, blob := range c.Blobs {
			added += len(blob.Value)
		}
		if written >= int64(added+large) {
			t.Errorf("commit %d adds %d bytes, and wrote %d", commits, added, written)
		}
	}
	for serial := range 200 {
		size := 100
		if serial < count {
			size = large
		}
		commit(&pb.Commit{Blobs: []*pb.StoreEntry{{Key: digest(serial), Value: make([]byte, size)}}})
	}
	for serial := 199; serial >= 0; serial-- {
		commit(&pb.Commit{Checkpoint: &pb.Checkpoint{Unused: [][]byte{digest(serial)}}})
	}
	if err := boltfile.View(s.db, func(tx *bolt.Tx) error {
		if key, _ := tx.Bucket([]byte(blobsBucket)).Cursor().First(); key != nil {
			t.Errorf("%x is left", key)
		}
		return verify(tx)
	}); err != nil {
		t.Error(err)
	}
}
