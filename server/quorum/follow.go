package quorum

import (
	"context"
	"errors"
	"slices"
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

// Leader gives the connection on which a follower passes calls on. It is closed if the lead moves.
func (q *Quorum) Leader() (*grpc.ClientConn, error) {
	trouble := q.Trouble()
	q.mu.Lock()
	defer q.mu.Unlock()
	if trouble != "" && status.Code(q.noLeader) == codes.Unavailable {
		return nil, status.Errorf(codes.Unavailable, "%s; server %s cannot write its store: %s", status.Convert(q.noLeader).Message(), q.Member.Host, wire.Text(trouble))
	}
	return q.leader, q.noLeader
}

func (q *Quorum) setLeader(conn *grpc.ClientConn, cause error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if cause != nil && !errors.Is(cause, errElection) && status.Convert(cause).Message() != status.Convert(q.noLeader).Message() {
		q.Log.Warn("no link to a leader", "error", status.Convert(cause).Message())
	}
	q.leader, q.noLeader = conn, cause
}

// follow keeps in touch with the leader, whenever that is another server.
func (q *Quorum) follow() {
	for epoch := q.presentEpoch(); q.serving.Err() == nil && q.alive.Err() == nil; epoch = q.presentEpoch() {
		cause := errElection
		if !q.leads() {
			if err := q.attend(epoch); epoch.Err() == nil {
				cause = err
			}
		}
		q.setLeader(nil, cause)
		select {
		case <-epoch.Done():
		case <-time.After(patience / 2):
		}
	}
}

// attend checks in with one leader, until that fails or the epoch ends.
func (q *Quorum) attend(epoch context.Context) error {
	addresses := slices.Clone(q.Member.Seeds)
	for _, server := range q.Servers() {
		addresses = append(addresses, server.Address)
	}
	slices.Sort(addresses)
	if addresses = slices.DeleteFunc(slices.Compact(addresses), func(a string) bool { return a == q.Address }); len(addresses) == 0 {
		return errElection
	}
	conn, err := relay.DialLeader(epoch, addresses, q.Identity.CallingServer())
	if err != nil {
		return err
	}
	defer conn.Close()
	for {
		votes, err := q.checkIn(epoch, conn)
		if err != nil {
			return err
		}
		q.setLeader(conn, nil)
		pause := checkInPeriod
		if !votes {
			pause /= 10
		}
		select {
		case <-time.After(pause):
		case <-epoch.Done():
			return epoch.Err()
		}
	}
}

// checkIn fails with a refusal, or else with codes.Unavailable.
func (q *Quorum) checkIn(ctx context.Context, conn *grpc.ClientConn) (votes bool, err error) {
	position, err := q.Vault.Store.Position()
	if err != nil {
		return false, err
	}
	request := &pb.CheckInRequest{
		Protocol: wire.Protocol, Release: wire.Version, Address: q.Address, Commit: position.Commit, Newcomer: q.Member.newcomer(), Trouble: wire.Text(q.Trouble()),
		Authority: q.Identity.Authorities().Fingerprint(),
	}
	ctx, cancel := context.WithTimeout(ctx, wire.LinkTimeout)
	defer cancel()
	response, err := rpc.NewPeersClient(conn).CheckIn(ctx, request)
	if refusal := wire.RefusalOf(err); refusal != nil {
		return false, refusal
	} else if err != nil {
		return false, status.Error(codes.Unavailable, status.Convert(err).Message())
	}
	if err := q.Follows(response); err != nil {
		return false, status.Error(codes.Unavailable, err.Error())
	}
	if response.Votes && request.Newcomer {
		q.Log.Info("this server has caught up, and has a vote")
		err = q.Member.settle()
	}
	return response.Votes, err
}
