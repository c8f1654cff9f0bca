package workdump

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gridiron/client/cli"
	"gridiron/policy/options"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// taskState is something that holds for some of a job's tasks. Its value is its word in the dump.
type taskState string

const (
	// Each task that has not ended is either waiting, and so is moved, or staying in Grid Engine.
	waiting taskState = "waiting"
	staying taskState = "staying"

	userHold     taskState = "user-hold"
	operatorHold taskState = "operator-hold"
	systemHold   taskState = "system-hold"
	failed       taskState = "error"
	restarted    taskState = "restarted"
)

var taskStates = []taskState{waiting, staying, userHold, operatorHold, systemHold, failed, restarted}

// taskTable has the tasks of each job, by state.
type taskTable map[uint64]map[taskState][]*pb.Range

func (t taskTable) add(job uint64, state taskState, tasks []*pb.Range) {
	if t[job] == nil {
		t[job] = map[taskState][]*pb.Range{}
	}
	t[job][state] = append(t[job][state], tasks...)
}

// of gives a job's tasks in a state.
func (t taskTable) of(j job, state taskState) taskset.Set {
	tasks, _ := j.tasks.Select(t[j.number][state]) // ParseTasks has checked them
	return tasks
}

// format writes a line JOB STATE TASKS for each job and state.
func (t taskTable) format() (text []byte) {
	for _, job := range slices.Sorted(maps.Keys(t)) {
		for _, state := range taskStates {
			for tasks := range slices.Chunk(t[job][state], rangesPerLine) {
				text = fmt.Appendf(text, "%d %s %s\n", job, state, options.FormatTasks(tasks))
			}
		}
	}
	return text
}

const rangesPerLine = 1000

func readTaskTable(path string) (taskTable, error) {
	table := taskTable{}
	return table, cli.EachLine(path, func(line string) error {
		words := strings.Fields(line)
		job, err := strconv.ParseUint(words[0], 10, 32)
		if err != nil || len(words) != 3 || !slices.Contains(taskStates, taskState(words[1])) {
			return fmt.Errorf("write a job's number, one of %s, and tasks", taskStates)
		}
		tasks, err := options.ParseTasks(words[2])
		table.add(job, taskState(words[1]), tasks)
		return err
	})
}
