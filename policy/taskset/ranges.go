package taskset

import "gridiron/proto/pb"

// Single returns the range that holds just one task.
func Single(task uint32) *pb.Range { return &pb.Range{First: task, Last: task, Step: 1} }

// Count adds up the tasks of ranges that do not overlap.
func Count(ranges ...*pb.Range) (n int) {
	for _, r := range ranges {
		n += int((r.Last-r.First)/max(r.Step, 1)) + 1
	}
	return n
}
