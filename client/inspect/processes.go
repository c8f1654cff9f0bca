package inspect

import (
	"cmp"
	"fmt"

	"gridiron/proto/pb"
)

var states = map[string]string{"R": "running", "S": "sleeping", "I": "sleeping", "D": "blocked", "T": "stopped", "t": "traced", "Z": "zombie"}

// State turns the kernel's letter for a process's state into a word.
func State(process *pb.Process) string { return cmp.Or(states[process.State], process.State) }

// Name names the job, or the task, that an inspection is of.
func Name(job uint64, of *pb.Inspection) string {
	if of.Array {
		return fmt.Sprintf("%d.%d", job, of.Task)
	}
	return fmt.Sprint(job)
}

// Walk visits one host's processes, children after their parents.
func Walk(processes []*pb.Process, visit func(p *pb.Process, depth int)) {
	const deepest = 16
	listed, children := map[uint32]bool{}, map[uint32][]*pb.Process{}
	for _, p := range processes {
		listed[p.Pid], children[p.Parent] = true, append(children[p.Parent], p)
	}
	seen := map[*pb.Process]bool{}
	var descend func(*pb.Process, int)
	descend = func(p *pb.Process, depth int) {
		if seen[p] {
			return
		}
		seen[p] = true
		visit(p, min(depth, deepest))
		for _, child := range children[p.Pid] {
			descend(child, depth+1)
		}
	}
	for _, p := range processes {
		if !listed[p.Parent] {
			descend(p, 0)
		}
	}
	for _, p := range processes {
		descend(p, 0) // a reused pid can make a loop
	}
}
