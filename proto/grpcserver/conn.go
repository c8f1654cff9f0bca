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

// listener charges each connection to its caller. If it cannot yet, it keeps the connection among the uncharged.
type listener struct {
	net.Listener
	server    *Server
	uncharged *uncharged
}

// socket is a TCP or a Unix connection.
type socket interface {
	net.Conn
	syscall.Conn
}

type conn struct {
	socket
	*Limiter
	// address is unique to this connection, and is its key in Limiter.conns.
	address net.Addr
	// window is how much gRPC takes in for a call that does not read.
	window int64
	// open ends when the connection closes.
	open  context.Context
	close context.CancelFunc

	mu  sync.Mutex
	who principal
	// held is the connection's own share. Until it has one, it is on the listener's uncharged list.
	held           share
	leaveUncharged func()
	writing        bool
	// unwritten are the calls that ended during the present write.
	unwritten []share
}

func (l listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{socket: raw.(socket), Limiter: l.server.limiter, address: raw.RemoteAddr(), window: l.server.window, who: principal{role: anonymous}}
	c.leaveUncharged = func() {}
	c.open, c.close = context.WithCancel(context.Background())
	if uid, err := trust.PeerUID(raw); err == nil {
		c.who, c.address = principal{role: localUser, name: strconv.Itoa(int(uid))}, &net.UnixAddr{Net: "unix"}
	} else {
		c.limitRetransmission()
	}
	if !c.charge() {
		c.leaveUncharged = l.uncharged.enter(raw)
	}
	c.conns.Store(c.address, c)
	return c, nil
}

// limitRetransmission sets TCP_USER_TIMEOUT, which gRPC does itself only on a bare *net.TCPConn.
func (c *conn) limitRetransmission() {
	if raw, err := c.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(wire.LinkTimeout.Milliseconds())) // if this fails, gRPC's pings notice a dead peer later
		})
	}
}

// charge charges the connection to its caller, unless that is done, and reports whether it is now charged.
// Each call tries again, so a program that was refused need not reconnect.
func (c *conn) charge() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held.pool != nil {
		return true
	}
	own := share{c.connections, caller{principal: c.who}, 1}
	if c.who.role == anonymous || c.open.Err() != nil || !own.take() {
		return false
	}
	c.held = own
	c.leaveUncharged()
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

// ended releases a call's share. While a write blocks, gRPC still holds the call's status, so the share is kept until the write ends.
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
		c.leaveUncharged()
	}
	return err
}

// chargeByCertificate charges a connection to its host, once the handshake has shown a certificate.
func chargeByCertificate(creds credentials.TransportCredentials) credentials.TransportCredentials {
	return trust.WithHandshake(creds, func(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
		secured, info, err := creds.ServerHandshake(raw)
		if err != nil {
			return nil, nil, err
		}
		if host, err := trust.Identify(peer.NewContext(context.Background(), &peer.Peer{AuthInfo: info})); err == nil {
			c := raw.(*conn)
			c.who = principal{hostSockets, host.Host, string(host.Fingerprint)}
			if host.Server {
				c.who.role = servers
			}
			c.charge()
		}
		return secured, info, nil
	})
}
