package ledger

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// An order is a secondary index: a bucket of keys, each followed by the sequence number of a record. The records of one batch
// that have the same key share the entry of the last. Its value lists the others, as varints that count back from it.
// An order only narrows a search. The records that it finds are still tested against the whole request.
type order struct {
	bucket string
	key    func(*pb.AccountingRecord) []byte
	// spans covers every record that the request can match. Nil means that the order is of no help.
	spans func(*pb.AccountingRequest) []span
}

// A span is the keys from first up to those that begin with last.
type span struct{ first, last []byte }

// The orders that are likeliest to narrow a search come first.
var orders = []order{
	{"task", taskKey, taskSpans},
	{"job", func(e *pb.AccountingRecord) []byte { return boltfile.Key(e.Job) }, jobSpans},
	{"name", func(e *pb.AccountingRecord) []byte { return word(string(e.Name)) }, func(r *pb.AccountingRequest) []span { return wordSpans(string(r.Name)) }},
	{"start", func(e *pb.AccountingRecord) []byte { return second(e.Started.GetSeconds()) }, timeSpans(false)},
	{"end", func(e *pb.AccountingRecord) []byte { return second(e.Ended.GetSeconds()) }, timeSpans(true)},
	{"owner", func(e *pb.AccountingRecord) []byte { return word(e.Owner) }, func(r *pb.AccountingRequest) []span { return wordSpans(r.Owners...) }},
}

func (o order) add(tx *bolt.Tx, batch []*pb.AccountingRecord) error {
	bucket := tx.Bucket([]byte(o.bucket))
	var entries []entry
	byKey := map[string]int{}
	for _, record := range slices.Backward(batch) {
		key := o.key(record)
		if i, seen := byKey[string(key)]; seen {
			entries[i].value = binary.AppendUvarint(entries[i].value, sequenceIn(entries[i].key)-record.Sequence)
		} else {
			byKey[string(key)], entries = len(entries), append(entries, entry{key: binary.BigEndian.AppendUint64(key, record.Sequence)})
		}
	}
	// bbolt splits pages only at the commit, so keys out of order would take quadratic time.
	slices.SortFunc(entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	bucket.FillPercent = 0.9
	for _, e := range entries {
		if err := bucket.Put(e.key, e.value); err != nil {
			return err
		}
	}
	return nil
}

// entry is the key to delete when a record expires. Records expire in order, so the others of that entry have gone by then.
func (o order) entry(record *pb.AccountingRecord) []byte {
	return binary.BigEndian.AppendUint64(o.key(record), record.Sequence)
}

func checkOrders(tx *bolt.Tx) error {
	for _, order := range orders {
		if tx.Bucket([]byte(order.bucket)) == nil {
			return boltfile.Damaged(tx.DB().Path(), fmt.Errorf("its index by %s is missing", order.bucket))
		}
	}
	return nil
}

// Keys hold no more of a text than this.
const wordLength = 64

func word(text string) []byte { return append([]byte(text[:min(len(text), wordLength)]), 0) }

func second(n int64) []byte { return boltfile.Key(uint64(max(n, 0))) }

func jobSpans(r *pb.AccountingRequest) []span {
	if r.Job == 0 {
		return nil
	}
	return []span{{append(boltfile.Key(r.Job), boltfile.Key(r.After)...), boltfile.Key(r.Job)}}
}

// taskKey puts a job's records of unstarted tasks, which may be about any task, before those of task 0.
func taskKey(e *pb.AccountingRecord) []byte {
	if len(e.Unstarted) > 0 {
		return slices.Concat(boltfile.Key(e.Job), boltfile.Key(0))
	}
	return taskPlace(e.Job, e.Task)
}

func taskPlace(job uint64, task uint32) []byte {
	return slices.Concat(boltfile.Key(job), boltfile.Key(uint64(task)+1))
}

func taskSpans(r *pb.AccountingRequest) []span {
	if r.Job == 0 || len(r.Tasks) == 0 {
		return nil
	}
	unstarted := slices.Concat(boltfile.Key(r.Job), boltfile.Key(0))
	spans := []span{{unstarted, unstarted}}
	for _, tasks := range r.Tasks {
		spans = append(spans, span{taskPlace(r.Job, tasks.GetFirst()), taskPlace(r.Job, tasks.GetLast())})
	}
	return spans
}

func wordSpans(patterns ...string) (spans []span) {
	for _, pattern := range patterns {
		prefix, complete := accounting.Prefix(pattern)
		if prefix == "" {
			return nil
		}
		key := word(prefix)
		if !complete {
			key = key[:len(key)-1]
		}
		spans = append(spans, span{key, key})
	}
	return spans
}

func timeSpans(byEnd bool) func(*pb.AccountingRequest) []span {
	return func(r *pb.AccountingRequest) []span {
		if r.ByEnd != byEnd || r.Since == nil && r.Until == nil {
			return nil
		}
		until := int64(math.MaxInt64)
		if r.Until != nil {
			until = r.Until.Seconds
		}
		return []span{{second(r.Since.GetSeconds()), second(until)}}
	}
}

// narrow lists the sequence numbers of the candidates, oldest first, from whichever order has the fewest.
// It reports whether any order applies.
func (x *index) narrow(r *pb.AccountingRequest, upTo uint64) (fewest []uint64, narrowed bool, err error) {
	err = x.view(func(tx *bolt.Tx) error {
		limit := math.MaxInt
		for _, order := range orders {
			spans := order.spans(r)
			if spans == nil {
				continue
			}
			if found := collect(tx.Bucket([]byte(order.bucket)).Cursor(), spans, limit); len(found) < limit {
				fewest, limit, narrowed = found, len(found), true
			}
		}
		return nil
	})
	fewest = slices.DeleteFunc(fewest, func(sequence uint64) bool { return sequence <= r.After || sequence > upTo })
	slices.Sort(fewest)
	return slices.Compact(fewest), narrowed, err
}

func collect(cursor *bolt.Cursor, spans []span, limit int) (sequences []uint64) {
	for _, s := range spans {
		for key, others := cursor.Seek(s.first); key != nil && len(sequences) < limit; key, others = cursor.Next() {
			if bytes.Compare(key, s.last) > 0 && !bytes.HasPrefix(key, s.last) {
				break
			}
			sequences = append(sequences, sequenceIn(key))
			for back, size := binary.Uvarint(others); size > 0; back, size = binary.Uvarint(others) {
				sequences, others = append(sequences, sequenceIn(key)-back), others[size:]
			}
		}
	}
	return sequences
}
