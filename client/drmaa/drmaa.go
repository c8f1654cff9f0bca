// Package drmaa is DRMAA 1.0: the agent that keeps a session, and in c/ the library that programs load.
// Package agent says how the two talk.
package drmaa

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"gridiron/client/agent"
	"gridiron/client/reach"
	"gridiron/client/sge"
	"gridiron/client/sge/submit"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// AgentName is the name under which the library starts the program behind the commands.
const AgentName = "gridiron-drmaa"

// Agent is the command of that name.
func Agent(args []string) int {
	begin := func(alive context.Context) *session { return &session{alive: alive} }
	return agent.Agent[*session]{Name: AgentName, Begin: begin, Calls: calls(), Explain: (*session).explain}.Main(args)
}

func calls() map[string]agent.Call[*session] {
	return map[string]agent.Call[*session]{
		"init":  {Arguments: 1, Run: func(s *session, args []string) ([]string, error) { return one(s.open(args[0])) }},
		"names": {Arguments: 1, Run: func(_ *session, args []string) ([]string, error) { return attributeNames(shape(args[0])), nil }},
		"check": {Arguments: 2, Run: func(_ *session, args []string) ([]string, error) {
			return nil, check(shape(args[0]), args[1], args[2:])
		}},
		"run":   {Arguments: 4, Run: func(s *session, args []string) ([]string, error) { return s.run(readTemplate(args)) }},
		"state": {Arguments: 1, Run: func(s *session, args []string) ([]string, error) { return one(s.state(args[0])) }},
		"control": {Arguments: 2, Run: func(s *session, args []string) ([]string, error) {
			return nil, s.control(args[0], action(agent.Number(args[1])))
		}},
		"wait": {Arguments: 2, Run: func(s *session, args []string) ([]string, error) {
			return s.wait(args[0], timeout(agent.Number(args[1])))
		}},
		"synchronize": {Arguments: 2, Run: func(s *session, args []string) ([]string, error) {
			return nil, s.synchronize(args[2:], timeout(agent.Number(args[0])), args[1] != "0")
		}},
	}
}

func (s *session) explain(err error) (int, string) {
	outcome := failureOf(err)
	if s.alive.Err() != nil {
		outcome = &failure{noActiveSession, "the session has ended"}
	}
	return int(outcome.code), outcome.diagnosis
}

func one[T any](value T, err error) ([]string, error) { return []string{fmt.Sprint(value)}, err }

// code is one of the DRMAA_ERRNO values of drmaa.h.
type code int

const (
	success              code = 0
	internalError        code = 1
	communicationFailure code = 2
	authorizationFailure code = 3
	invalidArgument      code = 4
	noActiveSession      code = 5
	invalidContact       code = 7
	initFailed           code = 10
	invalidFormat        code = 13
	invalidValue         code = 14
	tryLater             code = 16
	denied               code = 17
	invalidJob           code = 18
	resumeInconsistent   code = 19
	suspendInconsistent  code = 20
	holdInconsistent     code = 21
	releaseInconsistent  code = 22
	exitTimeout          code = 23
)

type failure struct {
	code      code
	diagnosis string
}

func (f *failure) Error() string { return f.diagnosis }

func fail(code code, format string, args ...any) error {
	return &failure{code, fmt.Sprintf(format, args...)}
}

func failureOf(err error) *failure {
	known, isKnown := errors.AsType[*failure](err)
	switch {
	case err == nil:
		return &failure{code: success}
	case isKnown:
		return known
	case reach.IsOutage(err):
		return &failure{communicationFailure, sge.ErrorText(err)}
	case wire.KindOf(err) == pb.Problem_KIND_DENIED:
		return &failure{authorizationFailure, err.Error()}
	}
	return &failure{internalError, err.Error()}
}

// refusal words why a template did not become a job.
func refusal(err error) error {
	if _, known := errors.AsType[*failure](err); known || reach.IsOutage(err) {
		return err
	}
	diagnosis := strings.Join(submit.RefusalLines(err, false), "; ")
	if submit.IsTemporary(err) {
		return &failure{tryLater, diagnosis}
	}
	return &failure{denied, diagnosis}
}
