package sched

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Holding is what a run has been given.
type Holding struct {
	Job         id.Job
	User        *pb.User
	Project     string
	Reservation id.Reservation
	// Group is empty for the user's own.
	Group, Account, QOS string
	Allocation          *pb.Allocation
	// RunTime, unless it is 0, is the run's limit in place of the longer one that its job asks for.
	RunTime time.Duration
	// Until is when the run should have ended; zero if nobody knows.
	Since, Until time.Time
	Priority     int32
	// Preemptable is false if the run must never be preempted. Rerunnable is as for the loss of a host.
	Preemptable, Rerunnable bool
	// More marks a start that another task of the job must follow at once.
	More bool
}

func (h Holding) credentials() config.Credentials {
	return config.CredentialsOf(h.User, h.Group, h.Account, h.QOS, h.Allocation.Shares[0].Queue)
}

// Runs has what each run holds, and the sums of that.
type Runs struct {
	config   *config.Cluster
	holdings map[id.Run]Holding
	byEnd    *btree.BTreeG[runEnd]
	used     usage
	held     map[shareholder]held
	// byCredential is empty without an FSPOLICY.
	byCredential map[config.Credential]held
	// starts is empty without job_load_adjustments.
	starts starts
}

// runEnd orders runs by when their limit is up. Runs without a limit are taken to end last, the oldest first.
type runEnd struct {
	until time.Time
	run   id.Run
}

func (a runEnd) before(b runEnd) bool {
	if a.until.IsZero() != b.until.IsZero() {
		return b.until.IsZero()
	}
	return cmp.Or(a.until.Compare(b.until), cmp.Compare(a.run, b.run)) < 0
}

// shareholder is somebody who has a share of the cluster: a user, a user within a project, a project or a department.
type shareholder struct {
	user, project, department string
	inProject                 bool
}

func shareholders(cfg *config.Cluster, user *pb.User, project string) [4]shareholder {
	name := user.GetName()
	return [...]shareholder{{user: name}, {user: name, project: project, inProject: true}, {project: project}, {department: cfg.Department(user)}}
}

// recount works the sums out afresh, since quotas and departments may have changed under the runs.
func (r *Runs) recount(cfg *config.Cluster) {
	r.config, r.used, r.held, r.byCredential = cfg, usage{}, map[shareholder]held{}, map[config.Credential]held{}
	r.starts = starts{}
	for _, h := range r.holdings {
		r.count(h, +1)
	}
}

func (r *Runs) count(h Holding, sign int) {
	r.used.add(r.config, h, float64(sign))
	r.used.countFairUrgency(h.Allocation, float64(sign))
	if r.config.Scheduler.LoadAdjustments != nil {
		r.starts.count(h, sign)
	}
	change := heldOf(r.config, h, sign)
	for _, holder := range shareholders(r.config, h.User, h.Project) {
		addHeld(r.held, holder, change)
	}
	if hasFairShare(r.config) {
		job := h.credentials()
		for credential := range job.All {
			addHeld(r.byCredential, credential, change)
		}
	}
}

func addHeld[Holder comparable](sums map[Holder]held, holder Holder, change held) {
	if before := sums[holder]; before.runs+change.runs == 0 {
		delete(sums, holder)
	} else {
		sums[holder] = before.plus(change)
	}
}

func (r *Runs) clone() Runs {
	return Runs{r.config, maps.Clone(r.holdings), r.byEnd.Copy(), maps.Clone(r.used), maps.Clone(r.held), maps.Clone(r.byCredential), maps.Clone(r.starts)}
}

// atUserLimit reports whether a user has as many runs as maxujobs allows.
func (r *Runs) atUserLimit(user *pb.User) bool {
	limit := r.config.Server.UserRunLimit
	return limit > 0 && r.held[shareholder{user: user.Name}].runs >= limit
}

func (r *Runs) Slots() int { return int(r.used[account{resource: config.Slots}]) }

// SlotsOn counts the slots that runs hold on a host.
func (r *Runs) SlotsOn(host string) int { return int(r.used[account{level{host: host}, config.Slots}]) }

// SlotsIn counts the slots that runs hold in a queue instance.
func (r *Runs) SlotsIn(instance config.InstanceName) int {
	return int(r.used[account{level{queue: instance.Queue, host: instance.Host}, config.Slots}])
}

func Slots(allocation *pb.Allocation) (total int) {
	for _, share := range allocation.GetShares() {
		total += int(share.Slots)
	}
	return total
}

// HostCount is how many hosts an allocation lies on.
func HostCount(allocation *pb.Allocation) (hosts int) {
	for i, share := range allocation.Shares {
		if i == 0 || share.Host != allocation.Shares[i-1].Host {
			hosts++
		}
	}
	return hosts
}

// SlotsOn is how many slots an allocation has on a host.
func SlotsOn(allocation *pb.Allocation, host string) (slots int) {
	for _, share := range allocation.Shares {
		if share.Host == host {
			slots += int(share.Slots)
		}
	}
	return slots
}

// SharesHosts reports whether other runs may get slots on any of an allocation's hosts.
func SharesHosts(cfg *config.Cluster, allocation *pb.Allocation) bool {
	slots := map[*config.Host]int{}
	for _, share := range allocation.Shares {
		slots[cfg.Hosts[share.Host]] += int(share.Slots)
	}
	for host, held := range slots {
		excludes := func(demand *pb.Demand) bool {
			_, offered := host.Values[demand.Resource]
			d := cfg.Resources[demand.Resource]
			return demand.Resource == reslist.ExclusiveUse || offered && d != nil && d.Relation == resource.Exclusive
		}
		// Queues that overlap offer more slots than the host has processors. A run that has as many as those, and
		// as any one queue offers, is taken to have the host.
		whole := cmp.Or(host.Processors, unlimited)
		for _, instance := range host.Instances {
			whole = max(whole, instance.Slots)
		}
		if held < min(HostSlots(host, host.Instances), whole) && !slices.ContainsFunc(allocation.Demands, excludes) {
			return true
		}
	}
	return false
}

// InstanceOf names the queue instance that a share lies in.
func InstanceOf(share *pb.Share) config.InstanceName {
	return config.InstanceName{Queue: share.Queue, Host: share.Host}
}

// newTree has small nodes, since each pass copies the nodes of the order that it changes.
func newTree[Item any](less func(a, b Item) bool) *btree.BTreeG[Item] {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true, Degree: 8})
}
