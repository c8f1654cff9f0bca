// Package store keeps the server's state in one bbolt file.
//
//	meta     the format's version
//	rows     the state as of the last checkpoint, a pb.Row for each key
//	log      pb.Records since then, one entry for each commit
//	blobs    scripts and environments, by their SHA-256
//	endings  pb.Endings that the accounting files may not have yet, by their last sequence number
package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/server/state"
)

const format = "1"

var (
	metaBucket    = []byte("meta")
	rowsBucket    = []byte("rows")
	logBucket     = []byte("log")
	blobsBucket   = []byte("blobs")
	endingsBucket = []byte("endings")
	formatKey     = []byte("format")
)

// Store is safe for one committer and any number of readers.
type Store struct{ db *bolt.DB }

// Open opens the file or makes it.
func Open(path string) (*Store, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another server", path)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := db.Update(prepare); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return &Store{db}, nil
}

func prepare(tx *bolt.Tx) error {
	if meta := tx.Bucket(metaBucket); meta != nil {
		if found := string(meta.Get(formatKey)); found != format {
			return fmt.Errorf("the store has format %q, and this release reads format %s", found, format)
		}
		return nil
	}
	for _, name := range [][]byte{metaBucket, rowsBucket, logBucket, blobsBucket, endingsBucket} {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return tx.Bucket(metaBucket).Put(formatKey, []byte(format))
}

// Close waits for transactions under way.
func (s *Store) Close() error { return s.db.Close() }

// Batch is what one commit writes.
type Batch struct {
	Records []*pb.Record
	Blobs   map[state.Digest][]byte
	Endings []*pb.Ending
	// Checkpoint, if there is one, takes in these records too.
	Checkpoint *state.Checkpoint
	// Accounted is the last ending that is safe in the accounting files.
	Accounted uint64
}

// Commit returns once all of the batch is on disk.
func (s *Store) Commit(batch Batch) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		for digest, content := range batch.Blobs {
			if err := tx.Bucket(blobsBucket).Put(digest[:], content); err != nil {
				return err
			}
		}
		if err := writeEndings(tx.Bucket(endingsBucket), batch); err != nil {
			return err
		}
		if batch.Checkpoint != nil {
			return writeCheckpoint(tx, batch.Checkpoint)
		}
		log := tx.Bucket(logBucket)
		log.FillPercent = 1
		position, err := log.NextSequence()
		if err != nil {
			return err
		}
		return put(log, binary.BigEndian.AppendUint64(nil, position), &pb.Records{Records: batch.Records})
	})
}

func put(bucket *bolt.Bucket, key []byte, message proto.Message) error {
	encoded, err := proto.Marshal(message)
	if err != nil {
		return err
	}
	return bucket.Put(key, encoded)
}

func writeEndings(bucket *bolt.Bucket, batch Batch) error {
	cursor := bucket.Cursor()
	for key, _ := cursor.First(); key != nil && binary.BigEndian.Uint64(key) <= batch.Accounted; key, _ = cursor.First() {
		if err := cursor.Delete(); err != nil {
			return err
		}
	}
	if n := len(batch.Endings); n > 0 {
		return put(bucket, binary.BigEndian.AppendUint64(nil, batch.Endings[n-1].Sequence), &pb.Endings{Endings: batch.Endings})
	}
	return nil
}

func writeCheckpoint(tx *bolt.Tx, checkpoint *state.Checkpoint) error {
	rows := tx.Bucket(rowsBucket)
	for _, key := range slices.Sorted(maps.Keys(checkpoint.Rows)) {
		var err error
		if row := checkpoint.Rows[key]; row == nil {
			err = rows.Delete([]byte(key))
		} else {
			err = put(rows, []byte(key), row)
		}
		if err != nil {
			return err
		}
	}
	for _, digest := range checkpoint.Unused {
		if err := tx.Bucket(blobsBucket).Delete(digest[:]); err != nil {
			return err
		}
	}
	if err := tx.DeleteBucket(logBucket); err != nil {
		return err
	}
	_, err := tx.CreateBucket(logBucket)
	return err
}

// Load rebuilds the state, and gives the endings that are still kept here.
func (s *Store) Load() (loaded *state.State, endings []*pb.Ending, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		var rows []*pb.Row
		if err := each(tx, rowsBucket, func(row *pb.Row) error { rows = append(rows, row); return nil }); err != nil {
			return err
		}
		if loaded, err = state.Restore(rows); err != nil {
			return err
		}
		return errors.Join(
			each(tx, logBucket, func(entry *pb.Records) error { return replay(loaded, entry.Records) }),
			each(tx, endingsBucket, func(entry *pb.Endings) error { endings = append(endings, entry.Endings...); return nil }))
	})
	if err != nil {
		return nil, nil, fmt.Errorf("%s is damaged: %w", s.db.Path(), err)
	}
	return loaded, endings, nil
}

func replay(s *state.State, records []*pb.Record) error {
	for _, record := range records {
		if _, err := s.Apply(record); err != nil {
			return err
		}
	}
	return nil
}

func each[T any, Message interface {
	*T
	proto.Message
}](tx *bolt.Tx, bucket []byte, visit func(Message) error) error {
	return tx.Bucket(bucket).ForEach(func(key, value []byte) error {
		message := Message(new(T))
		if err := proto.Unmarshal(value, message); err != nil {
			return fmt.Errorf("%s entry %q: %w", bucket, key, err)
		}
		return visit(message)
	})
}

// ErrNoBlob says that nothing uses the content any more.
var ErrNoBlob = errors.New("the job has ended")

// Blob reads a script or an environment.
func (s *Store) Blob(digest []byte) (content []byte, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		key, value := tx.Bucket(blobsBucket).Cursor().Seek(digest)
		if !bytes.Equal(key, digest) {
			return ErrNoBlob
		}
		content = bytes.Clone(value)
		return nil
	})
	return content, err
}
