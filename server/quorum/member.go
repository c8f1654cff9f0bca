package quorum

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftbolt "github.com/hashicorp/raft-boltdb/v2"
	bolt "go.etcd.io/bbolt"

	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
	"gridiron/server/storage"
	"gridiron/server/store"
)

// A server is one of several exactly if its state folder has the Raft folder in it.
const (
	folder         = storage.RaftFolder
	memberFile     = "member.json"
	logFile        = "log.db"
	snapshotFolder = "snapshots" // the Raft library's name for it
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
	if err := errors.Join(logs.Close(), hostfs.ReplaceFile(filepath.Join(draft, memberFile), text), fill(draft), hostfs.Sync(draft)); err != nil {
		return err
	}
	return errors.Join(os.Rename(draft, filepath.Join(stateDir, folder)), hostfs.Sync(stateDir))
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

func (m *Member) newcomer() bool { return hostfs.Exists(filepath.Join(m.dir, newcomerFile)) }

func (m *Member) clearNewcomer() error {
	return errors.Join(os.Remove(filepath.Join(m.dir, newcomerFile)), hostfs.Sync(m.dir))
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
		if err = commit.UnmarshalVT(entry.Data); err == nil {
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
	if err := errors.Join(hostfs.Sync(disk.Dir), os.RemoveAll(gone)); err != nil {
		return err
	}
	return disk.Store.SetMembership(pb.Membership_MEMBERSHIP_LEFT)
}

// ErrOlderThanLog says what is wrong with a store that its own Raft log cannot bring up to date.
var ErrOlderThanLog = errors.New("it is an older copy, and lacks commits that the Raft log no longer has")

// Belongs reports whether a store needs a Raft folder beside it.
func Belongs(position *pb.Position) bool {
	return position.Membership == pb.Membership_MEMBERSHIP_MEMBER || position.Membership == pb.Membership_MEMBERSHIP_LEAVING
}

// Check refuses a server that would split the cluster, or could undo a commit. The member is nil if there is no Raft folder.
func Check(disk *storage.Storage, m *Member) error {
	position, err := disk.Store.Position()
	path := filepath.Join(disk.Dir, folder)
	switch {
	case err != nil:
		return err
	case position.Membership == pb.Membership_MEMBERSHIP_LEAVING:
		return fmt.Errorf("`gridiron servers alone` did not finish in %s; run it again", disk.Dir)
	case m == nil && Belongs(position):
		return boltfile.Damaged(path, errors.New("it is missing, though this server is one of several"))
	case m == nil:
		return nil
	case position.Membership == pb.Membership_MEMBERSHIP_LEFT:
		return fmt.Errorf("%s does not belong with %s, whose server has gone on alone; if it is still alone, move that folder away, "+
			"and otherwise move all its files away and join it again", path, storage.StoreFile)
	}
	found, err := m.read()
	switch {
	case err != nil:
		return err
	case found.lastIndex < position.LogIndex:
		return boltfile.Damaged(filepath.Join(path, logFile),
			fmt.Errorf("it is an older copy: it ends at entry %d, and %s has taken entry %d", found.lastIndex, storage.StoreFile, position.LogIndex))
	case position.Commit < uint64(found.snapshot):
		return boltfile.Damaged(filepath.Join(disk.Dir, storage.StoreFile), ErrOlderThanLog)
	}
	return nil
}

// Addresses lists where the other servers were, as far as the Raft folder says.
func (m *Member) Addresses() ([]string, error) {
	found, err := m.read()
	addresses := slices.Clone(m.Seeds)
	for _, server := range found.servers.Servers {
		if string(server.ID) != m.Host && !slices.Contains(addresses, string(server.Address)) {
			addresses = append(addresses, string(server.Address))
		}
	}
	return addresses, err
}

// contents sums up a Raft folder.
type contents struct {
	snapshot  snapshot
	lastIndex uint64
	servers   raft.Configuration
}

// read goes through all that Raft will need, since Raft panics at an entry that is missing.
func (m *Member) read() (contents, error) {
	snapshots := filepath.Join(m.dir, snapshotFolder)
	found, err := m.readSnapshot()
	if err != nil {
		return found, boltfile.Damaged(snapshots, err)
	}
	logs, err := openLogs(m.dir)
	if err != nil {
		return found, err
	}
	defer logs.Close()
	last, err := logs.LastIndex()
	if err != nil {
		return found, err
	}
	// A newcomer is sent a snapshot before any entry.
	if found.lastIndex == 0 && (last > 0 || !m.newcomer()) {
		return found, boltfile.Damaged(snapshots, fmt.Errorf("it has no snapshot, and there must be one unless the server is new and has the file %s", newcomerFile))
	}
	for ; found.lastIndex < last; found.lastIndex++ {
		var entry raft.Log
		if err := logs.GetLog(found.lastIndex+1, &entry); errors.Is(err, raft.ErrLogNotFound) {
			return found, boltfile.Damaged(snapshots, fmt.Errorf("it is an older copy: it ends before entry %d, which %s no longer has", found.lastIndex+1, logFile))
		} else if err != nil {
			return found, boltfile.Damaged(filepath.Join(m.dir, logFile), err)
		}
		if entry.Type == raft.LogConfiguration {
			found.servers = raft.DecodeConfiguration(entry.Data)
		}
	}
	return found, nil
}

func (m *Member) readSnapshot() (found contents, err error) {
	files, err := raft.NewFileSnapshotStoreWithLogger(m.dir, 1, hclog.NewNullLogger())
	if err != nil {
		return found, err
	}
	kept, err := files.List()
	if err != nil || len(kept) == 0 {
		return found, err
	}
	_, content, err := files.Open(kept[0].ID)
	if err != nil {
		return found, err
	}
	defer content.Close()
	found.lastIndex, found.servers = kept[0].Index, kept[0].Configuration
	err = binary.Read(content, binary.BigEndian, &found.snapshot)
	return found, err
}
