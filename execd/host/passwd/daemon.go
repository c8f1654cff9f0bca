package passwd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"gridiron/execd/host/nss"
	"gridiron/proto/pb"
)

// While a directory is down, getent says that its users do not exist and leaves its groups out. nss.Outages detects that
// for most sources. For the others, a missing user or group is believed only after it has been missing for some time.
const (
	// briefConfirmation outlasts the restart of a directory's client, and a file that is being rewritten.
	briefConfirmation = 10 * time.Second
	// longConfirmation is for a job's owner who is missing from a directory, since believing that fails the owner's jobs.
	longConfirmation = 5 * time.Minute
	// leftoverAfter is how long a lookup that misses groups waits for a source that has never answered.
	leftoverAfter = 2 * time.Minute
)

// OwnerTimeout is how long to wait for the lookup of a job's owner before turning to other work. It covers a brief confirmation.
const OwnerTimeout = briefConfirmation + 5*time.Second

// ownerKey holds the groups as text, since a slice cannot be part of a key.
type ownerKey struct{ name, gids, group string }

var (
	callers  cache[uint32]
	owners   cache[ownerKey]
	programs cache[string]
)

// minimalRoot stands in for root's account while the lookup of root's groups hangs.
var minimalRoot = &pb.Account{User: &pb.User{Name: "root", Group: "root", Groups: []string{"root"}, Gids: []uint32{0}}}

// ProbeDirectories notes, at a daemon's start, which sources of groups work. A later outage is then not taken for a leftover.
func ProbeDirectories(ctx context.Context) {
	_, _ = nss.Outages(ctx, nss.Group) // each lookup asks again
}

// Caller names the user behind a local connection, with all of their groups. It waits for the name service until
// ctx ends. During an outage it gives the cached account of a user who has called or run a job here before.
func Caller(ctx context.Context, uid uint32) (*pb.User, error) {
	if uid == 0 {
		callers.at(uid).seed(minimalRoot)
	}
	account, err := callers.at(uid).getOrStale(ctx, func(ctx context.Context, last answer) answer {
		account, err := ByUID(ctx, uid)
		if errors.Is(err, errUnknown) && last.account == nil && len(nss.Directories(nss.Passwd)) == 0 {
			return answer{err: err}
		}
		if err != nil {
			return failedLookup(err, last, briefConfirmation)
		}
		return withGroups(ctx, account, last, func() (complete bool, err error) {
			user := account.User
			if user.Groups, err = GroupNames(ctx, account.Gids...); err != nil {
				return false, err
			}
			user.Group, user.Gids = user.Groups[0], account.Gids
			return hasAll(user.Groups, last.account.GetUser().GetGroups()), nil
		})
	})
	return account.GetUser(), err
}

// ForProgram finds the account that a hook, a sensor or a verifier runs under. No name means the daemon's own.
func ForProgram(ctx context.Context, name string) (*pb.Account, error) {
	return programs.at(name).get(ctx, func(ctx context.Context, last answer) answer {
		if name == "" {
			account, err := ByUID(ctx, uint32(os.Getuid()))
			return forProcesses(ctx, account, err, last, nil)
		}
		account, err := ByName(ctx, name)
		return forProcesses(ctx, account, err, last, nil)
	})
}

// Owner finds the account that a job starts under. User is the owner as the submit host saw them.
// A group, if one is given, replaces the primary one. Owner waits for the name service until ctx ends.
func Owner(ctx context.Context, user *pb.User, group string) (*pb.Account, error) {
	e, query := ownerEntry(user, group)
	account, err := e.get(ctx, query)
	if err == nil && account.User.Uid == user.Uid {
		callers.at(user.Uid).seed(&pb.Account{User: user}) // for the job's own calls, such as an MPI launch
	}
	return account, err
}

// OwnerOrLast is Owner for a job that has started. During an outage it gives the account that the job started under.
// On a host where the owner is not in the group, the owner keeps the primary one.
func OwnerOrLast(ctx context.Context, user *pb.User, group string) (*pb.Account, error) {
	e, query := ownerEntry(user, group)
	account, err := e.getOrStale(ctx, query)
	if errors.Is(err, errNotMember) {
		return OwnerOrLast(ctx, user, "")
	}
	return account, err
}

// errNotMember is in the error about an owner who lacks the job's group on this host.
var errNotMember = errors.New("is not a member of group")

func ownerEntry(user *pb.User, group string) (*cacheEntry, queryFunc) {
	return owners.at(ownerKey{user.Name, fmt.Sprint(user.Gids), group}), func(ctx context.Context, last answer) answer {
		account, err := ByName(ctx, user.Name)
		got := forProcesses(ctx, account, err, last, user.Gids)
		if got.err != nil {
			return got
		}
		if err := setPrimaryGroup(ctx, account, user, group); err != nil {
			got.account, got.err = nil, err
		}
		return got
	}
}

// setPrimaryGroup takes groups' names from the submit host where it can, since a directory may be slow to give them.
func setPrimaryGroup(ctx context.Context, account *pb.Account, submitter *pb.User, group string) error {
	names := make([]string, len(account.Gids))
	for i, gid := range account.Gids {
		if j := slices.Index(submitter.Gids, gid); j >= 0 && j < len(submitter.Groups) {
			names[i] = submitter.Groups[j]
		} else if gid == submitter.Gid {
			names[i] = submitter.Group
		}
	}
	var err error
	if group == "" && names[0] == "" {
		names, err = GroupNames(ctx, account.Gids[0])
	} else if group != "" && !slices.Contains(names, group) {
		names, err = GroupNames(ctx, account.Gids...)
	}
	if err != nil {
		return err
	}
	i := 0
	if group != "" {
		i = slices.Index(names, group)
	}
	if i < 0 {
		return fmt.Errorf("user %s %w %s on this host", account.User.Name, errNotMember, group)
	}
	gids := account.Gids
	gids[0], gids[i] = gids[i], gids[0]
	account.User.Gid, account.User.Group = gids[0], names[i]
	return nil
}

// forProcesses completes the lookup of an account that processes start under. expected are the groups that it has on another host.
func forProcesses(ctx context.Context, account *pb.Account, err error, last answer, expected []uint32) answer {
	if err != nil && len(nss.Directories(nss.Passwd)) > 0 {
		return failedLookup(err, last, longConfirmation)
	}
	if err != nil {
		return failedLookup(err, last, briefConfirmation)
	}
	if last.account != nil {
		expected = last.account.Gids // an earlier lookup has confirmed how this host differs from the other
	}
	return withGroups(ctx, account, last, func() (bool, error) { return hasAll(account.Gids, expected), nil })
}

// failedLookup makes the answer for an error. It doubts that a user is unknown, unless the previous lookup found the same.
func failedLookup(err error, last answer, confirmAfter time.Duration) answer {
	if !errors.Is(err, errUnknown) || errors.Is(last.err, errUnknown) {
		return answer{err: err}
	}
	return answer{err: err, doubt: unavailablef("%v, unless the name service is away", err), confirmAfter: confirmAfter}
}

// withGroups adds an account's groups, and refuses a list that an outage may have cut short.
// It then calls check, which reports whether all the expected groups are there.
func withGroups(ctx context.Context, account *pb.Account, last answer, check func() (complete bool, err error)) answer {
	// Root must be able to work through an outage, and a daemon that is not root cannot set groups.
	atRisk := account.User.Uid != 0 && os.Getuid() == 0 && len(nss.Directories(nss.Group)) > 0
	name, first := account.User.Name, last.account == nil
	if atRisk && first {
		// Probe before the lookup too, since an outage that ends between the lookup and the later probe would leave no trace.
		if err := groupOutage(ctx, name, briefConfirmation); err != nil {
			return answer{err: err}
		}
	}
	if err := AddGroups(ctx, account); err != nil {
		return answer{err: err}
	}
	complete, err := check()
	got := answer{account: account}
	switch {
	case err != nil || !atRisk:
	case !complete:
		err = groupOutage(ctx, name, leftoverAfter)
		got.doubt, got.confirmAfter = unavailablef("user %s lacks some of their groups on this host, unless the name service is away", name), briefConfirmation
	case first:
		err = groupOutage(ctx, name, briefConfirmation)
	}
	if err != nil {
		return answer{err: err}
	}
	return got
}

// groupOutage fails while a source of groups is unavailable. A source that has never answered counts only for the time leftover.
func groupOutage(ctx context.Context, name string, leftover time.Duration) error {
	outages, err := nss.Outages(ctx, nss.Group)
	if err != nil {
		return noAnswer(err)
	}
	for _, outage := range outages {
		if outage.Worked || time.Since(outage.Since) < leftover {
			return noAnswer(fmt.Sprintf("user %s may have groups in the source %q in nsswitch.conf, which is unavailable", name, outage.Source))
		}
	}
	return nil
}

func hasAll[T comparable](have, want []T) bool {
	return !slices.ContainsFunc(want, func(one T) bool { return !slices.Contains(have, one) })
}
