package agent

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func socketPair(t *testing.T) (ends [2]*net.UnixConn) {
	descriptors, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	for i, descriptor := range descriptors {
		file := os.NewFile(uintptr(descriptor), "call")
		conn, err := net.FileConn(file)
		if err := errors.Join(err, file.Close()); err != nil {
			t.Fatal(err)
		}
		ends[i] = conn.(*net.UnixConn)
	}
	return ends
}

func TestEachWholeCallGetsOneAnswer(t *testing.T) {
	a := Agent[string]{
		Name: "echo",
		Calls: map[string]Call[string]{
			"echo": {Arguments: 1, Run: func(session string, args []string) ([]string, error) { return append(args, session), nil }},
			"fail": {Run: func(string, []string) ([]string, error) { return nil, errors.New("no") }},
		},
		Explain: func(_ string, err error) (int, string) { return 7, err.Error() },
	}
	const mismatch = "7|the library and its agent, echo, are of different versions|"
	// A bar stands for a NUL byte.
	for request, want := range map[string]string{
		"echo|a||": "0||a||one?word|", "fail|": "7|no|", "echo|": mismatch, "other|": mismatch, "echo|cut sho": "", "": "",
	} {
		ends := socketPair(t)
		go a.answer("one\x00word", ends[1])
		_, err := io.WriteString(ends[0], strings.ReplaceAll(request, "|", "\x00"))
		err = errors.Join(err, ends[0].CloseWrite())
		answer, readErr := io.ReadAll(ends[0])
		if got := strings.ReplaceAll(string(answer), "\x00", "|"); got != want || errors.Join(err, readErr, ends[0].Close()) != nil {
			t.Errorf("%q gives %q, want %q", request, got, want)
		}
	}
}
