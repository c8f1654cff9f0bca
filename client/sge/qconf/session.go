package qconf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// session is one run of the command.
type session struct {
	cluster *client.Client
	fold    bool
	failed  bool
}

// check reports an error after which the command goes on.
func (s *session) check(err error) {
	if err != nil {
		complain(err)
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
	// These are printed once the changes are made.
	report, warnings []string
	failures         []error
}

// read fetches objects of the given kinds, or all.
func (s *session) read(kinds ...pb.Kind) (*draft, error) {
	response, err := s.cluster.GetConfig(context.Background(), &pb.GetConfigRequest{Kinds: kinds})
	if err != nil {
		return nil, err
	}
	d := &draft{Objects: config.Objects{}, caller: response.Caller, head: response.Head}
	for _, object := range response.Objects {
		d.Objects[config.KeyOf(object)] = object
	}
	d.hosts, d.shortcuts = d.HostNames(), d.Shortcuts()
	return d, nil
}

// configure makes the changes that plan drafts, all or none, and prints its report on out.
// If somebody else's change comes between, it starts again.
func (s *session) configure(out io.Writer, plan func(*draft) error) error {
	const attempts = 100
	for attempt := 1; ; attempt++ {
		d, err := s.read()
		if err == nil {
			err = plan(d)
		}
		var response *pb.ConfigureResponse
		if err == nil && len(d.changes) > 0 {
			response, err = s.cluster.Configure(context.Background(), &pb.ConfigureRequest{Changes: d.changes})
		}
		if refusal := wire.RefusalOf(err); refusal != nil && refusal.Kind == pb.Problem_KIND_CONFLICT && attempt < attempts {
			time.Sleep(rand.N(time.Duration(attempt) * 10 * time.Millisecond)) //nolint:gosec // it only spreads rivals out
			continue
		}
		if err != nil {
			return err
		}
		for _, warning := range append(d.warnings, response.GetWarnings()...) {
			fmt.Fprintln(os.Stderr, "warning:", cli.Printable(warning))
		}
		for _, line := range d.report {
			fmt.Fprintln(out, cli.Printable(line))
		}
		s.check(errors.Join(d.failures...))
		return nil
	}
}

// host gives the known host that a name means, or else the name.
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
	return nil, fmt.Errorf("denied: %s %q does not exist", k.noun, name)
}

// edit gives the object's next version to write in, the same one each time. A missing one begins as the template.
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

// replace drafts and announces a change. Without before it adds, and without after it removes.
func (d *draft) replace(k kind, before, after *pb.Object) {
	change := &pb.Change{Old: before, New: after}
	d.changes = append(d.changes, change)
	d.announce(k, change)
}

func (d *draft) say(format string, args ...any) {
	d.report = append(d.report, fmt.Sprintf(format, args...))
}

func (d *draft) who() string { return d.caller.GetUser().GetName() + "@" + d.caller.GetHost() }

func (d *draft) announce(k kind, change *pb.Change) {
	who := d.who()
	switch {
	case k == scheduler:
		d.say("changed scheduler configuration")
	case change.New == nil && (k == execHosts || k == checkpoints):
		d.say("%s removed %q from %s list", who, change.Old.Name, k.noun)
	case change.New == nil:
		d.say("%s removed %q from %s", who, change.Old.Name, k.listName())
	case change.Old != nil:
		d.say("%s modified %q in %s", who, change.New.Name, k.listName())
	case k == adminHosts || k == submitHosts:
		d.say("%s added to %s", change.New.Name, k.listName())
	default:
		d.say("%s added %q to %s", who, change.New.Name, k.listName())
	}
}
