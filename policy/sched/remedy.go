package sched

import (
	"fmt"
	"slices"
	"sort"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Remedies lists single changes to a job that can never run, each of which has been tried and would let it.
func (c *Cluster) Remedies(r *Request) (remedies []string) {
	for _, remedy := range slices.Concat(c.smaller(r), c.lessDemanding(r), []string{
		c.remedy(r, "leave out the queues that it names", func(spec *pb.JobSpec) { spec.Hard.Queues, spec.MasterQueues = nil, nil }),
		c.remedy(r, "leave out the properties and hosts that it names", func(spec *pb.JobSpec) {
			for _, chunk := range spec.Parallelism.GetChunks() {
				chunk.Properties, spec.Parallelism.Properties = nil, nil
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
func (c *Cluster) couldRun(r *Request, change func(*pb.JobSpec)) bool {
	spec := proto.CloneOf(r.spec)
	if spec.Hard == nil {
		spec.Hard = &pb.ResourceRequest{}
	}
	change(spec)
	changed, err := NewRequest(c.Site, r.user, spec)
	return err == nil && c.fit(changed, outlook{ideal: true}, nil) != nil
}

func (c *Cluster) remedy(r *Request, words string, change func(*pb.JobSpec)) string {
	if c.couldRun(r, change) {
		return words
	}
	return ""
}

// most words the highest count, below the one asked for, at which the job could run.
func (c *Cluster) most(r *Request, noun, where string, asked uint32, set func(*pb.JobSpec, uint32)) string {
	tooMany := func(n int) bool { return !c.couldRun(r, func(spec *pb.JobSpec) { set(spec, uint32(n+1)) }) }
	if most := sort.Search(int(asked), tooMany); most > 0 {
		return "ask for at most " + counted(most, noun) + where
	}
	return ""
}

func (c *Cluster) smaller(r *Request) (remedies []string) {
	p := r.spec.Parallelism
	if len(p.GetChunks()) == 1 {
		chunk := p.Chunks[0]
		return []string{
			c.most(r, "host", "", chunk.Hosts, func(spec *pb.JobSpec, n uint32) { spec.Parallelism.Chunks[0].Hosts = n }),
			c.most(r, "slot", " on each host", chunk.SlotsPerHost, func(spec *pb.JobSpec, n uint32) { spec.Parallelism.Chunks[0].SlotsPerHost = n }),
			c.most(r, "GPU", " on each host", chunk.GpusPerHost, func(spec *pb.JobSpec, n uint32) { spec.Parallelism.Chunks[0].GpusPerHost = n }),
		}
	} else if p.GetSlots() == nil {
		return nil
	}
	// A range, since under a fixed number for each host only some counts will do.
	fewer := proto.CloneOf(r.spec)
	fewer.Parallelism.Slots = []*pb.Range{{First: 1, Last: uint32(FewestSlots(r.spec)), Step: 1}}
	if request, err := NewRequest(c.Site, r.user, fewer); err == nil {
		if slots := Slots(c.fit(request, outlook{ideal: true}, nil)); slots > 0 {
			remedies = append(remedies, fmt.Sprintf("ask for %s, the most that it could have", counted(slots, "slot")))
		}
	}
	for _, environment := range c.Site.Environments {
		if p.Environment != "" && !slices.Contains(r.environments, environment) {
			words := fmt.Sprintf("use the parallel environment %q", environment.Name)
			remedies = append(remedies, c.remedy(r, words, func(spec *pb.JobSpec) { spec.Parallelism.Environment = environment.Name }))
		}
	}
	return remedies
}

func (c *Cluster) lessDemanding(r *Request) (remedies []string) {
	for i, request := range r.hard.resources {
		without := func(spec *pb.JobSpec) { spec.Hard.Resources = slices.Delete(spec.Hard.Resources, i, i+1) }
		if !c.couldRun(r, without) {
			continue
		}
		remedy := "leave out " + request.Name
		if request.Relation == resource.AtMost && request.Type.Numeric() && request.Number < 1<<62 {
			tooMuch := func(n int) bool {
				return !c.couldRun(r, func(spec *pb.JobSpec) { spec.Hard.Resources[i].Value = fmt.Sprint(n + 1) })
			}
			if most := sort.Search(int(request.Number), tooMuch); most > 0 {
				remedy = fmt.Sprintf("ask for at most %s=%s", request.Name, request.Type.Format(float64(most)))
			}
		}
		remedies = append(remedies, remedy)
	}
	return remedies
}
