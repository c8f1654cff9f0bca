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
	node     *node
	arrivals chan net.Conn
}

type address string

func (address) Network() string  { return "tcp" }
func (a address) String() string { return string(a) }

func (t tunnels) Addr() net.Addr { return address(t.node.Address) }
func (t tunnels) Close() error   { return nil }

func (t tunnels) Accept() (net.Conn, error) {
	select {
	case conn := <-t.arrivals:
		return conn, nil
	case <-t.node.alive.Done():
		return nil, net.ErrClosed
	}
}

func (t tunnels) Dial(to raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, err := relay.DialServer(string(to), t.node.Identity.CallingServer())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(t.node.alive)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	// The dial is given up early, since a new one finds a server that has come back sooner than the kernel's next retry would.
	defer time.AfterFunc(4*electionTimeout, cancel).Stop()
	stream, err := rpc.NewPeersClient(conn).Tunnel(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	near, far := net.Pipe()
	go func() { splice(far, stream); cancel() }()
	return outgoing{near, &t.node.disk}, nil
}

// outgoing carries this server's heartbeats and requests for votes. Raft sends those without touching
// the disk, so they are stopped here while that hangs. The others then elect a leader among themselves.
type outgoing struct {
	net.Conn
	disk *diskHealth
}

func (o outgoing) Write(data []byte) (int, error) {
	if hung := o.disk.hung(); hung != nil {
		return 0, hung
	}
	return o.Conn.Write(data)
}

// Serve takes a tunnel that another server has opened.
func (t tunnels) Serve(stream rpc.Peers_TunnelServer) error {
	near, far := net.Pipe()
	select {
	case t.arrivals <- near:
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

// retryingTransport repeats the calls that Raft would give up on too soon.
type retryingTransport struct {
	*raft.NetworkTransport
	node *node
}

// tryAllConnections repeats a request for a vote. Each idle connection to a server that has restarted fails once, which would cost an election.
func tryAllConnections(ask func() error) (err error) {
	for range pooled + 1 {
		if err = ask(); err == nil {
			break
		}
	}
	return err
}

func (t retryingTransport) RequestVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse) error {
	return tryAllConnections(func() error { return t.NetworkTransport.RequestVote(id, to, request, response) })
}

func (t retryingTransport) RequestPreVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse) error {
	return tryAllConnections(func() error { return t.NetworkTransport.RequestPreVote(id, to, request, response) })
}

// AppendEntries tries until the server is back. Raft's own pauses grow to ten seconds. For that long a server
// that has returned would count for nothing, and the loss of another would stop every commit.
func (t retryingTransport) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	for n := t.node; ; time.Sleep(electionTimeout / 4) {
		err := t.NetworkTransport.AppendEntries(id, to, request, response)
		<-n.started
		if err == nil || n.alive.Err() != nil || n.raft.State() != raft.Leader || n.raft.CurrentTerm() != request.Term ||
			!slices.ContainsFunc(n.members(), func(s raft.Server) bool { return s.ID == id && s.Address == to }) {
			return err
		}
	}
}

// raftLogger passes on each of Raft's complaints once a minute. Raft repeats them several times a second while a server is down.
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
