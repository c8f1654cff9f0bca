package store

import (
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// Format 1 had no position, sums or audit log.
const format = "2"

var (
	metaBucket  = []byte("meta")
	formatKey   = []byte("format")
	positionKey = []byte("position")
)

// prepare writes only to a file that is new or old, so that a server can start on a full disk.
func prepare(db *bolt.DB) error {
	return boltfile.Guard(db.Path(), func() error {
		var step func(*bolt.Tx) error
		err := db.View(func(tx *bolt.Tx) (err error) {
			step, err = stepFor(tx)
			return err
		})
		if err == nil && step != nil {
			err = db.Update(step)
		}
		if err != nil {
			return err
		}
		return db.View(verify)
	})
}

// stepFor gives what brings a file to the present format, if anything.
func stepFor(tx *bolt.Tx) (func(*bolt.Tx) error, error) {
	meta := tx.Bucket(metaBucket)
	if name, _ := tx.Cursor().First(); name == nil && tx.ID() <= 1 {
		return create, nil
	} else if meta == nil {
		return nil, boltfile.Damaged(tx.DB().Path(), errors.New("it does not say what format it has"))
	}
	switch found := string(meta.Get(formatKey)); found {
	case format:
		return nil, nil
	case "1":
		return addPosition, nil
	default:
		return nil, fmt.Errorf("%s has format %.20q, and this release reads formats up to %s", tx.DB().Path(), found, format)
	}
}

func create(tx *bolt.Tx) error {
	for _, name := range append(summedBuckets, string(metaBucket)) {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	return addPosition(tx)
}

// addPosition leaves the last ending to the first commit, which a server makes as it starts.
func addPosition(tx *bolt.Tx) error {
	sums, err := sumsOf(tx)
	if err != nil {
		return err
	}
	_, err = tx.CreateBucket(auditBucket)
	return errors.Join(err, setPosition(tx, &pb.Position{Sums: sums}), tx.Bucket(metaBucket).Put(formatKey, []byte(format)))
}

// A position is stored after its own checksum.
func setPosition(tx *bolt.Tx, position *pb.Position) error {
	encoded, err := proto.Marshal(position)
	return errors.Join(err, tx.Bucket(metaBucket).Put(positionKey, append(seal(encoded), encoded...)))
}

func seal(encoded []byte) []byte { return number(checksum(nil, encoded)) }

func positionOf(tx *bolt.Tx) (*pb.Position, error) {
	stored, position := tx.Bucket(metaBucket).Get(positionKey), new(pb.Position)
	if len(stored) < 8 || string(stored[:8]) != string(seal(stored[8:])) || proto.Unmarshal(stored[8:], position) != nil {
		return nil, boltfile.Damaged(tx.DB().Path(), errors.New("its position does not match its checksum"))
	}
	return position, nil
}
