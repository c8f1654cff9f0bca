package mompriv

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	// checkTimeout is long, since a check such as NHC has a shorter one of its own, and then says what hung.
	checkTimeout = 5 * time.Minute
	maxMessage   = 1024
	// A shell exits with these if it cannot run a program.
	statusNotExecutable, statusNotFound = 126, 127
)

// checkResult is the outcome of one health check.
type checkResult struct {
	script string
	began  time.Time
	// message is "" if the node is well. unrun says why the script could not be run, which closes no node.
	message, unrun string
}

// runCheck runs a health check. Only output that begins with ERROR is a failure, whatever the exit status.
func runCheck(ctx context.Context, script string, variables []string) checkResult {
	result := checkResult{script: script, began: time.Now()}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var output, complaint firstBytes
	// A thread that waits in exec for a dead file server would hold up the whole daemon, so a shell does that.
	command := exec.CommandContext(ctx, "/bin/sh", "-c", `exec "$0"`, script)
	command.Dir, command.Env, command.Stdout, command.Stderr = "/", variables, &output, &complaint
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second // what it leaves in the background may hold its output open
	done := make(chan error, 1)
	go func() { done <- command.Run() }()
	select {
	case <-ctx.Done(): // a process that waits for a disk may outlast SIGKILL
		result.message = fmt.Sprintf("ERROR: the health check %s has not ended after %s", script, time.Since(result.began).Round(time.Second))
	case err := <-done:
		exit, _ := errors.AsType[*exec.ExitError](err)
		switch {
		case strings.HasPrefix(strings.ToUpper(output.line()), "ERROR"):
			result.message = output.line()
		case command.Process == nil:
			result.unrun = err.Error()
		case exit != nil && (exit.ExitCode() == statusNotExecutable || exit.ExitCode() == statusNotFound):
			result.unrun = exit.Error() + ": " + complaint.line()
		}
	}
	return result
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(data []byte) (int, error) {
	*b = append(*b, data[:min(len(data), maxMessage-len(*b))]...)
	return len(data), nil
}

func (b *firstBytes) line() string {
	line, _, _ := strings.Cut(string(*b), "\n")
	return strings.TrimRight(line, " \t\r")
}
