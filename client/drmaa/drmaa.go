// Package drmaa is DRMAA 1.0: the agent that keeps a session, and in c/ the library that programs load.
//
// The library is plain C, and starts one agent for each session. A Go runtime inside the host program
// would take over its signals, miss its setenv calls, and hang in any child that it forks.
//
// The agent's standard input is a socket, over which the library passes a new connection for each call.
// A call is its name and arguments, each followed by a NUL byte. The answer is written likewise: an error
// code, a diagnosis, and the values. The session lasts as long as that first socket.
package drmaa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"gridiron/client/cli"
	"gridiron/client/reach"
	"gridiron/client/sge"
	"gridiron/client/sge/submit"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// AgentName is the name under which the library starts the program behind the commands.
const AgentName = "gridiron-drmaa"

const detached = "--detached"

// Agent is the command of that name.
func Agent(args []string) int {
	run := detach
	if len(args) == 1 && args[0] == detached {
		run = serve
	}
	if err := run(); err != nil {
		cli.Say(os.Stderr, "%s: %v", AgentName, err)
		return 1
	}
	return 0
}

// detach starts the agent proper in a session of its own, out of reach of the host program's wait(2) and of Ctrl-C.
func detach() error {
	// The agent must not hold the host's pipes and locks open.
	inherited, listErr := os.ReadDir("/proc/self/fd")
	for _, entry := range inherited {
		if descriptor, _ := strconv.Atoi(entry.Name()); descriptor > syscall.Stderr {
			syscall.CloseOnExec(descriptor)
		}
	}
	self, err := os.Executable()
	if err := cmp.Or(listErr, err); err != nil {
		return err
	}
	agent := &exec.Cmd{Path: self, Args: []string{AgentName, detached}, Stdin: os.Stdin, Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	return agent.Start()
}

func serve() error {
	// A warning that nobody reads any longer must not end the session.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	var calls sync.WaitGroup
	defer calls.Wait()
	alive, end := context.WithCancel(context.Background())
	defer end()
	s := &session{alive: alive}
	for {
		conn, err := accept()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if conn != nil {
			calls.Go(func() { s.answer(conn) })
		}
	}
}

// accept gives nil if this process has no free descriptor for the connection. Only that call then fails.
func accept() (*net.UnixConn, error) {
	rights := make([]byte, unix.CmsgSpace(4))
	size, rightsSize, _, _, err := unix.Recvmsg(syscall.Stdin, make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC)
	if err == nil && size == 0 {
		err = io.EOF
	}
	messages, _ := unix.ParseSocketControlMessage(rights[:rightsSize])
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(descriptors) == 0 {
		return nil, err
	}
	file := os.NewFile(uintptr(descriptors[0]), "call")
	defer file.Close()
	conn, _ := net.FileConn(file)
	call, _ := conn.(*net.UnixConn)
	return call, nil
}

func (s *session) answer(conn *net.UnixConn) {
	defer conn.Close()
	request, err := io.ReadAll(conn)
	text, whole := strings.CutSuffix(string(request), "\x00")
	if err != nil || !whole {
		return
	}
	values, err := s.call(strings.Split(text, "\x00"))
	outcome := failureOf(err)
	if err != nil && s.alive.Err() != nil {
		outcome = &failure{noActiveSession, "the session has ended"}
	}
	words := append([]string{fmt.Sprint(outcome.code), cli.Printable(outcome.diagnosis)}, values...)
	_, _ = io.WriteString(conn, strings.Join(words, "\x00")+"\x00")
	_ = conn.CloseWrite() // a child that the host forked meanwhile may hold a copy of this end
}

// calls gives each call the number of arguments that it needs at least.
var calls = map[string]struct {
	arguments int
	run       func(s *session, args []string) ([]string, error)
}{
	"init":  {1, func(s *session, args []string) ([]string, error) { return one(s.open(args[0])) }},
	"names": {1, func(_ *session, args []string) ([]string, error) { return attributeNames(shape(args[0])), nil }},
	"check": {2, func(_ *session, args []string) ([]string, error) {
		return nil, check(shape(args[0]), args[1], args[2:])
	}},
	"run":   {4, func(s *session, args []string) ([]string, error) { return s.run(readTemplate(args)) }},
	"state": {1, func(s *session, args []string) ([]string, error) { return one(s.state(args[0])) }},
	"control": {2, func(s *session, args []string) ([]string, error) {
		return nil, s.control(args[0], action(number(args[1])))
	}},
	"wait": {2, func(s *session, args []string) ([]string, error) { return s.wait(args[0], timeout(number(args[1]))) }},
	"synchronize": {2, func(s *session, args []string) ([]string, error) {
		return nil, s.synchronize(args[2:], timeout(number(args[0])), args[1] != "0")
	}},
}

func (s *session) call(words []string) ([]string, error) {
	call, known := calls[words[0]]
	if !known || len(words) <= call.arguments {
		return nil, fail(internalError, "libdrmaa.so and its agent are of different versions")
	}
	return call.run(s, words[1:])
}

func one[T any](value T, err error) ([]string, error) { return []string{fmt.Sprint(value)}, err }

// number reads what the library has printed.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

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
