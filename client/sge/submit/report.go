package submit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/script"
	"gridiron/client/sge"
	"gridiron/client/submission"
	"gridiron/policy/options"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// The exit statuses that Grid Engine gives.
const (
	exitFailure  = 1
	exitUsage    = 2
	exitNoInput  = 4
	exitNoCopy   = 4
	exitBadValue = 7
	exitNoFile   = 14
	exitTryAgain = 25
)

// exit ends a command with a status, and with lines for standard error.
type exit struct {
	status int
	lines  []string
}

// errDone and errReported end a command that has said all there is to say.
var (
	errDone     = &exit{}
	errReported = &exit{status: exitFailure}
)

func (e *exit) Error() string { return strings.Join(e.lines, "\n") }

func fail(status int, format string, args ...any) error {
	return &exit{status, []string{fmt.Sprintf(format, args...)}}
}

// finish prints how a command failed, and gives its exit status.
func finish(command options.Command, err error) int {
	if submission.Succeeded(err) {
		return 0
	}
	result, ok := errors.AsType[*exit](err)
	if !ok {
		result = &exit{exitFailure, []string{fmt.Sprintf("%s: %s", command, RefusalLines(err, false)[0])}}
	}
	for _, line := range result.lines {
		cli.Say(os.Stderr, "%s", line)
	}
	return result.status
}

// usage words a mistake in the options.
func usage(command options.Command, err error) error {
	if err == nil {
		return nil
	}
	status := exitUsage
	if _, bad := errors.AsType[*options.ValueError](err); bad {
		status = exitBadValue
	}
	if _, placed := errors.AsType[*script.Mistake](err); placed {
		return fail(status, "%v", err)
	}
	return fail(status, "%s: %v", command, err)
}

var temporaryLimits = []string{"max_jobs", "max_u_jobs", "advance reservations are allowed", "(MAX_USER_", "max_connections", "max_calls", "max_request_bytes"}

// IsTemporary reports whether a job was refused for a limit that passes with time, and not for one that the job itself breaks.
func IsTemporary(err error) bool {
	return wire.KindOf(err) == pb.Problem_KIND_LIMIT && slices.ContainsFunc(temporaryLimits, func(name string) bool { return strings.Contains(err.Error(), name) })
}

// RefusalLines words the failure of a call. With onlyChecks the call was a trial, as for -w v.
func RefusalLines(err error, onlyChecks bool) []string {
	refusal := wire.RefusalOf(err)
	switch {
	case refusal == nil || refusal.Kind != pb.Problem_KIND_UNSUITABLE:
		return []string{sge.ErrorText(err)}
	case onlyChecks:
		return append(obstacleLines(refusal.Obstacles), "verification: no suitable queues")
	}
	return append([]string{"error: no suitable queues"}, obstacleLines(refusal.Obstacles)...)
}

const verified = "verification: found suitable queue(s)"

func obstacleLines(obstacles []*pb.Obstacle) []string {
	lines := make([]string, len(obstacles))
	for i, obstacle := range obstacles {
		lines[i] = sge.Objection(obstacle)
	}
	return lines
}

// advice is the part of the server's answer that is for people.
type advice interface {
	GetWarnings() []string
	GetNever() []*pb.Obstacle
}

// noAdvice is for the warnings that come before any answer.
var noAdvice *pb.SubmitResponse

// warn is silent under -terse, because some tools read both streams as the job's number.
func (r *request) warn(answer advice) {
	if r.Terse {
		return
	}
	warnings := slices.Concat(r.Warnings, answer.GetWarnings())
	if never := answer.GetNever(); len(never) > 0 && !r.Unchecked {
		warnings = append(append(warnings, "no suitable queues"), obstacleLines(never)...)
	}
	for _, warning := range warnings {
		cli.Say(os.Stderr, "warning: %s", warning)
	}
}

func announce(number uint64, spec *pb.JobSpec, terse bool) {
	kind, label := "job", fmt.Sprint(number)
	if len(spec.Tasks) > 0 {
		kind, label = "job-array", label+"."+options.FormatArray(spec.Tasks)
	}
	if terse {
		fmt.Println(label)
	} else {
		cli.Say(os.Stdout, `Your %s %s ("%s") has been submitted`, kind, label, spec.Name)
	}
}
