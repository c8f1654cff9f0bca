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
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftbolt "github.com/hashicorp/raft-boltdb/v2"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server/engine"
	"gridiron/server/storage"
)

const (
	// patience is how long a follower waits for the leader before it stands, and a leader for the followers before it gives up.
	patience = 500 * time.Millisecond
	// The log keeps from one to two times this many commits. A server that needs older ones fetches a copy.
	keptCommits = 4096
	// callTimeout must let the largest commit through.
	callTimeout = 30 * time.Second
)

// Config describes this server.
type Config struct {
	Member   *Member
	Address  string
	Vault    *storage.Storage
	Identity *trust.Identity
	// Follows is given each answer of a leader's.
	Follows func(*pb.CheckInResponse) error
	Log     *slog.Logger
}

// Quorum is this server's part in it.
type Quorum struct {
	Config
	raft    *raft.Raft
	logs    *raftbolt.BoltStore
	tunnels *tunnels
	// serving ends when the server begins to stop, and alive when the Quorum is closed.
	serving, alive context.Context
	stop           context.CancelFunc
	// started is closed once raft is set, which its own goroutines may need sooner.
	started   chan struct{}
	following sync.WaitGroup
	ledSince  atomic.Pointer[time.Time]
	disk      diskWatch

	mu sync.Mutex
	// epoch ends at every change of this server's role or of its leader.
	epoch    context.Context
	endEpoch context.CancelFunc
	// leader is nil unless this server follows one, and noLeader then says why.
	leader   *grpc.ClientConn
	noLeader error
	// These say why the store, or Raft's log, cannot be written.
	storeTrouble, logTrouble string
	checkIns                 map[string]checkIn
}

// Open starts to take part. Once ctx has ended, it only waits for Close.
func Open(ctx context.Context, config Config) (*Quorum, error) {
	q := &Quorum{Config: config, serving: ctx, noLeader: errElection, checkIns: map[string]checkIn{}, started: make(chan struct{})}
	q.alive, q.stop = context.WithCancel(context.Background())
	q.epoch, q.endEpoch = context.WithCancel(q.serving)
	q.tunnels = newTunnels(q)
	logger := raftLogger(config.Log)
	snapshots, err := q.openSnapshots(logger)
	if err != nil {
		return nil, err
	}
	if q.logs, err = openLogs(config.Member.dir); err != nil {
		return nil, err
	}
	settings := raft.DefaultConfig()
	settings.LocalID, settings.Logger = raft.ServerID(config.Member.Host), logger
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = patience, patience, patience
	settings.SnapshotInterval, settings.SnapshotThreshold, settings.TrailingLogs = 5*time.Second, keptCommits, keptCommits
	settings.NoSnapshotRestoreOnStart, settings.ShutdownOnRemove = true, false
	logs := journal{q.logs, q}
	if q.raft, err = raft.NewRaft(settings, replica{q}, logs, logs, snapshots, q.tunnels.transport(logger)); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", filepath.Join(config.Member.dir, logFile), err), q.logs.Close())
	}
	close(q.started)
	// With no channel, an observer is only its filter.
	q.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.RaftState, raft.LeaderObservation:
			q.turnEpoch()
		}
		return false
	}))
	q.following.Go(q.follow)
	q.following.Go(q.watchDisk)
	return q, nil
}

func (q *Quorum) turnEpoch() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.endEpoch()
	q.epoch, q.endEpoch = context.WithCancel(q.serving)
}

func (q *Quorum) presentEpoch() context.Context {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.epoch
}

// stepDown hands the lead to another server, if this one has it, which is quicker than their finding out.
func (q *Quorum) stepDown() {
	if q.raft.State() == raft.Leader {
		// Raft's own goroutine may be waiting for the caller to store a commit.
		ctx, cancel := context.WithTimeout(q.alive, 4*patience)
		defer cancel()
		_ = await(ctx, q.raft.LeadershipTransfer()) // there may be nobody to take it
	}
}

// Close leaves the cluster to the others.
func (q *Quorum) Close() error {
	q.stepDown()
	q.stop()
	q.turnEpoch()
	q.following.Wait()
	return errors.Join(q.raft.Shutdown().Error(), q.logs.Close())
}

// await gives up when ctx ends, since a future may never be answered once Raft has stopped.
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

// Lead waits until this server leads and its vault has every commit. The term ends when it may no longer lead.
// It is nil once the server is stopping.
func (q *Quorum) Lead() (term context.Context) {
	for term = q.presentEpoch(); q.serving.Err() == nil; term = q.presentEpoch() {
		if q.leads() && await(term, q.raft.Barrier(0)) == nil {
			q.ledSince.Store(new(time.Now()))
			return term
		}
		select {
		case <-term.Done():
		case <-time.After(patience): // a handover may have failed
		}
	}
	return nil
}

// Do returns once most servers have the commit on disk and this one has stored it, or once they have confirmed its lead.
func (q *Quorum) Do(term context.Context, work *engine.Work) error {
	var err error
	if work.Commit == nil {
		err = await(term, q.raft.VerifyLeader())
	} else {
		err = q.commit(term, work.Commit)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", engine.ErrNotLeader, err)
	}
	return nil
}

func (q *Quorum) commit(term context.Context, commit *pb.Commit) error {
	encoded, err := proto.Marshal(commit)
	if err != nil {
		return err
	}
	future := q.raft.Apply(encoded, 0)
	if err := await(term, future); err != nil {
		return err
	}
	err, _ = future.Response().(error)
	return err
}
