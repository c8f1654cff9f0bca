package state

import (
	"cmp"
	"slices"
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
		s.dropReceipt(s.receiptLog[0])
	}
}

// voidReceipt forgets the request behind a job that was deleted because nobody was told of it.
func (s *State) voidReceipt(job id.Job, verdict *pb.Verdict) {
	if !verdict.Unacknowledged {
		return
	}
	if i, found := slices.BinarySearchFunc(s.receiptLog, job, func(r receipt, job id.Job) int { return cmp.Compare(r.job, job) }); found {
		s.dropReceipt(s.receiptLog[i])
		s.receiptLog = slices.Delete(s.receiptLog, i, i+1)
	}
}

func (s *State) dropReceipt(r receipt) {
	delete(s.receipts, r.request)
	s.drop(&pb.Row{Row: &pb.Row_Receipt{Receipt: &pb.Receipt{Job: uint64(r.job)}}})
}
