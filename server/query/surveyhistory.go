package query

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/core"
	"gridiron/server/state"
)

// This file makes a Survey a history.Live.

// Config gives the configuration as it stands.
func (s Survey) Config() (cluster *config.Cluster, err error) {
	err = s(func(c *core.Core) { cluster = c.State.Config() })
	return cluster, err
}

// Unfinished gives each job's tasks that wait or run.
func (s Survey) Unfinished(jobs []uint64) (map[uint64]taskset.Set, error) {
	unfinished := map[uint64]taskset.Set{}
	return unfinished, each(s, jobs, func(c *core.Core, number uint64) int {
		job := c.State.Job(id.Job(number))
		if job == nil {
			return 0
		}
		unfinished[number] = job.Unfinished()
		return len(job.Runs)
	})
}

// Running describes each run as if it ended now. Any record that one of them gets has a sequence number above after.
func (s Survey) Running() (runs []*pb.AccountingRecord, after uint64, err error) {
	var hosts []string
	if err := s(func(c *core.Core) { after, hosts = c.State.LastSequence, slices.Collect(maps.Keys(c.State.OnHost)) }); err != nil {
		return nil, 0, err
	}
	seen := map[id.Run]bool{}
	err = each(s, hosts, func(c *core.Core, host string) (work int) {
		for _, run := range c.State.OnHost[host] {
			work++
			if !seen[run.ID] {
				seen[run.ID], runs, work = true, append(runs, soFar(c, run)), work+describeWork
			}
		}
		return work
	})
	return runs, after, err
}

// describeWork is what it costs to decode a run's job and to describe the run.
const describeWork = 3

func soFar(c *core.Core, run *state.Run) *pb.AccountingRecord {
	record := c.State.Describe(run)
	record.Ended = timestamppb.New(c.State.Now())
	// What a host reports of a run includes its launches.
	record.Usage, record.Launched = cmp.Or(c.Runs.Live(run).Usage(), record.Usage), nil
	return record
}
