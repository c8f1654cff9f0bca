// Package state is the server's memory. Apply is the only thing that changes
// it, whether a record is new or is being replayed, and Apply decides nothing.
package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Head describes the host that a server runs on.
type Head struct {
	Name string
	// User runs the server, and manages a new cluster.
	User string
	// FirstUserUID is the lowest uid that is not a system user's.
	FirstUserUID uint32
}

// State may be read by whoever applies records to it. The messages in it are never modified, only replaced.
type State struct {
	// Name is empty until a second server has been near the cluster.
	Name string
	// Head is the host that this server runs on. It is not stored.
	Head Head
	// Objects is the configuration as it was written.
	Objects config.Objects
	// Cluster has the compiled configuration, the states of hosts and queues, and what runs hold.
	Cluster *sched.Cluster
	Jobs    btree.Map[id.Job, *Job]
	// Owned has each user's jobs.
	Owned map[string]*btree.Map[id.Job, *Job]
	// Remembered has the jobs that have left and are still remembered.
	Remembered btree.Map[id.Job, *Job]
	Occupancy  map[Occupant]Occupancy
	Deliveries map[id.Run]*pb.Delivery
	Runs       map[id.Run]*Run
	// OnHost has, for each host, the runs that are not over there.
	OnHost map[string]map[id.Run]*Run
	Hosts  map[string]*pb.Enrolment
	// Tokens are found by their digest.
	Tokens map[string]*pb.Token

	LastJob         id.Job
	LastRun         id.Run
	LastSequence    uint64
	LastReservation id.Reservation
	// Reservations are also in the Cluster.
	Reservations map[id.Reservation]*pb.StoredReservation

	Receipts Receipts
	Imports  Imports
	Blobs    Blobs
	Storage  Storage

	waiters                waiters
	names, rememberedNames nameIndex

	// These are since the last checkpoint.
	changedRows   changedRows
	changedJobs   map[id.Job]bool
	runsToRewrite int

	effects  Effects
	interner interner
}

// Effects are what a record brings about beyond the State.
type Effects struct {
	// Job is the one that the record is about, if any. Tasks are those of it that have started or ended.
	Job        *Job
	Tasks      taskset.Set
	Accounting []*pb.AccountingRecord
	// Preempted is set if the Tasks wait again because they have made way for another job.
	Preempted bool
	// Touched jobs have changed or left, or what they wait for has.
	Touched []id.Job
}

func empty() *State {
	blobs := Blobs{uses: map[Digest]int{}, sizes: map[Digest]int{}, idle: map[Digest]bool{}}
	return &State{
		Objects: config.Objects{}, Cluster: sched.NewCluster(nil), Occupancy: map[Occupant]Occupancy{}, Deliveries: map[id.Run]*pb.Delivery{},
		Owned: map[string]*btree.Map[id.Job, *Job]{}, Runs: map[id.Run]*Run{}, OnHost: map[string]map[id.Run]*Run{},
		Reservations: map[id.Reservation]*pb.StoredReservation{}, Hosts: map[string]*pb.Enrolment{}, Tokens: map[string]*pb.Token{},
		waiters: waiters{map[string]*stage{}, map[id.Job]map[*stage]bool{}, map[id.Job]map[id.Job]bool{}}, names: nameIndex{}, rememberedNames: nameIndex{},
		Receipts: Receipts{byRequest: map[requestID]Receipt{}}, changedRows: changedRows{}, changedJobs: map[id.Job]bool{},
		Imports: Imports{jobs: map[id.Job]*pb.Adoption{}}, Blobs: blobs, Storage: Storage{blobs, map[string]*userStorage{}},
	}
}

func (s *State) Config() *config.Cluster { return s.Cluster.Config }

// Now is the time of the decisions that are being made.
func (s *State) Now() time.Time { return s.Cluster.Now }

// ClusterName is part of some job ids, so it must not change with the leader.
func (s *State) ClusterName() string { return cmp.Or(s.Name, s.Head.Name) }

// Job finds a job that has not left, or nil.
func (s *State) Job(number id.Job) *Job {
	job, _ := s.Jobs.Get(number)
	return job
}

// RunsOn lists the runs that are not over on a host, the oldest first.
func (s *State) RunsOn(host string) []*Run {
	return slices.SortedFunc(maps.Values(s.OnHost[host]), func(a, b *Run) int { return cmp.Compare(a.ID, b.ID) })
}

// RunsIn lists the runs that are not over in a queue instance, the oldest first.
func (s *State) RunsIn(name config.InstanceName) []*Run {
	return slices.DeleteFunc(s.RunsOn(name.Host), func(run *Run) bool {
		return !slices.ContainsFunc(run.Allocation.Shares, func(share *pb.Share) bool { return sched.InstanceOf(share) == name })
	})
}

func (s *State) SortedReservations() (list []*pb.Reservation) {
	for _, number := range slices.Sorted(maps.Keys(s.Reservations)) {
		list = append(list, s.Reservations[number].Reservation)
	}
	return list
}

// Connected reports whether a host has a link to this server.
func (s *State) Connected(host string) bool {
	condition := s.Cluster.Hosts[host]
	return condition != nil && condition.Connected
}

// Contact says how to reach a host's exec daemon.
func (s *State) Contact(host string) *pb.Contact {
	enrolment := s.Hosts[host]
	return &pb.Contact{Host: host, Address: enrolment.GetAddress(), Fingerprint: enrolment.GetFingerprint()}
}

// Contacts lists the hosts that have ever been connected and are not revoked.
func (s *State) Contacts() (contacts []*pb.Contact) {
	for host, enrolment := range s.Hosts {
		if enrolment.Address != "" && len(enrolment.Fingerprint) > 0 {
			contacts = append(contacts, s.Contact(host))
		}
	}
	return contacts
}
