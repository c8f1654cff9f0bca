package state

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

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

// Receipt is the answer that a submit got. Ten minutes may bring a million, so it takes a fifth of a pb.Receipt's memory.
type Receipt struct {
	Job id.Job
	// Dropped is as in pb.SubmitResponse.
	Dropped bool
}

type receipts struct {
	byRequest map[requestID]Receipt
	log       []loggedReceipt // oldest first
}

type loggedReceipt struct {
	request requestID
	job     id.Job
	second  int64
}

// Receipt finds the answer to a recent submit.
func (s *State) Receipt(request []byte) (Receipt, bool) {
	receipt, found := s.receipts.byRequest[toRequestID(request)]
	return receipt, found && len(request) == len(requestID{})
}

func (r *receipts) add(stored *pb.Receipt) {
	request, job := toRequestID(stored.RequestId), id.Job(stored.Job)
	if r.byRequest[request].Job != job {
		r.log = append(r.log, loggedReceipt{request, job, stored.Time.GetSeconds()})
	}
	r.byRequest[request] = Receipt{job, stored.Dropped}
}

func (s *State) expireReceipts(now time.Time) {
	for len(s.receipts.log) >= fewestReceipts && now.Sub(time.Unix(s.receipts.log[0].second, 0)) > receiptLife {
		s.dropReceipt(s.receipts.log[0])
		s.receipts.log = s.receipts.log[1:]
	}
}

// amendReceipt follows a deletion that changes the answer to a job's submit. The request behind a job
// that nobody was told of is forgotten, so that a repeat makes a new job.
func (s *State) amendReceipt(job id.Job, verdict *pb.Verdict) {
	if !verdict.Unacknowledged && !verdict.Dropped {
		return
	}
	i, found := slices.BinarySearchFunc(s.receipts.log, job, func(r loggedReceipt, job id.Job) int { return cmp.Compare(r.job, job) })
	if !found {
		return
	}
	logged := s.receipts.log[i]
	if verdict.Dropped {
		s.put(&pb.Row{Row: &pb.Row_Receipt{Receipt: &pb.Receipt{
			Job: uint64(job), RequestId: logged.request[:], Time: &timestamppb.Timestamp{Seconds: logged.second}, Dropped: true,
		}}})
		return
	}
	s.dropReceipt(logged)
	s.receipts.log = slices.Delete(s.receipts.log, i, i+1)
}

func (s *State) dropReceipt(r loggedReceipt) {
	delete(s.receipts.byRequest, r.request)
	s.drop(&pb.Row{Row: &pb.Row_Receipt{Receipt: &pb.Receipt{Job: uint64(r.job)}}})
}
