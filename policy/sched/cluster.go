// Package sched decides which waiting job starts where, and says why another does not.
//
// It is pure: state and time go in, decisions and reasons come out.
package sched

import (
	"cmp"
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Cluster is all that a decision depends on, apart from the jobs that wait.
type Cluster struct {
	// Site is changed with SetSite.
	Site *config.Cluster
	Now  time.Time
	// Hosts holds what has been heard from each host. One that is absent is out of reach.
	Hosts map[string]*Condition
	// GlobalLoad is what load sensors say of the whole cluster.
	GlobalLoad map[string]resource.Value
	// Queues holds the instances that are disabled, suspended or in error.
	Queues map[config.InstanceName]*pb.QueueState
	// History has what ended runs have used, by user and then by project.
	History map[string]map[string]*pb.Consumption
	// Reservations is changed with Reserve and Unreserve.
	Reservations map[id.Reservation]*pb.Reservation

	// Work counts the hosts and runs that have been looked at. It stands in for time, which a decision must not depend on.
	Work int

	holdings map[id.Run]Holding
	byEnd    *btree.BTreeG[ending]
	used     usage
	held     map[holder]share
	// moments caches the usage at the starts of reservations.
	moments  map[moment]usage
	planning bool
	futures  map[id.Job]*future
	rest     rest
	// vacancies has an order for spreading and, once that is needed, one for packing.
	vacancies map[bool]*vacancies
	idleOrder []rating
	// These two tell the line whose turn has moved.
	changedUsers map[string]bool
	usageCleared bool
	// personal is set by a search that meets something which would be otherwise for another user.
	personal bool
}

// Condition is how a host is doing.
type Condition struct {
	Connected bool
	// Kernel and Metrics are as in pb.Hello.
	Kernel, Metrics string
	// Sickness is as in pb.Health.
	Sickness map[string]string
	// GlobalLoad is its part in the Cluster's.
	Load, GlobalLoad map[string]resource.Value
	// Unfit has the users whose jobs it cannot start for now.
	Unfit map[string]Unfitness
}

// Unfitness is why a host is set aside for a user, and for how long.
type Unfitness struct {
	Reason string
	Until  time.Time
}

// Ailment says why the host cannot start a job of this queue, or gives "".
func (c *Condition) Ailment(instance *config.Instance) string {
	return cmp.Or(c.Sickness[""], c.Sickness[instance.ScratchParent])
}

// Holding is what a run has been given.
type Holding struct {
	Job         id.Job
	User        *pb.User
	Project     string
	Reservation id.Reservation
	Allocation  *pb.Allocation
	// Until is when it should have ended; zero if nobody knows.
	Since, Until time.Time
}

// holder is somebody who has a share of the cluster: a user, a user within a project, a project or a department.
type holder struct {
	user, project, department string
	within                    bool
}

func holders(s *config.Cluster, user *pb.User, project string) [4]holder {
	name := user.GetName()
	return [...]holder{{user: name}, {user: name, project: project, within: true}, {project: project}, {department: s.Department(user)}}
}

// share is how much of the cluster a holder has now.
type share struct {
	runs, slots int
	// since sums the start of every slot, in Unix milliseconds.
	since int64
}

// NewCluster makes one in which nothing runs and no host has been heard from.
func NewCluster(s *config.Cluster) *Cluster {
	c := &Cluster{
		Hosts: map[string]*Condition{}, GlobalLoad: map[string]resource.Value{}, Queues: map[config.InstanceName]*pb.QueueState{},
		History: map[string]map[string]*pb.Consumption{}, Reservations: map[id.Reservation]*pb.Reservation{}, holdings: map[id.Run]Holding{},
		byEnd: newTree(ending.before), changedUsers: map[string]bool{},
	}
	c.SetSite(s)
	return c
}

// SetSite counts the runs afresh, since quotas and departments may have changed under them.
func (c *Cluster) SetSite(s *config.Cluster) {
	c.Site, c.used, c.held, c.moments = s, usage{}, map[holder]share{}, map[moment]usage{}
	c.futures, c.rest, c.vacancies, c.idleOrder = map[id.Job]*future{}, rest{}, map[bool]*vacancies{}, nil
	for _, holding := range c.holdings {
		c.count(holding, +1)
	}
}

// Charge takes what a run holds out of what is free.
func (c *Cluster) Charge(run id.Run, holding Holding) {
	c.holdings[run] = holding
	c.byEnd.Set(ending{holding.Until, run})
	c.follow(run, holding, true)
	c.count(holding, +1)
}

// Refund undoes Charge.
func (c *Cluster) Refund(run id.Run) {
	holding := c.holdings[run]
	c.byEnd.Delete(ending{holding.Until, run})
	c.follow(run, holding, false)
	c.count(holding, -1)
	delete(c.holdings, run)
}

func (c *Cluster) count(holding Holding, sign int) {
	c.add(c.used, holding, float64(sign))
	for m, u := range c.moments {
		if m.sees(holding) {
			c.add(u, holding, float64(sign))
		}
	}
	for _, v := range c.vacancies {
		for _, s := range holding.Allocation.Shares {
			v.stale[s.Host] = true
		}
	}
	c.changedUsers[holding.User.GetName()] = true
	slots := sign * Slots(holding.Allocation)
	for _, h := range holders(c.Site, holding.User, holding.Project) {
		before := c.held[h]
		if c.held[h] = (share{before.runs + sign, before.slots + slots, before.since + int64(slots)*holding.Since.UnixMilli()}); c.held[h].runs == 0 {
			delete(c.held, h)
		}
	}
}

// UsedSlots counts the slots that runs hold in a queue instance.
func (c *Cluster) UsedSlots(instance config.InstanceName) int {
	return int(c.used[account{level: level{queue: instance.Queue, host: instance.Host}, resource: config.Slots}])
}

// UsedOn counts those that they hold on a host.
func (c *Cluster) UsedOn(host string) int {
	return int(c.used[account{level{host: host}, config.Slots}])
}

// Slots counts all of an allocation's slots.
func Slots(allocation *pb.Allocation) int {
	total := 0
	for _, s := range allocation.GetShares() {
		total += int(s.Slots)
	}
	return total
}

// InstanceOf names the queue instance that a share lies in.
func InstanceOf(s *pb.Share) config.InstanceName {
	return config.InstanceName{Queue: s.Queue, Host: s.Host}
}
