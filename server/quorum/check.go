package quorum

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
	"gridiron/server/storage"
)

// This file checks the Raft folder against the store, before Raft starts.

// snapshotFolder is where the Raft library keeps its snapshots.
const snapshotFolder = "snapshots"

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
