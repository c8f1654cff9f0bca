package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"gridiron/client/reach"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Code is one of Torque's errors. Tools test the exit status, and some test the text.
type Code struct {
	Status int
	Text   string
}

// Torque's errors. Each status is the error's number modulo 256.
var (
	Failure          = Code{1, "Request failed"}
	BadSyntax        = Code{27, "Command syntax invalid"}
	UnknownJob       = Code{153, "Unknown Job Id Error"}
	UnknownAttribute = Code{154, "Undefined attribute "}
	Unauthorized     = Code{159, "Unauthorized Request "}
	UnknownSignal    = Code{167, "Unknown/illegal signal name"}
	BadValue         = Code{168, "Illegal attribute or resource value"}
	JobRunning       = Code{169, "Cannot modify attribute while job running "}
	WrongState       = Code{170, "Request invalid for state of job"}
	UnknownQueue     = Code{172, "Unknown queue"}
	QueueDisabled    = Code{175, "Queue is not enabled"}
	QueueAccess      = Code{176, "No access permission for queue"}
	BadUser          = Code{177, "Bad UID for job execution"}
	QueueBusy        = Code{181, "Cannot delete busy queue"}
	NoServer         = Code{185, "No server to connect to"}
	UnknownResource  = Code{189, "Unknown resource type "}
	ExceedsLimits    = Code{190, "Job exceeds queue resource limits"}
	NoDefaultQueue   = Code{191, "No default queue specified"}
	NotRerunnable    = Code{192, "job is not rerunnable"}
	NoRoute          = Code{193, "Job rejected by all possible destinations (check syntax, queue resources, ...)"}
	Unavailable      = Code{198, "Resource temporarily unavailable"}
	BadGroup         = Code{199, "Bad GID for job execution"}
	QueueFull        = Code{200, "Maximum number of jobs already in queue"}
	BadDependency    = Code{208, "Invalid Job Dependency"}
	QueueFullForUser = Code{228, "Maximum number of jobs already in queue for user"}
	BadArray         = Code{235, "Bad Job Array Request"}
)

// The commands exit with 1 for these.
var (
	ReadOnly    = Code{1, "Cannot set attribute, read only or insufficient permission "}
	QueueExists = Code{1, "Queue already exists"}
	UnknownNode = Code{1, "Unknown node "}
	NodeExists  = Code{1, "Node name already exists"}
)

// Outage is NoServer as the commands word it when the cluster does not answer. By these words, tools tell an outage from a job's end.
var Outage = Code{NoServer.Status, "cannot connect to server default (errno=15033) " + NoServer.Text}

// Error is a Code, and what follows its text.
type Error struct {
	Code
	Detail string
}

func (e *Error) Error() string { return e.Text + e.Detail }

// With adds a message, as Torque does.
func (c Code) With(message string) *Error { return &Error{c, " MSG=" + message} }

// AsBadValue makes BadValue of an error that is not one of Torque's. It leaves nil as it is.
func AsBadValue(err error) error {
	if _, known := errors.AsType[*Error](err); known || err == nil {
		return err
	}
	return BadValue.With(err.Error())
}

var ruleCodes = map[pb.Problem_Rule]Code{
	pb.Problem_RULE_UNKNOWN_QUEUE: UnknownQueue, pb.Problem_RULE_NO_DEFAULT_QUEUE: NoDefaultQueue, pb.Problem_RULE_QUEUE_DISABLED: QueueDisabled,
	pb.Problem_RULE_ROUTE_ONLY: QueueAccess, pb.Problem_RULE_KIND_OF_JOB: QueueAccess, pb.Problem_RULE_NO_ROUTE: NoRoute,
	pb.Problem_RULE_QUEUE_FULL: QueueFull, pb.Problem_RULE_QUEUE_FULL_FOR_USER: QueueFullForUser, pb.Problem_RULE_QUEUE_BUSY: QueueBusy,
	pb.Problem_RULE_ARRAY_SIZE: BadArray, pb.Problem_RULE_TASK_CONCURRENCY: BadArray, pb.Problem_RULE_DEPENDENCY: BadDependency,
	pb.Problem_RULE_GROUP: BadGroup, pb.Problem_RULE_RUNNING: WrongState, pb.Problem_RULE_ENDED: WrongState,
}

// messagePrefixes are Torque's own words after MSG=, on which tools match.
var messagePrefixes = map[pb.Problem_Rule]string{
	pb.Problem_RULE_UNKNOWN_QUEUE:       "requested queue not found",
	pb.Problem_RULE_NO_DEFAULT_QUEUE:    "requested queue not found",
	pb.Problem_RULE_QUEUE_DISABLED:      "queue is disabled",
	pb.Problem_RULE_USER_LIST:           "user ACL rejected the submitting user",
	pb.Problem_RULE_GROUP_LIST:          "group ACL is not satisfied",
	pb.Problem_RULE_QUEUE_FULL:          "total number of jobs in queue exceeds the queue limit",
	pb.Problem_RULE_QUEUE_FULL_FOR_USER: "total number of current user's jobs exceeds the queue limit",
	pb.Problem_RULE_ARRAY_SIZE:          "Requested array size too large, limit is $subject",
	pb.Problem_RULE_TASK_CONCURRENCY:    "Requested slot limit invalid, limit is $subject",
	pb.Problem_RULE_ABOVE_MAXIMUM:       "cannot satisfy queue max $subject requirement",
	pb.Problem_RULE_BELOW_MINIMUM:       "Cannot satisfy queue min $subject requirement",
}

const noFeasibleNodes = "cannot locate feasible nodes (nodes file is empty, all systems are busy, or no nodes have the requested feature)"

var kindCodes = map[pb.Problem_Kind]Code{
	pb.Problem_KIND_INVALID: BadValue, pb.Problem_KIND_NOT_FOUND: UnknownJob, pb.Problem_KIND_DENIED: Unauthorized,
	pb.Problem_KIND_LIMIT: ExceedsLimits, pb.Problem_KIND_CONFLICT: Unavailable, pb.Problem_KIND_UNSUITABLE: ExceedsLimits,
}

// Explain gives any error as Torque would, with the cluster's own reason after the words that tools know.
func Explain(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	refusal := wire.RefusalOf(err)
	if reach.IsOutage(err) {
		return Outage.With(err.Error())
	} else if refusal == nil {
		return Failure.With(err.Error())
	}
	reason := refusal.Message
	if prefix := messagePrefixes[refusal.Rule]; prefix != "" {
		reason = strings.Replace(prefix, "$subject", refusal.Subject, 1) + ": " + reason
	}
	switch resource := "Resource_List." + refusal.Subject; {
	case refusal.Rule == pb.Problem_RULE_UNKNOWN_RESOURCE:
		return &Error{UnknownResource, " " + resource}
	case refusal.Rule == pb.Problem_RULE_BAD_VALUE && refusal.Subject == "nodes":
		return BadSyntax.With("Invalid Syntax: " + reason)
	case refusal.Rule == pb.Problem_RULE_BAD_VALUE:
		return &Error{BadValue, " for " + resource + " MSG=" + reason}
	case refusal.Rule == pb.Problem_RULE_RUNNING && refusal.Subject != "":
		return &Error{JobRunning, " " + resource}
	case refusal.Obstacles != nil:
		return ExceedsLimits.With(noFeasibleNodes + ": " + Reasons(refusal.Obstacles))
	}
	return cmp.Or(ruleCodes[refusal.Rule], kindCodes[refusal.Kind]).With(reason)
}

// Reasons words, on one line, why a job does not start.
func Reasons(obstacles []*pb.Obstacle) string {
	reasons := make([]string, len(obstacles))
	for i, obstacle := range obstacles {
		switch {
		case obstacle.PlaceCount > 1:
			reasons[i] = fmt.Sprintf("%s and %d more: ", obstacle.Places[0], obstacle.PlaceCount-1)
		case obstacle.PlaceCount == 1:
			reasons[i] = obstacle.Places[0] + ": "
		}
		reasons[i] += obstacle.Reason
	}
	return strings.Join(reasons, "; ")
}
