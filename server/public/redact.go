package public

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

type fieldNames = []protoreflect.Name

// shownTexts lists the fields of text that are shown, by message. So a new field of text is hidden until it is added here.
// Numbers, times and flags are always shown.
var shownTexts = map[protoreflect.Name]fieldNames{
	"JobStatus":        {"name", "owner", "queue", "reason", "remedies"},
	"JobSpec":          {"queue"},
	"ResourceRequest":  {"queues"},
	"Resource":         {"name", "value"},
	"Parallelism":      {"environment"},
	"Obstacle":         {"reason", "places"},
	"QuotaStatus":      {"rule", "resource", "used", "limit"},
	"RunStatus":        {"silent_hosts"},
	"RunHealth":        {"host"},
	"Share":            {"queue", "host"},
	"AccountingRecord": {"name", "owner", "launch", "queue", "entered_queue", "host", "unused_hosts"},
	"OutcomeCount":     {"outcome"},
	"Verdict":          {"detail", "host", "requester"},
	"Limit":            {"name", "queue"},
	"HostUse":          {"host"},
	"Crash":            {"host", "problem"},
	"QueueStatus":      {"queue", "host", "errors", "closures", "alarms", "suspend_alarms"},
	"HostStatus":       {"name"},
	"Closure":          {"note", "by"},
}

// hiddenMessages would say nothing without their text.
var hiddenMessages = []protoreflect.Name{"Output", "Delivery", "Stack", "Command", "Files", "Environment"}

// redact returns a copy of a message with only what is public.
func redact[M proto.Message](cluster *config.Cluster, message M) M {
	return redactor{cluster}.copyOf(message.ProtoReflect()).Interface().(M)
}

type redactor struct{ *config.Cluster }

func (r redactor) copyOf(from protoreflect.Message) protoreflect.Message {
	to, texts := from.New(), shownTexts[from.Descriptor().Name()]
	for field, value := range from.Range {
		isText := field.Kind() == protoreflect.StringKind || field.Kind() == protoreflect.BytesKind
		switch inner := field.Message(); {
		case isText && !slices.Contains(texts, field.Name()), field.IsMap(), inner != nil && slices.Contains(hiddenMessages, inner.Name()):
		case field.IsList():
			for i := range value.List().Len() {
				to.Mutable(field).List().Append(r.valueOf(field, value.List().Get(i)))
			}
		default:
			to.Set(field, r.valueOf(field, value))
		}
	}
	r.narrow(to.Interface())
	return to
}

func (r redactor) valueOf(field protoreflect.FieldDescriptor, value protoreflect.Value) protoreflect.Value {
	if field.Message() == nil {
		return value
	}
	return protoreflect.ValueOfMessage(r.copyOf(value.Message()))
}

// narrow handles the shown fields that may hold more than is public.
func (r redactor) narrow(message proto.Message) {
	switch m := message.(type) {
	case *pb.ResourceRequest:
		m.Resources, m.Queues = r.amounts(m.Resources), slices.DeleteFunc(m.Queues, r.isPattern)
	case *pb.JobSpec:
		m.MasterResources, m.SlaveResources = r.amounts(m.MasterResources), r.amounts(m.SlaveResources)
	case *pb.Chunk:
		m.Resources = r.amounts(m.Resources)
	case *pb.Parallelism:
		if r.Environment(m.Environment) == nil {
			m.Environment = ""
		}
	case *pb.AccountingRecord:
		m.Asked = r.amounts(m.Asked)
	case *pb.Verdict:
		m.Detail = r.withoutTextRequests(detailOf(m))
	case *pb.Crash:
		m.Problem = strings.TrimPrefix(systemError(": "+m.Problem), ": ")
	case *pb.Obstacle:
		if m.Kind == pb.Obstacle_KIND_UNAVAILABLE {
			m.Reason = withoutHostsWords(m.Reason)
		}
		m.Reason = r.withoutTextRequests(m.Reason)
	case *pb.QueueStatus:
		for i, text := range m.Errors {
			m.Errors[i] = withoutHostsWords(text)
		}
	}
}

// amounts leaves out the requests that are text, which might be anything.
func (r redactor) amounts(requests []*pb.Resource) []*pb.Resource {
	return slices.DeleteFunc(requests, func(asked *pb.Resource) bool {
		return r.Resources[asked.Name] == nil || !r.Resources[asked.Name].Type.Numeric()
	})
}

// isPattern reports whether a request for queues is more than the names of a queue and a host that exist.
func (r redactor) isPattern(asked string) bool {
	queue, host, _ := strings.Cut(asked, "@")
	return r.Queues[queue] == nil || host != "" && r.Hosts[host] == nil
}

// withoutTextRequests replaces a clause that quotes the value of a resource which is text.
func (r redactor) withoutTextRequests(clause string) string {
	for word := range strings.FieldsSeq(clause) {
		name, _, quotes := strings.Cut(strings.TrimLeft(word, "("), "=")
		if definition := r.Resources[name]; quotes && definition != nil && !definition.Type.Numeric() {
			return "it does not offer the " + definition.Name + " that the job asks for"
		}
	}
	return clause
}

// withoutHostsWords cuts a clause before what a host has said itself, which has paths in it.
func withoutHostsWords(clause string) string {
	clause, _, _ = strings.Cut(clause, ": ")
	return clause
}
