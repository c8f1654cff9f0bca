// Package wire says where daemons listen, how much a message may hold, and how a refusal travels.
package wire

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/proto/pb"
)

// Version is the release.
const Version = "0.1.0"

// Protocol is the version of what daemons say to each other. It changes only if an older one would misunderstand.
const Protocol = 1

// ProtocolMismatch is the server's refusal of a daemon that speaks another.
func ProtocolMismatch(daemon string, protocol uint32) error {
	return Refuse(pb.Problem_KIND_DENIED, "denied: the %s speaks protocol %d, and the server (release %s) protocol %d; upgrade the older of the two",
		daemon, protocol, Version, Protocol)
}

// The TCP ports that daemons listen on by default.
const (
	ServerPort = "6460"
	ExecdPort  = "6461"
)

// Each end of a link sends something at least every HeartbeatInterval, and drops the link after LinkTimeout.
const (
	HeartbeatInterval = 3 * time.Second
	LinkTimeout       = 10 * time.Second
)

// StacksTimeout is how long a host may take over the stacks of one run.
const StacksTimeout = time.Minute

// Limits on input. Those on a job are in bytes.
const (
	MaxScript      = 64 << 20
	MaxEnvironment = 1 << 20
	MaxSpec        = 1 << 20
	// MaxWord is what Linux passes to a program as one argument or variable.
	MaxWord = 128<<10 - 1

	// MaxImport is how many accounting records one import may bring. They are all in memory at once.
	MaxImport = 2_000_000

	// MaxMessage lets the largest job through.
	MaxMessage = MaxScript + 16<<20
)

// Advertised is the address at which others reach a listener: its own or, if it takes any, the host's name.
func Advertised(host string, listener net.Listener) string {
	address := listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		return net.JoinHostPort(host, strconv.Itoa(address.Port))
	}
	return address.String()
}

// Refusal is the cluster's "no". Trying again will not change it.
type Refusal struct{ *pb.Problem }

// Refuse makes a Refusal.
func Refuse(kind pb.Problem_Kind, format string, args ...any) *Refusal {
	return &Refusal{&pb.Problem{Kind: kind, Message: Text(fmt.Sprintf(format, args...))}}
}

// Under names the rule that the refusal comes from, and what that was applied to.
func (r *Refusal) Under(rule pb.Problem_Rule, subject string) *Refusal {
	r.Rule, r.Subject = rule, Text(subject)
	return r
}

// Text makes a message, which may quote a file name, fit for a protobuf string.
func Text(message string) string { return strings.ToValidUTF8(message, "\uFFFD") }

func (r *Refusal) Error() string { return r.Message }

var refusalCodes = map[pb.Problem_Kind]codes.Code{
	pb.Problem_KIND_INVALID:   codes.InvalidArgument,
	pb.Problem_KIND_NOT_FOUND: codes.NotFound,
	pb.Problem_KIND_DENIED:    codes.PermissionDenied,
	pb.Problem_KIND_LIMIT:     codes.ResourceExhausted,
	pb.Problem_KIND_CONFLICT:  codes.Aborted,
}

// GRPCStatus lets a handler return the Refusal as it is.
func (r *Refusal) GRPCStatus() *status.Status {
	code, known := refusalCodes[r.Kind]
	if !known {
		code = codes.FailedPrecondition
	}
	plain := status.New(code, r.Message)
	if detailed, err := plain.WithDetails(r.Problem); err == nil {
		return detailed
	}
	return plain
}

// KindOf gives the kind of the Refusal in an error, if there is one.
func KindOf(err error) pb.Problem_Kind {
	if refusal := RefusalOf(err); refusal != nil {
		return refusal.Kind
	}
	return pb.Problem_KIND_UNSPECIFIED
}

// RefusalOf finds the Refusal in an error from a call, or gives nil.
func RefusalOf(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	for _, detail := range status.Convert(err).Details() {
		if problem, ok := detail.(*pb.Problem); ok {
			return &Refusal{problem}
		}
	}
	return nil
}
