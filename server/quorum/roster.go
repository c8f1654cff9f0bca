package quorum

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// roster is the leader's view of the servers. It takes servers in, and removes them.
type roster struct {
	node     *node
	ledSince atomic.Pointer[time.Time]

	mu       sync.Mutex
	checkIns map[string]checkIn
}

// checkIn is what a leader last heard from another server.
type checkIn struct {
	*pb.CheckInRequest
	at time.Time
	// ours was the leader's own last commit then.
	ours uint64
}

func (n *node) members() []raft.Server {
	servers := slices.Clone(n.raft.GetConfiguration().Configuration().Servers)
	slices.SortFunc(servers, func(a, b raft.Server) int { return cmp.Compare(a.ID, b.ID) })
	return servers
}

// Servers lists all servers, this one too.
func (r *roster) Servers() (contacts []*pb.Contact) {
	for _, server := range r.node.members() {
		contacts = append(contacts, &pb.Contact{Host: string(server.ID), Address: string(server.Address), Server: true})
	}
	return contacts
}

func awaitChange(ctx context.Context, future raft.Future) error {
	if err := await(ctx, future); err != nil {
		return status.Errorf(codes.Unavailable, "the servers cannot agree on that just now: %v", err)
	}
	return nil
}

// CheckIn takes a newcomer into the log, and gives it a vote once it has caught up.
func (r *roster) CheckIn(ctx context.Context, host string, request *pb.CheckInRequest) (votes bool, err error) {
	position, err := r.node.Storage.Store.Position()
	if err != nil {
		return false, err
	}
	r.mu.Lock()
	previous := r.checkIns[host]
	r.checkIns[host] = checkIn{request, time.Now(), position.Commit}
	r.mu.Unlock()

	id, address, members := raft.ServerID(host), raft.ServerAddress(request.Address), r.node.members()
	switch i := slices.IndexFunc(members, func(s raft.Server) bool { return s.ID == id }); {
	case host == r.node.member.Host:
		return false, wire.Denied("%s is the name of the leading server", host)
	case i < 0 && !request.Newcomer:
		return false, wire.Denied("server %s has been removed from the cluster; to bring it back, empty its state folder and join again", host)
	case i < 0 || members[i].Address != address:
		// AddNonvoter only changes the address of a server that has a vote.
		return false, awaitChange(ctx, r.node.raft.AddNonvoter(id, address, 0, 0))
	case members[i].Suffrage == raft.Voter:
		return true, nil
	case previous.ours > 0 && request.Commit >= previous.ours:
		r.node.Log.Info("a server has caught up, and gets a vote", "host", host)
		err := awaitChange(ctx, r.node.raft.AddVoter(id, address, 0, 0))
		return err == nil, err
	}
	return false, nil
}

// Status describes all servers, as the leader last heard from them.
func (r *roster) Status() (servers []*pb.ServerStatus) {
	problem := r.node.disk.problem()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, member := range r.node.members() {
		s := &pb.ServerStatus{Host: string(member.ID), Address: string(member.Address), Role: pb.ServerStatus_ROLE_FOLLOWER}
		if member.Suffrage != raft.Voter {
			s.Role = pb.ServerStatus_ROLE_JOINING
		}
		if last, heard := r.checkIns[s.Host]; s.Host == r.node.member.Host {
			s.Role, s.Release, s.Up, s.Trouble = pb.ServerStatus_ROLE_LEADER, wire.Version, true, wire.Text(problem)
		} else if heard {
			s.Release, s.Heard, s.Up, s.Trouble = last.Release, timestamppb.New(last.at), time.Since(last.at) < 3*checkInPeriod, last.Trouble
			s.Behind = last.ours - min(last.ours, last.Commit)
		}
		servers = append(servers, s)
	}
	return servers
}

// ServersWithout lists the other servers that have not said that they trust an authority.
func (r *roster) ServersWithout(authority []byte) (hosts []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, member := range r.node.members() {
		if host := string(member.ID); host != r.node.member.Host && !bytes.Equal(r.checkIns[host].GetAuthority(), authority) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// Up reports whether a server of that name is a member, and checks in. A new leader first sleeps, to give the servers time to call.
func (r *roster) Up(host string) bool {
	if since := r.ledSince.Load(); since != nil {
		time.Sleep(2*checkInPeriod - time.Since(*since))
	}
	return slices.ContainsFunc(r.Status(), func(s *pb.ServerStatus) bool { return s.Host == host && s.Up })
}

// MayRemove refuses to leave the cluster without a majority that is up.
func (r *roster) MayRemove(host string) error {
	found, voters, up := false, 0, 0
	for _, s := range r.Status() {
		if s.Host == host {
			found = true
		} else if s.Role != pb.ServerStatus_ROLE_JOINING {
			voters++
			if s.Up {
				up++
			}
		}
	}
	switch {
	case !found:
		return wire.NotFound("no server is named %q", host)
	case up <= voters/2:
		return wire.Denied("of the %d servers that would be left, %d are up, which is no majority", voters, up)
	}
	return nil
}

// Remove takes a server out, if it is a member. A leader that is to be removed hands over the lead, and the request must then come again.
func (r *roster) Remove(ctx context.Context, host string) error {
	if host == r.node.member.Host {
		r.node.stepDown()
		return status.Errorf(codes.Unavailable, "server %s is handing over the lead", host)
	}
	r.mu.Lock()
	delete(r.checkIns, host)
	r.mu.Unlock()
	return awaitChange(ctx, r.node.raft.RemoveServer(raft.ServerID(host), 0, 0))
}
