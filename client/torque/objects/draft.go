package objects

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/client"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// These errors arise only in administration.
var (
	ErrUnknownQueue = &pbs.Error{Code: pbs.UnknownQueue}
	ErrUnknownNode  = pbs.UnknownNode.With("cannot locate specified node")
	errQueueExists  = &pbs.Error{Code: pbs.QueueExists}
	errNodeExists   = &pbs.Error{Code: pbs.NodeExists}
)

// ErrUnknown gives the error for a queue or node that does not exist.
func ErrUnknown(kind pb.Kind) error {
	return render.IfElse(kind == Node, ErrUnknownNode, ErrUnknownQueue)
}

// unsupported marks a setting that Torque has and Gridiron lacks. It matches errors.ErrUnsupported.
type unsupported struct{ error }

func (u unsupported) Unwrap() []error { return []error{u.error, errors.ErrUnsupported} }

func unsupportedf(format string, args ...any) error { return unsupported{fmt.Errorf(format, args...)} }

// Draft is a cluster as it would be after some changes.
type Draft struct {
	*Cluster
	Warnings []string

	before  config.Objects
	lastJob uint64
	// closed are the nodes that have been set offline, whether or not they were.
	closed []config.Key
}

// NewDraft begins to change a cluster. The changes are made in c itself.
func NewDraft(c *Cluster) *Draft {
	return &Draft{Cluster: c, before: maps.Clone(c.Config), lastJob: c.LastJob}
}

// Changes returns all that differs from the cluster as it was read.
func (d *Draft) Changes() []*pb.Change { return d.before.ChangesTo(d.Config) }

// closedAgain has the nodes that were shown offline already. The server must hear of them, since one may be so only until its window ends.
func (d *Draft) closedAgain() (changes []*pb.Change) {
	for i, k := range d.closed {
		if node := d.before[k]; node != nil && proto.Equal(node, d.Config[k]) && !slices.Contains(d.closed[:i], k) {
			changes = append(changes, &pb.Change{Old: node, New: node})
		}
	}
	return changes
}

// Change makes the changes that plan drafts, all or none, and gives the warnings.
// If somebody else's change comes between, plan is called again.
func Change(ctx context.Context, cluster *client.Client, plan func(*Draft) error) (warnings []string, err error) {
	err = remote.RetryConflicts(func() error {
		c, err := Read(ctx, cluster)
		if err != nil {
			return err
		}
		if !c.Caller.Operator { // the server would let a change pass that changes nothing
			return pbs.Unauthorized.With(fmt.Sprintf("error in permissions (PERM_MANAGER): %s is no manager or operator on %s", c.Caller.User.GetName(), c.Caller.Host))
		}
		d := NewDraft(c)
		if err := plan(d); err != nil {
			return err
		}
		var response interface{ GetWarnings() []string }
		if d.LastJob != d.lastJob {
			response, err = cluster.Import(ctx, &pb.ImportRequest{Changes: d.Changes(), LastJob: d.LastJob})
		} else {
			response, err = cluster.Configure(ctx, &pb.ConfigureRequest{Changes: append(d.Changes(), d.closedAgain()...)})
		}
		warnings = slices.Concat(d.Warnings, response.GetWarnings())
		return err
	})
	return warnings, err
}

func (d *Draft) warnf(format string, args ...any) {
	d.Warnings = append(d.Warnings, fmt.Sprintf(format, args...))
}

func (d *Draft) apply(changes []*pb.Change) {
	for _, change := range changes {
		k := config.KeyOf(change.New)
		d.Config[k] = change.New
		if k.NamesHost() && d.hostNames != nil {
			d.hostNames.Add(k.Name)
		}
	}
}

// edit puts a copy of an object in its place, and returns that for the caller to change.
func (d *Draft) edit(k config.Key) *pb.Object {
	d.Config[k] = proto.CloneOf(d.object(k))
	return d.Config[k]
}

// Create adds an execution queue that is disabled and stopped, or a node with one processor.
func (d *Draft) Create(kind pb.Kind, name string) error {
	k := key(kind, name)
	switch err := k.CheckName(); {
	case err != nil:
		return pbs.BadValue.With(err.Error())
	case kind == Queue && d.Has(kind, name):
		return errQueueExists
	case kind == Queue:
		d.apply(config.SharedQueue(d.Config, name))
		d.ResetQueue(name)
	case d.Has(kind, name) || name == config.Global:
		return errNodeExists
	default:
		d.apply(config.AddHost(d.Config, name, 1))
		d.apply(config.InitProcessors(d.Config, name, 1))
	}
	return nil
}

// CreateNodes is Create for many nodes at the cost of one. It skips those that exist, and names that are not valid.
func (d *Draft) CreateNodes(names []string) {
	slots := map[string]int{}
	for _, name := range names {
		name = d.Host(name)
		if !d.Has(Node, name) && key(Node, name).CheckName() == nil {
			slots[name] = 1
			d.hostNames.Add(name)
		}
	}
	d.apply(config.AddHosts(d.Config, slots))
	for name := range slots {
		d.apply(config.InitProcessors(d.Config, name, 1))
	}
}

// ResetQueue unsets all of a queue's attributes, and moves it to the end of the list. What qconf shows of the queue stays.
func (d *Draft) ResetQueue(queue string) {
	fresh := &pb.Object{Kind: Queue, Name: queue, Position: 1}
	for _, other := range d.Config.All(Queue) {
		fresh.Position = other.Position + 1
	}
	d.Config[config.KeyOf(fresh)] = fresh
	d.applyQueueType(queue)
}

// ResetServer unsets all of the server's attributes, and empties its lists of managers, operators and submit hosts.
func (d *Draft) ResetServer() {
	d.Config[serverKey] = config.Template(serverKey)
	for name, value := range whenUnset {
		config.Set(d.Config[serverKey], name, value)
	}
	for name := range memberKinds {
		_ = d.memberList(name).store(d, nil) // an empty list cannot be wrong
	}
}

// applyQueueType gives an execution queue hosts to run its jobs, and takes them from a routing queue.
func (d *Draft) applyQueueType(queue string) {
	runner := key(pb.Kind_KIND_QUEUE, queue)
	if d.value(key(Queue, queue), config.QueueType) == "Route" {
		delete(d.Config, runner)
	} else if d.Config[runner] == nil {
		d.apply(config.SharedQueue(d.Config, queue))
	}
}

// Delete removes a queue or a node. A node also leaves the groups and queues that list it.
func (d *Draft) Delete(kind pb.Kind, name string) error {
	if !d.Has(kind, name) {
		return ErrUnknown(kind)
	}
	delete(d.Config, key(kind, name))
	if kind == Queue {
		delete(d.Config, key(pb.Kind_KIND_QUEUE, name))
		return nil
	}
	delete(d.Config, key(pb.Kind_KIND_EXEC_HOST, name))
	for _, holder := range append(d.Config.All(pb.Kind_KIND_HOST_GROUP), d.Config.All(pb.Kind_KIND_QUEUE)...) {
		if members := config.Members(holder); slices.Contains(members, name) {
			config.Set(d.edit(config.KeyOf(holder)), config.HostList, config.JoinItems(without(members, name)))
		}
	}
	return nil
}

func without(items []string, gone ...string) []string {
	return render.Filter(items, func(item string) bool { return !slices.Contains(gone, item) })
}
