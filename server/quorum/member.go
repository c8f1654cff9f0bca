package quorum

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftbolt "github.com/hashicorp/raft-boltdb/v2"
	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
	"gridiron/server/storage"
	"gridiron/server/store"
)

// A server is one of several exactly if its state folder has the Raft folder in it.
const (
	folder     = storage.RaftFolder
	memberFile = "member.json"
	logFile    = "log.db"
	// newcomerFile is there until the server has had a vote.
	newcomerFile = "newcomer"

	format = 1
)

// Member is this server's identity among the servers, as member.json holds it.
type Member struct {
	Format int
	Host   string
	// Seeds are the servers' addresses from its token. It needs them until it has the log.
	Seeds []string
	dir   string
}

// Find reads the Member in a state folder. It returns nil for a lone server.
func Find(stateDir string) (*Member, error) {
	m := &Member{dir: filepath.Join(stateDir, folder)}
	if _, err := os.Stat(m.dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	path := filepath.Join(m.dir, memberFile)
	text, err := os.ReadFile(path)
	switch unreadable := json.Unmarshal(text, m); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, boltfile.Damaged(path, errors.New("it is missing"))
	case err != nil:
		return nil, err
	case m.Format > format: // a later format may have changed the other fields
		return nil, fmt.Errorf("%s has format %d, and this release reads format %d", path, m.Format, format)
	case unreadable != nil || m.Host == "":
		return nil, boltfile.Damaged(path, errors.New("it names no host"))
	}
	return m, nil
}

// createFolder creates the Raft folder, whole or not at all.
func createFolder(stateDir string, m Member, fill func(dir string) error) error {
	draft := filepath.Join(stateDir, folder+".draft")
	m.Format = format
	text, err := json.Marshal(m)
	if err := errors.Join(err, os.RemoveAll(draft), os.Mkdir(draft, 0o700)); err != nil {
		return err
	}
	logs, err := raftbolt.NewBoltStore(filepath.Join(draft, logFile))
	if err != nil {
		return err
	}
	if err := errors.Join(logs.Close(), hostfs.ReplaceFile(filepath.Join(draft, memberFile), text), fill(draft), boltfile.SyncFolder(draft)); err != nil {
		return err
	}
	return errors.Join(os.Rename(draft, filepath.Join(stateDir, folder)), boltfile.SyncFolder(stateDir))
}

// Bootstrap makes a lone server the only voter of a new Raft log. The log begins with a snapshot, so every newcomer fetches a copy.
func Bootstrap(disk *storage.Storage, host, address string) error {
	position, err := disk.Store.Position()
	if err != nil {
		return err
	}
	// The first commit from the new log makes the store a member.
	if err := disk.Store.SetMembership(pb.Membership_MEMBERSHIP_UNSPECIFIED); err != nil {
		return err
	}
	return createFolder(disk.Dir, Member{Host: host}, func(dir string) error {
		files, err := raft.NewFileSnapshotStoreWithLogger(dir, 1, hclog.NewNullLogger())
		if err != nil {
			return err
		}
		servers := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(host), Address: raft.ServerAddress(address)}}}
		_, addresses := raft.NewInmemTransport("") // needed only to encode the addresses
		first, err := files.Create(raft.SnapshotVersionMax, 1, 1, servers, 1, addresses)
		if err != nil {
			return err
		}
		return snapshot(position.Commit).Persist(first)
	})
}

// PrepareNewcomer makes the Raft folder of a new server, which asks to be taken in when it starts.
func PrepareNewcomer(disk *storage.Storage, host string, seeds []string) error {
	if err := disk.Store.SetMembership(pb.Membership_MEMBERSHIP_MEMBER); err != nil {
		return err
	}
	return createFolder(disk.Dir, Member{Host: host, Seeds: seeds}, func(dir string) error { return hostfs.ReplaceFile(filepath.Join(dir, newcomerFile), nil) })
}

func (m *Member) newcomer() bool {
	_, err := os.Stat(filepath.Join(m.dir, newcomerFile))
	return err == nil
}

func (m *Member) clearNewcomer() error {
	return errors.Join(os.Remove(filepath.Join(m.dir, newcomerFile)), boltfile.SyncFolder(m.dir))
}

// openLogs never creates the file. A server that had forgotten its votes and entries could undo a commit.
func openLogs(dir string) (logs *raftbolt.BoltStore, err error) {
	path := filepath.Join(dir, logFile)
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return nil, boltfile.Damaged(path, errors.New("it is missing or empty"))
	}
	if err := boltfile.CheckFile(path); err != nil {
		return nil, err
	}
	err = boltfile.Guard(path, func() (err error) {
		if logs, err = raftbolt.New(raftbolt.Options{Path: path, BoltOptions: &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType}}); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
	return logs, err
}

// Salvage is the first step in making a server a lone one. It stores the commits that only the log has, since those may have
// been acknowledged. Until Leave, the server does not start. The member is nil if the Raft folder has gone.
func Salvage(disk *storage.Storage, m *Member) error {
	if m == nil {
		return disk.Store.SetMembership(pb.Membership_MEMBERSHIP_LEAVING)
	}
	logs, err := openLogs(m.dir)
	if err != nil {
		return err
	}
	defer logs.Close()
	if err := disk.Store.SetMembership(pb.Membership_MEMBERSHIP_LEAVING); err != nil {
		return err
	}
	first, err := logs.FirstIndex()
	last, lastErr := logs.LastIndex()
	err = errors.Join(err, lastErr)
	for index := max(first, 1); err == nil && index <= last; index++ {
		var entry raft.Log
		var commit pb.Commit
		if logs.GetLog(index, &entry) != nil || entry.Type != raft.LogCommand {
			continue
		}
		if err = proto.Unmarshal(entry.Data, &commit); err == nil {
			err = disk.Commit(&commit)
		}
		if errors.Is(err, store.ErrAlreadyStored) {
			err = nil
		} else if errors.Is(err, store.ErrGap) {
			return boltfile.Damaged(filepath.Join(disk.Dir, storage.StoreFile), ErrOlderThanLog)
		}
	}
	return err
}

// Leave is the last step in making a server a lone one. It removes the Raft folder.
func Leave(disk *storage.Storage) error {
	path := filepath.Join(disk.Dir, folder)
	gone := path + ".draft"
	if err := os.RemoveAll(gone); err != nil {
		return err
	}
	if err := os.Rename(path, gone); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(boltfile.SyncFolder(disk.Dir), os.RemoveAll(gone)); err != nil {
		return err
	}
	return disk.Store.SetMembership(pb.Membership_MEMBERSHIP_LEFT)
}
