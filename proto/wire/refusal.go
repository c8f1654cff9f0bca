package wire

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// Refusal is an error that the cluster has decided on, so trying again will not help.
type Refusal struct{ *pb.Problem }

func Refuse(kind pb.Problem_Kind, format string, args ...any) *Refusal {
	return &Refusal{&pb.Problem{Kind: kind, Message: Text(fmt.Sprintf(format, args...))}}
}

// Under names the rule that the refusal comes from, and what that was applied to.
func (r *Refusal) Under(rule pb.Problem_Rule, subject string) *Refusal {
	r.Rule, r.Subject = rule, Text(subject)
	return r
}

// Text makes a message valid UTF-8, as a protobuf string must be. A message may quote a file name, which can be any bytes.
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
	if problem := new(pb.Problem); ReadDetail(err, problem) {
		return &Refusal{problem}
	}
	return nil
}

// ReadDetail fills in a message from the details of a call's error, and reports whether it has one of that type.
func ReadDetail(err error, message proto.Message) bool {
	for _, detail := range status.Convert(err).Proto().GetDetails() {
		if detail.UnmarshalTo(message) == nil {
			return true
		}
	}
	return false
}

func Invalid(format string, args ...any) *Refusal {
	return Refuse(pb.Problem_KIND_INVALID, format, args...)
}

func Denied(format string, args ...any) *Refusal {
	return Refuse(pb.Problem_KIND_DENIED, "denied: "+format, args...)
}

// PastLimit refuses a request that goes past a stated limit.
func PastLimit(format string, args ...any) *Refusal {
	return Refuse(pb.Problem_KIND_LIMIT, format, args...)
}

// NotFound refuses a request for something that is not there.
func NotFound(format string, args ...any) *Refusal {
	return Refuse(pb.Problem_KIND_NOT_FOUND, format, args...)
}

// NoSuchJob is Grid Engine's wording, which tools look for.
func NoSuchJob[Number ~uint64](number Number) *Refusal {
	return NotFound("job \"%d\" does not exist", number)
}
