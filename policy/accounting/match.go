package accounting

import (
	"slices"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

const operators = "|&!()"

// Matcher gives a request's filter for accounting records. Keeping only the newest is left to the caller.
func Matcher(r *pb.AccountingRequest) func(*pb.AccountingRecord) bool {
	name, host := AnyOf(pattern.Glob, string(r.Name)), AnyOf(pattern.HostMatches, r.Host)
	owner, group := AnyOf(pattern.Glob, r.Owners...), AnyOf(pattern.Glob, r.Group)
	project, department := AnyOf(pattern.Glob, r.Project), AnyOf(pattern.Glob, r.Department)
	account, queue := AnyOf(pattern.Glob, r.Account), AnyOf(pattern.Glob, r.Queue)
	environment := AnyOf(pattern.Glob, r.ParallelEnvironment)
	return func(e *pb.AccountingRecord) bool {
		return (r.Job == 0 || e.Job == r.Job && (r.Namesakes || !e.Namesake)) &&
			(r.After == 0 || e.Sequence > r.After) &&
			(r.Unstarted || len(e.Unstarted) == 0) && (r.Events || !IsEvent(e)) &&
			(r.Slots == 0 || e.Slots == r.Slots) &&
			inTime(r, e) && hasTask(r.Tasks, e) &&
			name(string(e.Name)) && host(e.Host) && owner(e.Owner) && group(e.Group) &&
			project(e.Project) && department(e.Department) && account(e.Account) &&
			queue(e.Queue) && environment(e.ParallelEnvironment)
	}
}

// IsEvent reports whether a record is for the daily log alone.
func IsEvent(e *pb.AccountingRecord) bool {
	return e.LogEntry.GetEvent() != pb.LogEntry_EVENT_UNSPECIFIED
}

// IsUsage reports whether a record is that of a run or a launch.
func IsUsage(e *pb.AccountingRecord) bool { return len(e.Unstarted) == 0 && !IsEvent(e) }

// Prefix gives the text that every match of a pattern begins with, and whether that is the only match.
func Prefix(text string) (prefix string, complete bool) {
	if strings.ContainsAny(text, operators) {
		return "", false
	}
	if wild := strings.IndexAny(text, `*?[\`); wild >= 0 {
		return text[:wild], false
	}
	return text, text != ""
}

// AnyOf tests a text against patterns. No pattern, or an empty one, takes every
// text. A job may be called "run(2)", so a pattern always matches itself.
func AnyOf(matches func(wildcard, text string) bool, patterns ...string) func(string) bool {
	if len(patterns) == 0 || slices.Contains(patterns, "") {
		return func(string) bool { return true }
	}
	expressions := make([]pattern.Expression, len(patterns))
	for i, text := range patterns {
		expressions[i] = func(test func(string) bool) bool { return test(text) }
		if parsed, err := pattern.Parse(text); err == nil && strings.ContainsAny(text, operators) {
			expressions[i] = parsed
		}
	}
	return func(text string) bool {
		if text == "" {
			text = None
		}
		return slices.Contains(patterns, text) || slices.ContainsFunc(expressions, func(expression pattern.Expression) bool {
			return expression(func(wildcard string) bool { return matches(wildcard, text) })
		})
	}
}

// inTime compares whole seconds, as the accounting file has them. Both bounds are included.
func inTime(r *pb.AccountingRequest, e *pb.AccountingRecord) bool {
	at := e.Started.GetSeconds()
	if r.ByEnd {
		at = e.Ended.GetSeconds()
	}
	return (r.Since == nil || at >= r.Since.Seconds) && (r.Until == nil || at <= r.Until.Seconds)
}

func hasTask(wanted []*pb.Range, e *pb.AccountingRecord) bool {
	if len(wanted) == 0 {
		return true
	}
	if len(e.Unstarted) == 0 {
		return taskset.Contains(wanted, e.Task)
	}
	deleted, err := taskset.New(e.Unstarted)
	if err == nil {
		deleted, err = deleted.Select(wanted)
	}
	// Select fails only if the overlap has too many pieces, and then it is not empty.
	return err != nil || !deleted.Empty()
}
