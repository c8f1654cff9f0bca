package core

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// ClusterName is in Torque's job ids, so it must not change with the leader.
func (c *Core) ClusterName() string { return cmp.Or(c.Name, c.head.Name) }

func (c *Core) fixName(name string) {
	if c.Name != name {
		c.record(&pb.Record{Decision: &pb.Record_Named{Named: name}})
	}
}

// SetServers gives all of the cluster's servers, if there are several. Their log keeps that list, and not the State.
func (c *Core) SetServers(servers []*pb.Contact) {
	if slices.EqualFunc(servers, c.servers, func(a, b *pb.Contact) bool { return proto.Equal(a, b) }) {
		return
	}
	c.servers = servers
	c.sendSettingsToAll()
}

// Enlist redeems a token for a server. The token stays, so that the same request may come again.
// Up says that another server of that name is running.
func (c *Core) Enlist(request *pb.EnlistRequest, up bool) error {
	token, err := c.tokenFor(request.Host, request.Secret, true)
	switch {
	case err != nil:
		return err
	case request.Protocol != wire.Protocol:
		return wire.ProtocolMismatch("new server", request.Protocol)
	case len(request.RequestId) == 0:
		return invalid("a request needs an id")
	case up || request.Host == c.head.Name:
		return denied("a server named %q is running", request.Host)
	case bytes.Equal(token.RequestId, request.RequestId):
		return nil
	case token.RequestId != nil:
		return errStaleToken
	}
	token = proto.CloneOf(token)
	token.RequestId, token.Host = request.RequestId, request.Host
	c.record(&pb.Record{Decision: &pb.Record_TokenIssued{TokenIssued: token}})
	c.fixName(c.ClusterName())
	c.note("enlist server %s", quoted(request.Host))
	c.listAsHead(request.Host)
	return nil
}

// listAsHead makes the configuration say what is so of any server's host.
func (c *Core) listAsHead(host string) {
	for _, kind := range []pb.Kind{pb.Kind_KIND_ADMIN_HOST, pb.Kind_KIND_SUBMIT_HOST} {
		if c.Config[config.Key{Kind: kind, Name: host}] == nil {
			c.configured([]*pb.Change{{New: &pb.Object{Kind: kind, Name: host}}})
		}
	}
}

// The numbers that a restored cluster skips, since they may have been given out after the copy was made.
const (
	skippedJobs = 100_000
	// An older copy skips more, so a second restore of one backup goes past the numbers that the first has used.
	moreSkippedJobs = 1000
	moreSkippedEach = 10 * time.Minute
	skippedRuns     = 1 << 20
)

// Restoration says where a State has come from that was not this server's own.
type Restoration struct {
	// Name is the cluster's.
	Name, Source string
	// Exact is the administrator's word that nothing has happened since.
	Exact bool
	// Age is how old the copy is, if that is known.
	Age time.Duration
	// The accounting may show that numbers up to these have been used.
	LastJob    id.Job
	LastEnding uint64
}

// Restored makes sure that no task runs again by itself which may have run since. It gives how many jobs it has held.
func (c *Core) Restored(r Restoration) (held int) {
	c.note("start again from %s", r.Source)
	c.fixName(cmp.Or(r.Name, c.ClusterName()))
	c.listAsHead(c.head.Name)
	if r.LastEnding > c.LastEnding {
		c.record(&pb.Record{Decision: &pb.Record_Imported{Imported: &pb.Counters{Job: uint64(c.LastJob), Sequence: r.LastEnding}}})
	}
	// Runs go on from the clock, which is past those of every earlier restore.
	numbers := &pb.Counters{Job: uint64(max(c.LastJob, r.LastJob)), Run: max(uint64(c.LastRun)+skippedRuns, uint64(c.now().UnixMicro()))}
	if !r.Exact {
		numbers.Job += skippedJobs + moreSkippedJobs*uint64(max(r.Age, 0)/moreSkippedEach)
		for _, job := range c.Jobs.Values() {
			held++
			c.record(&pb.Record{Decision: &pb.Record_HoldsChanged{HoldsChanged: &pb.HoldsChanged{
				Job: uint64(job.ID), Tasks: job.Left().Ranges(), Holds: []pb.Hold{pb.Hold_HOLD_SYSTEM}, Held: true,
			}}})
		}
	}
	c.record(&pb.Record{Decision: &pb.Record_Restored{Restored: numbers}})
	return held
}
