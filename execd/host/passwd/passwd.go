// Package passwd looks users up.
//
// This file has the single lookups that a command makes. A daemon uses those in daemon.go,
// which are cached and can tell a directory's outage from its answer.
package passwd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/execd/host/nss"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// errUnknown ends the message about a user whom no source has.
var errUnknown = errors.New("is not known on this host")

// unavailableError is a lookup that has learnt nothing for certain, not even that there is no such user.
type unavailableError struct{ reason string }

func unavailablef(format string, args ...any) error {
	return unavailableError{fmt.Sprintf(format, args...)}
}

func noAnswer(cause any) error { return unavailablef("the name service does not answer: %v", cause) }

func (e unavailableError) Error() string { return e.reason }

// GRPCStatus makes a caller try again, and lets it tell this cause from a daemon that is down.
func (e unavailableError) GRPCStatus() *status.Status {
	detailed, _ := status.New(codes.Unavailable, wire.Text(e.reason)).WithDetails(&pb.NameServiceAway{}) // it fails only for codes.OK
	return detailed
}

// Unavailable reports whether a lookup, here or in a daemon that was called, may succeed once the name service is back.
func Unavailable(err error) bool { return wire.ReadDetail(err, new(pb.NameServiceAway)) }

// ByUID finds an account by number. The account has only its primary group, without the group's name.
func ByUID(ctx context.Context, uid uint32) (*pb.Account, error) {
	return entry(ctx, fmt.Sprint(uid), fmt.Sprint("uid ", uid))
}

// ByName is ByUID for a name, which may well be all digits.
func ByName(ctx context.Context, name string) (*pb.Account, error) {
	subject := "user " + name
	if strings.Trim(name, "0123456789+- \t\n\v\f\r") != "" {
		return entry(ctx, name, subject)
	}
	// getent takes for a uid whatever strtoul can read.
	uid, err := nss.UIDOf(ctx, name)
	if err != nil {
		return nil, noAnswer(err)
	}
	if uid == "" {
		return nil, notFound(ctx, nss.Passwd, subject)
	}
	account, err := entry(ctx, uid, subject)
	if err == nil && account.User.Name != name {
		return nil, notFound(ctx, nss.Passwd, subject) // id has fallen back on the number
	}
	return account, err
}

func entry(ctx context.Context, key, subject string) (*pb.Account, error) {
	line, err := nss.Get(ctx, nss.Passwd, key)
	if err != nil {
		return nil, noAnswer(err)
	}
	fields := strings.Split(line, ":")
	if len(fields) != 7 {
		return nil, notFound(ctx, nss.Passwd, subject)
	}
	ids, err := parseIDs(fields[2:4])
	if err != nil {
		return nil, fmt.Errorf("the entry of %s: %w", subject, err)
	}
	return &pb.Account{
		User: &pb.User{Name: fields[0], Uid: ids[0], Gid: ids[1]},
		Gids: ids[1:], Home: []byte(fields[5]), Shell: []byte(fields[6]),
	}, nil
}

// notFound gives the error for a missing user or group. While a directory that could have it is down, that is not "unknown".
func notFound(ctx context.Context, database nss.Database, subject string) error {
	outages, err := nss.Outages(ctx, database)
	if err != nil {
		return noAnswer(err)
	}
	if len(outages) > 0 {
		return noAnswer(fmt.Sprintf("%s is not found, and the source %q in nsswitch.conf is unavailable", subject, outages[0].Source))
	}
	return fmt.Errorf("%s %w", subject, errUnknown)
}

// AddGroups gives an account the rest of its groups. It does not ask for their names, which makes a directory list their members.
func AddGroups(ctx context.Context, account *pb.Account) error {
	name := account.User.Name
	line, err := nss.Get(ctx, nss.Initgroups, name)
	if err != nil {
		return noAnswer(err)
	}
	gids, err := parseIDs(strings.Fields(strings.TrimPrefix(line, name)))
	if err != nil {
		return fmt.Errorf("the groups of user %s: %w", name, err)
	}
	for _, gid := range gids {
		if !slices.Contains(account.Gids, gid) {
			account.Gids = append(account.Gids, gid)
		}
	}
	return nil
}

// GroupNames gives the names of groups. A group that has no name is given as its number.
func GroupNames(ctx context.Context, gids ...uint32) ([]string, error) {
	numbers := make([]string, len(gids))
	for i, gid := range gids {
		numbers[i] = fmt.Sprint(gid)
	}
	listing, err := nss.Get(ctx, nss.Group, numbers...)
	if err != nil {
		return nil, noAnswer(err)
	}
	names := slices.Clone(numbers)
	for line := range strings.Lines(listing) {
		if fields := strings.Split(line, ":"); len(fields) > 2 {
			if i := slices.Index(numbers, fields[2]); i >= 0 {
				names[i] = fields[0]
			}
		}
	}
	return names, nil
}

// IsGroup reports whether there is a group of that name. The name must not be a number.
func IsGroup(ctx context.Context, name string) (bool, error) {
	line, err := nss.Get(ctx, nss.Group, name)
	if err != nil {
		return false, noAnswer(err)
	}
	if line != "" {
		return true, nil
	}
	if err := notFound(ctx, nss.Group, "group "+name); Unavailable(err) {
		return false, err
	}
	return false, nil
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

// CheckBecome refuses an account whose rights this process cannot take on.
func CheckBecome(account *pb.Account) error {
	if self := uint32(os.Getuid()); self != 0 && account.User.Uid != self {
		return fmt.Errorf("can't become user %s: the daemon does not run as root", account.User.Name)
	}
	return nil
}

// CheckUID refuses an account that has the name of a job's owner, but is somebody else.
func CheckUID(account *pb.Account, owner *pb.User) error {
	if account.User.Uid != owner.Uid {
		return fmt.Errorf("user %s has uid %d on this host, but %d where the job was submitted", owner.Name, account.User.Uid, owner.Uid)
	}
	return nil
}
