package sensor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/execd/host/passwd"
)

// quitTimeout is how long a sensor has from "quit" until it is killed.
const quitTimeout = time.Second

// process is a sensor's program, from one start to its end.
type process struct {
	command *exec.Cmd
	input   io.WriteCloser
	output  *bufio.Reader
	path    string
	file    os.FileInfo
	// stderrClosed is closed once nothing can write to the program's standard error any more.
	stderrClosed chan struct{}
}

func (s *sensor) start(ctx context.Context) (*process, error) {
	user, path := "", s.program
	if !strings.HasPrefix(path, "/") {
		user, path, _ = strings.Cut(path, "@/") // the name may hold an @ of its own
		path = "/" + path
	}
	account, err := passwd.ForProgram(ctx, user)
	if err != nil {
		return nil, err
	}
	// A thread that waits in exec for a dead file server would hold up the whole daemon, so a shell does that.
	command := exec.Command("/bin/sh", "-c", `exec "$0"`, path)
	command.Dir, command.Env = "/", s.Variables(account)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if int(account.User.Uid) != os.Getuid() {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: account.User.Uid, Gid: account.User.Gid, Groups: account.Gids}
	}
	p := &process{command: command, path: path, stderrClosed: make(chan struct{})}
	if p.file, err = os.Stat(path); err != nil {
		return nil, err
	}
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	stderr, err := command.StderrPipe()
	if err := errors.Join(inputErr, outputErr, err, command.Start()); err != nil {
		return nil, err
	}
	p.input, p.output = input, bufio.NewReaderSize(output, maxLine)
	go func() {
		defer close(p.stderrClosed)
		s.logStderr(stderr)
	}()
	return p, nil
}

// logStderr logs a sample of a sensor's standard error. A sensor that floods it is held up by the pipe.
func (s *sensor) logStderr(stderr io.Reader) {
	for lines := bufio.NewReaderSize(stderr, 64<<10); ; time.Sleep(50 * time.Millisecond) {
		line, _ := lines.ReadSlice('\n')
		if len(line) == 0 {
			return
		}
		s.warn("a load sensor complains", strings.TrimSpace(string(line)))
		_, _ = lines.Discard(lines.Buffered())
	}
}

// ask waits for a report, or for the end of the process.
func (p *process) ask() (values []value, stray string, err error) {
	_, _ = io.WriteString(p.input, "\n") // a program that has ended may have answered first
	return readReport(p.output)
}

// dead reports whether the program has exited. Its output may not have ended, if a child holds that open.
func (p *process) dead() bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, p.command.Process.Pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil || info.Signo != 0
}

// outdated reports whether the program's file has changed since it was started.
func (p *process) outdated() bool {
	now, err := os.Stat(p.path)
	return err == nil && (!os.SameFile(now, p.file) || !now.ModTime().Equal(p.file.ModTime()))
}

// end asks the program to quit, and then kills its process group. It reaps the leader last, so that the group's id cannot have been reused.
func (p *process) end() {
	go func() {
		_, _ = io.WriteString(p.input, "quit\n")
		_ = p.input.Close()
	}()
	select {
	case <-p.stderrClosed:
	case <-time.After(quitTimeout):
	}
	_ = syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL)
	_ = p.command.Wait()
}

const (
	maxLine = 4 << 10
	// maxReport bounds a report in bytes, with whatever comes before its "begin".
	maxReport = 256 << 10
)

// value is one line of a report.
type value struct{ host, name, text string }

// readReport reads up to the next "end". Stray is a line that it could make nothing of, if there was any.
func readReport(output *bufio.Reader) (values []value, stray string, err error) {
	for size, begun := 0, false; size <= maxReport; {
		raw, err := output.ReadSlice('\n')
		size += len(raw)
		line := strings.TrimSpace(strings.ToValidUTF8(string(raw), "\uFFFD"))
		switch parts := strings.SplitN(line, ":", 3); {
		case line == "end" && begun:
			return values, stray, nil
		case errors.Is(err, bufio.ErrBufferFull):
			return nil, "", fmt.Errorf("it wrote a line of more than %d bytes", maxLine)
		case errors.Is(err, io.EOF):
			return nil, "", errors.New("it ended")
		case err != nil:
			return nil, "", err
		case line == "begin" || line == "start":
			values, begun = nil, true
		case begun && len(parts) == 3 && parts[2] != "":
			values = append(values, value{parts[0], parts[1], strings.TrimSpace(parts[2])})
		case line != "":
			stray = line
		}
	}
	return nil, "", fmt.Errorf("it wrote more than %d bytes for one report", maxReport)
}
