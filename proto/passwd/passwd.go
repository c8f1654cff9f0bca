// Package passwd looks users up through getent, which sees LDAP and SSSD as a
// program built without cgo cannot.
package passwd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

const (
	freshFor      = time.Minute
	lookupTimeout = 30 * time.Second
	// getent's exit status for a key that it does not know.
	keyNotFound = 2
)

// ErrUnanswered is in the error of a lookup that has learnt nothing, not even that there is no such user.
var ErrUnanswered = errors.New("the name service does not answer")

type entry struct {
	lookup  func() (*pb.Account, error)
	expires time.Time
}

var cache = struct {
	sync.Mutex
	entries map[string]entry
}{entries: map[string]entry{}}

// ByUID finds an account by number.
func ByUID(uid uint32) (*pb.Account, error) { return ByName(strconv.FormatUint(uint64(uid), 10)) }

// ByName finds an account. Callers that ask at the same time share one lookup.
func ByName(name string) (*pb.Account, error) {
	cache.Lock()
	cached := cache.entries[name]
	if time.Now().After(cached.expires) {
		cached = entry{sync.OnceValues(func() (*pb.Account, error) { return lookup(name) }), time.Now().Add(freshFor)}
		cache.entries[name] = cached
	}
	cache.Unlock()

	account, err := cached.lookup()
	if err != nil {
		cache.Lock()
		delete(cache.entries, name)
		cache.Unlock()
	}
	return account, err
}

// InGroup gives a copy of the account with one of its groups as the primary one.
func InGroup(account *pb.Account, group string) (*pb.Account, error) {
	i := slices.Index(account.User.Groups, group)
	if i < 0 {
		return nil, fmt.Errorf("user %s is not a member of group %s on this host", account.User.Name, group)
	}
	changed := proto.CloneOf(account)
	user, gids := changed.User, changed.Gids
	gids[0], gids[i], user.Groups[0], user.Groups[i] = gids[i], gids[0], group, user.Group
	user.Gid, user.Group = gids[0], group
	return changed, nil
}

func lookup(key string) (*pb.Account, error) {
	line, err := getent("passwd", key)
	if err != nil {
		return nil, err
	}
	fields := strings.Split(line, ":")
	if len(fields) != 7 {
		return nil, fmt.Errorf("user %s is not known on this host", key)
	}
	name := fields[0]
	memberships, err := getent("initgroups", name)
	if err != nil {
		return nil, err
	}
	groups := append([]string{fields[3]}, strings.Fields(strings.TrimPrefix(memberships, name))...)
	numbers, err := parseIDs(append([]string{fields[2]}, groups...))
	if err != nil {
		return nil, fmt.Errorf("the entry of user %s: %w", key, err)
	}
	names, err := groupNames(groups)
	if err != nil {
		return nil, err
	}
	return &pb.Account{
		User: &pb.User{Name: name, Uid: numbers[0], Gid: numbers[1], Group: names[0], Groups: names},
		Gids: numbers[1:], Home: []byte(fields[5]), Shell: []byte(fields[6]),
	}, nil
}

func parseIDs(texts []string) ([]uint32, error) {
	ids := make([]uint32, len(texts))
	for i, text := range texts {
		number, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, err
		}
		ids[i] = uint32(number)
	}
	return ids, nil
}

// groupNames leaves a group that has no name as its number.
func groupNames(gids []string) ([]string, error) {
	listing, err := getent("group", gids...)
	names := slices.Clone(gids)
	for line := range strings.Lines(listing) {
		if fields := strings.Split(line, ":"); len(fields) > 2 {
			if i := slices.Index(gids, fields[2]); i >= 0 {
				names[i] = fields[0]
			}
		}
	}
	return names, err
}

func getent(database string, keys ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "getent", append([]string{"--", database}, keys...)...)
	command.WaitDelay = time.Second // for a helper of the name service that keeps the pipe open
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != keyNotFound) {
		return "", fmt.Errorf("%w: getent %s: %w", ErrUnanswered, database, cmp.Or(ctx.Err(), err))
	}
	return strings.TrimSuffix(string(output), "\n"), nil
}
