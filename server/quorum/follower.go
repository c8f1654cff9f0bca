package quorum

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/execd/host/relay"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
)

const checkInPeriod = time.Second

var errElection = status.Error(codes.Unavailable, "no server leads just now; most of them must be up, reach each other, and have room on disk")

// follower keeps in touch with the leader, whenever that is another server.
type follower struct {
	node *node

	mu sync.Mutex
	// leader is nil unless this server follows one, and noLeader then says why.
	leader   *grpc.ClientConn
	noLeader error
}

// Leader returns the connection on which a follower passes calls on. The connection is closed when the lead moves.
func (f *follower) Leader() (*grpc.ClientConn, error) {
	problem := f.node.disk.problem()
	f.mu.Lock()
	defer f.mu.Unlock()
	if problem != "" && status.Code(f.noLeader) == codes.Unavailable {
		return nil, status.Errorf(codes.Unavailable, "%s; server %s cannot write its store: %s", status.Convert(f.noLeader).Message(), f.node.member.Host, wire.Text(problem))
	}
	return f.leader, f.noLeader
}

func (f *follower) setLeader(conn *grpc.ClientConn, cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if cause != nil && !errors.Is(cause, errElection) && status.Convert(cause).Message() != status.Convert(f.noLeader).Message() {
		f.node.Log.Warn("no link to a leader", "error", status.Convert(cause).Message())
	}
	f.leader, f.noLeader = conn, cause
}

func (f *follower) follow() {
	n := f.node
	for epoch := n.epoch.Load(); n.serving.Err() == nil && n.alive.Err() == nil; epoch = n.epoch.Load() {
		cause := errElection
		if !n.leads() {
			if err := f.followOne(epoch); epoch.Err() == nil {
				cause = err
			}
		}
		f.setLeader(nil, cause)
		sleep(epoch, electionTimeout/2)
	}
}

// followOne finds the leader and keeps checking in with it, until that fails or the epoch ends.
func (f *follower) followOne(epoch context.Context) error {
	addresses := slices.Clone(f.node.member.Seeds)
	for _, server := range f.node.members() {
		addresses = append(addresses, string(server.Address))
	}
	slices.Sort(addresses)
	addresses = slices.DeleteFunc(slices.Compact(addresses), func(a string) bool { return a == f.node.Address })
	if len(addresses) == 0 {
		return errElection
	}
	conn, err := relay.DialLeader(epoch, addresses, f.node.Identity.CallingServer())
	if err != nil {
		return err
	}
	defer conn.Close()
	for {
		votes, err := f.checkIn(epoch, conn)
		if err != nil {
			return err
		}
		f.setLeader(conn, nil)
		pause := checkInPeriod
		if !votes {
			pause /= 10 // it takes a few check-ins to get a vote
		}
		if !sleep(epoch, pause) {
			return epoch.Err()
		}
	}
}

// checkIn fails with the leader's refusal, or else with codes.Unavailable.
func (f *follower) checkIn(ctx context.Context, conn *grpc.ClientConn) (votes bool, err error) {
	n := f.node
	position, err := n.Storage.Store.Position()
	if err != nil {
		return false, err
	}
	request := &pb.CheckInRequest{
		Protocol: wire.Protocol, Release: wire.Version, Address: n.Address, Commit: position.Commit, Newcomer: n.member.newcomer(),
		Trouble: wire.Text(n.disk.problem()), Authority: n.Identity.Authorities().Fingerprint(),
	}
	ctx, cancel := context.WithTimeout(ctx, wire.LinkTimeout)
	defer cancel()
	response, err := rpc.NewPeersClient(conn).CheckIn(ctx, request)
	if refusal := wire.RefusalOf(err); refusal != nil {
		return false, refusal
	} else if err != nil {
		return false, status.Error(codes.Unavailable, status.Convert(err).Message())
	}
	if err := n.CheckedIn(response); err != nil {
		return false, status.Error(codes.Unavailable, err.Error())
	}
	if response.Votes && request.Newcomer {
		n.Log.Info("this server has caught up, and has a vote")
		err = n.member.clearNewcomer()
	}
	return response.Votes, err
}
