package statedir

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"

	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/passwd"
	"gridiron/execd/host/relay"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/authority"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/ledger"
	"gridiron/server/quorum"
	"gridiron/server/state"
	"gridiron/server/storage"
)

// serverFiles are a server's files, in a folder where an exec daemon may keep others. A restore moves them in this order,
// so that no server starts on them before the last has come.
var serverFiles = []string{storage.AuthorityFile, storage.AuthorityFile + authority.NextSuffix, ledger.TextFile, ledger.LogFolder, ledger.IndexFile, storage.RaftFolder, storage.StoreFile}

func serverFilesIn(dir string) []string {
	return slices.DeleteFunc(slices.Clone(serverFiles), func(name string) bool { return !exists(filepath.Join(dir, name)) })
}

func checkVacant(stateDir string) error {
	if found := serverFilesIn(stateDir); len(found) > 0 {
		return fmt.Errorf("%s has a server's files already; stop that server, and move these away: %s", stateDir, strings.Join(found, " "))
	}
	return os.MkdirAll(stateDir, 0o755)
}

// findMember is quorum.Find for a folder that must have a server's files.
func findMember(stateDir string) (*quorum.Member, error) {
	if len(serverFilesIn(stateDir)) == 0 {
		return nil, fmt.Errorf("%s has no server's files", stateDir)
	}
	return quorum.Find(stateDir)
}

// Join prepares a state folder for a further server of a running cluster.
func Join(ctx context.Context, stateDir, host string, token trust.Token) error {
	if err := checkVacant(stateDir); err != nil {
		return err
	}
	request := &pb.EnlistRequest{Secret: token.Secret, Host: host, Protocol: wire.Protocol, RequestId: []byte(rand.Text())}
	var response *pb.EnlistResponse
	if err := relay.Join(ctx, token, func(ctx context.Context, leader *grpc.ClientConn) (err error) {
		response, err = rpc.NewPeersClient(leader).Enlist(ctx, request)
		return err
	}); err != nil {
		return err
	}
	// The authority comes last. With it alone, the server would start a cluster of its own, which this cluster's hosts would trust.
	if err := withStorage(stateDir, func(disk *storage.Storage) error { return quorum.PrepareNewcomer(disk, host, token.Addresses) }); err != nil {
		return err
	}
	return hostfs.ReplaceFile(filepath.Join(stateDir, storage.AuthorityFile), response.Authority)
}

// Recovery says how a server is to go on from state that may not be the latest.
type Recovery struct {
	Host, StateDir string
	// Exact is the administrator's word that the state is the latest.
	Exact bool
}

// Recovered is what such a server will find.
type Recovered struct {
	Jobs, Held int
	// Taken is when the backup was taken.
	Taken time.Time
}

// Restore fills a state folder from a backup. A backup that is not whole leaves nothing there.
func (r Recovery) Restore(ctx context.Context, backup io.Reader) (found Recovered, err error) {
	header, parts, err := storage.ReadBackup(backup)
	if err == nil {
		err = checkVacant(r.StateDir)
	}
	if err != nil {
		return found, err
	}
	draft, err := os.MkdirTemp(r.StateDir, ".restore")
	if err != nil {
		return found, err
	}
	defer os.RemoveAll(draft)
	taken := header.Taken.AsTime().Local()
	err = withStorage(draft, func(disk *storage.Storage) (err error) {
		if err = disk.Take(ctx, parts); err == nil {
			found, err = r.recover(disk, core.Restoration{Name: header.Name, Source: "the backup of " + taken.Format(time.RFC3339), Age: time.Since(taken)})
		}
		return err
	})
	found.Taken = taken
	if err == nil {
		err = hostfs.ReplaceFile(filepath.Join(draft, storage.AuthorityFile), header.Authority)
	}
	for _, name := range serverFilesIn(draft) {
		if err == nil {
			err = os.Rename(filepath.Join(draft, name), filepath.Join(r.StateDir, name))
		}
	}
	return found, errors.Join(err, hostfs.Sync(r.StateDir))
}

// GoAlone makes one of several servers the only one. If that is cut short, it can be done again.
func (r Recovery) GoAlone() (found Recovered, err error) {
	member, err := findMember(r.StateDir)
	if err != nil {
		return found, adviseAlone(err)
	}
	err = withStorage(r.StateDir, func(disk *storage.Storage) error {
		switch position, err := disk.Store.Position(); {
		case err != nil:
			return err
		case member == nil && !quorum.Belongs(position):
			return fmt.Errorf("the server in %s is not one of several", r.StateDir)
		case position.Commit == 0:
			return errNoCopy
		}
		if err := quorum.Salvage(disk, member); err != nil {
			return err
		}
		name := cmp.Or(member, &quorum.Member{Host: r.Host}).Host
		if found, err = r.recover(disk, core.Restoration{Source: "the store of server " + name + " alone"}); err != nil {
			return err
		}
		return quorum.Leave(disk)
	})
	return found, adviseAlone(err)
}

// Head describes the host and the user that a server runs on and as.
func Head(host string) (state.Head, error) {
	manager, err := passwd.ByUID(context.Background(), uint32(os.Getuid()))
	return state.Head{Name: host, User: manager.GetUser().GetName(), FirstUserUID: firstUserUID()}, err
}

// firstUserUID is where this host's useradd starts numbering people.
func firstUserUID() uint32 {
	definitions, _ := os.ReadFile("/etc/login.defs")
	if match := regexp.MustCompile(`(?m)^\s*UID_MIN\s+(\d+)`).FindSubmatch(definitions); match != nil {
		if uid, err := strconv.ParseUint(string(match[1]), 10, 32); err == nil {
			return max(uint32(uid), 1)
		}
	}
	return 1000
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func withStorage(dir string, use func(*storage.Storage) error) error {
	disk, err := storage.Open(dir, slog.Default())
	if err != nil {
		return err
	}
	return errors.Join(use(disk), disk.Close())
}

var errNoCopy = errors.New("that server never had a copy of the cluster")

// recover commits a restoration, after which new jobs and records get numbers beyond all that the accounting has.
func (r Recovery) recover(disk *storage.Storage, from core.Restoration) (found Recovered, err error) {
	head, err := Head(r.Host)
	if err != nil {
		return found, err
	}
	loaded, number, err := disk.Store.Load()
	if err != nil {
		return found, err
	} else if len(loaded.Objects) == 0 {
		return found, errNoCopy
	}
	from.Exact, from.LastSequence = r.Exact, max(from.LastSequence, disk.Ledger.Last())
	for record, err := range disk.Ledger.Query(&pb.AccountingRequest{After: loaded.LastSequence, Unstarted: true, Events: true}) {
		if err != nil {
			return found, err
		}
		from.LastJob = max(from.LastJob, id.Job(record.Job))
	}
	e := engine.Engine{Head: head}
	e.Load(loaded, number, time.Now())
	found.Held, found.Jobs = e.Core().Servers.Restored(from), loaded.Jobs.Len()
	return found, disk.Commit(e.Next().Commit)
}
