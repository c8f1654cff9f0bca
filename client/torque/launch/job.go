// Package launch holds the commands with which a job starts processes on its
// other hosts: pbsdsh, and the stand-ins for ssh and rsh. They need no server.
package launch

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gridiron/client/submission"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

var errOutside = errors.New("not executing under PBS")

// job is the job that this process runs in.
type job struct {
	number uint64
	task   uint32
	// machines has a host for each rank.
	machines []string
}

func enclosingJob() (*job, error) {
	j := new(job)
	if _, err := fmt.Sscanf(os.Getenv(wire.TaskVariable), "%d.%d", &j.number, &j.task); err != nil {
		return nil, errOutside
	}
	machines, err := os.ReadFile(os.Getenv(wire.MachinesVariable))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errOutside, err)
	}
	j.machines = strings.Fields(string(machines))
	return j, nil
}

// firstRankOn finds a host by its short or long name. It returns -1 for a host that is not the job's.
func (j *job) firstRankOn(name string) int {
	return slices.IndexFunc(j.machines, func(host string) bool { return pattern.Plain(name) && pattern.HostMatches(name, host) })
}

func (j *job) target(launch *pb.Launch) *pb.Target {
	return &pb.Target{Job: j.number, Task: j.task, Launch: launch}
}

func commandOf(kind pb.Command_Kind, words []string) *pb.Command {
	return &pb.Command{Kind: kind, Path: []byte(words[0]), Arguments: submission.Words(words[1:])}
}

func environment() (variables []*pb.Variable) {
	for _, entry := range os.Environ() {
		if name, value, named := strings.Cut(entry, "="); named {
			variables = append(variables, options.Variable(name, value))
		}
	}
	return variables
}
