package ledger

import (
	"iter"
	"slices"
	"sort"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

// Query yields the endings that match, oldest first and each once. It covers
// all that was appended before the loop began. An error is the last thing yielded.
func (l *Ledger) Query(request *pb.AccountingRequest) iter.Seq2[*pb.AccountingRecord, error] {
	return func(yield func(*pb.AccountingRecord, error) bool) {
		matches, backward := accounting.Matcher(request), request.Newest > 0
		var newest []*pb.AccountingRecord
		for ending, err := range l.candidates(request, backward) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !matches(ending) {
				continue
			}
			if !backward {
				if !yield(ending, nil) {
					return
				}
			} else if newest = append(newest, ending); len(newest) == int(request.Newest) {
				break
			}
		}
		each(newest, true)(yield)
	}
}

// Outcomes is Query for a decision that rests on how a job has ended. It leaves out the endings up to Lost,
// since a missing one may have overruled any of them.
func (l *Ledger) Outcomes(request *pb.AccountingRequest) iter.Seq2[*pb.AccountingRecord, error] {
	request = proto.CloneOf(request)
	request.After = max(request.After, l.Lost())
	return l.Query(request)
}

// candidates yields at least the endings that match, from the index and the tail.
func (l *Ledger) candidates(request *pb.AccountingRequest, backward bool) iter.Seq2[*pb.AccountingRecord, error] {
	indexed, tail := l.snapshot()
	sequences, narrowed, err := l.index.narrow(request, indexed)
	if err != nil {
		return func(yield func(*pb.AccountingRecord, error) bool) { yield(nil, unreadable(err)) }
	}
	sources := []iter.Seq2[*pb.AccountingRecord, error]{l.index.scan(request.After, indexed, backward), each(after(tail, request.After), backward)}
	if narrowed {
		sources[0] = l.index.fetch(sequences)
	}
	if backward {
		slices.Reverse(sequences)
		slices.Reverse(sources)
	}
	return func(yield func(*pb.AccountingRecord, error) bool) {
		for _, source := range sources {
			for ending, err := range source {
				if !yield(ending, err) {
					return
				}
			}
		}
	}
}

func each(endings []*pb.AccountingRecord, backward bool) iter.Seq2[*pb.AccountingRecord, error] {
	walk := slices.All(endings)
	if backward {
		walk = slices.Backward(endings)
	}
	return func(yield func(*pb.AccountingRecord, error) bool) {
		walk(func(_ int, ending *pb.AccountingRecord) bool { return yield(ending, nil) })
	}
}

func after(endings []*pb.AccountingRecord, sequence uint64) []*pb.AccountingRecord {
	return endings[sort.Search(len(endings), func(i int) bool { return endings[i].Sequence > sequence }):]
}
