// Package agent is the process that does the work of libdrmaa.so and libtorque.so, and in c/ their side of it.
//
// The libraries are plain C. A Go runtime inside the host program would take over
// its signals, miss its setenv calls, and hang in any child that it forks.
//
// The agent's standard input is a socket, over which the library passes a new connection for each call.
// A call is its name and arguments, each followed by a NUL byte. The answer is written likewise: an error
// code, a diagnosis, and the values. The session lasts as long as that first socket.
package agent

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/execd/host/hostfs"
)

// Agent declares an agent whose session is an S.
type Agent[S any] struct {
	// Name is the name under which the library starts the program behind the commands.
	Name string
	// KeepsOutput gives the agent the host program's standard output. It always has the standard error.
	KeepsOutput bool
	// Begin makes the session. The context ends when the library leaves it.
	Begin func(alive context.Context) S
	// End, if it is set, is called after the last call. The agent exits when it returns.
	End   func(S)
	Calls map[string]Call[S]
	// Explain gives the code and the diagnosis for a call's error.
	Explain func(S, error) (code int, diagnosis string)
}

// Call is one thing that the library may ask for. Calls may run at the same time.
type Call[S any] struct {
	// Arguments is how many it needs at least.
	Arguments int
	Run       func(session S, args []string) (values []string, err error)
}

const detached = "--detached"

// Main is the command of the agent's name.
func (a Agent[S]) Main(args []string) int {
	run := a.detach
	if len(args) == 1 && args[0] == detached {
		run = a.serve
	}
	if err := run(); err != nil {
		cli.Say(os.Stderr, "%s: %v", a.Name, err)
		return 1
	}
	return 0
}

// detach starts the agent proper in a session of its own, out of reach of the host program's wait(2) and of Ctrl-C.
func (a Agent[S]) detach() error {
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
	proper := &exec.Cmd{Path: self, Args: []string{a.Name, detached}, Stdin: os.Stdin, Stderr: os.Stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if a.KeepsOutput {
		proper.Stdout = os.Stdout
	}
	return proper.Start()
}

func (a Agent[S]) serve() error {
	// A warning that nobody reads any longer must not end the session.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	alive, leave := context.WithCancel(context.Background())
	session := a.Begin(alive)
	if a.End != nil {
		defer a.End(session)
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	defer leave()
	for {
		conn, err := accept()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if conn != nil {
			calls.Go(func() { a.answer(session, conn) })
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

func (a Agent[S]) answer(session S, conn *net.UnixConn) {
	defer conn.Close()
	request, err := io.ReadAll(conn)
	text, whole := strings.CutSuffix(string(request), "\x00")
	if err != nil || !whole {
		return
	}
	values, err := a.call(session, strings.Split(text, "\x00"))
	code, diagnosis := 0, ""
	if err != nil {
		code, diagnosis = a.Explain(session, err)
	}
	var answer []byte
	for _, word := range append([]string{strconv.Itoa(code), cli.Printable(diagnosis)}, values...) {
		// A NUL byte in one user's text would shift all the words after it.
		answer = append(append(answer, strings.ReplaceAll(word, "\x00", "?")...), 0)
	}
	_, _ = conn.Write(answer)
	_ = conn.CloseWrite() // a child that the host forked meanwhile may hold a copy of this end
}

func (a Agent[S]) call(session S, words []string) ([]string, error) {
	call, known := a.Calls[words[0]]
	if !known || len(words) <= call.Arguments {
		return nil, errors.New("the library and its agent, " + a.Name + ", are of different versions")
	}
	return call.Run(session, words[1:])
}

// Dial finds this host's daemon, and then leaves the program's folder, so as not to keep its file system busy.
func Dial() (*client.Client, error) {
	defer func() { _ = os.Chdir("/") }()
	if socket := os.Getenv(hostfs.SocketVariable); socket != "" {
		whole, err := filepath.Abs(socket)
		if err != nil {
			return nil, err
		}
		return client.DialSocket(whole)
	}
	return client.Dial()
}

// Number reads what the library has printed.
func Number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
