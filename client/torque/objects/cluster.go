// Package objects shows and changes the cluster as Torque's server, queues and nodes.
package objects

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"gridiron/client"
	"gridiron/client/remote"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// The kinds of object that hold what Torque calls a queue, a node and the server.
const (
	Queue  = pb.Kind_KIND_ADMISSION
	Node   = pb.Kind_KIND_NODE
	Server = pb.Kind_KIND_SERVER
)

var serverKey = config.Key{Kind: Server, Name: config.Global}

func key(kind pb.Kind, name string) config.Key { return config.Key{Kind: kind, Name: name} }

// Cluster is the configuration and, after ReadWithStatus, the state of jobs and hosts.
type Cluster struct {
	remote.Snapshot

	hostNames config.HostNames
	jobs      []*pb.JobStatus
	hosts     map[string]*pb.HostStatus
	parts     map[string][]runPart
}

func Read(ctx context.Context, from *client.Client) (*Cluster, error) {
	snapshot, err := remote.ReadConfig(ctx, from)
	return &Cluster{Snapshot: snapshot}, err
}

// ReadWithStatus is Read with the jobs that the caller may see and, for Node, the state of the hosts.
func ReadWithStatus(ctx context.Context, from *client.Client, of pb.Kind) (*Cluster, error) {
	c, err := Read(ctx, from)
	if err != nil {
		return nil, err
	}
	request := &pb.StatusRequest{AllUsers: true, Detail: pb.StatusRequest_DETAIL_SPEC, WithoutRelatedJobs: true, Ended: pb.StatusRequest_ENDED_LATELY}
	if of == Node {
		request = &pb.StatusRequest{AllUsers: true, Detail: pb.StatusRequest_DETAIL_SUMMARY, Hosts: true}
	}
	status, err := from.Status(ctx, request)
	if err != nil {
		return nil, err
	}
	c.SetStatus(status)
	return c, nil
}

// SetStatus adds the state of jobs and hosts, for a command that has fetched it itself.
func (c *Cluster) SetStatus(status *pb.StatusResponse) {
	c.jobs, c.hosts, c.parts = status.Jobs, map[string]*pb.HostStatus{}, partsByHost(status)
	for _, host := range status.Hosts {
		c.hosts[host.Name] = host
	}
}

// Queues lists the queues that qconf made, and then the others in the order of their creation.
func (c *Cluster) Queues() []string {
	positions := map[string]uint32{}
	for k := range c.Config {
		if k.Kind == Queue || k.Kind == pb.Kind_KIND_QUEUE {
			positions[k.Name] = c.Config[key(Queue, k.Name)].GetPosition()
		}
	}
	return slices.SortedFunc(maps.Keys(positions), func(a, b string) int {
		return cmp.Or(cmp.Compare(positions[a], positions[b]), cmp.Compare(a, b))
	})
}

func (c *Cluster) Nodes() []string { return c.Config.ExecHosts() }

// Host spells a host's name as the cluster does, or will when the host joins.
func (c *Cluster) Host(name string) string {
	if c.hostNames == nil {
		c.hostNames = c.Config.HostNames()
	}
	if host, err := c.hostNames.Resolve(name); err == nil {
		return host
	}
	return strings.ToLower(name)
}

// IsServer reports whether a name, which may have a port, means this cluster.
func (c *Cluster) IsServer(name string) bool {
	name, _, _ = strings.Cut(name, ":")
	return name == "" || name == "default" || name == "localhost" || c.Host(name) == c.Head
}

// object returns the settings of a queue, a node or the server, or nil if it does not exist.
func (c *Cluster) object(k config.Key) *pb.Object {
	switch {
	case c.Config[k] != nil:
		return c.Config[k]
	case k.Kind == Queue && c.Config[key(pb.Kind_KIND_QUEUE, k.Name)] != nil:
		return config.Template(k, config.Enabled, yes, config.Started, yes)
	case k.Kind == Node && k.Name != config.Global && c.Config[key(pb.Kind_KIND_EXEC_HOST, k.Name)] != nil, k == serverKey:
		return config.Template(k)
	}
	return nil
}

// Has reports whether there is such a queue or node.
func (c *Cluster) Has(kind pb.Kind, name string) bool { return c.object(key(kind, name)) != nil }

func (c *Cluster) value(k config.Key, name string) string {
	return config.Find(c.object(k), name).GetValue()
}
