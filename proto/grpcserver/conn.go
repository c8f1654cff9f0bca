package grpcserver

import (
	"context"
	"net"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

// listener charges each connection to its caller, or keeps it in the lobby.
type listener struct {
	net.Listener
	server *Server
	lobby  *lobby
}

// socket is a TCP or a Unix connection.
type socket interface {
	net.Conn
	syscall.Conn
}

type conn struct {
	socket
	*Limiter
	// address is this connection's alone, and finds it in Limiter.conns.
	address net.Addr
	// window is how much gRPC takes in for a call that does not read.
	window int64
	// open ends when the connection closes.
	open  context.Context
	close context.CancelFunc

	mu  sync.Mutex
	who party
	// held is the connection's own share. While it has none, leaveLobby is set.
	held       share
	leaveLobby func()
	writing    bool
	// unwritten are the calls that ended during the present write.
	unwritten []share
}

func (l listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{socket: raw.(socket), Limiter: l.server.limiter, address: raw.RemoteAddr(), window: l.server.window, who: party{role: strangers}}
	c.open, c.close = context.WithCancel(context.Background())
	if uid, err := trust.PeerUID(raw); err == nil {
		c.who, c.address = party{role: localUser, name: strconv.Itoa(int(uid))}, &net.UnixAddr{Net: "unix"}
	} else {
		c.limitRetransmission()
	}
	if !c.settle() {
		c.leaveLobby = l.lobby.enter(raw)
	}
	c.conns.Store(c.address, c)
	return c, nil
}

// limitRetransmission does what gRPC's keepalive does only for a bare *net.TCPConn.
func (c *conn) limitRetransmission() {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(wire.LinkTimeout.Milliseconds())) // pings notice the same, later
		})
	}
}

// settle charges the connection to its caller unless it is already, and reports whether it now is.
// Each call tries again, so a program that was refused need not connect anew.
func (c *conn) settle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held.pool != nil {
		return true
	}
	own := share{c.connections, caller{party: c.who}, 1}
	if c.who.role == strangers || c.open.Err() != nil || !own.take() {
		return false
	}
	c.held = own
	if c.leaveLobby != nil {
		c.leaveLobby()
	}
	return true
}

func (c *conn) RemoteAddr() net.Addr { return c.address }

func (c *conn) Write(data []byte) (int, error) {
	c.setWriting(true)
	defer c.setWriting(false)
	return c.socket.Write(data)
}

func (c *conn) setWriting(writing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.unwritten {
		call.release()
	}
	c.writing, c.unwritten = writing, nil
}

// ended releases a call. If the caller has stopped reading, gRPC still has the call's status queued, and so the call goes on counting.
func (c *conn) ended(call share) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writing {
		c.unwritten = append(c.unwritten, call)
	} else {
		call.release()
	}
}

func (c *conn) Close() error {
	err := c.socket.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open.Err() == nil {
		c.close()
		c.conns.Delete(c.address)
		c.held.release()
		if c.leaveLobby != nil {
			c.leaveLobby()
		}
	}
	return err
}

// certified moves a connection out of the lobby once its handshake has shown a certificate.
type certified struct {
	credentials.TransportCredentials
}

func (c certified) Clone() credentials.TransportCredentials { return c }

func (c certified) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secured, info, err := c.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return nil, nil, err
	}
	if host, err := trust.Identify(peer.NewContext(context.Background(), &peer.Peer{AuthInfo: info})); err == nil {
		own := raw.(*conn)
		own.who = party{hostSockets, host.Host, string(host.Fingerprint)}
		if host.Server {
			own.who.role = servers
		}
		own.settle()
	}
	return secured, info, nil
}
