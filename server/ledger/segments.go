package ledger

import (
	"errors"
	"iter"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
	"gridiron/server/segment"
)

// Segment N has the rows of the records from N * segmentSize on. Full segments are stored in the background, and never change.
// They only save time: a reader makes one from the records if it is not full, not yet stored, or damaged.
const (
	segmentSize = 1024
	// One transaction stores or deletes at most so many.
	segmentsAtOnce = 16
	segmentsPause  = 2 * time.Second

	segmentsBucket = "segments " + segment.Version
	headersBucket  = "segment headers " + segment.Version
)

// SegmentNumber counts from 0.
type SegmentNumber uint64

func segmentOf(sequence uint64) SegmentNumber { return SegmentNumber(sequence / segmentSize) }

func (n SegmentNumber) key() []byte { return boltfile.Key(uint64(n)) }

// Segments reads the rows of the records that a ledger had at one moment.
type Segments struct {
	history *history
	// These are the sequence numbers of the records. Those before first have expired.
	first, last uint64
}

// Segments covers all records that have been appended so far.
func (h *history) Segments() (*Segments, error) {
	indexed, tail := h.snapshot()
	s := &Segments{history: h, first: indexed + 1, last: last(tail, indexed)}
	if err := h.index.view(func(tx *bolt.Tx) error {
		if key, _ := tx.Bucket([]byte(recordsBucket)).Cursor().First(); key != nil {
			s.first = min(s.first, sequenceIn(key))
		}
		return nil
	}); err != nil {
		return nil, unreadable(err)
	}
	return s, nil
}

// Headers yields each segment's number and header, in order. The header is nil if the segment is not stored.
func (s *Segments) Headers() iter.Seq2[SegmentNumber, *pb.SegmentHeader] {
	return func(yield func(SegmentNumber, *pb.SegmentHeader) bool) {
		for from, end := segmentOf(s.first), segmentOf(s.last)+1; from < end; from += pageSize {
			page := make([]*pb.SegmentHeader, min(pageSize, end-from))
			s.readStored(headersBucket, func(headers *bolt.Bucket) {
				cursor := headers.Cursor()
				for key, value := cursor.Seek(from.key()); key != nil && sequenceIn(key)-uint64(from) < uint64(len(page)); key, value = cursor.Next() {
					if header := new(pb.SegmentHeader); boltfile.Unmarshal(key, value, header) == nil {
						page[sequenceIn(key)-uint64(from)] = header
					}
				}
			})
			for i, header := range page {
				if !yield(from+SegmentNumber(i), header) {
					return
				}
			}
		}
	}
}

// readStored does nothing if the bucket is missing or cannot be read. If the records cannot be read either, that is reported.
func (s *Segments) readStored(name string, read func(*bolt.Bucket)) {
	_ = s.history.index.view(func(tx *bolt.Tx) error {
		if bucket := tx.Bucket([]byte(name)); bucket != nil {
			read(bucket)
		}
		return nil
	})
}

// Rows gives a segment's rows in the order of their records. It overwrites the buffer.
func (s *Segments) Rows(number SegmentNumber, buffer []segment.Row) ([]segment.Row, error) {
	var stored *pb.Segment
	s.readStored(segmentsBucket, func(segments *bolt.Bucket) {
		if value, found := segments.Get(number.key()), new(pb.Segment); value != nil && boltfile.Unmarshal(number.key(), value, found) == nil {
			stored = found
		}
	})
	if stored == nil {
		return s.makeRows(number, buffer[:0])
	}
	rows, err := segment.Decode(buffer[:0], stored)
	if err != nil {
		return s.makeRows(number, buffer[:0])
	}
	if number == segmentOf(s.first) || number == segmentOf(s.last) {
		rows = slices.DeleteFunc(rows, func(row segment.Row) bool { return uint64(row.Sequence) < s.first || uint64(row.Sequence) > s.last })
	}
	return rows, nil
}

func (s *Segments) makeRows(number SegmentNumber, rows []segment.Row) ([]segment.Row, error) {
	from := max(uint64(number)*segmentSize, s.first)
	for record, err := range s.history.recentOrBetween(from-1, min(uint64(number+1)*segmentSize-1, s.last)) {
		if err != nil {
			return nil, err
		}
		rows = segment.AppendRows(rows, record)
	}
	return rows, nil
}

// Record gives nil if the record has expired since.
func (s *Segments) Record(row *segment.Row) (*pb.AccountingRecord, error) {
	for record, err := range s.history.between(uint64(row.Sequence)-1, uint64(row.Sequence)) {
		return record, err
	}
	return nil, nil
}

// RunsAfter gives the numbers of the runs that have a record after a sequence number.
func (s *Segments) RunsAfter(sequence uint64) (map[uint64]bool, error) {
	runs := map[uint64]bool{}
	for record, err := range s.history.between(sequence, s.last) {
		if err != nil {
			return nil, err
		} else if !accounting.IsEvent(record) {
			runs[record.Run] = true
		}
	}
	return runs, nil
}

// OfJob lists the segments that have records with a job's number, in order.
func (s *Segments) OfJob(job uint64) (numbers []SegmentNumber, _ error) {
	indexed, tail := s.history.snapshot()
	sequences, _, err := s.history.index.narrow(&pb.AccountingRequest{Job: job}, indexed)
	if err != nil {
		return nil, unreadable(err)
	}
	for _, record := range tail {
		if record.Job == job {
			sequences = append(sequences, record.Sequence)
		}
	}
	for _, sequence := range sequences {
		if s.first <= sequence && sequence <= s.last && (numbers == nil || numbers[len(numbers)-1] != segmentOf(sequence)) {
			numbers = append(numbers, segmentOf(sequence))
		}
	}
	return numbers, nil
}

// keepSegments stores segments as they fill, and those that an older or rebuilt index lacks.
func (l *Ledger) keepSegments() {
	for rest := time.Duration(0); until(time.After(rest), l.stop); {
		began := time.Now()
		more, err := l.storeSegments()
		switch {
		case err != nil:
			l.log.Warn("cannot store the accounting's segments, so histories and reports are slower; will try again", "error", err)
			rest = time.Minute
		case more:
			rest = time.Since(began) / 2 // this leaves the disk and a part of the core to others
		default:
			rest = 0
			select {
			case <-l.segmentsDue:
			case <-time.After(segmentsPause):
			case <-l.stop:
				return
			}
		}
	}
}

// storeSegments stores a few of the segments that are due, and deletes a few whose records have all expired.
func (l *Ledger) storeSegments() (more bool, _ error) {
	indexed, _ := l.snapshot()
	segments, err := l.Segments()
	if err != nil {
		return false, err
	}
	next := segmentOf(segments.first)
	var expired [][]byte
	segments.readStored(headersBucket, func(headers *bolt.Bucket) {
		cursor := headers.Cursor()
		for key, _ := cursor.First(); key != nil && sequenceIn(key) < uint64(next) && len(expired) < segmentsAtOnce; key, _ = cursor.Next() {
			expired = append(expired, slices.Clone(key))
		}
		if key, _ := cursor.Last(); key != nil {
			next = max(next, SegmentNumber(sequenceIn(key))+1)
		}
	})
	var fresh []packed
	var rows []segment.Row
	for ; next < segmentOf(indexed+1) && len(fresh) < segmentsAtOnce; next++ {
		if rows, err = segments.makeRows(next, rows[:0]); err != nil {
			return false, err
		}
		fresh = append(fresh, packed{next, segment.HeaderOf(rows), segment.Encode(rows)})
	}
	l.forgetBefore(next)
	if fresh == nil && expired == nil {
		return false, nil
	}
	l.round.Lock() // Check must not meet a writer
	defer l.round.Unlock()
	return max(len(fresh), len(expired)) == segmentsAtOnce, boltfile.Guard(l.index.db.Path(), func() error {
		return l.index.update(func(tx *bolt.Tx) error { return changeSegments(tx, fresh, expired) })
	})
}

type packed struct {
	number SegmentNumber
	header *pb.SegmentHeader
	rows   *pb.Segment
}

func changeSegments(tx *bolt.Tx, fresh []packed, expired [][]byte) error {
	segments, noSegments := tx.CreateBucketIfNotExists([]byte(segmentsBucket))
	headers, noHeaders := tx.CreateBucketIfNotExists([]byte(headersBucket))
	err := errors.Join(noSegments, noHeaders)
	if err != nil {
		return err
	}
	segments.FillPercent, headers.FillPercent = 1, 1 // they only ever grow at their ends
	for _, p := range fresh {
		err = errors.Join(err, boltfile.Put(segments, p.number.key(), p.rows), boltfile.Put(headers, p.number.key(), p.header))
	}
	for _, key := range expired {
		err = errors.Join(err, segments.Delete(key), headers.Delete(key))
	}
	return err
}
