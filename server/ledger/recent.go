package ledger

import (
	"iter"
	"slices"

	"gridiron/proto/pb"
)

// The latest indexed records stay in memory until their segments are stored, since to read them back costs more than to pack them.
const (
	// With so many, segments are stored without a pause.
	manyRecent = segmentsAtOnce * segmentSize / 4
	maxRecent  = 2 * segmentsAtOnce * segmentSize
)

// remember takes records that have just been indexed. The caller holds the mutex.
func (l *Ledger) remember(batch []*pb.AccountingRecord) {
	if len(l.recent) > maxRecent {
		l.recent = nil
	}
	l.recent = append(l.recent, batch...)
	if len(l.recent) >= manyRecent {
		select {
		case l.segmentsDue <- struct{}{}:
		default:
		}
	}
}

func (h *history) forgetBefore(number SegmentNumber) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if number > 0 {
		h.recent = slices.Clone(after(h.recent, uint64(number)*segmentSize-1))
	}
}

// recentOrBetween is between, for records that are known not to have expired.
func (h *history) recentOrBetween(from, upTo uint64) iter.Seq2[*pb.AccountingRecord, error] {
	h.mutex.Lock()
	recent := h.recent
	h.mutex.Unlock()
	if len(recent) == 0 || recent[0].Sequence > from+1 || last(recent, 0) < upTo {
		return h.between(from, upTo)
	}
	return each(within(recent, from, upTo), false)
}

func within(records []*pb.AccountingRecord, from, upTo uint64) []*pb.AccountingRecord {
	records = after(records, from)
	return records[:len(records)-len(after(records, upTo))]
}
