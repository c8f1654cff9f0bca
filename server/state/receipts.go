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

// Receipts lets the server give a repeated submit its first answer.
type Receipts struct {
	byRequest map[requestID]Receipt
	log       []loggedReceipt // oldest first
}

type loggedReceipt struct {
	request requestID
	job     id.Job
	second  int64
}

// Find gives the answer to a recent submit.
func (r *Receipts) Find(request []byte) (Receipt, bool) {
	receipt, found := r.byRequest[toRequestID(request)]
	return receipt, found && len(request) == len(requestID{})
}

func (r *Receipts) add(stored *pb.Receipt) {
	request, job := toRequestID(stored.RequestId), id.Job(stored.Job)
	if r.byRequest[request].Job != job {
		r.log = append(r.log, loggedReceipt{request, job, stored.Time.GetSeconds()})
	}
	r.byRequest[request] = Receipt{job, stored.Dropped}
}

func (r *Receipts) expire(now time.Time, rows changedRows) {
	for len(r.log) >= fewestReceipts && now.Sub(time.Unix(r.log[0].second, 0)) > receiptLife {
		r.drop(r.log[0], rows)
		r.log = r.log[1:]
	}
}

// amend follows a deletion that changes the answer to a job's submit. The request behind a job
// that nobody was told of is forgotten, so that a repeat makes a new job.
func (r *Receipts) amend(job id.Job, verdict *pb.Verdict, rows changedRows) {
	if !verdict.Unacknowledged && !verdict.Dropped {
		return
	}
	i, found := slices.BinarySearchFunc(r.log, job, func(logged loggedReceipt, job id.Job) int { return cmp.Compare(logged.job, job) })
	if !found {
		return
	}
	logged := r.log[i]
	if verdict.Dropped {
		r.byRequest[logged.request] = Receipt{job, true}
		receipt := &pb.Receipt{Job: uint64(job), RequestId: logged.request[:], Time: &timestamppb.Timestamp{Seconds: logged.second}, Dropped: true}
		rows.put(&pb.Row{Row: &pb.Row_Receipt{Receipt: receipt}})
		return
	}
	r.drop(logged, rows)
	r.log = slices.Delete(r.log, i, i+1)
}

func (r *Receipts) drop(logged loggedReceipt, rows changedRows) {
	delete(r.byRequest, logged.request)
	rows.drop(&pb.Row{Row: &pb.Row_Receipt{Receipt: &pb.Receipt{Job: uint64(logged.job)}}})
}
