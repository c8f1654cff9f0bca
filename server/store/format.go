package store

import (
	"errors"
	"fmt"
	"strconv"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// oldestFormat is that of the first release.
const oldestFormat = 2

// upgrades[i] converts a store of format oldestFormat+i to the next format. To raise the format, append a step.
//
// The steps run in one transaction, once the file has passed its checks. They also run on a backup that is restored, and on a
// copy from another server. They do not see the commits in a Raft log, which reach Commit as an earlier release wrote them.
var upgrades = []func(*writer){
	// Format 3 has one request for each job. Package state converts older jobs as it reads them, wherever they come from.
	func(*writer) {},
}

func presentFormat() int { return oldestFormat + len(upgrades) }

var (
	formatKey   = []byte("format")
	positionKey = []byte("position")
)

// prepare checks a file, and brings it to the present format. It writes only to a file that is new or of an older format,
// so that a server can start on a full disk.
func prepare(db *bolt.DB) error {
	var write func(*bolt.Tx) error
	err := boltfile.View(db, func(tx *bolt.Tx) error {
		if name, _ := tx.Cursor().First(); name == nil && tx.ID() <= 1 {
			write = create
			return nil
		}
		format, err := formatOf(tx)
		if err != nil {
			return err
		} else if format < presentFormat() {
			write = func(tx *bolt.Tx) error { return upgrade(tx, format) }
		}
		return verify(tx)
	})
	if err != nil || write == nil {
		return err
	}
	return db.Update(write)
}

// formatOf refuses a format that this release cannot read.
func formatOf(tx *bolt.Tx) (int, error) {
	meta, path := tx.Bucket([]byte(metaBucket)), tx.DB().Path()
	if meta == nil {
		return 0, boltfile.Damaged(path, errors.New("it does not say what format it has"))
	}
	format, _ := strconv.Atoi(string(meta.Get(formatKey))) // anything else is 0
	switch {
	case format == 1:
		return 0, fmt.Errorf("%s has format 1, which is older than the first release; run the server of commit 443d98b on it once, which converts it", path)
	case format < oldestFormat || format > presentFormat():
		return 0, fmt.Errorf("%s has format %.20q, and this release reads formats up to %d", path, meta.Get(formatKey), presentFormat())
	}
	return format, nil
}

func create(tx *bolt.Tx) error {
	if err := boltfile.CreateBuckets(tx, append([]string{metaBucket, auditBucket}, summedBuckets...)); err != nil {
		return err
	}
	return errors.Join(setPosition(tx, &pb.Position{}), setFormat(tx))
}

func upgrade(tx *bolt.Tx, from int) error {
	return edit(tx, func(w *writer) {
		for _, step := range upgrades[from-oldestFormat:] {
			step(w)
		}
		w.fail(setFormat(tx))
	})
}

func setFormat(tx *bolt.Tx) error {
	return tx.Bucket([]byte(metaBucket)).Put(formatKey, []byte(strconv.Itoa(presentFormat())))
}

// setPosition stores the position behind its own checksum.
func setPosition(tx *bolt.Tx, position *pb.Position) error {
	encoded, err := proto.Marshal(position)
	return errors.Join(err, tx.Bucket([]byte(metaBucket)).Put(positionKey, append(seal(encoded), encoded...)))
}

func seal(encoded []byte) []byte { return boltfile.Key(checksum(nil, encoded)) }

func positionOf(tx *bolt.Tx) (*pb.Position, error) {
	stored, position := tx.Bucket([]byte(metaBucket)).Get(positionKey), new(pb.Position)
	if len(stored) < 8 || string(stored[:8]) != string(seal(stored[8:])) || proto.Unmarshal(stored[8:], position) != nil {
		return nil, boltfile.Damaged(tx.DB().Path(), errors.New("its position does not match its checksum"))
	}
	return position, nil
}
