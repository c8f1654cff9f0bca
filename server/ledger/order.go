package ledger

import (
	"bytes"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

// An order is a bucket of keys, each followed by the sequence number of an
// ending. It only narrows a search: what it finds is still put to the full test.
// So a file that is older than an order does without it.
type order struct {
	bucket string
	key    func(*pb.AccountingRecord) []byte
	// spans holds every ending that the request can match. Nil means that the order is of no help.
	spans func(*pb.AccountingRequest) []span
}

// A span is the keys from first up to those that begin with last.
type span struct{ first, last []byte }

// The likeliest to be narrow come first.
var orders = []order{
	{"task", taskKey, taskSpans},
	{"job", func(e *pb.AccountingRecord) []byte { return number(e.Job) }, jobSpans},
	{"name", func(e *pb.AccountingRecord) []byte { return word(string(e.Name)) }, func(r *pb.AccountingRequest) []span { return wordSpans(string(r.Name)) }},
	{"start", func(e *pb.AccountingRecord) []byte { return second(e.Started.GetSeconds()) }, timeSpans(false)},
	{"end", func(e *pb.AccountingRecord) []byte { return second(e.Ended.GetSeconds()) }, timeSpans(true)},
	{"owner", func(e *pb.AccountingRecord) []byte { return word(e.Owner) }, func(r *pb.AccountingRequest) []span { return wordSpans(r.Owners...) }},
}

// Keys hold no more of a text than this.
const wordLength = 64

func word(text string) []byte { return append([]byte(text[:min(len(text), wordLength)]), 0) }

func second(n int64) []byte { return number(uint64(max(n, 0))) }

func jobSpans(r *pb.AccountingRequest) []span {
	if r.Job == 0 {
		return nil
	}
	return []span{{append(number(r.Job), number(r.After)...), number(r.Job)}}
}

// taskKey puts a job's endings of unstarted tasks, which may be about any task, before those of task 0.
func taskKey(e *pb.AccountingRecord) []byte {
	if len(e.Unstarted) > 0 {
		return slices.Concat(number(e.Job), number(0))
	}
	return taskPlace(e.Job, e.Task)
}

func taskPlace(job uint64, task uint32) []byte {
	return slices.Concat(number(job), number(uint64(task)+1))
}

func taskSpans(r *pb.AccountingRequest) []span {
	if r.Job == 0 || len(r.Tasks) == 0 {
		return nil
	}
	unstarted := slices.Concat(number(r.Job), number(0))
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

// narrow lists, oldest first, the candidates in the order that has the fewest.
// It reports whether any order applies.
func (x *index) narrow(r *pb.AccountingRequest, upTo uint64) (fewest []uint64, narrowed bool, err error) {
	err = x.view(func(tx *bolt.Tx) error {
		limit := math.MaxInt
		for _, order := range orders {
			spans, bucket := order.spans(r), tx.Bucket([]byte(order.bucket))
			if spans == nil || bucket == nil {
				continue
			}
			if found := collect(bucket.Cursor(), spans, limit); len(found) < limit {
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
		for key, _ := cursor.Seek(s.first); key != nil && len(sequences) < limit; key, _ = cursor.Next() {
			if bytes.Compare(key, s.last) > 0 && !bytes.HasPrefix(key, s.last) {
				break
			}
			sequences = append(sequences, sequenceIn(key))
		}
	}
	return sequences
}
