package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gridiron/execd"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/passwd"
	"gridiron/proto/pb"
)

// loginPatience covers a restart of the exec daemon.
const loginPatience = 5 * time.Second

func pamCheckCommand() *cobra.Command {
	var allowed []string
	var runtimeDir string
	command := &cobra.Command{
		Use:   "pam-check",
		Short: "Admit a login only if the user has a job on this host (for pam_exec)",
		Long: "Exits with 0 if $PAM_USER is root, is named by --allow, or has a job on this host.\n" +
			"It asks the local exec daemon alone. If that does not answer, the login is refused.",
		Example: "  account required pam_exec.so quiet stdout /usr/bin/gridiron pam-check --allow @wheel,backup",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return admit(command.Context(), os.Getenv("PAM_USER"), allowed, runtimeDir)
		},
	}
	command.Flags().StringSliceVar(&allowed, "allow", nil, "users and @groups that need no job")
	command.Flags().StringVar(&runtimeDir, "run", hostfs.RuntimeDir, "the exec daemon's folder for sockets")
	return command
}

// lookupTimeout is how long a login waits for the name service.
const lookupTimeout = 30 * time.Second

// inAllowedGroup is false if the groups cannot be found out, so that somebody who has a job still gets in.
func inAllowedGroup(ctx context.Context, account *pb.Account, allowed []string) bool {
	if !slices.ContainsFunc(allowed, func(entry string) bool { return strings.HasPrefix(entry, "@") }) || passwd.AddGroups(ctx, account) != nil {
		return false
	}
	groups, _ := passwd.GroupNames(ctx, account.Gids...)
	return slices.ContainsFunc(groups, func(group string) bool { return slices.Contains(allowed, "@"+group) })
}

func admit(ctx context.Context, name string, allowed []string, runtimeDir string) error {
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
	ctx, cancel = context.WithTimeout(ctx, loginPatience)
	defer cancel()
	switch occupies, err := execd.Occupies(ctx, runtimeDir, user.Uid); {
	case err != nil:
		return fmt.Errorf("cannot tell whether %s has a job on %s, so the login is refused: %w", name, hostName(), err)
	case !occupies:
		return fmt.Errorf("%s has no job on %s; to get a shell on a node, use qlogin or qsub -I", name, hostName())
	}
	return nil
}
