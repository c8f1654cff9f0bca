package trust

import (
	"context"
	"net"

	"google.golang.org/grpc/credentials"
)

// evicting closes the connections from servers when the authority is replaced. Those that have its new key connect again.
type evicting struct {
	credentials.TransportCredentials
	identity *Identity
}

func (e evicting) Clone() credentials.TransportCredentials { return e }

func (e evicting) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	unreplaced := e.identity.current.Load().unreplaced
	conn, who, err := e.TransportCredentials.ServerHandshake(raw)
	if err != nil {
		return nil, nil, err
	}
	if shown := who.(credentials.TLSInfo).State.PeerCertificates; len(shown) == 0 || !isServer(shown[0]) {
		return conn, who, nil
	}
	return evictable{conn, context.AfterFunc(unreplaced, func() { _ = raw.Close() })}, who, nil
}

type evictable struct {
	net.Conn
	stop func() bool
}

func (e evictable) Close() error {
	e.stop()
	return e.Conn.Close()
}
