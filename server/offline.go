package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"

	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/relay"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/authority"
	"gridiron/server/boltfile"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/ledger"
	"gridiron/server/quorum"
	"gridiron/server/storage"
)

// This file is about a state folder whose server is not running.

// serverFiles are a server's own. An exec daemon may keep others in the same folder. Moved in this order, they make no sense until the last has come.
var serverFiles = []string{storage.AuthorityFile, storage.AuthorityFile + authority.NextSuffix, ledger.TextFile, ledger.IndexFile, storage.RaftFolder, storage.StoreFile}

func checkVacant(stateDir string) error {
	var found []string
	for _, name := range serverFiles {
		if exists(filepath.Join(stateDir, name)) {
			found = append(found, name)
		}
	}
	if found != nil {
		return fmt.Errorf("%s has a server's files already; stop that server, and move these away: %s", stateDir, strings.Join(found, " "))
	}
	return os.MkdirAll(stateDir, 0o755)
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
	// With the authority alone it would start a cluster of its own, which this one's hosts would trust.
	v, err := storage.Open(stateDir, slog.Default())
	if err != nil {
		return err
	}
	if err := errors.Join(quorum.Apply(v, host, token.Addresses), v.Close()); err != nil {
		return err
	}
	return hostfs.ReplaceFile(filepath.Join(stateDir, storage.AuthorityFile), response.Authority)
}

// Recovery says how a server is to go on from state that may not be the latest.
type Recovery struct {
	Host, StateDir string
	// Exact is the administrator's word that it is.
	Exact bool
}

// Recovered is what such a server will find.
type Recovered struct {
	Jobs, Held int
	// Taken is when a backup was.
	Taken time.Time
}

// Restore fills a state folder from a backup. One that is not whole leaves nothing there.
func (r Recovery) Restore(ctx context.Context, backup io.Reader) (Recovered, error) {
	header, parts, err := storage.ReadBackup(backup)
	if err == nil {
		err = checkVacant(r.StateDir)
	}
	if err != nil {
		return Recovered{}, err
	}
	draft, err := os.MkdirTemp(r.StateDir, ".restore")
	if err != nil {
		return Recovered{}, err
	}
	defer os.RemoveAll(draft)
	taken := header.Taken.AsTime().Local()
	var found Recovered
	err = withVault(draft, func(v *storage.Storage) (err error) {
		if err := v.Take(ctx, parts); err != nil {
			return err
		}
		found, err = r.recover(v, core.Restoration{Name: header.Name, Source: "the backup of " + taken.Format(time.RFC3339), Age: time.Since(taken)})
		return err
	})
	if found.Taken = taken; err == nil {
		err = hostfs.ReplaceFile(filepath.Join(draft, storage.AuthorityFile), header.Authority)
	}
	for _, name := range serverFiles {
		if _, missing := os.Stat(filepath.Join(draft, name)); err == nil && missing == nil {
			err = os.Rename(filepath.Join(draft, name), filepath.Join(r.StateDir, name))
		}
	}
	return found, errors.Join(err, boltfile.SyncFolder(r.StateDir))
}

// GoAlone makes one of several servers the only one. If that is cut short, it can be done again.
func (r Recovery) GoAlone() (found Recovered, err error) {
	if err := checkOccupied(r.StateDir); err != nil {
		return found, err
	}
	member, err := quorum.Find(r.StateDir)
	if err == nil {
		err = withVault(r.StateDir, func(v *storage.Storage) (err error) {
			found, err = r.goAlone(v, member)
			return err
		})
	}
	return found, adviseAlone(err)
}

func (r Recovery) goAlone(v *storage.Storage, member *quorum.Member) (Recovered, error) {
	position, err := v.Store.Position()
	switch {
	case err != nil:
		return Recovered{}, err
	case member == nil && !quorum.Belongs(position):
		return Recovered{}, fmt.Errorf("the server in %s is not one of several", r.StateDir)
	case position.Commit == 0:
		return Recovered{}, errNoCopy
	}
	if err := quorum.Salvage(v, member); err != nil {
		return Recovered{}, err
	}
	host := r.Host
	if member != nil {
		host = member.Host
	}
	found, err := r.recover(v, core.Restoration{Source: "the store of server " + host + " alone"})
	if err != nil {
		return found, err
	}
	return found, quorum.Leave(v)
}

func checkOccupied(stateDir string) error {
	if !slices.ContainsFunc(serverFiles, func(name string) bool { return exists(filepath.Join(stateDir, name)) }) {
		return fmt.Errorf("%s has no server's files", stateDir)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func withVault(dir string, use func(*storage.Storage) error) error {
	v, err := storage.Open(dir, slog.Default())
	if err != nil {
		return err
	}
	return errors.Join(use(v), v.Close())
}

var errNoCopy = errors.New("that server never had a copy of the cluster")

// recover has the store go on from where it is, past all that the accounting has.
func (r Recovery) recover(v *storage.Storage, from core.Restoration) (found Recovered, err error) {
	head, err := headOn(r.Host)
	if err != nil {
		return found, err
	}
	loaded, number, err := v.Store.Load()
	if err != nil {
		return found, err
	} else if len(loaded.Config) == 0 {
		return found, errNoCopy
	}
	from.Exact, from.LastEnding = r.Exact, max(from.LastEnding, v.Ledger.Last())
	for ending, err := range v.Ledger.Query(&pb.AccountingRequest{After: loaded.LastEnding, Unstarted: true}) {
		if err != nil {
			return found, err
		}
		from.LastJob = max(from.LastJob, id.Job(ending.Job))
	}
	e := engine.Engine{Head: head}
	e.Load(loaded, number, time.Now())
	found.Held, found.Jobs = e.Core().Restored(from), loaded.Jobs.Len()
	return found, v.Commit(e.Next().Commit)
}
