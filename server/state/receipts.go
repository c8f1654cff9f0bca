package state

import (
	"time"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// A repeated submit is recognised for receiptLife. The latest are kept however old they seem, since the clock may jump.
const (
	receiptLife    = 10 * time.Minute
	fewestReceipts = 10_000
)

type requestID [16]byte

func toRequestID(bytes []byte) (request requestID) {
	copy(request[:], bytes)
	return request
}

// receipt is a pb.Receipt in a fifth of the memory. Ten minutes may bring a million.
type receipt struct {
	request requestID
	job     id.Job
	second  int64
}

// Receipt finds the job that a recent submit made.
func (s *State) Receipt(request []byte) (id.Job, bool) {
	job, found := s.receipts[toRequestID(request)]
	return job, found && len(request) == len(requestID{})
}

func (s *State) takeReceipt(stored *pb.Receipt) {
	r := receipt{toRequestID(stored.RequestId), id.Job(stored.Job), stored.Time.GetSeconds()}
	s.receipts[r.request], s.receiptLog = r.job, append(s.receiptLog, r)
}

func (s *State) expireReceipts(now time.Time) {
	for ; len(s.receiptLog) >= fewestReceipts && now.Sub(time.Unix(s.receiptLog[0].second, 0)) > receiptLife; s.receiptLog = s.receiptLog[1:] {
		delete(s.receipts, s.receiptLog[0].request)
		s.drop(&pb.Row{Row: &pb.Row_Receipt{Receipt: &pb.Receipt{Job: uint64(s.receiptLog[0].job)}}})
	}
}
