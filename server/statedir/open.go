// Package statedir works on a server's state folder while no server runs in it. It checks the files against each
// other before a start, and does the work of `gridiron join`, `restore`, `repair` and `servers alone`.
package statedir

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

	"gridiron/proto/trust"
	"gridiron/server/authority"
	"gridiron/server/boltfile"
	"gridiron/server/ledger"
	"gridiron/server/quorum"
	"gridiron/server/storage"
)

// Open opens the storage in a folder, once it has checked that the files fit together. The member is nil for a lone server.
// One of several servers fetches a damaged accounting from another.
func Open(ctx context.Context, dir string, log *slog.Logger) (_ *storage.Storage, member *quorum.Member, err error) {
	defer func() { err = Advise(err, member) }()
	if member, err = quorum.Find(dir); err != nil {
		return nil, nil, err
	}
	disk, err := storage.Open(dir, log)
	if member != nil && damagedFile(err) == ledger.IndexFile {
		log.Warn("fetching the accounting from another server", "cause", err)
		if _, failure := fetchAccounting(ctx, dir, member); failure != nil {
			return nil, member, fmt.Errorf("%w\n%v", err, failure) //nolint:errorlint // the advice is about the first error
		}
		disk, err = storage.Open(dir, log)
	}
	if err != nil {
		return nil, member, err
	}
	err = quorum.Check(disk, member)
	if err == nil && member == nil {
		err = disk.CheckText()
	}
	if err == nil {
		err = checkAuthority(disk, member, log)
	}
	if err != nil {
		return nil, member, errors.Join(err, disk.Close())
	}
	return disk, member, nil
}

// checkAuthority lets only a new cluster do without the authority's file. With another authority, no host could connect again.
func checkAuthority(disk *storage.Storage, member *quorum.Member, log *slog.Logger) error {
	path := filepath.Join(disk.Dir, storage.AuthorityFile)
	position, err := disk.Store.Position()
	if err != nil || !exists(path) && member == nil && position.Commit == 0 {
		return err
	}
	present, err := loadAuthority(disk.Dir)
	switch {
	case err != nil:
		return err
	case rotationsOf(present) < position.Rotations:
		return boltfile.Damaged(path, errors.New("it is an older copy, whose key has since been replaced"))
	case rotationsOf(present) > position.Rotations:
		NoteRotations(disk, present, log)
	}
	if next := path + authority.NextSuffix; exists(next) {
		if _, err := authority.Open(next); err != nil {
			return fmt.Errorf("%w\nThat is the key of a rotation that did not finish. Move it away; if the other servers then refuse this one, copy %s from them", err, storage.AuthorityFile)
		}
	}
	return nil
}

func rotationsOf(a *authority.Authority) uint32 { return uint32(len(a.Authorities) - 1) }

// NoteRotations stores how often the key has been replaced, so that an old key cannot come back with an older copy of its file.
// It only logs a failure, since a full disk must not stop the server.
func NoteRotations(disk *storage.Storage, present *authority.Authority, log *slog.Logger) {
	if err := disk.Store.SetRotations(rotationsOf(present)); err != nil {
		log.Warn("cannot note in the store that the authority's key has been replaced", "error", err)
	}
}

func loadAuthority(dir string) (*authority.Authority, error) {
	path := filepath.Join(dir, storage.AuthorityFile)
	if !exists(path) {
		return nil, boltfile.Damaged(path, errors.New("it is missing"))
	}
	loaded, err := authority.Open(path)
	// A file that cannot be read is not damaged. Nor is a file of a later format, which ends with the same line as any whole file.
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
		err := storage.TakeAccounting(dir, quorum.CopyFrom(ctx, address, trust.NewIdentity(signer.Authorities, certificate), 0, fetchTimeout))
		if err == nil {
			return address, nil
		}
		failures = append(failures, fmt.Errorf("%s: %w", address, err))
	}
	return "", errors.Join(failures...)
}

// damagedFile names the file that an error blames, if any. For a file in the Raft folder it names that folder.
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

// Advise adds the step to take to an error that blames a damaged file.
func Advise(err error, member *quorum.Member) error {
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

// adviseAlone is Advise for a server that has no others left to turn to.
func adviseAlone(err error) error {
	if damagedFile(err) == storage.RaftFolder || errors.Is(err, quorum.ErrOlderThanLog) {
		return fmt.Errorf("%w\nMove raft away, and run this again. What only its log had is then lost", err)
	}
	return Advise(err, nil)
}
