package sched

// A parallel job's script is its master, and its other tasks are slaves. The two may ask for different resources.
// The Request is then that of a slave, and Request.master is that of the script.

import (
	"math"
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// readRoles comes after the rest of the request is read, and works out what each role uses up.
func (r *Request) readRoles() error {
	cfg, spec := r.config, r.spec
	if len(spec.MasterResources)+len(spec.SlaveResources) == 0 {
		r.addImplicit()
		return nil
	}
	ofMaster, err := readResources(cfg, spec.MasterResources)
	if err != nil {
		return err
	}
	ofSlaves, err := readResources(cfg, spec.SlaveResources)
	if err != nil {
		return err
	}
	r.master = new(*r)
	r.master.hard.resources, r.hard.resources = overlaid(r.hard.resources, ofMaster), overlaid(r.hard.resources, ofSlaves)
	r.master.addImplicit()
	r.addImplicit()

	r.split = map[string]bool{}
	for _, asked := range slices.Concat(ofMaster, ofSlaves) {
		r.split[asked.Name] = true
		if slices.Contains(config.MemoryLimits, asked.Name) || slices.Contains(config.MemoryNeeds, asked.Name) {
			r.split[config.HostMemory] = true
		}
	}
	// What only the master uses up is listed with no amount, so that one list names all that bounds the job.
	for _, request := range r.master.consumed {
		if r.consumes(request.Name).Definition == nil {
			r.consumed = append(r.consumed, resource.Request{Definition: request.Definition})
		}
	}
	return nil
}

// overlaid gives a new list, in which own entries take the place of those of the same name, or else come last.
func overlaid(common, own []resource.Request) []resource.Request {
	list := slices.Clone(common)
	for _, request := range own {
		if i := slices.IndexFunc(list, func(other resource.Request) bool { return other.Name == request.Name }); i >= 0 {
			list[i] = request
		} else {
			list = append(list, request)
		}
	}
	return list
}

// script is the request of the job's script.
func (r *Request) script() *Request {
	if r.master != nil {
		return r.master
	}
	return r
}

// masterOnly gives what the master asks for under names that the slaves do not ask for.
func (r *Request) masterOnly() []resource.Request {
	if r.master == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.master.hard.resources), func(asked resource.Request) bool {
		_, common := r.hard.find(asked.Name)
		return common
	})
}

// slavesBeside is how many slaves are charged on the script's host, where the job has so many slots.
func slavesBeside(e *config.ParallelEnvironment, slots int) int {
	switch {
	case e != nil && e.IgnoresSlaveRequests:
		return 0
	case e != nil && !e.JobIsFirstTask:
		return slots
	}
	return slots - 1
}

// useBesideScript is what the job uses of a split consumable on the script's host.
func (s *search) useBesideScript(slave resource.Request, slots int) float64 {
	master := s.request.master.consumes(slave.Name).Number
	switch {
	case slave.Consumption == resource.PerSlot:
		return master + slave.Number*float64(slavesBeside(s.environment, slots))
	case master > 0 || slave.Consumption == resource.PerHost && slavesBeside(s.environment, slots) == 0:
		return master
	}
	return slave.Number
}

// roomBesideScript is the most slots at which useBesideScript is within what is left.
func (s *search) roomBesideScript(slave resource.Request, left float64) int {
	one, two := s.useBesideScript(slave, 1), s.useBesideScript(slave, 2)
	switch {
	case one > left+epsilon:
		return 0
	case two > left+epsilon:
		return 1
	case slave.Consumption != resource.PerSlot || two == one:
		return unlimited
	}
	return 1 + int(min((left-one)/slave.Number+epsilon, unlimited-1))
}

// chargeMaster corrects an allocation that was charged as if all of its tasks were slaves. A correction may be negative.
func (s *search) chargeMaster(allocation *pb.Allocation) *pb.Allocation {
	first := allocation.Shares[0]
	for _, slave := range s.request.consumed {
		if !s.request.split[slave.Name] || slave.Relation == resource.Exclusive && slave.Number > 0 {
			continue
		}
		charged := slave.Number
		if slave.Consumption == resource.PerSlot {
			charged *= float64(first.Slots)
		}
		if more := s.useBesideScript(slave, int(first.Slots)) - charged; !math.IsInf(more, 0) && !math.IsNaN(more) {
			first.Demands = addDemands(first.Demands, &pb.Demand{Resource: slave.Name, Amount: more})
		}
	}
	return allocation
}

// takesSlaves reports whether the job's lists of queues let its slaves into an instance.
func (r *Request) takesSlaves(instance *config.Instance) bool {
	return r.hard.allows(r.config, instance) && (len(r.slaves) == 0 || picks(r.config, r.slaves, instance))
}

// takesScript is true of a queue that is named for the script even if the hard request leaves it out.
func (r *Request) takesScript(instance *config.Instance) bool {
	if len(r.masters) > 0 {
		return picks(r.config, r.masters, instance)
	}
	return r.hard.allows(r.config, instance)
}

// suitsARole passes an instance that has what the slaves ask for, or what the master does.
func suitsARole(s *search, at location) objection {
	r := s.request
	switch {
	case r.master == nil:
		return s.lacks(r, at)
	case r.spec.Parallelism == nil || !r.takesSlaves(at.instance):
		return s.lacks(r.master, at)
	case r.takesScript(at.instance) && !s.lacks(r.master, at).stands():
		return objection{}
	}
	return s.lacks(r, at)
}

// assignRoles cuts the room of a queue that has passed the filters down to the tasks that may run in it.
func (s *search) assignRoles(q *candidateQueue, at location) {
	r := s.request
	if !r.takesSlaves(q.Instance) {
		q.slots, q.withScript = 0, min(q.withScript, 1)
	} else if r.master != nil && s.lacks(r, at).stands() {
		q.slots = 0
		if slavesBeside(s.environment, 2) > 0 {
			q.withScript = min(q.withScript, 1)
		}
	}
	if !r.takesScript(q.Instance) || r.master != nil && s.lacks(r.master, at).stands() {
		q.withScript = 0
	}
}
