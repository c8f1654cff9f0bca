package segment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"math/bits"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"gridiron/proto/pb"
)

// A row is written as its difference from the row before: a varint with a bit for each column that has changed, and then a
// varint for each of those. For a number that is the difference, and for a text its place among the segment's words.

// Version names the columns and their meaning. With a new one, the ledger makes its segments anew.
const Version = "1"

const numberColumns, textColumns = 17, 6

func (r *Row) numbers() [numberColumns]*int64 {
	return [...]*int64{
		&r.Sequence, &r.Job, &r.Task, (*int64)(&r.Flags), (*int64)(&r.Started), (*int64)(&r.Ended), (*int64)(&r.Waited),
		&r.Slots, &r.GPUs, (*int64)(&r.CPU), (*int64)(&r.GPUTime),
		&r.RunSlots, (*int64)(&r.RunCPU), (*int64)(&r.Wall), (*int64)(&r.TimeAsked), &r.PeakMemory, &r.MemoryAsked,
	}
}

func (r *Row) texts() [textColumns]*string {
	return [...]*string{&r.Owner, &r.Name, &r.Project, &r.Queue, &r.Host, (*string)(&r.Outcome)}
}

func Encode(rows []Row) *pb.Segment {
	segment, places := new(pb.Segment), map[string]uint64{}
	var changes []byte
	var before Row
	for _, row := range rows {
		changed, oldNumbers, oldTexts := uint64(0), before.numbers(), before.texts()
		for column, number := range row.numbers() {
			if *number != *oldNumbers[column] {
				changed, changes = changed|1<<column, binary.AppendVarint(changes, *number-*oldNumbers[column])
			}
		}
		for column, text := range row.texts() {
			if *text == *oldTexts[column] {
				continue
			}
			if _, known := places[*text]; !known {
				places[*text], segment.Words = uint64(len(segment.Words)), append(segment.Words, []byte(*text))
			}
			changed, changes = changed|1<<(numberColumns+column), binary.AppendUvarint(changes, places[*text])
		}
		segment.Rows = append(binary.AppendUvarint(segment.Rows, changed), changes...)
		before, changes = row, changes[:0]
	}
	return segment
}

var errMalformed = errors.New("a segment is malformed")

// Decode appends a segment's rows. Their texts are parts of one string, so clone any that is kept for long.
func Decode(rows []Row, segment *pb.Segment) ([]Row, error) {
	words, all := make([]string, len(segment.Words)), string(bytes.Join(segment.Words, nil))
	for i, word := range segment.Words {
		words[i], all = all[:len(word)], all[len(word):]
	}
	var row Row
	numbers, texts := row.numbers(), row.texts()
	for rest := segment.Rows; len(rest) > 0; rows = append(rows, row) {
		changed, size := protowire.ConsumeVarint(rest)
		if size <= 0 || changed >= 1<<(numberColumns+textColumns) {
			return nil, errMalformed
		}
		for rest = rest[size:]; changed != 0; changed, rest = changed&(changed-1), rest[size:] {
			var value uint64
			value, size = protowire.ConsumeVarint(rest)
			switch column := bits.TrailingZeros64(changed); {
			case size <= 0, column >= numberColumns && value >= uint64(len(words)):
				return nil, errMalformed
			case column < numberColumns:
				*numbers[column] += protowire.DecodeZigZag(value) //nolint:gosec // the case has checked the column
			default:
				*texts[column-numberColumns] = words[value]
			}
		}
	}
	return rows, nil
}

func HeaderOf(rows []Row) *pb.SegmentHeader {
	earliest, latest := Never, Time(0)
	owners, outcomes := map[string]bool{}, map[string]bool{}
	for i := range rows {
		row := &rows[i]
		earliest, latest = min(earliest, row.Started), max(latest, row.Ended)
		owners[row.Owner], outcomes[string(row.Outcome)] = true, true
	}
	return &pb.SegmentHeader{
		Earliest: int64(earliest), Latest: int64(latest), Owners: slices.Sorted(maps.Keys(owners)), Outcomes: slices.Sorted(maps.Keys(outcomes)),
	}
}
