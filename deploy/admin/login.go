package admin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"gridiron/execd"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/passwd"
	"gridiron/proto/pb"
)

// A login waits lookupTimeout for the name service, and execdTimeout for an exec daemon that is restarting.
const (
	lookupTimeout = 30 * time.Second
	execdTimeout  = 5 * time.Second
)

// CheckLogin refuses a login unless the user is root, is among the allowed users and @groups, or has a job on this host.
func CheckLogin(ctx context.Context, name string, allowed []string, runtimeDir string) error {
	switch {
	case name == "":
		return errors.New("PAM_USER is not set: this command is for pam_exec")
	case name == "root", slices.Contains(allowed, name) && name[0] != '@':
		return nil // without a lookup, so also while the directory service is down
	}
	// PAM passes no PATH, or one that the user has had a say in.
	if err := os.Setenv("PATH", "/usr/bin:/bin"); err != nil {
		return err
	}
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	account, err := passwd.ByName(lookup, name)
	if err != nil {
		return err
	}
	user := account.User
	if user.Uid == 0 || inAllowedGroup(lookup, account, allowed) {
		return nil
	}
	ctx, cancel = context.WithTimeout(ctx, execdTimeout)
	defer cancel()
	switch occupies, err := execd.Occupies(ctx, runtimeDir, user.Uid); {
	case err != nil:
		return fmt.Errorf("cannot tell whether %s has a job on %s, so the login is refused: %w", name, hostfs.HostName(), err)
	case !occupies:
		return fmt.Errorf("%s has no job on %s; to get a shell on a node, use qlogin or qsub -I", name, hostfs.HostName())
	}
	return nil
}

// inAllowedGroup is false if the groups cannot be found out, so that somebody who has a job still gets in.
func inAllowedGroup(ctx context.Context, account *pb.Account, allowed []string) bool {
	if !slices.ContainsFunc(allowed, func(entry string) bool { return strings.HasPrefix(entry, "@") }) || passwd.AddGroups(ctx, account) != nil {
		return false
	}
	groups, _ := passwd.GroupNames(ctx, account.Gids...)
	return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(allowed, "@"+group) })
}
