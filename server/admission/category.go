package admission

import (
	"slices"
	"strconv"
	"strings"

	"gridiron/policy/options"
	"gridiron/policy/reslist"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// immediateMark is in the category of a job that was to start at once. Nothing else remembers that.
const immediateMark = "-I y"

// writeCategory spells all that bears on where the job runs, in Grid Engine's words and order, for the tools that read the accounting.
// Like Grid Engine, it leaves soft queues out.
func (c *Candidate) writeCategory() error {
	cluster, spec, owner := c.state.Config(), c.spec, c.job.Owner
	var words, lists []string
	add := func(option string, values ...string) {
		if !slices.Contains(values, "") {
			words = append(append(words, option), values...)
		}
	}
	for _, name := range cluster.Mentions.UserSets {
		if cluster.UserSets[name].Has(owner) {
			lists = append(lists, name)
		}
	}
	add("-U", strings.Join(lists, ","))
	if sched.QuotasSingleOut(cluster, owner) {
		add("-u", owner.Name)
	}
	add("-q", sortedNames(spec.Hard.GetQueues()))
	add("-masterq", sortedNames(spec.MasterQueues))
	add("-l", sortedResources(reslist.PerSlot(spec)))
	add("-soft -l", sortedResources(spec.Soft.GetResources()))
	add("-pe", spec.Parallelism.GetEnvironment(), options.FormatSlots(spec.Parallelism.GetSlots()))
	add("-ckpt", spec.Checkpointing.GetEnvironment())
	if c.immediate || strings.Contains(c.before.GetCategory(), immediateMark) {
		add(immediateMark)
	}
	if cluster.Mentions.Projects[spec.Project] {
		add("-P", spec.Project)
	}
	if spec.Reservation > 0 {
		add("-ar", strconv.FormatUint(spec.Reservation, 10))
	}
	// The rest is as Univa and Open Cluster Scheduler spell it.
	add("-jc", spec.Class)
	add("-par", spec.AllocationRule)
	add("-scope master -l", sortedResources(spec.MasterResources))
	add("-scope slave -q", sortedNames(spec.SlaveQueues))
	add("-scope slave -l", sortedResources(spec.SlaveResources))
	spec.Category = strings.Join(words, " ")
	return nil
}

func sortedNames(names []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ",")
}

func sortedResources(resources []*pb.Resource) string {
	return options.FormatResources(slices.SortedFunc(slices.Values(resources), func(a, b *pb.Resource) int { return strings.Compare(a.Name, b.Name) }))
}
