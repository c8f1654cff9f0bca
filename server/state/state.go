// Package state is the server's memory. Apply is the only thing that changes
// it, whether a record is new or is being replayed, and Apply decides nothing.
package state

import (
	"crypto/sha256"

	"github.com/tidwall/btree"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// Digest names a script or an environment by its content.
type Digest [sha256.Size]byte

// State may be read by whoever applies records to it. The messages in it are never modified, only replaced.
type State struct {
	// Name is empty until a second server has been near the cluster.
	Name   string
	Config config.Objects
	// Cluster has the compiled Config, the states of queues, and what runs hold.
	Cluster *sched.Cluster
	Jobs    btree.Map[id.Job, *Job]
	// Owned has each user's jobs.
	Owned map[string]*btree.Map[id.Job, *Job]
	// Gone has the jobs that have left and are still remembered.
	Gone btree.Map[id.Job, *Job]
	// Occupancy counts the tasks that wait or run.
	Occupancy map[Occupant]int
	Parcels   map[id.Run]*pb.Delivery
	Runs      map[id.Run]*Run
	// OnHost has, for each host, the runs that are not over there.
	OnHost map[string]map[id.Run]*Run
	Hosts  map[string]*pb.Enrolment
	// Tokens are found by their digest.
	Tokens map[string]*pb.Token

	LastJob         id.Job
	LastRun         id.Run
	LastEnding      uint64
	LastReservation id.Reservation
	// Reservations are also in the Cluster.
	Reservations map[id.Reservation]*pb.StoredReservation

	// successors has, for each job, the jobs that wait for it or for its tasks.
	successors map[id.Job]map[id.Job]bool
	receipts   map[requestID]id.Job
	receiptLog []receipt // oldest first
	// blobs counts the uses of each. One at 0 is still on disk, until the next checkpoint.
	blobs     map[Digest]int
	blobSizes map[Digest]int
	holdings  map[string]*holdings

	// These are since the last checkpoint.
	changedRows   map[string]*pb.Row // nil for one that is gone
	changedJobs   map[id.Job]bool
	runsToRewrite int
	idleBlobs     map[Digest]bool // have been without a use

	effects Effects
	commons commons
}

// Effects are what a record brings about beyond the State.
type Effects struct {
	Endings []*pb.AccountingRecord
	// Touched jobs have changed or left, or what they wait for has.
	Touched []id.Job
}

func empty() *State {
	return &State{
		Config: config.Objects{}, Cluster: sched.NewCluster(nil), Occupancy: map[Occupant]int{}, Parcels: map[id.Run]*pb.Delivery{},
		Owned: map[string]*btree.Map[id.Job, *Job]{}, Runs: map[id.Run]*Run{}, OnHost: map[string]map[id.Run]*Run{},
		Reservations: map[id.Reservation]*pb.StoredReservation{}, Hosts: map[string]*pb.Enrolment{}, Tokens: map[string]*pb.Token{},
		successors: map[id.Job]map[id.Job]bool{}, receipts: map[requestID]id.Job{}, blobs: map[Digest]int{},
		changedRows: map[string]*pb.Row{}, changedJobs: map[id.Job]bool{}, idleBlobs: map[Digest]bool{},
		blobSizes: map[Digest]int{}, holdings: map[string]*holdings{},
	}
}

// Site is the compiled configuration.
func (s *State) Site() *config.Cluster { return s.Cluster.Config }

// Job finds a job that has not left, or nil.
func (s *State) Job(number id.Job) *Job {
	job, _ := s.Jobs.Get(number)
	return job
}

// HasBlob reports whether the content is stored already.
func (s *State) HasBlob(digest Digest) bool {
	_, found := s.blobs[digest]
	return found
}

func (s *State) useBlob(digest []byte, uses int) {
	if len(digest) == 0 {
		return
	}
	if s.blobs[Digest(digest)] += uses; s.blobs[Digest(digest)] == 0 {
		s.idleBlobs[Digest(digest)] = true
	}
}
