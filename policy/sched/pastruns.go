package sched

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/policy/jobattr"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// ConsumePast is Consume for many runs that ended in another system, in any order. It gives one result for each user and project.
// Each run counts as one that ends now, and is as much smaller as its usage has decayed.
func (c *Cluster) ConsumePast(runs []*pb.AccountingRecord, now time.Time) (results []*pb.Consumption) {
	sums := &Cluster{Config: c.Config, History: History{}}
	for _, run := range runs {
		if run.Started == nil || run.Host == "" || run.Launch != "" {
			continue
		}
		if sums.History[run.Owner] == nil {
			sums.History[run.Owner] = map[string]*pb.Consumption{}
		}
		projects := sums.History[run.Owner]
		if projects[run.Project] == nil {
			projects[run.Project] = c.History[run.Owner][run.Project]
		}
		cpu := run.Usage.GetUserTime().AsDuration() + run.Usage.GetSystemTime().AsDuration()
		past := &pb.Consumption{Time: run.Ended, CpuSeconds: cpu.Seconds(), MemoryGigabyteSeconds: run.Usage.GetMemoryByteSeconds() / config.Gigabyte}
		used, ran := measuredAt(past, now, &c.Config.Scheduler), run.Ended.AsTime().Sub(run.Started.AsTime())
		held := Holding{
			User: &pb.User{Name: run.Owner, Group: run.Group}, Project: run.Project, Account: run.Account, QOS: reslist.List(run.Asked).Value("qos"),
			Allocation: jobattr.Allocation(run), Since: now.Add(-time.Duration(decay(past, now, c.Config.Scheduler.Halftime) * float64(ran))),
		}
		projects[run.Project] = sums.Consume(held, &pb.Usage{
			UserTime: durationpb.New(time.Duration(used.cpuSeconds * float64(time.Second))), MemoryByteSeconds: used.gigabyteSeconds * config.Gigabyte,
		}, now)
	}
	for _, user := range slices.Sorted(maps.Keys(sums.History)) {
		for _, project := range slices.Sorted(maps.Keys(sums.History[user])) {
			sums.History[user][project].TypicalRunSeconds = c.History.typicalRun(user) // the decayed runs would mislead
			results = append(results, sums.History[user][project])
		}
	}
	return results
}
