package engine

import (
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/server/core"
)

// A checkpoint bounds what a restart must replay, and frees the scripts of jobs that have left.
const (
	checkpointRecords = 10_000
	checkpointAge     = time.Minute
	checkpointBytes   = 64 << 20
	// A job's row holds all of its runs, so with many runs checkpoints must be rarer.
	recordsEachRun = 8
	bytesEachRun   = 4 << 10
)

// sinceCheckpoint counts what has been committed since the last checkpoint.
type sinceCheckpoint struct {
	taken          time.Time
	records, bytes int
}

// add does not measure the starts and ends of runs, which are by far the most records, and whose size no user chooses.
func (s *sinceCheckpoint) add(out *core.Output) {
	s.records += len(out.Records)
	for _, blob := range out.Blobs {
		s.bytes += len(blob.Value)
	}
	for _, record := range out.Records {
		switch record.Decision.(type) {
		case *pb.Record_Started, *pb.Record_PartEnded, *pb.Record_RunEnded:
		default:
			s.bytes += proto.Size(record)
		}
	}
}

func (s *sinceCheckpoint) due(now time.Time, runs int) bool {
	return s.records >= checkpointRecords+recordsEachRun*runs || s.bytes >= checkpointBytes+bytesEachRun*runs || now.Sub(s.taken).Abs() >= checkpointAge
}
