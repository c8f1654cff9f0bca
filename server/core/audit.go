package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// The audit log has every change of the configuration, whoever makes it, and all that operators and managers change.

// An entry quotes only so much of each text, and of a list. A host group may have ten thousand members.
const (
	mostQuoted = 1000
	mostListed = 10 * mostQuoted
)

// Act carries out a caller's request, and logs it if the caller is an operator or a manager.
func (j *Journal) Act(caller auth.Caller, request proto.Message, act func() error) error {
	j.actor = caller.Caller
	defer func() { j.actor = nil }()
	before := len(j.out.Records)
	if err := act(); err != nil || !caller.Operator {
		return err
	}
	if what := describeRequest(request); what != "" {
		j.audit("%s%s", what, when(len(j.out.Records) == before && leavesRecords(request), ", which changed nothing"))
	}
	return nil
}

// leavesRecords is false for the requests whose effect lies outside the State. Others may succeed though every job or queue has refused.
func leavesRecords(request proto.Message) bool {
	switch r := request.(type) {
	case *pb.ControlRequest:
		return r.Action != pb.ControlRequest_ACTION_SIGNAL
	case *pb.BackupRequest, *pb.DismissRequest, *pb.RotateRequest:
		return false
	}
	return true
}

func (j *Journal) audit(format string, args ...any) {
	j.out.Audit = append(j.out.Audit, &pb.AuditEntry{
		Time: timestamppb.New(j.now()), User: j.actor.GetUser().GetName(), Host: j.actor.GetHost(), What: fmt.Sprintf(format, args...),
	})
}

// KeepSince is how far back the accounting and the audit log must reach. It is nil for all the way.
func (j *Journal) KeepSince() *timestamppb.Timestamp {
	return j.daysAgo(j.config().Settings.KeepHistoryDays)
}

// KeepDaysSince is the same for the files of the daily log.
func (j *Journal) KeepDaysSince() *timestamppb.Timestamp {
	return j.daysAgo(j.config().Server.KeepDays)
}

func (j *Journal) daysAgo(days int) *timestamppb.Timestamp {
	if days == 0 {
		return nil
	}
	return timestamppb.New(j.now().AddDate(0, 0, -days))
}

func quoted[Text string | []byte](texts ...Text) string {
	var list strings.Builder
	for _, text := range texts {
		if list.Len() > mostListed {
			list.WriteString(" ...")
			break
		}
		fmt.Fprintf(&list, " %.*q%s", mostQuoted, text, when(len(text) > mostQuoted, "..."))
	}
	return strings.TrimPrefix(list.String(), " ")
}

// enumWords turns ACTION_CLEAR_ERROR into "clear error".
func enumWords(value fmt.Stringer) string {
	_, name, _ := strings.Cut(value.String(), "_")
	return strings.ToLower(strings.ReplaceAll(name, "_", " "))
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

func ofUsers(users []string) string { return when(len(users) > 0, " of "+quoted(users...)) }

// with lists the terms that are not empty.
func with(terms ...string) string {
	terms = slices.DeleteFunc(terms, func(term string) bool { return term == "" })
	return when(len(terms) > 0, " with "+strings.Join(terms, " and "))
}

// holdsAmong names the holds that a request asks for, of the given kinds.
func holdsAmong(asked []pb.Hold, kinds ...pb.Hold) (terms []string) {
	for _, hold := range kinds {
		terms = append(terms, when(slices.Contains(asked, hold), "the "+enumWords(hold)+" hold"))
	}
	return terms
}

func describeControl(r *pb.ControlRequest) string {
	var jobs [][]byte
	for _, selector := range r.Selectors {
		job := []byte(cmp.Or(string(selector.Job), "*"))
		for _, tasks := range selector.Tasks[:min(len(selector.Tasks), mostQuoted)] {
			job = fmt.Appendf(job, ".%d-%d:%d", tasks.First, tasks.Last, tasks.Step)
		}
		jobs = append(jobs, job)
	}
	terms := append(holdsAmong(r.Holds, state.EveryHold...), when(r.Signal > 0, fmt.Sprint("signal ", r.Signal)))
	return enumWords(r.Action) + " jobs " + quoted(jobs...) + ofUsers(r.Users) + with(terms...) + when(r.Force, " by force")
}

func describeDrain(r *pb.DrainRequest) string {
	if r.Resume {
		return "resume hosts " + quoted(r.Hosts...)
	}
	return "drain hosts " + quoted(r.Hosts...) + when(r.Start != nil, " from "+r.Start.AsTime().Format(time.RFC3339)) + when(r.End != nil, " until "+r.End.AsTime().Format(time.RFC3339)) +
		when(r.WhenEmpty != pb.WhenEmpty_WHEN_EMPTY_UNSPECIFIED, " to "+strings.TrimPrefix(enumWords(r.WhenEmpty), "empty ")+" them") + when(r.Reason != "", ": "+quoted(r.Reason))
}

// describeSubmission tells only of what a user could not have asked for. The job itself goes into the accounting.
func describeSubmission(r *pb.SubmitRequest) string {
	priority, tickets := r.Spec.GetPriority(), r.Spec.GetOverrideTickets()
	terms := with(append(holdsAmong(r.Holds, pb.Hold_HOLD_OPERATOR, pb.Hold_HOLD_SYSTEM),
		when(priority > 0, fmt.Sprint("priority ", priority)), when(tickets > 0, fmt.Sprint(tickets, " override tickets")))...)
	return when(terms != "" && r.Check < pb.Check_CHECK_ONLY, "submit a job"+terms)
}

// describeRequest gives "" for what anybody may do, and for a change of the configuration, which is logged object by object.
func describeRequest(request proto.Message) string {
	switch r := request.(type) {
	case *pb.SubmitRequest:
		return describeSubmission(r)
	case *pb.ControlRequest:
		return describeControl(r)
	case *pb.AlterRequest:
		return when(r.Check < pb.Check_CHECK_ONLY, fmt.Sprint("alter job ", r.Job))
	case *pb.RetryRequest:
		return fmt.Sprint("retry job ", r.Job, when(r.Hard != nil, " with a changed request"))
	case *pb.ConfigureRequest:
		return when(r.ClearUsage, "clear the usage")
	case *pb.ControlQueuesRequest:
		return enumWords(r.Action) + " queues " + quoted(r.Patterns...) + when(r.Force, " by force")
	case *pb.DrainRequest:
		return describeDrain(r)
	case *pb.ReserveRequest:
		return when(!r.CheckOnly, "reserve slots")
	case *pb.CancelReservationsRequest:
		return "cancel reservations " + cmp.Or(quoted(r.Reservations...), `"*"`) + ofUsers(r.Users)
	case *pb.ImportRequest:
		return when(!r.DryRun, fmt.Sprintf("import a site with %d accounting records", len(r.Records))+when(len(r.Work.GetJobs()) > 0, fmt.Sprintf(" and %d jobs", len(r.Work.GetJobs()))))
	case *pb.IssueTokenRequest:
		return "issue a " + when(r.Reusable, "reusable ") + when(r.Ephemeral, "ephemeral ") + when(r.Server, "server ") + "token" + when(r.Host != "", " to "+quoted(r.Host)) + " for " + r.Lifetime.AsDuration().String()
	case *pb.RevokeTokenRequest:
		return "revoke token " + quoted(r.Id)
	case *pb.RotateRequest:
		return "replace the authority's key, and revoke all tokens"
	case *pb.RevokeRequest:
		return "revoke host " + quoted(r.Host)
	case *pb.DismissRequest:
		return "remove server " + quoted(r.Host)
	case *pb.BackupRequest:
		return "take a backup"
	}
	return ""
}

func describeChange(change *pb.Change) string {
	object := cmp.Or(change.New, change.Old)
	subject := enumWords(object.Kind) + " " + quoted(object.Name)
	if change.New == nil {
		return "remove " + subject
	}
	verb, old := "change", change.Old
	if old == nil {
		verb, old = "add", config.Template(config.KeyOf(object))
	}
	var names, differences []string
	for _, setting := range slices.Concat(change.New.Settings, old.Settings) {
		before, after := valueOf(old, setting.Name), valueOf(change.New, setting.Name)
		if before != after && !slices.Contains(names, setting.Name) {
			names = append(names, setting.Name)
			differences = append(differences, setting.Name+when(change.Old != nil, " from "+quoted(before)+" to")+" "+quoted(after))
		}
	}
	return verb + " " + subject + when(differences != nil, ": "+strings.Join(differences, ", "))
}

func valueOf(object *pb.Object, name string) string {
	setting := config.Find(object, name)
	var value strings.Builder
	value.WriteString(setting.GetValue())
	for _, override := range setting.GetOverrides() {
		fmt.Fprintf(&value, ",[%s=%s]", override.Target, override.Value)
	}
	return value.String()
}
