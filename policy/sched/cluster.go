package sched

import (
	"cmp"
	"maps"
	"time"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Cluster is all that a decision depends on, apart from the jobs that wait.
type Cluster struct {
	// The caller sets these four directly. No cache is derived from them alone.
	Now time.Time
	// Hosts holds what has been heard from each host. A host that is absent is out of reach.
	Hosts map[string]*Condition
	// GlobalLoad is what load sensors say of the whole cluster.
	GlobalLoad map[string]resource.Value
	// Queues holds the instances that are disabled, suspended or in error.
	Queues map[config.InstanceName]*pb.QueueState

	// These change only through the Cluster's methods, which keep the caches true.
	Config       *config.Cluster
	Runs         Runs
	History      History
	Reservations AdvanceReservations
	HostStates   map[string]*pb.HostState
	// stopping has the runs that have been told to end.
	stopping map[id.Run]bool
	// supposesPower is set in a clone that takes the hosts which can be started to be up.
	supposesPower bool

	// Work counts the hosts, runs and classes that have been looked at. See workBudget.
	Work int

	index hostIndex
	// scheduler, unless it is nil, is told of the changes that its caches depend on.
	scheduler *Scheduler
}

type Condition struct {
	Connected bool
	// Kernel and Metrics are as in pb.Hello.
	Kernel, Metrics string
	// Faults are as in pb.Health.
	Faults map[string]string
	// GlobalLoad is the host's part in the Cluster's GlobalLoad.
	Load, GlobalLoad map[string]resource.Value
	// Excluded has the users whose jobs the host cannot start for now.
	Excluded map[string]Exclusion
	// GPUs is as in pb.Health.
	GPUs *pb.Gpus
	// memory and scratch are in bytes, and nil if the host has not said. They change only by SetCapacities.
	memory, scratch *uint64
}

// capacity is what the host reports of a consumable for which it has no complex_values.
func (c *Condition) capacity(d *resource.Definition) (float64, bool) {
	switch {
	case c == nil:
	case (d.Name == config.HostMemory || d.Name == config.MemFree && d.Type == resource.Memory) && c.memory != nil:
		return float64(*c.memory), true
	case d.Name == config.Scratch && d.Consumption == resource.PerHost && c.scratch != nil:
		return float64(*c.scratch), true
	}
	return 0, false
}

// SetCapacities takes the memory and the scratch space that a host has for jobs, at each of its reports. Either may be nil.
func (c *Cluster) SetCapacities(host string, memory, scratch *uint64) {
	condition := c.Hosts[host]
	if memory == nil || condition.memory == nil || *memory != *condition.memory || c.Config.Scheduler.LoadFormula != nil {
		c.index.touch(host)
	}
	condition.memory, condition.scratch = memory, scratch
}

// Exclusion is why a host is set aside for a user, and for how long.
type Exclusion struct {
	Reason string
	Until  time.Time
}

// Fault says why the host cannot start a job of this queue, or gives "".
func (c *Condition) Fault(instance *config.Instance) string {
	return cmp.Or(c.Faults[""], c.Faults[instance.ScratchParent])
}

// NewCluster makes a cluster in which nothing runs and no host has been heard from.
func NewCluster(cfg *config.Cluster) *Cluster {
	c := &Cluster{
		Hosts: map[string]*Condition{}, GlobalLoad: map[string]resource.Value{}, Queues: map[config.InstanceName]*pb.QueueState{},
		Runs:    Runs{holdings: map[id.Run]Holding{}, byEnd: newTree(runEnd.before)},
		History: History{}, Reservations: AdvanceReservations{ByID: map[id.Reservation]*pb.Reservation{}},
		HostStates: map[string]*pb.HostState{}, stopping: map[id.Run]bool{},
	}
	c.SetConfig(cfg)
	return c
}

func (c *Cluster) SetConfig(cfg *config.Cluster) {
	c.Config, c.index = cfg, hostIndex{cluster: c}
	c.Reservations.dropCaches()
	c.Runs.recount(cfg)
	c.notify((*Scheduler).configChanged)
}

// Charge takes what a run holds out of what is free.
func (c *Cluster) Charge(run id.Run, h Holding) {
	c.Runs.holdings[run] = h
	c.Runs.byEnd.Set(runEnd{h.Until, run})
	c.runChanged(run, h, +1)
}

// Stop notes that a run is about to end, so that no other is preempted for room that it will leave.
func (c *Cluster) Stop(run id.Run) { c.stopping[run] = true }

// Refund undoes Charge.
func (c *Cluster) Refund(run id.Run) {
	h := c.Runs.holdings[run]
	delete(c.Runs.holdings, run)
	delete(c.stopping, run)
	c.Runs.byEnd.Delete(runEnd{h.Until, run})
	c.runChanged(run, h, -1)
}

func (c *Cluster) runChanged(run id.Run, h Holding, sign int) {
	c.Runs.count(h, sign)
	c.Reservations.follow(c.Config, h, sign)
	for _, share := range h.Allocation.Shares {
		c.index.touch(share.Host)
	}
	c.notify(func(s *Scheduler) { s.runChanged(run, h, sign) })
}

// Reserve sets an advance reservation's slots aside.
func (c *Cluster) Reserve(reservation *pb.Reservation) {
	c.Reservations.ByID[id.Reservation(reservation.Id)] = reservation
	c.Reservations.dropCaches()
	c.notify((*Scheduler).reservationsChanged)
}

// Unreserve undoes Reserve.
func (c *Cluster) Unreserve(number id.Reservation) {
	delete(c.Reservations.ByID, number)
	c.Reservations.dropCaches()
	c.notify((*Scheduler).reservationsChanged)
}

// Remember replaces what a user has used in a project.
func (c *Cluster) Remember(used *pb.Consumption) {
	if c.History[used.User] == nil {
		c.History[used.User] = map[string]*pb.Consumption{}
	}
	c.History[used.User][used.Project] = used
	c.notify(func(s *Scheduler) { s.historyChanged(used.User) })
}

func (c *Cluster) ClearHistory() {
	for user := range c.History {
		delete(c.History, user)
		c.notify(func(s *Scheduler) { s.historyChanged(user) })
	}
}

func (c *Cluster) notify(event func(*Scheduler)) {
	if c.scheduler != nil {
		event(c.scheduler)
	}
}

// clone shares all that scheduling only reads. The two also share each user's map in the History.
func (c *Cluster) clone() *Cluster {
	other := *c
	other.Runs, other.History, other.Reservations = c.Runs.clone(), maps.Clone(c.History), AdvanceReservations{ByID: maps.Clone(c.Reservations.ByID)}
	other.stopping = maps.Clone(c.stopping)
	other.Work, other.index, other.scheduler = 0, hostIndex{cluster: &other, idle: c.index.idle}, nil
	return &other
}
