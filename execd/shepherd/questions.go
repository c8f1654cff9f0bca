package shepherd

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/contain"
	"gridiron/execd/stack"
	"gridiron/proto/pb"
)

// answer tells the daemon of the processes of a run, which is nil if there is none.
func (r *run) answer(question *pb.Question) proto.Message {
	current := r != nil && r.assignment.Run == question.Run
	switch pid := int(question.Pid); {
	case pid == 0 && current:
		processes := r.family.census.Processes()
		r.mu.Lock()
		defer r.mu.Unlock()
		return &pb.Inspection{Processes: processes, Health: r.vitals()}
	case pid == 0:
		return &pb.Inspection{Problem: "the job has ended there"}
	case current && slices.Contains(contain.Processes(r.pen.Cgroup), pid):
		return stack.Snapshot(pid, r.plan.Owner.Uid, question.Threads)
	}
	return &pb.Snapshot{Problem: "it has ended"}
}
