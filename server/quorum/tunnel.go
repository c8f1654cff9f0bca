package quorum

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"gridiron/execd/host/relay"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
)

// tunnels carry Raft's connections inside gRPC streams, so that servers need no second port or second kind of trust.
type tunnels struct {
	quorum   *Quorum
	arrivals chan net.Conn
}

func newTunnels(q *Quorum) *tunnels { return &tunnels{q, make(chan net.Conn)} }

type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }

func (t *tunnels) Addr() net.Addr { return address(t.quorum.Address) }
func (t *tunnels) Close() error   { return nil }

func (t *tunnels) Accept() (net.Conn, error) {
	select {
	case conn := <-t.arrivals:
		return conn, nil
	case <-t.quorum.alive.Done():
		return nil, net.ErrClosed
	}
}

func (t *tunnels) Dial(to raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, err := relay.DialServer(string(to), t.quorum.Identity.CallingServer())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(t.quorum.alive)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// A fresh try finds a server that is back sooner than the kernel's next one would.
	defer time.AfterFunc(4*patience, cancel).Stop()
	stream, err := rpc.NewPeersClient(conn).Tunnel(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	near, far := net.Pipe()
	go func() { splice(far, stream); cancel() }()
	return outgoing{near, &t.quorum.disk}, nil
}

// outgoing carries this server's heartbeats and requests for votes. Raft sends those without touching
// the disk, so they are stopped here while that hangs. The others then elect a leader among themselves.
type outgoing struct {
	net.Conn
	disk *diskWatch
}

func (o outgoing) Write(data []byte) (int, error) {
	if hung := o.disk.hung(); hung != nil {
		return 0, hung
	}
	return o.Conn.Write(data)
}

// Serve is the other end of a tunnel.
func (q *Quorum) Serve(stream rpc.Peers_TunnelServer) error {
	near, far := net.Pipe()
	select {
	case q.tunnels.arrivals <- near:
		splice(far, stream)
	case <-stream.Context().Done():
	}
	return nil
}

type tunnel interface {
	Send(*pb.TunnelData) error
	Recv() (*pb.TunnelData, error)
}

// splice copies both ways until either end closes.
func splice(conn net.Conn, stream tunnel) {
	defer conn.Close()
	go func() {
		defer conn.Close()
		for message, err := stream.Recv(); err == nil; message, err = stream.Recv() {
			if _, err := conn.Write(message.Data); err != nil {
				return
			}
		}
	}()
	for buffer := make([]byte, 64<<10); ; {
		if n, err := conn.Read(buffer); err != nil || stream.Send(&pb.TunnelData{Data: bytes.Clone(buffer[:n])}) != nil {
			return
		}
	}
}

// pooled is how many idle connections Raft keeps to each server.
const pooled = 2

func (t *tunnels) transport(logger hclog.Logger) raft.Transport {
	return insistent{raft.NewNetworkTransportWithLogger(t, pooled, callTimeout, logger), t.quorum}
}

// insistent asks again for a vote. Idle connections to a server that has restarted fail once each, and each would cost an election.
type insistent struct {
	*raft.NetworkTransport
	quorum *Quorum
}

func insist(ask func() error) (err error) {
	for range pooled + 1 {
		if err = ask(); err == nil {
			break
		}
	}
	return err
}

func (t insistent) RequestVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return insist(func() error { return t.NetworkTransport.RequestVote(id, to, request, response) })
}

func (t insistent) RequestPreVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return insist(func() error { return t.NetworkTransport.RequestPreVote(id, to, request, response) })
}

// AppendEntries goes on until the server is back. Raft's own pauses grow to ten seconds, for which
// one that has returned would count for nothing, and the loss of another would stop every commit.
func (t insistent) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	for q := t.quorum; ; time.Sleep(patience / 4) {
		err := t.NetworkTransport.AppendEntries(id, to, request, response)
		if <-q.started; err == nil || q.alive.Err() != nil || q.raft.State() != raft.Leader || q.raft.CurrentTerm() != request.Term ||
			!slices.ContainsFunc(q.members(), func(s raft.Server) bool { return s.ID == id && s.Address == to }) {
			return err
		}
	}
}

// raftLogger passes on each of Raft's complaints once a minute. It repeats them several times a second while a server is down.
func raftLogger(log *slog.Logger) hclog.Logger {
	var said sync.Map
	return hclog.New(&hclog.LoggerOptions{
		Level: hclog.Warn, DisableTime: true, Output: logLines{log},
		Exclude: func(_ hclog.Level, message string, _ ...any) bool {
			if last, found := said.Load(message); found && time.Since(last.(time.Time)) < time.Minute {
				return true
			}
			said.Store(message, time.Now())
			return false
		},
	})
}

type logLines struct{ log *slog.Logger }

func (l logLines) Write(line []byte) (int, error) {
	l.log.Warn("raft", "says", strings.TrimSpace(string(line)))
	return len(line), nil
}
