package drmaa

import (
	"errors"
	"fmt"
	"strings"

	"gridiron/client/reach"
	"gridiron/client/sge"
	"gridiron/client/sge/submit"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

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
