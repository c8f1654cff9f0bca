package sensor

import (
	"bufio"
	"context"
	"errors"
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

// process is one life of a sensor's program.
type process struct {
	command *exec.Cmd
	input   io.WriteCloser
	output  *bufio.Reader
	path    string
	file    os.FileInfo
	// stderrClosed is closed once nothing can write to its standard error any more.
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

// logStderr logs a sample of a sensor's standard error. A flood waits in its pipe.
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
	_, _ = io.WriteString(p.input, "\n") // one that has ended may have answered first
	return readReport(p.output)
}

// dead notices what the end of its output does not, if a child holds that open.
func (p *process) dead() bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, p.command.Process.Pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil || info.Signo != 0
}

func (p *process) outdated() bool {
	now, err := os.Stat(p.path)
	return err == nil && (!os.SameFile(now, p.file) || !now.ModTime().Equal(p.file.ModTime()))
}

// end kills the process group before it reaps the leader, whose number is thus still its own.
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
