package trust

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc/credentials"
)

// The limits on a connection without a certificate. A join takes under a kilobyte, and may have to wait for an election.
const (
	MaxAnonymousBytes = 16 << 10
	AnonymousTimeout  = time.Minute
)

// Handshake is a server's side of a new connection.
type Handshake func(raw net.Conn) (net.Conn, credentials.AuthInfo, error)

// WithHandshake gives creds with another server handshake, which usually wraps their own.
func WithHandshake(creds credentials.TransportCredentials, handshake Handshake) credentials.TransportCredentials {
	return customCredentials{creds, handshake}
}

type customCredentials struct {
	credentials.TransportCredentials
	handshake Handshake
}

func (c customCredentials) Clone() credentials.TransportCredentials { return c }

func (c customCredentials) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return c.handshake(raw)
}

// OnClose gives conn with a Close that first calls hook.
func OnClose(conn net.Conn, hook func()) net.Conn { return &hookedConn{conn, hook} }

type hookedConn struct {
	net.Conn
	hook func()
}

func (c *hookedConn) Close() error {
	c.hook()
	return c.Conn.Close()
}

// Serving gives credentials for a listener that accepts only the cluster's daemons.
func (i *Identity) Serving() credentials.TransportCredentials {
	return i.serving(tls.RequireAndVerifyClientCert)
}

// serving closes the connections from servers when the authority is rotated. The servers that have the new key connect again.
func (i *Identity) serving(clients tls.ClientAuthType) credentials.TransportCredentials {
	config := i.config()
	config.ClientAuth = clients
	creds := credentials.NewTLS(config)
	return WithHandshake(creds, func(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
		untilRotation := i.current.Load().untilRotation
		conn, info, err := creds.ServerHandshake(raw)
		if err != nil || !peerIsServer(info.(credentials.TLSInfo).State) {
			return conn, info, err
		}
		stop := context.AfterFunc(untilRotation, func() { _ = raw.Close() })
		return OnClose(conn, func() { stop() }), info, nil
	})
}

// ServingJoins gives credentials for a listener at which hosts join. It must accept callers that have no certificate yet, so it limits them.
func (i *Identity) ServingJoins() credentials.TransportCredentials {
	creds := i.serving(tls.VerifyClientCertIfGiven)
	return WithHandshake(creds, func(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
		// This is a timer and not a deadline, since gRPC clears the deadline after the handshake.
		timeout := time.AfterFunc(AnonymousTimeout, func() { _ = raw.Close() })
		conn, info, err := creds.ServerHandshake(raw)
		if err != nil || len(info.(credentials.TLSInfo).State.VerifiedChains) > 0 {
			timeout.Stop()
			return conn, info, err
		}
		return &limitedConn{OnClose(conn, func() { timeout.Stop() }), MaxAnonymousBytes}, info, nil
	})
}

// limitedConn counts bytes below gRPC, whose own size limit is for a single message and the same for all callers.
type limitedConn struct {
	net.Conn
	left int
}

func (c *limitedConn) Read(buffer []byte) (int, error) {
	if c.left == 0 {
		return 0, errors.New("a caller without a certificate has sent more than a join takes")
	}
	n, err := c.Conn.Read(buffer[:min(len(buffer), c.left)])
	c.left -= n
	return n, err
}
