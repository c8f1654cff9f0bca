// Package trust establishes who is calling.
//
// On a host, the kernel names the user behind a Unix socket. Between hosts,
// mutual TLS names the daemon, and that daemon names its user.
package trust

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Caller is the other end of a call.
type Caller struct {
	// User is nil when a daemon speaks for itself.
	User *pb.User
	// Host and Fingerprint come from a certificate. They are empty on a Unix socket.
	Host        string
	Fingerprint []byte
	// Server is set if the certificate is a server's.
	Server bool
}

// Local reports whether the call came over this host's Unix socket.
func (c Caller) Local() bool { return c.Host == "" }

// userKey is the header in which a daemon names the user that it calls for.
const userKey = "gridiron-user-bin"

// OnBehalfOf makes the calls under the returned context in the name of a user.
func OnBehalfOf(ctx context.Context, user *pb.User) (context.Context, error) {
	encoded, err := proto.Marshal(user)
	return metadata.NewOutgoingContext(ctx, metadata.Pairs(userKey, string(encoded))), err
}

// Identify names the caller of a handler. Whether its host is still enrolled is for the handler to check.
func Identify(ctx context.Context) (Caller, error) {
	remote, _ := peer.FromContext(ctx)
	switch info := remote.AuthInfo.(type) {
	case localPeer:
		return info.identify(ctx)
	case credentials.TLSInfo:
		if len(info.State.VerifiedChains) == 0 {
			break
		}
		certificate := info.State.VerifiedChains[0][0]
		caller := Caller{Host: certificate.Subject.CommonName, Fingerprint: Fingerprint(certificate), Server: isServer(certificate)}
		if named := metadata.ValueFromIncomingContext(ctx, userKey); len(named) == 1 {
			caller.User = new(pb.User)
			return caller, proto.Unmarshal([]byte(named[0]), caller.User)
		}
		return caller, nil
	}
	return Caller{}, wire.Denied("this host has not joined the cluster")
}

// lookupTimeout is how long a call waits for the name service. The caller may then try again.
const lookupTimeout = 3 * time.Second

func (p localPeer) identify(ctx context.Context) (Caller, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	user, err := p.lookUp(ctx, p.uid)
	if err != nil && status.Code(err) != codes.Unavailable {
		err = wire.Denied("%v", err)
	}
	return Caller{User: user}, err
}

// IdentifyUser is Identify for calls that are made on a user's behalf.
func IdentifyUser(ctx context.Context) (Caller, error) {
	caller, err := Identify(ctx)
	if err == nil && caller.User.GetName() == "" {
		err = wire.Denied("the call names no user")
	}
	return caller, err
}

// UserLookup names the user who has a uid. It fails with codes.Unavailable while the name service is down.
type UserLookup func(ctx context.Context, uid uint32) (*pb.User, error)

// PeerCredentials are for a server on a Unix socket.
func PeerCredentials(lookUp UserLookup) credentials.TransportCredentials {
	return WithHandshake(insecure.NewCredentials(), func(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
		uid, err := PeerUID(conn)
		return conn, localPeer{uid, lookUp}, err
	})
}

// localPeer is what the kernel says about the other end of a Unix socket.
type localPeer struct {
	uid    uint32
	lookUp UserLookup
}

func (localPeer) AuthType() string { return "SO_PEERCRED" }

// PeerUID asks the kernel who is at the other end of a Unix socket.
func PeerUID(conn net.Conn) (uint32, error) {
	socket, ok := conn.(syscall.Conn)
	if !ok || conn.LocalAddr().Network() != "unix" {
		return 0, errors.New("peer credentials need a Unix socket")
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	var creds *unix.Ucred
	var credsErr error
	err = raw.Control(func(fd uintptr) { creds, credsErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err := errors.Join(err, credsErr); err != nil {
		return 0, err
	}
	return creds.Uid, nil
}
