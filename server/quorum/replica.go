package quorum

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"gridiron/execd/host/relay"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/server/storage"
	"gridiron/server/store"
)

// The vault is on disk already, so a snapshot is only the number of its last commit. A server
// that is sent one which is ahead of its own fetches a copy, before it says that it has it.

// replica is Raft's state machine.
type replica struct{ *Quorum }

// Apply cannot fail, since the commit is agreed. It waits for the disk, and lets another server lead meanwhile.
func (r replica) Apply(entry *raft.Log) any {
	for commit := new(pb.Commit); r.alive.Err() == nil; {
		err := proto.Unmarshal(entry.Data, commit)
		if err == nil {
			commit.LogIndex = entry.Index
			err = r.disk.time(len(entry.Data), func() error { return r.Vault.Commit(commit) })
		}
		if err == nil || errors.Is(err, store.ErrAlreadyStored) {
			r.setTrouble(&r.storeTrouble, nil)
			return err
		}
		r.setTrouble(&r.storeTrouble, err)
		<-r.started
		r.stepDown()
		select {
		case <-time.After(time.Second):
		case <-r.alive.Done():
		}
	}
	return r.alive.Err()
}

// Trouble says why this server cannot write its store, if it cannot.
func (q *Quorum) Trouble() string {
	if hung := q.disk.hung(); hung != nil {
		return hung.Error()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return cmp.Or(q.storeTrouble, q.logTrouble)
}

func (q *Quorum) setTrouble(trouble *string, failure error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if failure == nil {
		*trouble = ""
	} else if failure.Error() != *trouble {
		*trouble = failure.Error()
		q.Log.Error("cannot write the store, so this server falls behind the others", "error", failure)
	}
}

func (r replica) Snapshot() (raft.FSMSnapshot, error) {
	position, err := r.Vault.Store.Position()
	// After Close, commits are passed over.
	return snapshot(position.GetCommit()), errors.Join(err, r.alive.Err())
}

// Restore has nothing left to do.
func (replica) Restore(io.ReadCloser) error { return nil }

type snapshot uint64

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	if err := binary.Write(sink, binary.BigEndian, s); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}

// snapshots keep none that the vault has not reached.
type snapshots struct {
	*raft.FileSnapshotStore
	quorum *Quorum
}

func (q *Quorum) openSnapshots(logger hclog.Logger) (raft.SnapshotStore, error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(q.Member.dir, 1, logger)
	return snapshots{files, q}, err
}

func (q *Quorum) lacks(content io.Reader) (bool, error) {
	var wanted snapshot
	position, err := q.Vault.Store.Position()
	err = errors.Join(err, binary.Read(content, binary.BigEndian, &wanted))
	return err == nil && position.Commit < uint64(wanted), err
}

func (s snapshots) Create(version raft.SnapshotVersion, index, term uint64, servers raft.Configuration, serversIndex uint64, transport raft.Transport) (raft.SnapshotSink, error) {
	file, err := s.FileSnapshotStore.Create(version, index, term, servers, serversIndex, transport)
	return &sink{SnapshotSink: file, quorum: s.quorum}, err
}

type sink struct {
	raft.SnapshotSink
	quorum  *Quorum
	content []byte
}

func (s *sink) Write(data []byte) (int, error) {
	s.content = append(s.content, data...)
	return s.SnapshotSink.Write(data)
}

func (s *sink) Close() error {
	lacks, err := s.quorum.lacks(bytes.NewReader(s.content))
	if lacks {
		err = s.quorum.fetch()
		if lacks, _ = s.quorum.lacks(bytes.NewReader(s.content)); err == nil && lacks {
			err = errors.New("the copy is older than the snapshot")
		}
	}
	if err != nil {
		s.quorum.setTrouble(&s.quorum.storeTrouble, fmt.Errorf("cannot fetch a copy: %w", err))
		return errors.Join(err, s.Cancel())
	}
	return s.SnapshotSink.Close()
}

// fetch brings the vault up to the leader's.
func (q *Quorum) fetch() error {
	<-q.started
	address, _ := q.raft.LeaderWithID()
	q.Log.Info("fetching a copy of the store and the accounting", "from", address)
	err := q.Vault.Take(q.alive, CopyFrom(q.alive, string(address), q.Identity, q.Vault.Ledger.Last()))
	if err == nil {
		q.setTrouble(&q.storeTrouble, nil)
	}
	return err
}

// CopyFrom yields a copy of another server, less the endings up to after.
func CopyFrom(ctx context.Context, address string, identity *trust.Identity, after uint64) storage.Parts {
	return func(yield func(*pb.CopyPart, error) bool) {
		conn, err := relay.DialServer(address, identity.CallingServer())
		if err != nil {
			yield(nil, err)
			return
		}
		defer conn.Close()
		parts, err := rpc.NewPeersClient(conn).Copy(ctx, &pb.CopyRequest{Sequence: after})
		if err != nil {
			yield(nil, err)
			return
		}
		for part, err := parts.Recv(); !errors.Is(err, io.EOF) && yield(part, err) && err == nil; {
			part, err = parts.Recv()
		}
	}
}
