package explain

import "gridiron/proto/pb"

var unforeseenWords = map[pb.StartEstimate_Unforeseen]string{
	pb.StartEstimate_UNFORESEEN_RUN_WITHOUT_LIMIT:   "running tasks in its way have no time limit",
	pb.StartEstimate_UNFORESEEN_AHEAD_WITHOUT_LIMIT: "tasks that go first have no time limit",
	pb.StartEstimate_UNFORESEEN_KEPT:                "what it needs is kept for a job whose own start cannot be foreseen",
	pb.StartEstimate_UNFORESEEN_CLOSED:              "it needs a place that is closed, or is going to be, with no end in sight",
	pb.StartEstimate_UNFORESEEN_NO_END_HELPS:        "the end of no running job would let it start",
	pb.StartEstimate_UNFORESEEN_TOO_FAR:             "the jobs that run or go first are too many to see past",
	pb.StartEstimate_UNFORESEEN_BOOT:                "it starts as soon as the hosts that it needs have booted",
}

// Unforeseen completes "its start cannot be foreseen: ...".
func Unforeseen(reason pb.StartEstimate_Unforeseen) string { return unforeseenWords[reason] }
