package sched

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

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
		left := decay(&pb.Consumption{Time: run.Ended}, now, c.Config.Scheduler.Halftime)
		decayed := func(d time.Duration) time.Duration { return time.Duration(left * float64(d)) }
		held := Holding{
			User: &pb.User{Name: run.Owner, Group: run.Group}, Project: run.Project, Account: run.Account, QOS: reslist.List(run.Asked).Value("qos"),
			Allocation: jobattr.Allocation(run), Since: now.Add(-decayed(run.Ended.AsTime().Sub(run.Started.AsTime()))),
		}
		cpu := run.Usage.GetUserTime().AsDuration() + run.Usage.GetSystemTime().AsDuration()
		projects[run.Project] = sums.Consume(held, &pb.Usage{UserTime: durationpb.New(decayed(cpu))}, now)
	}
	for _, user := range slices.Sorted(maps.Keys(sums.History)) {
		for _, project := range slices.Sorted(maps.Keys(sums.History[user])) {
			results = append(results, sums.History[user][project])
		}
	}
	return results
}
