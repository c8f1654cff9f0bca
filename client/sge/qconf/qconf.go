// Package qconf is the command that shows and changes the configuration.
package qconf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// Qconf runs the options in order, and gives the exit status.
func Qconf(args []string) int {
	table := options()
	if slices.Contains(args, "-help") || slices.Contains(args, "--help") {
		fmt.Print(usageTable(table).Usage())
		return 0
	}
	steps, err := parse(table, args)
	if err != nil {
		printError(fmt.Errorf("error: %w\nUsage: qconf -help", err))
		return 1
	}
	cluster, err := client.Dial()
	if err != nil {
		printError(err)
		return 1
	}
	defer cluster.Close()
	s := &session{cluster: cluster, fold: os.Getenv("SGE_SINGLE_LINE") == ""}
	for _, step := range steps {
		s.check(step.run(s, step.args))
	}
	return render.If(s.failed, 1)
}

// printError prints each line of an error on standard error.
func printError(err error) {
	for line := range strings.SplitSeq(inGridEngineWords(err.Error()), "\n") {
		fmt.Fprintln(os.Stderr, cli.Printable(line))
	}
}

// session is one run of the command.
type session struct {
	cluster *client.Client
	// fold breaks long lines with backslashes.
	fold   bool
	failed bool
}

// check reports an error after which the command goes on.
func (s *session) check(err error) {
	if err != nil {
		printError(err)
		s.failed = true
	}
}

// draft is the configuration as it was read, and the changes to it so far.
type draft struct {
	config.Objects
	caller    *pb.Caller
	head      string
	hosts     config.HostNames
	shortcuts config.Shortcuts
	changes   []*pb.Change
	// The report, the warnings and the failures are printed once the changes are made.
	report, warnings []string
	failures         []error
}

// read fetches objects of the given kinds, or all.
func (s *session) read(kinds ...pb.Kind) (*draft, error) {
	stored, err := remote.ReadConfig(context.Background(), s.cluster, kinds...)
	return &draft{Objects: stored.Config, caller: stored.Caller, head: stored.Head, hosts: stored.Config.HostNames(), shortcuts: stored.Config.Shortcuts()}, err
}

// An action carries out one option.
type action = func(s *session, args []string) error

// reading makes an action that first fetches the objects of the given kinds.
func reading(run func(s *session, d *draft, args []string) error, kinds ...pb.Kind) action {
	return func(s *session, args []string) error {
		d, err := s.read(kinds...)
		if err != nil {
			return err
		}
		return run(s, d, args)
	}
}

// configure makes the changes that plan drafts, all or none, and prints their report on out.
// If somebody else's change comes between, plan is called again.
func (s *session) configure(out io.Writer, plan func(*draft) error) error {
	return remote.RetryConflicts(func() error {
		d, err := s.read()
		if err == nil {
			err = plan(d)
		}
		var response *pb.ConfigureResponse
		if err == nil && len(d.changes) > 0 {
			response, err = s.cluster.Configure(context.Background(), &pb.ConfigureRequest{Changes: d.changes})
		}
		if err != nil {
			return err
		}
		for _, warning := range append(d.warnings, response.GetWarnings()...) {
			cli.Say(os.Stderr, "warning: %s", warning)
		}
		for _, line := range d.report {
			cli.Say(out, "%s", line)
		}
		s.check(errors.Join(d.failures...))
		return nil
	})
}

// host returns the known host that a name means, or else the name.
func (d *draft) host(name string) string {
	if host, err := d.hosts.Resolve(name); err == nil {
		return host
	}
	return name
}

func (d *draft) key(k kind, name string) config.Key {
	key := config.Key{Kind: k.Kind, Name: name}
	if key.NamesHost() && d.Objects[key] == nil {
		key.Name = d.host(name)
	}
	return key
}

func (d *draft) existing(k kind, name string) (*pb.Object, error) {
	if object := d.Objects[d.key(k, name)]; object != nil {
		return object, nil
	}
	return nil, fmt.Errorf("denied: %s %q does not exist", k.storedAs(), name)
}

// edit returns the object's next version for the caller to change, the same one at each call.
// An object that does not exist begins as the template.
func (d *draft) edit(key config.Key) *pb.Object {
	for _, change := range d.changes {
		if config.KeyOf(change.New) == key {
			return change.New
		}
	}
	next := config.Template(key)
	if old := d.Objects[key]; old != nil {
		next = proto.CloneOf(old)
	}
	d.changes = append(d.changes, &pb.Change{Old: d.Objects[key], New: next})
	return next
}

// replace drafts and reports a change. Without before it adds an object, and without after it removes one.
func (d *draft) replace(k kind, before, after *pb.Object) {
	change := &pb.Change{Old: before, New: after}
	d.changes = append(d.changes, change)
	d.reportChange(k, change)
}

func (d *draft) reportf(format string, args ...any) {
	d.report = append(d.report, fmt.Sprintf(format, args...))
}

func (d *draft) who() string { return d.caller.GetUser().GetName() + "@" + d.caller.GetHost() }

func (d *draft) reportChange(k kind, change *pb.Change) {
	who := d.who()
	switch {
	case k == scheduler:
		d.reportf("changed scheduler configuration")
	case change.New == nil && (k == execHosts || k == checkpoints):
		d.reportf("%s removed %q from %s list", who, change.Old.Name, k.noun)
	case change.New == nil:
		d.reportf("%s removed %q from %s", who, change.Old.Name, k.listName())
	case change.Old != nil:
		d.reportf("%s modified %q in %s", who, change.New.Name, k.listName())
	case k == adminHosts || k == submitHosts:
		d.reportf("%s added to %s", change.New.Name, k.listName())
	default:
		d.reportf("%s added %q to %s", who, change.New.Name, k.listName())
	}
}
