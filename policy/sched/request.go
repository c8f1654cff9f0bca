package sched

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Request is what a job asks for, read against one Site.
type Request struct {
	user       *pb.User
	spec       *pb.JobSpec
	hard, soft wish
	masters    []config.QueuePattern
	// environments are those that the job's pattern matches.
	environments []*config.ParallelEnvironment
	// chunks holds what each of the job's chunks asks of its hosts.
	chunks [][]resource.Request
	// consumed is what it uses up: slots, what it asks for, and the defaults of the rest.
	consumed []resource.Request
	// guards are the resources that concern it though it does not ask for them.
	guards []*resource.Definition
	// urgency is that of its resources, for one slot. Width earns none: a wide job is reserved for instead.
	urgency float64
	// precedence is the priority of the queue that it is in, which outranks all else.
	precedence int
	holders    [4]holder
	// reserving marks the request of an advance reservation itself.
	reserving bool
}

type wish struct {
	resources []resource.Request
	queues    []config.QueuePattern
}

func (w wish) find(name string) (resource.Request, bool) {
	for _, request := range w.resources {
		if request.Name == name {
			return request, true
		}
	}
	return resource.Request{}, false
}

// NewRequest reads a job's wishes. It fails on a name or value that the site cannot read.
func NewRequest(s *config.Cluster, user *pb.User, spec *pb.JobSpec) (*Request, error) {
	r := &Request{user: user, spec: spec}
	var err error
	if r.hard, err = readWish(s, spec.GetHard()); err != nil {
		return nil, err
	}
	if r.soft, err = readWish(s, spec.GetSoft()); err != nil {
		return nil, err
	}
	if r.masters, err = readQueues(spec.GetMasterQueues()); err != nil {
		return nil, err
	}
	if spec.GetParallelism() != nil {
		if err := r.readParallelism(s, spec.Parallelism); err != nil {
			return nil, err
		}
	}
	if name := spec.Checkpointing.GetEnvironment(); spec.Checkpointing != nil && s.Checkpoints[name] == nil {
		return nil, fmt.Errorf("the requested checkpointing environment %q does not exist", name)
	}
	if a := s.Admissions[spec.QueueRequest.GetQueue()]; a != nil {
		r.precedence = a.Priority
	}
	r.holders = holders(s, user, spec.Project)
	r.addUnasked(s)
	for _, request := range r.hard.resources {
		if !isConsumed(request) {
			r.addUrgency(request)
		}
	}
	for _, request := range r.consumed {
		r.addUrgency(request)
	}
	return r, nil
}

func readWish(s *config.Cluster, asked *pb.ResourceRequest) (wish, error) {
	resources, err := readResources(s, asked.GetResources())
	if err != nil {
		return wish{}, err
	}
	queues, err := readQueues(asked.GetQueues())
	return wish{resources, queues}, err
}

func readResources(s *config.Cluster, asked []*pb.Resource) ([]resource.Request, error) {
	requests := make([]resource.Request, len(asked))
	for i, item := range asked {
		definition := s.Resources[item.Name]
		if definition == nil {
			return nil, fmt.Errorf("unknown resource %q", item.Name)
		}
		var err error
		if requests[i], err = definition.Request(item.Value); err != nil {
			return nil, err
		}
	}
	return requests, nil
}

func readQueues(texts []string) ([]config.QueuePattern, error) {
	patterns := make([]config.QueuePattern, len(texts))
	for i, text := range texts {
		var err error
		if patterns[i], err = config.ParseQueuePattern(text); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

func (r *Request) readParallelism(s *config.Cluster, p *pb.Parallelism) error {
	if (len(p.Chunks) > 0) == (p.Environment != "" || len(p.Slots) > 0) {
		return errors.New("a parallel job asks either for slots or for chunks")
	}
	for _, chunk := range p.Chunks {
		if chunk.Hosts == 0 || chunk.SlotsPerHost == 0 || max(chunk.Hosts, chunk.SlotsPerHost, chunk.GpusPerHost, chunk.RanksPerHost) > maxChunk {
			return fmt.Errorf("a chunk has from 1 to %d hosts, and as many slots on each", maxChunk)
		}
		resources, err := readResources(s, chunk.Resources)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(resources, isConsumed); i >= 0 {
			return fmt.Errorf("the consumable %q is asked for by the whole job, not by a chunk", resources[i].Name)
		}
		r.chunks = append(r.chunks, resources)
	}
	if r.chunks != nil {
		return nil
	}
	if len(p.Slots) == 0 || slices.ContainsFunc(p.Slots, func(n *pb.Range) bool { return n.First == 0 || n.Step == 0 || n.Last < n.First }) {
		return errors.New("the range of slots must run upwards from at least 1")
	}
	if p.Environment == "" {
		return nil
	}
	wanted, err := pattern.Parse(p.Environment)
	if err != nil {
		return err
	}
	for _, environment := range s.Environments {
		if wanted.Match(environment.Name) {
			r.environments = append(r.environments, environment)
		}
	}
	if r.environments == nil {
		return fmt.Errorf("the requested parallel environment %q does not exist", p.Environment)
	}
	return nil
}

const maxChunk = 1 << 20

func isConsumed(r resource.Request) bool { return r.Consumption != resource.NotConsumed }

// addUnasked works out what the job uses up, and what may keep it out.
func (r *Request) addUnasked(s *config.Cluster) {
	for _, definition := range s.Unasked {
		name := definition.Name
		request, asked := r.hard.find(name)
		if !asked {
			request = resource.Request{Definition: definition, Value: definition.Default}
		}
		if name == config.Slots {
			request.Value = resource.Count(1)
		}
		if isConsumed(request) && request.Number > 0 {
			r.consumed = append(r.consumed, request)
		}
		if definition.Requestable == resource.Forced && !asked || definition.Relation == resource.Exclusive && request.Number == 0 {
			r.guards = append(r.guards, definition)
		}
	}
}

func (r *Request) addUrgency(request resource.Request) {
	if !request.Type.Numeric() {
		r.urgency += request.Urgency
	} else if !math.IsInf(request.Number, 0) {
		r.urgency += request.Urgency * request.Number
	}
}

func (r *Request) reservation() id.Reservation { return id.Reservation(r.spec.Reservation) }

func (r *Request) holding(allocation *pb.Allocation) Holding {
	if r.reserving {
		return Holding{Allocation: allocation}
	}
	return Holding{User: r.user, Project: r.spec.Project, Reservation: r.reservation(), Allocation: allocation}
}

// TimeLimit is the run time that the job itself states, or 0.
func (r *Request) TimeLimit() time.Duration {
	for _, name := range [...]string{"h_rt", "s_rt"} {
		if request, asked := r.hard.find(name); asked && request.Number > 0 && request.Number < longestRun.Seconds() {
			return time.Duration(request.Number * float64(time.Second))
		}
	}
	return 0
}

// duration is how long it is taken to run, before its queue is known; 0 is for ever.
func (r *Request) duration(s *config.Cluster) time.Duration {
	return cmp.Or(r.TimeLimit(), s.Scheduler.DefaultDuration)
}

// demands is what an allocation is charged, besides its slots.
func (r *Request) demands() []*pb.Demand {
	var demands []*pb.Demand
	for _, request := range r.consumed {
		// An infinite request fits only where there is no capacity to count it against.
		if request.Name != config.Slots && !math.IsInf(request.Number, 0) {
			demands = append(demands, &pb.Demand{Resource: request.Name, Amount: request.Number, PerJob: request.Consumption == resource.PerJob})
		}
	}
	return demands
}

// FewestSlots is the least that a job would start with.
func FewestSlots(spec *pb.JobSpec) int {
	p := spec.GetParallelism()
	if p == nil {
		return 1
	}
	fewest := 0
	for _, chunk := range p.Chunks {
		fewest += int(chunk.Hosts) * int(chunk.SlotsPerHost)
	}
	for i, counts := range p.Slots {
		if i == 0 || int(counts.First) < fewest {
			fewest = int(counts.First)
		}
	}
	return fewest
}
