package ledger

import (
	"slices"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/server/segment"
)

// wantSegments checks that the rows are those of the records from first to last, and which segments are stored.
func wantSegments(t *testing.T, l *Ledger, first, last int64, stored ...SegmentNumber) {
	t.Helper()
	segments, err := l.Segments()
	must(t, err)
	var rows []segment.Row
	var found []SegmentNumber
	for number, header := range segments.Headers() {
		if header != nil {
			found = append(found, number)
		}
		rows, err = segments.Rows(number, rows)
		must(t, err)
		for _, row := range rows {
			if row.Sequence != first {
				t.Fatalf("segment %d has record %d, want %d", number, row.Sequence, first)
			}
			first++
		}
	}
	if first != last+1 || !slices.Equal(found, stored) {
		t.Errorf("the rows end at %d and segments %v are stored, want %d and %v", first-1, found, last, stored)
	}
}

func storeSegments(t *testing.T, l *Ledger) {
	t.Helper()
	_, err := l.storeSegments()
	must(t, err)
}

func TestSegmentsHaveEachRecordWhereverItIs(t *testing.T) {
	l := byHand(t, t.TempDir())
	wantSegments(t, l, 1, 0)
	records := jobs(1, 3*segmentSize+10)
	for _, record := range records {
		record.Ended = timestamppb.New(time.Unix(int64(record.Sequence), 0))
	}
	l.Append(records[:2*segmentSize+5])
	wantSegments(t, l, 1, 2*segmentSize+5)
	must(t, l.copy())
	wantSegments(t, l, 1, 2*segmentSize+5) // this is also what an older release leaves
	l.Append(records)
	storeSegments(t, l)
	wantSegments(t, l, 1, 3*segmentSize+10, 0, 1)
	must(t, l.copy())
	must(t, l.copy())
	storeSegments(t, l)
	wantSegments(t, l, 1, 3*segmentSize+10, 0, 1, 2)

	l.Expire(time.Unix(segmentSize+7, 0))
	must(t, l.expire())
	wantSegments(t, l, segmentSize+7, 3*segmentSize+10, 1, 2)
	storeSegments(t, l)
	must(t, l.index.update(func(tx *bolt.Tx) error {
		stored := tx.Bucket([]byte(segmentsBucket))
		if stored.Get(SegmentNumber(0).key()) != nil {
			t.Error("a segment has outlived its records")
		}
		damaged := slices.Clone(stored.Get(SegmentNumber(2).key()))
		damaged[len(damaged)/2]++
		return stored.Put(SegmentNumber(2).key(), damaged)
	}))
	wantSegments(t, l, segmentSize+7, 3*segmentSize+10, 1, 2)
}

func TestSegmentsDoNotGrowWhileTheyAreRead(t *testing.T) {
	l := byHand(t, t.TempDir())
	l.Append(jobs(1, 10))
	segments, err := l.Segments()
	must(t, err)
	l.Append(jobs(11, segmentSize+1))
	must(t, l.copy())
	storeSegments(t, l)
	if rows, err := segments.Rows(0, nil); err != nil || len(rows) != 10 {
		t.Errorf("got %d rows, %v", len(rows), err)
	}
}
