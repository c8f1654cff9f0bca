// Package nss asks the C library's name service through getent. That sees every source
// in nsswitch.conf, such as LDAP, NIS or SSSD, which a Go program built without cgo cannot.
package nss

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Database names a line of nsswitch.conf.
type Database string

// Initgroups gives the groups of a user, and Group the names and members of groups.
const (
	Passwd     Database = "passwd"
	Group      Database = "group"
	Initgroups Database = "initgroups"
	Hosts      Database = "hosts"
)

const (
	// timeout is long, since a directory may take a minute to list a very large group.
	timeout = 2 * time.Minute
	// keyNotFound is getent's exit status both for an unknown key and for a directory that is away.
	keyNotFound = 2
)

// Get gives the entries for those of the keys that are found, one on each line.
func Get(ctx context.Context, database Database, keys ...string) (string, error) {
	return run(ctx, keyNotFound, "getent", append([]string{"--", string(database)}, keys...)...)
}

// UIDOf gives a user's number, or "". It is for a name that getent would take for a number: the program id tries it as a name first.
func UIDOf(ctx context.Context, name string) (string, error) {
	const noSuchUser = 1
	return run(ctx, noSuchUser, "id", "-u", "--", name)
}

// run gives a program's output. The exit status notFound is no error.
func run(ctx context.Context, notFound int, program string, arguments ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, arguments...)
	command.WaitDelay = time.Second // for a helper of the name service that keeps the pipe open
	output, err := command.Output()
	if err != nil && command.ProcessState.ExitCode() != notFound {
		return "", fmt.Errorf("%s: %w", program, cmp.Or(ctx.Err(), err))
	}
	return strings.TrimSuffix(string(output), "\n"), nil
}

// sources gives a database's sources, in their order.
func sources(database Database) []string {
	config, err := os.ReadFile("/etc/nsswitch.conf")
	if errors.Is(err, os.ErrNotExist) {
		config, _ = os.ReadFile("/usr/etc/nsswitch.conf") // where openSUSE keeps its default
	}
	return parseSources(string(config), database)
}

func parseSources(config string, database Database) (names []string) {
	for line := range strings.Lines(config) {
		line, _, _ = strings.Cut(line, "#")
		key, rest, _ := strings.Cut(line, ":")
		if Database(strings.TrimSpace(key)) != database {
			continue
		}
		names = nil
		for rest != "" {
			var words string
			words, rest, _ = strings.Cut(rest, "[")
			_, rest, _ = strings.Cut(rest, "]") // an action, such as [NOTFOUND=return]
			names = append(names, strings.Fields(words)...)
		}
	}
	return names
}
