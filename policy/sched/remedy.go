package sched

import (
	"fmt"
	"slices"
	"sort"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Remedies lists single changes to a job that can never run, each of which has been tried and would let it.
func (q *Query) Remedies() (remedies []string) {
	for _, remedy := range slices.Concat(q.smaller(), q.lessDemanding(), []string{
		q.remedy("leave out the queues that it names", func(spec *pb.JobSpec) { spec.Hard.Queues, spec.MasterQueues, spec.SlaveQueues = nil, nil, nil }),
		q.remedy("leave out what its master and its slaves ask for", func(spec *pb.JobSpec) { spec.MasterResources, spec.SlaveResources = nil, nil }),
		q.remedy("leave out its own allocation rule", func(spec *pb.JobSpec) { spec.AllocationRule, spec.MasterSlots = "", 0 }),
		q.remedy("leave out its binding", func(spec *pb.JobSpec) { spec.CoreBinding = nil }),
		q.remedy("let its tasks start one by one", func(spec *pb.JobSpec) { spec.TasksStartTogether = false }),
		q.remedy("leave out the properties and hosts that it names", func(spec *pb.JobSpec) {
			for _, chunk := range spec.Parallelism.GetChunks() {
				chunk.Properties, spec.Parallelism.Properties, spec.Parallelism.NodeSets, spec.Parallelism.Partitions = nil, nil, nil, nil
			}
		}),
	}) {
		if remedy != "" {
			remedies = append(remedies, remedy)
		}
	}
	return remedies
}

// couldRun tries a changed copy of the job on an idle cluster.
func (q *Query) couldRun(change func(*pb.JobSpec)) bool {
	spec := proto.CloneOf(q.request.spec)
	spec.Hard = placed(spec)
	change(spec)
	changed, err := NewRequest(q.cluster.Config, q.request.user, spec)
	return err == nil && q.cluster.ideal().fit(changed) != nil
}

func (q *Query) remedy(words string, change func(*pb.JobSpec)) string {
	if q.couldRun(change) {
		return words
	}
	return ""
}

// most names the highest count, below the one asked for, at which the job could run.
func (q *Query) most(noun, where string, asked uint32, set func(*pb.JobSpec, uint32)) string {
	tooMany := func(n int) bool { return !q.couldRun(func(spec *pb.JobSpec) { set(spec, uint32(n+1)) }) }
	if most := sort.Search(int(asked), tooMany); most > 0 {
		return "ask for at most " + counted(most, noun) + where
	}
	return ""
}

func (q *Query) smaller() (remedies []string) {
	p := q.request.spec.Parallelism
	if len(p.GetChunks()) == 1 {
		chunk := p.Chunks[0]
		return []string{
			q.most("host", "", chunk.Hosts, func(spec *pb.JobSpec, n uint32) { spec.Parallelism.Chunks[0].Hosts = n }),
			q.most("slot", " on each host", chunk.SlotsPerHost, func(spec *pb.JobSpec, n uint32) { spec.Parallelism.Chunks[0].SlotsPerHost = n }),
			q.most("GPU", " on each host", reslist.GPUs(chunk), func(spec *pb.JobSpec, n uint32) { reslist.SetGPUs(spec.Parallelism.Chunks[0], n) }),
		}
	} else if p.GetSlots() == nil {
		return nil
	}
	// Ask for a range, since under a fixed number for each host only some counts will do.
	fewer := proto.CloneOf(q.request.spec)
	fewer.Parallelism.Slots = []*pb.Range{{First: 1, Last: uint32(FewestSlots(q.request.spec)), Step: 1}}
	if request, err := NewRequest(q.cluster.Config, q.request.user, fewer); err == nil {
		if slots := Slots(q.cluster.ideal().fit(request)); slots > 0 {
			remedies = append(remedies, fmt.Sprintf("ask for %s, the most that it could have", counted(slots, "slot")))
		}
	}
	for _, environment := range q.cluster.Config.Environments {
		if p.Environment != "" && !slices.ContainsFunc(q.request.environments, func(own *config.ParallelEnvironment) bool { return own.Name == environment.Name }) {
			words := fmt.Sprintf("use the parallel environment %q", environment.Name)
			remedies = append(remedies, q.remedy(words, func(spec *pb.JobSpec) { spec.Parallelism.Environment = environment.Name }))
		}
	}
	return remedies
}

func (q *Query) lessDemanding() (remedies []string) {
	for i, request := range q.request.hard.resources[:len(reslist.PerSlot(q.request.spec))] {
		without := func(spec *pb.JobSpec) { spec.Hard.Resources = slices.Delete(spec.Hard.Resources, i, i+1) }
		if !q.couldRun(without) {
			continue
		}
		remedy := "leave out " + request.Name
		if request.Relation == resource.AtMost && request.Type.Numeric() && request.Number < 1<<62 {
			tooMuch := func(n int) bool {
				return !q.couldRun(func(spec *pb.JobSpec) { spec.Hard.Resources[i].Value = fmt.Sprint(n + 1) })
			}
			if most := sort.Search(int(request.Number), tooMuch); most > 0 {
				remedy = fmt.Sprintf("ask for at most %s=%s", request.Name, request.Type.Format(float64(most)))
			}
		}
		remedies = append(remedies, remedy)
	}
	return remedies
}
