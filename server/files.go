package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server/authority"
	"gridiron/server/boltfile"
	"gridiron/server/ledger"
	"gridiron/server/quorum"
	"gridiron/server/storage"
)

// This file is about a state folder in which a file is missing, damaged or an older copy.

// openVault gives a vault that fits with the folder's other files. One of several servers fetches its accounting again if need be.
func openVault(ctx context.Context, dir string, member *quorum.Member, log *slog.Logger) (*storage.Storage, error) {
	v, err := storage.Open(dir, log)
	if member != nil && damagedFile(err) == ledger.IndexFile {
		log.Warn("fetching the accounting from another server", "cause", err)
		if _, failure := fetchAccounting(ctx, dir, member); failure != nil {
			return nil, fmt.Errorf("%w\n%v", err, failure) //nolint:errorlint // the advice is about the first
		}
		v, err = storage.Open(dir, log)
	}
	if err != nil {
		return nil, err
	}
	err = quorum.Check(v, member)
	if err == nil && member == nil {
		err = v.CheckText()
	}
	if err == nil {
		err = checkAuthority(v, member, log)
	}
	if err != nil {
		return nil, errors.Join(err, v.Close())
	}
	return v, nil
}

// checkAuthority lets only a new cluster do without the file. With another authority, no host could connect again.
func checkAuthority(v *storage.Storage, member *quorum.Member, log *slog.Logger) error {
	path := filepath.Join(v.Dir, storage.AuthorityFile)
	position, err := v.Store.Position()
	if err != nil || !exists(path) && member == nil && position.Commit == 0 {
		return err
	}
	present, err := loadAuthority(v.Dir)
	switch {
	case err != nil:
		return err
	case rotationsOf(present) < position.Rotations:
		return boltfile.Damaged(path, errors.New("it is an older copy, whose key has since been replaced"))
	case rotationsOf(present) > position.Rotations:
		noteRotations(v, present, log)
	}
	if next := path + authority.NextSuffix; exists(next) {
		if _, err := authority.Open(next); err != nil {
			return fmt.Errorf("%w\nThat is the key of a rotation that did not finish. Move it away; if the other servers then refuse this one, copy %s from them", err, storage.AuthorityFile)
		}
	}
	return nil
}

func rotationsOf(a *authority.Authority) uint32 { return uint32(len(a.Authorities) - 1) }

// noteRotations keeps a replaced key from coming back with an older copy of its file. A full disk must not stop the server for that.
func noteRotations(v *storage.Storage, present *authority.Authority, log *slog.Logger) {
	if err := v.Store.SetRotations(rotationsOf(present)); err != nil {
		log.Warn("cannot note in the store that the authority's key has been replaced", "error", err)
	}
}

func loadAuthority(dir string) (*authority.Authority, error) {
	path := filepath.Join(dir, storage.AuthorityFile)
	if !exists(path) {
		return nil, boltfile.Damaged(path, errors.New("it is missing"))
	}
	loaded, err := authority.Open(path)
	// A file that cannot be read is not to blame, and neither is one of a later format, which ends as any whole one does.
	if content, unread := os.ReadFile(path); err != nil && unread == nil && !bytes.HasSuffix(content, []byte("-----END CERTIFICATE-----\n")) {
		return nil, boltfile.Damaged(path, fmt.Errorf("it is empty or cut short (%w)", err))
	}
	return loaded, err
}

// fetchTimeout is how long another server may stay silent while it is asked for its accounting.
const fetchTimeout = 30 * time.Second

// fetchAccounting replaces the accounting's index with that of the first other server which has come far enough.
func fetchAccounting(ctx context.Context, dir string, member *quorum.Member) (from string, err error) {
	addresses, err := member.Addresses()
	if err != nil {
		return "", err
	}
	signer, err := loadAuthority(dir)
	if err != nil {
		return "", err
	}
	certificate, err := signer.ForServer(member.Host)
	if err != nil {
		return "", err
	}
	failures := []error{errors.New("no other server has given a copy")}
	for _, address := range addresses {
		err := fetchAccountingFrom(ctx, dir, address, trust.NewIdentity(signer.Authorities, certificate))
		if err == nil {
			return address, nil
		}
		failures = append(failures, fmt.Errorf("%s: %w", address, err))
	}
	return "", errors.Join(failures...)
}

func fetchAccountingFrom(ctx context.Context, dir, address string, identity *trust.Identity) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(fetchTimeout, cancel)
	defer silence.Stop()
	return storage.TakeAccounting(dir, func(yield func(*pb.CopyPart, error) bool) {
		for part, err := range quorum.CopyFrom(ctx, address, identity, 0) {
			silence.Reset(fetchTimeout)
			if !yield(part, err) {
				return
			}
		}
	})
}

// damagedFile gives the name of the file that an error blames, if any. For all in the Raft folder it is the folder's.
func damagedFile(err error) string {
	damage, found := errors.AsType[boltfile.Damage](err)
	if !found {
		return ""
	}
	switch name := filepath.Base(damage.Path); name {
	case storage.StoreFile, storage.AuthorityFile, ledger.IndexFile:
		return name
	}
	return storage.RaftFolder
}

var (
	moveAway  = "move this server's files away (" + strings.Join(serverFiles, " ") + ")"
	joinAgain = "If most of the other servers run, " + moveAway + " and join it again."
)

// advise says what to do about a damaged file.
func advise(err error, member *quorum.Member) error {
	var step string
	switch file, alone := damagedFile(err), member == nil; {
	case file == "":
		return err
	case file == storage.RaftFolder:
		step = joinAgain + " If they are gone for good, move raft away and run `gridiron servers alone`."
	case file == storage.AuthorityFile && alone:
		step = "Put it back; `gridiron restore --state FOLDER` takes it out of a backup. With no copy, run `gridiron repair --new-authority`."
	case file == storage.AuthorityFile:
		step = "Copy it from another server."
	case file == ledger.IndexFile && alone:
		step = "Put back the latest copy, if there is one, and run `gridiron repair`, which rebuilds the rest from the text files."
	case file == ledger.IndexFile:
		step = "Start a server that has it, and then this one. If none has it, run `gridiron repair`, which rebuilds it from the text files."
	case !alone:
		step = joinAgain + " If not, run `gridiron servers alone` on another, or `gridiron restore` on a backup."
	case errors.Is(err, storage.ErrOlderStore):
		step = "Put back the latest one. To go on from this one, with its jobs held, run `gridiron repair`."
	default:
		step = "Put it back, or " + moveAway + " and run `gridiron restore` on a backup. Without those files, the server starts a new cluster."
	}
	return fmt.Errorf("%w\nNothing was loaded. %s", err, step)
}

// adviseAlone is for a server that has no others left to turn to.
func adviseAlone(err error) error {
	if damagedFile(err) == storage.RaftFolder || errors.Is(err, quorum.ErrOlderThanLog) {
		return fmt.Errorf("%w\nMove raft away, and run this again. What only its log had is then lost", err)
	}
	return advise(err, nil)
}
