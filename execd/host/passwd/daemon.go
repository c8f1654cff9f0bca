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

// While a directory is away, getent says that its users do not exist and leaves its groups out. Most
// sources admit an outage to nss.Outages. For those that do not, bad news counts only once it has lasted.
const (
	// briefDoubt outlasts the restart of a directory's client, and a file that is being rewritten.
	briefDoubt = 10 * time.Second
	// longDoubt is for a job's owner whom a directory does not have, since to believe that fails their jobs.
	longDoubt = 5 * time.Minute
	// leftoverAfter is how long groups that are missed wait for a source that has never answered.
	leftoverAfter = 2 * time.Minute
)

// OwnerTimeout is how long to wait for a job's owner before turning to other work. It lets a brief doubt be settled.
const OwnerTimeout = briefDoubt + 5*time.Second

// ownerKey holds the groups as text, since a slice cannot be part of a key.
type ownerKey struct{ name, gids, group string }

var (
	callers  cache[uint32]
	owners   cache[ownerKey]
	programs cache[string]
)

// bareRoot stands in for root while a directory hangs over root's groups.
var bareRoot = &pb.Account{User: &pb.User{Name: "root", Group: "root", Groups: []string{"root"}, Gids: []uint32{0}}}

// ProbeDirectories is for a daemon's start. It notes which sources of groups work, so that a later outage is known for one.
func ProbeDirectories(ctx context.Context) {
	_, _ = nss.Outages(ctx, nss.Group) // each lookup asks again
}

// Caller names the user behind a local connection, with all of their groups. It waits for the name service
// until ctx ends, but somebody who has called or run a job here before is known through an outage.
func Caller(ctx context.Context, uid uint32) (*pb.User, error) {
	if uid == 0 {
		callers.at(uid).suggest(bareRoot)
	}
	account, err := callers.at(uid).askOrRecall(ctx, func(ctx context.Context, last answer) answer {
		account, err := ByUID(ctx, uid)
		if errors.Is(err, errUnknown) && last.account == nil && len(nss.Directories(nss.Passwd)) == 0 {
			return answer{err: err}
		}
		if err != nil {
			return failure(err, last, briefDoubt)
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
	return programs.at(name).ask(ctx, func(ctx context.Context, last answer) answer {
		if name == "" {
			account, err := ByUID(ctx, uint32(os.Getuid()))
			return toRunAs(ctx, account, err, last, nil)
		}
		account, err := ByName(ctx, name)
		return toRunAs(ctx, account, err, last, nil)
	})
}

// Owner finds the account that a job starts under. User is the owner as the submit host saw them.
// A group, if one is given, replaces the primary one. Owner waits for the name service until ctx ends.
func Owner(ctx context.Context, user *pb.User, group string) (*pb.Account, error) {
	q, once := aboutOwner(user, group)
	account, err := q.ask(ctx, once)
	if err == nil && account.User.Uid == user.Uid {
		callers.at(user.Uid).suggest(&pb.Account{User: user}) // for the job's own calls, such as an MPI launch
	}
	return account, err
}

// OwnerOrLast is Owner for a job that has started. Through an outage it gives the account that the job has.
// On a host where the owner is not in the group, they keep their primary one.
func OwnerOrLast(ctx context.Context, user *pb.User, group string) (*pb.Account, error) {
	q, once := aboutOwner(user, group)
	account, err := q.askOrRecall(ctx, once)
	if errors.Is(err, errNotMember) {
		return OwnerOrLast(ctx, user, "")
	}
	return account, err
}

// errNotMember is in the error about an owner who lacks the job's group on this host.
var errNotMember = errors.New("is not a member of group")

func aboutOwner(user *pb.User, group string) (*question, try) {
	return owners.at(ownerKey{user.Name, fmt.Sprint(user.Gids), group}), func(ctx context.Context, last answer) answer {
		account, err := ByName(ctx, user.Name)
		got := toRunAs(ctx, account, err, last, user.Gids)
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

// toRunAs completes the lookup of an account that processes start under. Expected are its groups on another host.
func toRunAs(ctx context.Context, account *pb.Account, err error, last answer, expected []uint32) answer {
	if err != nil && len(nss.Directories(nss.Passwd)) > 0 {
		return failure(err, last, longDoubt)
	}
	if err != nil {
		return failure(err, last, briefDoubt)
	}
	if last.account != nil {
		expected = last.account.Gids // how this host differs from the other has been settled
	}
	return withGroups(ctx, account, last, func() (bool, error) { return hasAll(account.Gids, expected), nil })
}

// failure doubts that a user is unknown, unless the lookup before found the same.
func failure(err error, last answer, confirmAfter time.Duration) answer {
	if !errors.Is(err, errUnknown) || errors.Is(last.err, errUnknown) {
		return answer{err: err}
	}
	return answer{err: err, doubt: unanswered("%v, unless the name service is away", err), confirmAfter: confirmAfter}
}

// withGroups adds an account's groups, and refuses a list that an outage may have cut short.
// Check is called once they are there, and reports whether all that were expected are among them.
func withGroups(ctx context.Context, account *pb.Account, last answer, check func() (complete bool, err error)) answer {
	// Root must be able to work through an outage, and a daemon that is not root cannot set groups.
	atRisk := account.User.Uid != 0 && os.Getuid() == 0 && len(nss.Directories(nss.Group)) > 0
	name, first := account.User.Name, last.account == nil
	if atRisk && first {
		// An outage that ended between the lookup and the probe after it would leave no trace.
		if err := groupOutage(ctx, name, briefDoubt); err != nil {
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
		got.doubt, got.confirmAfter = unanswered("user %s lacks some of their groups on this host, unless the name service is away", name), briefDoubt
	case first:
		err = groupOutage(ctx, name, briefDoubt)
	}
	if err != nil {
		return answer{err: err}
	}
	return got
}

// groupOutage fails while a source of groups is unavailable. One that has never answered counts only for the given time.
func groupOutage(ctx context.Context, name string, leftover time.Duration) error {
	outages, err := nss.Outages(ctx, nss.Group)
	if err != nil {
		return silent(err)
	}
	for _, outage := range outages {
		if outage.Worked || time.Since(outage.Since) < leftover {
			return silent(fmt.Sprintf("user %s may have groups in the source %q in nsswitch.conf, which is unavailable", name, outage.Source))
		}
	}
	return nil
}

func hasAll[T comparable](have, want []T) bool {
	return !slices.ContainsFunc(want, func(one T) bool { return !slices.Contains(have, one) })
}
