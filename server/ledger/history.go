package ledger

import (
	"iter"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

// history is the side of a Ledger that answers queries.
type history struct {
	index *index
	lost  atomic.Uint64

	mutex sync.Mutex
	// The index holds the records up to this one, and the tail all later ones.
	indexed uint64
	tail    []*pb.AccountingRecord
	// recent is a cache of the index's last records.
	recent []*pb.AccountingRecord
}

func (h *history) snapshot() (indexed uint64, tail []*pb.AccountingRecord) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.indexed, slices.Clip(h.tail)
}

// Last is the sequence number of the last record.
func (h *history) Last() uint64 {
	indexed, tail := h.snapshot()
	return last(tail, indexed)
}

// Lost is the sequence number up to which records may be missing, or rebuilt from the text file. It is 0 for a ledger that is whole.
func (h *history) Lost() uint64 { return h.lost.Load() }

// Query yields the records that match, oldest first and each once. It covers
// all that were appended before the loop began. An error is the last thing yielded.
func (h *history) Query(request *pb.AccountingRequest) iter.Seq2[*pb.AccountingRecord, error] {
	return func(yield func(*pb.AccountingRecord, error) bool) {
		matches, backward := accounting.Matcher(request), request.Newest > 0
		var newest []*pb.AccountingRecord
		for record, err := range h.candidates(request, backward) {
			if err != nil {
				yield(nil, err)
				return
			}
			switch {
			case !matches(record):
			case backward:
				newest = append(newest, record)
			case !yield(record, nil):
				return
			}
			if backward && len(newest) == int(request.Newest) {
				break
			}
		}
		each(newest, true)(yield)
	}
}

// Outcomes is Query for a decision that rests on how a job has ended. It leaves out the records up to Lost,
// since a record that is missing may have overruled any of them.
func (h *history) Outcomes(request *pb.AccountingRequest) iter.Seq2[*pb.AccountingRecord, error] {
	request = proto.CloneOf(request)
	request.After = max(request.After, h.Lost())
	return h.Query(request)
}

// candidates yields at least the records that match, from the index and the tail.
func (h *history) candidates(request *pb.AccountingRequest, backward bool) iter.Seq2[*pb.AccountingRecord, error] {
	indexed, tail := h.snapshot()
	sequences, narrowed, err := h.index.narrow(request, indexed)
	narrowed = narrowed && !request.Events // the orders have no events
	if err != nil {
		return func(yield func(*pb.AccountingRecord, error) bool) { yield(nil, unreadable(err)) }
	}
	sources := []iter.Seq2[*pb.AccountingRecord, error]{h.index.scan(request.After, indexed, backward), each(after(tail, request.After), backward)}
	if narrowed {
		sources[0] = h.index.fetch(sequences)
	}
	if backward {
		slices.Reverse(sequences)
		slices.Reverse(sources)
	}
	return func(yield func(*pb.AccountingRecord, error) bool) {
		for _, source := range sources {
			for record, err := range source {
				if !yield(record, err) {
					return
				}
			}
		}
	}
}

// between yields every record after one sequence number and up to another.
func (h *history) between(from, upTo uint64) iter.Seq2[*pb.AccountingRecord, error] {
	return func(yield func(*pb.AccountingRecord, error) bool) {
		indexed, tail := h.snapshot()
		for record, err := range h.index.scan(from, min(upTo, indexed), false) {
			if !yield(record, err) {
				return
			}
		}
		each(within(tail, from, upTo), false)(yield)
	}
}

func each(records []*pb.AccountingRecord, backward bool) iter.Seq2[*pb.AccountingRecord, error] {
	walk := slices.All(records)
	if backward {
		walk = slices.Backward(records)
	}
	return func(yield func(*pb.AccountingRecord, error) bool) {
		walk(func(_ int, record *pb.AccountingRecord) bool { return yield(record, nil) })
	}
}

func after(records []*pb.AccountingRecord, sequence uint64) []*pb.AccountingRecord {
	return records[sort.Search(len(records), func(i int) bool { return records[i].Sequence > sequence }):]
}
