package server

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/execd/host/relay"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// callHost calls a host's daemon for a command whose caller the core has checked.
//
// A host that does not answer comes back as a refusal of KIND_NOT_FOUND, and not as codes.Unavailable,
// which the command would take for the server's own absence, and wait out.
func (a *api) callHost(contact *pb.Contact, call func(*grpc.ClientConn) error) error {
	conn, err := relay.DialHost(a.identity, contact)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err = call(conn); status.Code(err) == codes.Unavailable && a.daemon.Err() == nil {
		return wire.Refuse(pb.Problem_KIND_NOT_FOUND, "host %s cannot be reached: %s", contact.Host, status.Convert(err).Message())
	}
	return err
}
