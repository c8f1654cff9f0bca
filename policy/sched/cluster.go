// Package sched decides which waiting job starts where, and says why another does not.
//
// It is pure: state and time go in, decisions and reasons come out.
package sched

import (
	"cmp"
	"time"

	"gridiron/policy/id"
	"gridiron/policy/resource"
	"gridiron/policy/site"
	"gridiron/proto/pb"
)

// Cluster is all that a decision depends on, apart from the jobs that wait.
type Cluster struct {
	Site *site.Site
	// Hosts holds what has been heard from each host. One that is absent is out of reach.
	Hosts map[string]*Condition
	// Queues holds the instances that are disabled, suspended or in error.
	Queues map[site.InstanceName]*pb.QueueState

	holdings map[id.Run]Holding
	used     usage
	users    map[string]share
}

// Condition is how a host is doing.
type Condition struct {
	Connected bool
	// Sickness is as in pb.Health.
	Sickness map[string]string
	Load     map[string]resource.Value
}

// Ailment says why the host cannot start a job of this queue, or gives "".
func (c *Condition) Ailment(instance *site.Instance) string {
	return cmp.Or(c.Sickness[""], c.Sickness[instance.ScratchParent])
}

// Holding is what a run has been given.
type Holding struct {
	User       string
	Allocation *pb.Allocation
	// Until is when it must end at the latest; zero if it need not.
	Until time.Time
}

// share is how much of the cluster a user has now.
type share struct{ runs, slots int }

// NewCluster makes one in which nothing runs and no host has been heard from.
func NewCluster(s *site.Site) *Cluster {
	return &Cluster{
		Site: s, Hosts: map[string]*Condition{}, Queues: map[site.InstanceName]*pb.QueueState{},
		holdings: map[id.Run]Holding{}, used: usage{}, users: map[string]share{},
	}
}

// Charge takes what a run holds out of what is free.
func (c *Cluster) Charge(run id.Run, holding Holding) {
	c.holdings[run] = holding
	c.count(holding, +1)
}

// Refund undoes Charge.
func (c *Cluster) Refund(run id.Run) {
	c.count(c.holdings[run], -1)
	delete(c.holdings, run)
}

func (c *Cluster) count(holding Holding, sign int) {
	c.used.add(holding.Allocation, float64(sign))
	before := c.users[holding.User]
	c.users[holding.User] = share{before.runs + sign, before.slots + sign*Slots(holding.Allocation)}
}

// UsedSlots counts the slots that runs hold in a queue instance.
func (c *Cluster) UsedSlots(instance site.InstanceName) int {
	return int(c.used[account{level: level{queue: instance.Queue, host: instance.Host}, resource: site.Slots}])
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
func InstanceOf(s *pb.Share) site.InstanceName {
	return site.InstanceName{Queue: s.Queue, Host: s.Host}
}
