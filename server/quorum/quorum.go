// Package quorum has several servers agree on their commits, by Raft.
//
// What is replicated is the store, and not the leader's memory. A follower writes each
// commit as the leader does, without looking into it; a new leader loads the state as a
// restarted server would. So there is one way to recover, and a single server needs no Raft.
package quorum

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftbolt "github.com/hashicorp/raft-boltdb/v2"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server/storage"
)

const (
	// electionTimeout is how long a follower waits for the leader before it calls an election, and a leader for the followers before it steps down.
	electionTimeout = 500 * time.Millisecond
	// The log keeps from one to two times this many commits. A server that needs older ones fetches a copy.
	keptCommits = 4096
	// callTimeout must let the largest commit through.
	callTimeout = 30 * time.Second
)

type Config struct {
	Address  string
	Storage  *storage.Storage
	Identity *trust.Identity
	// CheckedIn is given the leader's answer to each of this server's check-ins.
	CheckedIn func(*pb.CheckInResponse) error
	Log       *slog.Logger
}

// node is this server's Raft instance, with what every part of the package needs to know of it.
type node struct {
	Config
	member *Member
	raft   *raft.Raft
	// started is closed once raft is set. Raft's own goroutines may need it sooner.
	started chan struct{}
	// serving ends when the server begins to stop, and alive when the Quorum is closed.
	serving, alive context.Context
	epoch          atomic.Pointer[epoch]
	disk           diskHealth
}

// Quorum is this server's part in the agreement.
type Quorum struct {
	follower
	roster
	tunnels
	node    *node
	logs    *raftbolt.BoltStore
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Open starts to take part. Once ctx has ended, the server neither leads nor checks in, and only waits for Close.
func Open(ctx context.Context, member *Member, config Config) (*Quorum, error) {
	n := &node{Config: config, member: member, started: make(chan struct{}), serving: ctx, disk: diskHealth{log: config.Log}}
	n.nextEpoch()
	q := &Quorum{
		node: n, follower: follower{node: n, noLeader: errElection}, roster: roster{node: n, checkIns: map[string]checkIn{}},
		tunnels: tunnels{n, make(chan net.Conn)},
	}
	n.alive, q.stop = context.WithCancel(context.Background())
	logger := raftLogger(config.Log)
	files, err := raft.NewFileSnapshotStoreWithLogger(member.dir, 1, logger)
	if err != nil {
		return nil, err
	}
	if q.logs, err = openLogs(member.dir); err != nil {
		return nil, err
	}
	settings := raft.DefaultConfig()
	settings.LocalID, settings.Logger = raft.ServerID(member.Host), logger
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	settings.SnapshotInterval, settings.SnapshotThreshold, settings.TrailingLogs = 5*time.Second, keptCommits, keptCommits
	settings.NoSnapshotRestoreOnStart, settings.ShutdownOnRemove = true, false
	logs := logStore{q.logs, n}
	transport := retryingTransport{raft.NewNetworkTransportWithLogger(q.tunnels, pooled, callTimeout, logger), n}
	if n.raft, err = raft.NewRaft(settings, replica{n}, logs, logs, snapshotStore{files, replica{n}}, transport); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", filepath.Join(member.dir, logFile), err), q.logs.Close())
	}
	close(n.started)
	// An observer with no channel only has its filter called.
	n.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.RaftState, raft.LeaderObservation:
			n.nextEpoch()
		}
		return false
	}))
	q.running.Go(q.follow)
	q.running.Go(n.watchDisk)
	return q, nil
}

// An epoch is a context that ends at the next change of this server's role or of its leader.
type epoch struct {
	context.Context
	end context.CancelFunc
}

func (n *node) nextEpoch() {
	ctx, end := context.WithCancel(n.serving)
	if last := n.epoch.Swap(&epoch{ctx, end}); last != nil {
		last.end()
	}
}

// stepDown hands the lead to another server, if this one has it. That is quicker than waiting for an election.
func (n *node) stepDown() {
	if n.raft.State() == raft.Leader {
		// The wait is bounded, since Raft's own goroutine may be waiting for the caller to store a commit.
		ctx, cancel := context.WithTimeout(n.alive, 4*electionTimeout)
		defer cancel()
		_ = await(ctx, n.raft.LeadershipTransfer()) // there may be nobody to take the lead
	}
}

// Close leaves the cluster to the other servers.
func (q *Quorum) Close() error {
	q.node.stepDown()
	q.stop()
	q.node.nextEpoch()
	q.running.Wait()
	return errors.Join(q.node.raft.Shutdown().Error(), q.logs.Close())
}

// WriteProblem says why this server cannot write its store or its log. It is empty if the server can.
func (q *Quorum) WriteProblem() string { return q.node.disk.problem() }

// await waits for a future, and gives up when ctx ends. A future may never be answered once Raft has stopped.
func await(ctx context.Context, future raft.Future) error {
	answer := make(chan error, 1)
	go func() { answer <- future.Error() }()
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Lead waits until this server leads and its storage has every commit. The term ends when the server may no longer lead.
// Lead returns nil once the server is stopping.
func (q *Quorum) Lead() (term context.Context) {
	n := q.node
	for term = n.epoch.Load(); n.serving.Err() == nil; term = n.epoch.Load() {
		if n.leads() && await(term, n.raft.Barrier(0)) == nil {
			q.ledSince.Store(new(time.Now()))
			return term
		}
		sleep(term, electionTimeout) // a handover may have failed, and that ends no epoch
	}
	return nil
}

// sleep reports whether the whole time has passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Commit returns once most servers have the commit on disk, and this one has stored it. With a nil commit, it only
// has most servers confirm that this one leads. After any error, this server may no longer lead.
func (q *Quorum) Commit(term context.Context, commit *pb.Commit) error {
	if commit == nil {
		return await(term, q.node.raft.VerifyLeader())
	}
	encoded, err := commit.MarshalVT()
	if err != nil {
		return err
	}
	future := q.node.raft.Apply(encoded, 0)
	if err := await(term, future); err != nil {
		return err
	}
	err, _ = future.Response().(error)
	return err
}
