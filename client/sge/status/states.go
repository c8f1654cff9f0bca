package status

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/proto/pb"
)

// states is a set of the job states that qstat -s tells apart.
type states uint16

const (
	pending states = 1 << iota
	running
	suspended
	finished
	userHold
	operatorHold
	systemHold
	jobHold
	taskHold
	timeHold

	live    = pending | running | suspended
	anyHold = userHold | operatorHold | systemHold | jobHold | taskHold | timeHold
)

type stateWord struct {
	word string
	states
}

// stateWords has the longer words first, so that "hs" is not read as "h" and "s".
var stateWords = []stateWord{
	{"hu", userHold}, {"ho", operatorHold}, {"hs", systemHold}, {"hj", jobHold}, {"hd", taskHold}, {"ha", timeHold},
	{"h", anyHold}, {"p", pending}, {"r", running}, {"s", suspended}, {"z", finished}, {"a", live},
}

// add reads words that follow one another without a gap, such as "rs" or "huho".
func (s *states) add(text string) error {
	for rest := text; rest != "" || text == ""; {
		i := slices.IndexFunc(stateWords, func(w stateWord) bool { return strings.HasPrefix(rest, w.word) })
		if i < 0 {
			return fmt.Errorf("%q is not a list of job states", text)
		}
		*s, rest = *s|stateWords[i].states, rest[len(stateWords[i].word):]
	}
	return nil
}

func holdStates(holds []pb.Hold) states {
	return render.If(slices.Contains(holds, pb.Hold_HOLD_USER), userHold) |
		render.If(slices.Contains(holds, pb.Hold_HOLD_OPERATOR), operatorHold) |
		render.If(slices.Contains(holds, pb.Hold_HOLD_SYSTEM), systemHold)
}

// filter drops the tasks that are in none of the states, and the jobs that are left with no task.
func (s states) filter(jobs []*pb.JobStatus) []*pb.JobStatus {
	for _, job := range jobs {
		job.Runs = slices.DeleteFunc(job.Runs, func(r *pb.RunStatus) bool {
			stopped := jobinfo.Suspended(r)
			return s&(render.If(stopped, suspended)|render.If(!stopped, running)|holdStates(r.Holds)) == 0
		})
		job.Waiting = slices.DeleteFunc(job.Waiting, func(w *pb.WaitingTasks) bool {
			return s&(pending|holdStates(w.Holds)|render.If(w.WaitsForJobs, jobHold)|render.If(w.WaitsForTasks, taskHold)|render.If(w.WaitsForTime, timeHold)) == 0
		})
	}
	return slices.DeleteFunc(jobs, func(job *pb.JobStatus) bool { return len(job.Runs)+len(job.Waiting) == 0 })
}
