// Package launch holds the commands with which a job starts processes on its
// other hosts: pbsdsh, and the stand-ins for ssh and rsh. They need no server.
package launch

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"gridiron/client/submission"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

var errOutside = errors.New("not executing under PBS")

// Job is the job that this process runs in.
type Job struct {
	number uint64
	task   uint32
	// machines has a host for each rank, and hosts has each of them once.
	machines, hosts []string
}

func EnclosingJob() (*Job, error) {
	j := new(Job)
	if _, err := fmt.Sscanf(os.Getenv(wire.TaskVariable), "%d.%d", &j.number, &j.task); err != nil {
		return nil, errOutside
	}
	machines, err := os.ReadFile(os.Getenv(wire.MachinesVariable))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errOutside, err)
	}
	j.machines = strings.Fields(string(machines))
	j.hosts = slices.Compact(slices.Clone(j.machines))
	return j, nil
}

// firstRankOn finds a host by its short or long name. It returns -1 for a host that is not the job's.
func (j *Job) firstRankOn(name string) int {
	return slices.IndexFunc(j.machines, func(host string) bool { return pattern.Plain(name) && pattern.HostMatches(name, host) })
}

func (j *Job) target(launch *pb.Launch) *pb.Target {
	return &pb.Target{Job: j.number, Task: j.task, Launch: launch}
}

// Ranks is the number of lines in the machine file.
func (j *Job) Ranks() int { return len(j.machines) }

// Task is the launch of a program on one of the job's processors, as the task with that number.
func (j *Job) Task(rank, number int, words []string, exported []*pb.Variable) *pb.Target {
	hostsBefore := slices.Index(j.hosts, j.machines[rank])
	return j.target(&pb.Launch{
		Host: j.machines[rank], Command: commandOf(pb.Command_KIND_PROGRAM, words), Exported: exported,
		Identity: []*pb.Variable{
			options.Variable("PBS_NODENUM", strconv.Itoa(hostsBefore)),
			options.Variable("PBS_VNODENUM", strconv.Itoa(rank)),
			options.Variable("PBS_TASKNUM", strconv.Itoa(number)),
		},
	})
}

func commandOf(kind pb.Command_Kind, words []string) *pb.Command {
	return &pb.Command{Kind: kind, Path: []byte(words[0]), Arguments: submission.Words(words[1:])}
}

func environment() []*pb.Variable { return Variables(os.Environ()) }

// Variables reads entries of the form NAME=VALUE, and leaves out any other.
func Variables(entries []string) (variables []*pb.Variable) {
	for _, entry := range entries {
		if name, value, named := strings.Cut(entry, "="); named {
			variables = append(variables, options.Variable(name, value))
		}
	}
	return variables
}
