package sched

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Request is what a job asks for, read against one configuration.
type Request struct {
	config     *config.Cluster
	user       *pb.User
	spec       *pb.JobSpec
	hard, soft requirements
	// masters and slaves, unless they are empty, are the queues of the script and of the other tasks.
	masters, slaves []config.QueuePattern
	// master is nil if the script asks for the same resources as the other tasks. Otherwise split names those in which they may differ.
	master *Request
	split  map[string]bool
	// together is how many tasks must start at once, if that is above 1.
	together int
	// binding is nil for a job that gets no cores of its own.
	binding *pb.CoreBinding
	// environments are those that the job's pattern matches.
	environments []*config.ParallelEnvironment
	// chunks holds what each of the job's chunks asks of its hosts.
	chunks []chunkRequest
	// consumed is what the job uses up: slots, what it asks for, and the defaults of the rest.
	consumed []resource.Request
	// maps are the resource maps among those, and among the chunks' demands. With choosesIDs, the job may be particular about their ids.
	maps       []*resource.Definition
	choosesIDs bool
	// guards are the resources that can keep the job out though it does not ask for them.
	guards []*resource.Definition
	// urgency is that of the job's resources, for one slot. Width earns none: a wide job is reserved for instead.
	urgency float64
	// fair is the part that fair_urgency_list keeps out of that.
	fair []fairUrgency
	// precedence is the priority of the job's queue, which outranks all else.
	precedence int
	// waitingUrgency is what the job gains in each second, beyond weight_waiting_time.
	waitingUrgency float64
	// shortened is set in a copy whose run-time limit is less than the job asks for.
	shortened bool
	holders   [4]shareholder
	// preemptsIn, unless it is empty, keeps the job to the instances of that queue which have a preempt_list.
	preemptsIn string
	// reserving marks the request of an advance reservation itself.
	reserving bool
}

type chunkRequest struct {
	required []resource.Request
	// demands are used up once on each of the chunk's hosts.
	demands []*pb.Demand
}

type requirements struct {
	resources []resource.Request
	queues    []config.QueuePattern
}

func (w requirements) find(name string) (resource.Request, bool) {
	for i := range w.resources {
		if w.resources[i].Name == name {
			return w.resources[i], true
		}
	}
	return resource.Request{}, false
}

// NewRequest reads what a job asks for. It fails on a name or value that the configuration does not know.
func NewRequest(cfg *config.Cluster, user *pb.User, spec *pb.JobSpec) (*Request, error) {
	r := &Request{config: cfg, user: user, spec: spec}
	var err error
	if r.hard, err = readRequirements(cfg, reslist.PerSlot(spec), spec.Hard.GetQueues()); err != nil {
		return nil, err
	}
	if r.soft, err = readRequirements(cfg, spec.Soft.GetResources(), spec.Soft.GetQueues()); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(r.soft.resources, resource.Request.NamesIDs) {
		return nil, errors.New("only a hard request can name the ids of a resource map")
	}
	if r.masters, err = readQueues(spec.GetMasterQueues()); err != nil {
		return nil, err
	}
	if r.slaves, err = readQueues(spec.SlaveQueues); err != nil {
		return nil, err
	}
	if spec.GetParallelism() != nil {
		if err := cmp.Or(r.readParallelism(cfg, spec.Parallelism), r.readAllocationRule()); err != nil {
			return nil, err
		}
	}
	if _, err := cfg.Class(spec.Class); err != nil {
		return nil, err
	}
	if spec.TasksStartTogether {
		r.together = taskset.Count(spec.Tasks...)
	}
	r.binding = bindingOf(spec, cfg.Settings.Binding)
	if name := spec.Checkpointing.GetEnvironment(); spec.Checkpointing != nil && cfg.Checkpoints[name] == nil {
		return nil, fmt.Errorf("the requested checkpointing environment %q does not exist", name)
	}
	if queue := cfg.Queues[spec.Queue]; queue != nil && spec.SingleQueue && cfg.Parameters == nil {
		r.precedence = queue.Priority
	}
	r.holders = shareholders(cfg, user, spec.Project)
	r.chargeKeywordsBySlot()
	if err := r.readRoles(); err != nil {
		return nil, err
	}
	r.findMaps()
	for _, request := range r.hard.resources {
		if !isConsumed(request) {
			r.addUrgency(request)
		}
	}
	for _, request := range r.consumed {
		r.addUrgency(request)
	}
	for _, request := range r.masterOnly() {
		r.addUrgency(request)
	}
	r.applyWeights()
	return r, nil
}

func readRequirements(cfg *config.Cluster, asked reslist.List, queuePatterns []string) (requirements, error) {
	resources, err := readResources(cfg, asked)
	if err != nil {
		return requirements{}, err
	}
	queues, err := readQueues(queuePatterns)
	return requirements{resources, queues}, err
}

func readResources(cfg *config.Cluster, asked []*pb.Resource) ([]resource.Request, error) {
	requests := make([]resource.Request, len(asked))
	for i, item := range asked {
		definition := cfg.Resource(item.Name)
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

func (r *Request) readParallelism(cfg *config.Cluster, p *pb.Parallelism) error {
	if (len(p.Chunks) > 0) == (p.Environment != "" || len(p.Slots) > 0) {
		return errors.New("a parallel job asks either for slots or for chunks")
	}
	for _, chunk := range p.Chunks {
		asked, err := readChunk(cfg, chunk)
		if err != nil {
			return err
		}
		r.chunks = append(r.chunks, asked)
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
	for _, environment := range cfg.Environments {
		if wanted.Match(environment.Name) {
			r.environments = append(r.environments, environment)
		}
	}
	if r.environments == nil {
		return fmt.Errorf("the requested parallel environment %q does not exist", p.Environment)
	}
	return nil
}

// readAllocationRule gives the job copies of its environments, with its own rule in them.
func (r *Request) readAllocationRule() error {
	if r.spec.AllocationRule == "" {
		return nil
	}
	rule, err := config.ParseAllocationRule(r.spec.AllocationRule)
	for i, environment := range r.environments {
		r.environments[i] = new(*environment)
		r.environments[i].Rule = rule
	}
	return err
}

const maxChunk = reslist.MaxCount

// readChunk needs no definition of GPUs. Until a host has brought some, a chunk that asks for them fits nowhere.
func readChunk(cfg *config.Cluster, chunk *pb.Chunk) (asked chunkRequest, err error) {
	if chunk.Hosts == 0 || chunk.SlotsPerHost == 0 || max(chunk.Hosts, chunk.SlotsPerHost, chunk.RanksPerHost) > maxChunk {
		return asked, fmt.Errorf("a chunk has from 1 to %d hosts, and as many slots on each", maxChunk)
	}
	list := reslist.List(chunk.Resources)
	for _, entry := range list.NotPlain() {
		amount, err := strconv.ParseFloat(entry.Value, 64)
		definition, name := cfg.Resource(entry.Name), entry.Name
		counted := definition == nil || definition.HasIDs || definition.Type == resource.Int || name == reslist.GPU
		if err != nil || !(amount >= 0 && amount < math.MaxInt64) || counted && (amount > maxChunk || amount != math.Trunc(amount)) || entry.Scope != pb.Resource_SCOPE_CHUNK {
			return asked, fmt.Errorf("a chunk uses up a size or a whole number of %.100q, up to %d, with the scope of a chunk", entry.Name, maxChunk)
		}
		usable := definition != nil && definition.Name == entry.Name && definition.Consumption != resource.NotConsumed && definition.Requestable != resource.Unrequestable
		if entry.Name != reslist.GPU && (!usable || entry.Name == config.Slots) {
			return asked, fmt.Errorf("a chunk cannot use up %.100q, which is not the full name of a consumable that jobs may ask for", entry.Name)
		}
		if definition != nil && definition.IsGPU {
			name = definition.Name
		}
		asked.demands = addDemands(asked.demands, &pb.Demand{Resource: name, Amount: amount})
	}
	asked.required, err = readResources(cfg, list.Plain())
	if i := slices.IndexFunc(asked.required, isConsumed); i >= 0 {
		return asked, fmt.Errorf("the consumable %q is asked for by the whole job, not by a chunk", asked.required[i].Name)
	}
	return asked, err
}

// exclusiveUse is a consumable that every host has, and that no configuration can name.
var exclusiveUse = &resource.Definition{Name: reslist.ExclusiveUse, Type: resource.Bool, Relation: resource.Exclusive, Consumption: resource.PerSlot}

func isConsumed(r resource.Request) bool { return r.Consumption != resource.NotConsumed }

// chargeKeywordsBySlot is for an h_vmem that stands for mem or pmem. That is one slot's part, however the site charges its own h_vmem.
func (r *Request) chargeKeywordsBySlot() {
	for i, asked := range r.hard.resources {
		if asked.Name == reslist.UsedMemory && asked.Consumption > resource.PerSlot && (r.spec.SingleQueue || reslist.Of(r.spec).Limit(asked.Name, 1) > 0) {
			r.hard.resources[i].Definition = new(*asked.Definition)
			r.hard.resources[i].Consumption = resource.PerSlot
		}
	}
}

// addImplicit works out what the job uses up, and what may keep it out.
func (r *Request) addImplicit() {
	for _, definition := range r.config.ImplicitResources {
		name := definition.Name
		request, asked := r.hard.find(name)
		if !asked {
			request = resource.Request{Definition: definition, Value: definition.Default}
		}
		switch name {
		case config.Slots:
			request.Value = resource.Count(1)
		case config.HostMemory:
			request = r.memory(definition)
		}
		if isConsumed(request) && request.Number > 0 {
			r.consumed = append(r.consumed, request)
		}
		if definition.Requestable == resource.Forced && !asked || definition.Relation == resource.Exclusive && request.Number == 0 {
			r.guards = append(r.guards, definition)
		}
	}
	everybody := r.config.Server.ExclusiveHosts || r.config.Parameters != nil && r.config.Parameters.SingleJob
	if everybody || slices.ContainsFunc(reslist.Of(r.spec), func(entry *pb.Resource) bool { return entry.Name == exclusiveUse.Name }) {
		r.consumed = append(r.consumed, resource.Request{Definition: exclusiveUse, Value: resource.Count(1)})
	} else {
		r.guards = append(r.guards, exclusiveUse)
	}
}

// memory is the most that the job has asked for or, by its tightest hard limit, may use. It is charged as the resource that decides is.
func (r *Request) memory(charged *resource.Definition) resource.Request {
	total := func(asked resource.Request) float64 {
		if asked.Definition == nil || asked.Consumption > resource.PerSlot {
			return asked.Number
		}
		return asked.Number * float64(FewestSlots(r.spec))
	}
	var limit, most resource.Request
	for _, asked := range r.hard.resources {
		switch {
		case asked.Type != resource.Memory || asked.Number == 0 || math.IsInf(asked.Number, 1):
		case slices.Contains(config.MemoryLimits, asked.Name) && (limit.Definition == nil || total(asked) < total(limit)):
			limit = asked
		case slices.Contains(config.MemoryNeeds, asked.Name) && total(asked) > total(most):
			most = asked
		}
	}
	if total(limit) > total(most) {
		most = limit
	}
	if most.Definition != nil && most.Consumption > resource.PerSlot {
		charged = new(*charged)
		charged.Consumption = most.Consumption
	}
	return resource.Request{Definition: charged, Value: most.Value}
}

func (r *Request) findMaps() {
	for _, d := range r.config.ImplicitResources {
		byChunk := func(chunk chunkRequest) bool { return amountOf(chunk.demands, d.Name) > 0 }
		if d.HasIDs && (r.consumes(d.Name).Definition != nil || slices.ContainsFunc(r.chunks, byChunk)) {
			r.maps = append(r.maps, d)
		}
	}
	r.choosesIDs = r.maps != nil && slices.ContainsFunc(slices.Concat(r.hard.resources, r.masterOnly()), func(asked resource.Request) bool {
		return asked.NamesIDs() || r.config.OfferedByIDs[asked.Name]
	})
}

// definition also knows the consumables that no configuration names.
func (r *Request) definition(name string) *resource.Definition {
	return cmp.Or(r.consumes(name).Definition, r.config.Resources[name])
}

// consumes gives what the job uses up of a resource, or the zero Request.
func (r *Request) consumes(name string) resource.Request {
	request, _ := requirements{resources: r.consumed}.find(name)
	return request
}

func (r *Request) addUrgency(request resource.Request) {
	if !request.Type.Numeric() {
		r.addResourceUrgency(request.Name, request.Urgency)
	} else if !math.IsInf(request.Number, 0) {
		r.addResourceUrgency(request.Name, request.Urgency*request.Number)
	}
}

func (r *Request) reservation() id.Reservation { return id.Reservation(r.spec.Reservation) }

func (r *Request) holding(allocation *pb.Allocation) Holding {
	if r.reserving {
		return Holding{Allocation: allocation}
	}
	return Holding{User: r.user, Project: r.spec.Project, Reservation: r.reservation(), Group: r.spec.Group, Account: r.spec.Account, QOS: r.spec.Qos, Allocation: allocation}
}

// credentials are those that the job would have in a queue.
func (r *Request) credentials(queue string) config.Credentials {
	return config.CredentialsOf(r.user, r.spec.Group, r.spec.Account, r.spec.Qos, queue)
}

// holdingFrom is what a run holds that starts at a time.
func (r *Request) holdingFrom(start time.Time, allocation *pb.Allocation) Holding {
	h := r.holding(allocation)
	h.Since, h.Priority, h.Preemptable = start, r.spec.Priority, r.mayBeRequeued() && r.reservation() == 0
	h.Rerunnable = h.Preemptable && (r.spec.Rerunnable != nil || r.config.Instance(InstanceOf(allocation.Shares[0])).Rerun)
	if r.shortened {
		h.RunTime = r.TimeLimit()
	}
	if duration := cmp.Or(r.script().expectedRunTime(allocation), r.config.Scheduler.DefaultDuration); duration > 0 {
		h.Until = start.Add(duration)
	}
	return h
}

// choices lists the environments to try. A job that needs none has the one choice nil.
func (r *Request) choices() []*config.ParallelEnvironment {
	if r.environments == nil {
		return []*config.ParallelEnvironment{nil}
	}
	return r.environments
}

// widest is the most slots that the job would take, and the most hosts that those could lie on.
func (r *Request) widest() (slots, hosts int) {
	slots = FewestSlots(r.spec)
	for _, counts := range r.spec.Parallelism.GetSlots() {
		slots = max(slots, int(counts.First+(counts.Last-counts.First)/counts.Step*counts.Step))
	}
	for _, chunk := range r.spec.Parallelism.GetChunks() {
		hosts += int(chunk.Hosts)
	}
	return slots, cmp.Or(hosts, slots)
}

// TimeLimit is the run time that the job itself states, or 0.
func (r *Request) TimeLimit() time.Duration {
	for _, name := range [...]string{"h_rt", "s_rt"} {
		if request, asked := r.script().hard.find(name); asked && request.Number > 0 && request.Number < longestRun.Seconds() {
			return time.Duration(request.Number * float64(time.Second))
		}
	}
	return 0
}

// duration is how long the job is taken to run, before its queue is known; 0 is for ever.
func (r *Request) duration() time.Duration {
	return cmp.Or(r.TimeLimit(), r.config.Scheduler.DefaultDuration)
}

// charge adds what the job uses up, besides its slots, to an allocation.
func (r *Request) charge(allocation *pb.Allocation) *pb.Allocation {
	allocation.SingleUser, allocation.FairUrgency = r.singleUser(), r.fairResources()
	for _, request := range r.consumed {
		switch {
		case request.Name == config.Slots || request.Number == 0:
		case math.IsInf(request.Number, 0): // it fits only where there is no capacity to count it against
		case request.Consumption != resource.PerHost:
			once := request.Consumption == resource.PerJob
			allocation.Demands = append(allocation.Demands, &pb.Demand{Resource: request.Name, Amount: request.Number, PerJob: once, LimitsTotal: once && totalKinds[request.Name] != 0})
		default:
			for i, share := range allocation.Shares {
				if i == 0 || share.Host != allocation.Shares[i-1].Host {
					share.Demands = addDemands(share.Demands, &pb.Demand{Resource: request.Name, Amount: request.Number})
				}
			}
		}
	}
	return allocation
}

// FewestSlots is the least that a job would start with.
func FewestSlots(spec *pb.JobSpec) int { return reslist.FewestSlots(spec.GetParallelism()) }
