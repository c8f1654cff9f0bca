package quorum

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/hashicorp/raft"

	"gridiron/execd/host/relay"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/server/storage"
	"gridiron/server/store"
)

// replica is Raft's state machine.
type replica struct{ *node }

// Apply must not fail, since the commit is agreed. It tries until the disk takes the commit, and lets another server lead meanwhile.
func (r replica) Apply(entry *raft.Log) any {
	for r.alive.Err() == nil {
		commit := new(pb.Commit)
		err := commit.UnmarshalVT(entry.Data)
		if err == nil {
			commit.LogIndex = entry.Index
			err = r.disk.time(len(entry.Data), func() error { return r.Storage.Commit(commit) })
		}
		if err == nil || errors.Is(err, store.ErrAlreadyStored) {
			r.disk.note(&r.disk.storeError, nil)
			return err
		}
		r.disk.note(&r.disk.storeError, err)
		<-r.started
		r.stepDown()
		sleep(r.alive, time.Second)
	}
	return r.alive.Err()
}

func (r replica) Snapshot() (raft.FSMSnapshot, error) {
	position, err := r.Storage.Store.Position()
	// After Close, Apply skips commits, so no snapshot may say that they are stored.
	return snapshot(position.GetCommit()), errors.Join(err, r.alive.Err())
}

// Restore has nothing to do, since the sink has fetched the copy.
func (replica) Restore(io.ReadCloser) error { return nil }

// A snapshot is only the number of the last commit, since the storage is on disk already. A server that is sent
// a snapshot which is ahead of its storage fetches a copy, and only then confirms the snapshot.
type snapshot uint64

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := binary.Write(sink, binary.BigEndian, s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}

// lacks reports whether the storage is behind a snapshot.
func (r replica) lacks(content []byte) (bool, error) {
	var wanted snapshot
	position, err := r.Storage.Store.Position()
	_, decodeErr := binary.Decode(content, binary.BigEndian, &wanted)
	err = errors.Join(err, decodeErr)
	return err == nil && position.Commit < uint64(wanted), err
}

// catchUp fetches a copy of the leader's storage, if this one is behind a snapshot.
func (r replica) catchUp(content []byte) error {
	if lacks, err := r.lacks(content); !lacks {
		return err
	}
	<-r.started
	address, _ := r.raft.LeaderWithID()
	r.Log.Info("fetching a copy of the store and the accounting", "from", address)
	if err := r.Storage.Take(r.alive, CopyFrom(r.alive, string(address), r.Identity, r.Storage.Ledger.Last(), math.MaxInt64)); err != nil {
		return err
	}
	r.disk.note(&r.disk.storeError, nil)
	if lacks, _ := r.lacks(content); lacks {
		return errors.New("the copy is older than the snapshot")
	}
	return nil
}

// snapshotStore keeps no snapshot that the storage has not reached.
type snapshotStore struct {
	*raft.FileSnapshotStore
	replica replica
}

func (s snapshotStore) Create(version raft.SnapshotVersion, index, term uint64, servers raft.Configuration, serversIndex uint64, transport raft.Transport) (raft.SnapshotSink, error) {
	file, err := s.FileSnapshotStore.Create(version, index, term, servers, serversIndex, transport)
	return &sink{SnapshotSink: file, replica: s.replica}, err
}

type sink struct {
	raft.SnapshotSink
	replica replica
	content []byte
}

func (s *sink) Write(data []byte) (int, error) {
	s.content = append(s.content, data...)
	return s.SnapshotSink.Write(data)
}

func (s *sink) Close() error {
	if err := s.replica.catchUp(s.content); err != nil {
		s.replica.disk.note(&s.replica.disk.storeError, fmt.Errorf("cannot fetch a copy: %w", err))
		return errors.Join(err, s.Cancel())
	}
	return s.SnapshotSink.Close()
}

// CopyFrom yields a copy of another server, but for the accounting records up to after. It gives up once that server has been silent for timeout.
func CopyFrom(ctx context.Context, address string, identity *trust.Identity, after uint64, timeout time.Duration) storage.Parts {
	return func(yield func(*pb.CopyPart, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		silence := time.AfterFunc(timeout, cancel)
		defer silence.Stop()
		conn, err := relay.DialServer(address, identity.CallingServer())
		var parts rpc.Peers_CopyClient
		if err == nil {
			defer conn.Close()
			parts, err = rpc.NewPeersClient(conn).Copy(ctx, &pb.CopyRequest{Sequence: after})
		}
		if err != nil {
			yield(nil, err)
			return
		}
		for part, err := parts.Recv(); !errors.Is(err, io.EOF) && yield(part, err) && err == nil; part, err = parts.Recv() {
			silence.Reset(timeout)
		}
	}
}
