package statedir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"gridiron/policy/id"
	"gridiron/server/authority"
	"gridiron/server/core"
	"gridiron/server/ledger"
	"gridiron/server/quorum"
	"gridiron/server/storage"
)

// Repair makes the files of a stopped server fit together again. If that is cut short, it can be done again.
type Repair struct {
	Host, StateDir string
	// Older is the administrator's word that the files are older copies, though nothing in them shows it.
	Older bool
	// NewAuthority allows a lost authority to be replaced.
	NewAuthority bool
}

type Repaired struct {
	Authority bool
	// FetchedFrom is the address of the server whose accounting was copied.
	FetchedFrom string
	Rebuilt     *ledger.Rebuilt
	// Store is set if the store was an older copy.
	Store *Recovered
}

// Run changes only what it finds wrong.
func (r Repair) Run(ctx context.Context) (done Repaired, err error) {
	member, err := findMember(r.StateDir)
	if member != nil && (r.Older || r.NewAuthority) {
		return done, fmt.Errorf("the server in %s is one of several, and --older and --new-authority are for one that is alone", r.StateDir)
	}
	if err == nil {
		err = r.repairAccounting(ctx, member, &done)
	}
	if err == nil {
		err = withStorage(r.StateDir, func(disk *storage.Storage) error { return r.repairRest(disk, member, &done) })
	}
	if err == nil && done.Store != nil {
		// The store now has sequence numbers for the records that only the text files have.
		err = r.repairAccounting(ctx, member, &done)
	}
	return done, Advise(err, member)
}

func (r Repair) repairAccounting(ctx context.Context, member *quorum.Member, done *Repaired) error {
	err := withStorage(r.StateDir, func(disk *storage.Storage) error { return disk.Ledger.Check() })
	if damagedFile(err) != ledger.IndexFile {
		return err
	}
	if member != nil {
		if done.FetchedFrom, err = fetchAccounting(ctx, r.StateDir, member); err == nil {
			return nil
		}
	}
	rebuilt, err := storage.RebuildAccounting(r.StateDir)
	if err == nil {
		done.Rebuilt = &rebuilt
	}
	return err
}

func (r Repair) repairRest(disk *storage.Storage, member *quorum.Member, done *Repaired) (err error) {
	if err := quorum.Check(disk, member); err != nil {
		return err
	}
	err = checkAuthority(disk, member, slog.Default())
	if r.NewAuthority {
		err = r.replaceAuthority(disk, err)
		done.Authority = err == nil
	}
	if err == nil && member == nil {
		done.Store, err = r.repairStore(disk)
	}
	return err
}

func (r Repair) replaceAuthority(disk *storage.Storage, fault error) error {
	path := filepath.Join(r.StateDir, storage.AuthorityFile)
	if fault == nil {
		return fmt.Errorf("%s is sound, so it stays", path)
	} else if damagedFile(fault) != storage.AuthorityFile {
		return fault
	}
	if err := os.Rename(path, path+".damaged"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := authority.Open(path); err != nil {
		return err
	}
	return disk.Store.SetRotations(0)
}

// repairStore returns nil unless the store is an older copy.
func (r Repair) repairStore(disk *storage.Storage) (*Recovered, error) {
	loaded, _, err := disk.Store.Load()
	if err != nil {
		return nil, err
	}
	from, records := core.Restoration{Source: "an older copy of " + storage.StoreFile}, uint64(0)
	for line := range ledger.TextLines(disk.Dir) {
		from.LastJob, records = max(from.LastJob, id.Job(line.Job)), records+1
	}
	if disk.Ledger.TextAhead || disk.Ledger.Lost() > 0 && from.LastJob > loaded.LastJob {
		from.LastSequence = disk.Ledger.Last() + records
	} else if !r.Older && disk.Ledger.Last() <= loaded.LastSequence {
		return nil, nil
	}
	found, err := Recovery{Host: r.Host}.recover(disk, from)
	return &found, err
}
