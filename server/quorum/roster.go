package quorum

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// checkIn is what a leader last heard from another server.
type checkIn struct {
	*pb.CheckInRequest
	at time.Time
	// ours was the leader's own last commit then.
	ours uint64
}

func (q *Quorum) members() []raft.Server {
	servers := slices.Clone(q.raft.GetConfiguration().Configuration().Servers)
	slices.SortFunc(servers, func(a, b raft.Server) int { return cmp.Compare(a.ID, b.ID) })
	return servers
}

// Servers lists them all, this one too.
func (q *Quorum) Servers() (contacts []*pb.Contact) {
	for _, server := range q.members() {
		contacts = append(contacts, &pb.Contact{Host: string(server.ID), Address: string(server.Address), Server: true})
	}
	return contacts
}

func (q *Quorum) change(ctx context.Context, future raft.Future) error {
	if err := await(ctx, future); err != nil {
		return status.Errorf(codes.Unavailable, "the servers cannot agree on that just now: %v", err)
	}
	return nil
}

// CheckIn takes a newcomer into the log, and gives it a vote once it has caught up. It is for the leader.
func (q *Quorum) CheckIn(ctx context.Context, host string, request *pb.CheckInRequest) (votes bool, err error) {
	position, err := q.Vault.Store.Position()
	if err != nil {
		return false, err
	}
	q.mu.Lock()
	previous := q.checkIns[host]
	q.checkIns[host] = checkIn{request, time.Now(), position.Commit}
	q.mu.Unlock()

	id, address, members := raft.ServerID(host), raft.ServerAddress(request.Address), q.members()
	switch i := slices.IndexFunc(members, func(s raft.Server) bool { return s.ID == id }); {
	case host == q.Member.Host:
		return false, wire.Refuse(pb.Problem_KIND_DENIED, "denied: %s is the name of the leading server", host)
	case i < 0 && !request.Newcomer:
		return false, wire.Refuse(pb.Problem_KIND_DENIED, "denied: server %s has been removed from the cluster; to bring it back, empty its state folder and join again", host)
	case i < 0 || members[i].Address != address:
		// This leaves a voter its vote.
		return false, q.change(ctx, q.raft.AddNonvoter(id, address, 0, 0))
	case members[i].Suffrage == raft.Voter:
		return true, nil
	case previous.ours > 0 && request.Commit >= previous.ours:
		q.Log.Info("a server has caught up, and gets a vote", "host", host)
		err := q.change(ctx, q.raft.AddVoter(id, address, 0, 0))
		return err == nil, err
	}
	return false, nil
}

// Status is for the leader.
func (q *Quorum) Status() (servers []*pb.ServerStatus) {
	trouble := q.Trouble()
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, member := range q.members() {
		s := &pb.ServerStatus{Host: string(member.ID), Address: string(member.Address), Role: pb.ServerStatus_ROLE_FOLLOWER}
		if member.Suffrage != raft.Voter {
			s.Role = pb.ServerStatus_ROLE_JOINING
		}
		if last, heard := q.checkIns[s.Host]; s.Host == q.Member.Host {
			s.Role, s.Release, s.Up, s.Trouble = pb.ServerStatus_ROLE_LEADER, wire.Version, true, wire.Text(trouble)
		} else if heard {
			s.Release, s.Heard, s.Up, s.Trouble = last.Release, timestamppb.New(last.at), time.Since(last.at) < 3*checkInPeriod, last.Trouble
			s.Behind = last.ours - min(last.ours, last.Commit)
		}
		servers = append(servers, s)
	}
	return servers
}

// ServersWithout lists the other servers that have not said that they trust an authority. It is for the leader.
func (q *Quorum) ServersWithout(authority []byte) (hosts []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, member := range q.members() {
		if host := string(member.ID); host != q.Member.Host && !bytes.Equal(q.checkIns[host].GetAuthority(), authority) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// Up reports whether a server of that name is one of them, and is heard from. A new leader first gives them time to call.
func (q *Quorum) Up(host string) bool {
	if since := q.ledSince.Load(); since != nil {
		time.Sleep(2*checkInPeriod - time.Since(*since))
	}
	return slices.ContainsFunc(q.Status(), func(s *pb.ServerStatus) bool { return s.Host == host && s.Up })
}

// MayDismiss refuses to leave the cluster without a majority that is up.
func (q *Quorum) MayDismiss(host string) error {
	found, voters, up := false, 0, 0
	for _, s := range q.Status() {
		if s.Host == host {
			found = true
		} else if s.Role != pb.ServerStatus_ROLE_JOINING {
			if voters++; s.Up {
				up++
			}
		}
	}
	switch {
	case !found:
		return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "no server is named %q", host)
	case up <= voters/2:
		return wire.Refuse(pb.Problem_KIND_DENIED, "denied: of the %d servers that would be left, %d are up, which is no majority", voters, up)
	}
	return nil
}

// Dismiss takes a server out, if it is in. The leader first hands over, and the request must then come again.
func (q *Quorum) Dismiss(ctx context.Context, host string) error {
	if host == q.Member.Host {
		q.stepDown()
		return status.Error(codes.Unavailable, fmt.Sprintf("server %s is handing over the lead", host))
	}
	q.mu.Lock()
	delete(q.checkIns, host)
	q.mu.Unlock()
	return q.change(ctx, q.raft.RemoveServer(raft.ServerID(host), 0, 0))
}
