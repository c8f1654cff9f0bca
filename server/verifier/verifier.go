// Package verifier keeps the site's job submission verifier running.
package verifier

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/host/passwd"
	"gridiron/execd/host/program"
	"gridiron/policy/config"
	"gridiron/policy/jsv"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// exitTimeout is how long a verifier has to exit, once it is asked to.
const exitTimeout = time.Second

var errLate = errors.New("it gave no result")

// failed tells a failure of the verifier from its rejection of a job.
func failed(err error) bool { return err != nil && wire.RefusalOf(err) == nil }

// Verifier is for one goroutine at a time.
type Verifier struct {
	// Environment is all that the program gets, apart from its user's name and home.
	Environment []string
	Timeout     time.Duration
	Log         *slog.Logger

	child *child
}

// Verify returns a copy of the job with the program's corrections, or a *wire.Refusal.
func (v *Verifier) Verify(ctx context.Context, program config.Hook, job jsv.Submission) (jsv.Submission, error) {
	job.SubmitRequest = proto.CloneOf(job.SubmitRequest)
	err := v.verify(ctx, program, &job)
	if !failed(err) || passwd.Unavailable(err) {
		return job, err
	}
	v.Log.Error("the verifier failed", "program", program.Words[0], "error", err)
	return job, wire.Refuse(pb.Problem_KIND_DENIED, "the site's verifier %s failed: %v", program.Words[0], err)
}

func (v *Verifier) verify(ctx context.Context, program config.Hook, job *jsv.Submission) error {
	file, err := os.Stat(program.Words[0])
	if err != nil {
		return err
	}
	if c := v.child; c != nil && c.runs(program, file) {
		// The process may have exited or written nonsense since the last job. That is not this job's fault, so a new process gets a try.
		if err := v.ask(ctx, job); !failed(err) || errors.Is(err, errLate) {
			return err
		}
	}
	v.Stop()
	if v.child, err = v.start(ctx, program, file); err != nil {
		return err
	}
	return v.ask(ctx, job)
}

// ask has the child verify a job, and ends the child if it fails.
func (v *Verifier) ask(ctx context.Context, job *jsv.Submission) error {
	c := v.child
	ctx, cancel := context.WithTimeoutCause(ctx, v.Timeout, fmt.Errorf("%w within %s", errLate, v.Timeout))
	defer cancel()
	release := context.AfterFunc(ctx, c.hangUp)
	err := c.Verify(job)
	if inTime := release(); !inTime {
		err = context.Cause(ctx)
	} else if !failed(err) {
		return err
	}
	v.child = nil
	exit := c.end()
	if errors.Is(err, jsv.ErrEnded) {
		err = fmt.Errorf("%w (%s)", err, exit)
	}
	return err
}

// Stop ends the program, if it runs. The next job starts it again.
func (v *Verifier) Stop() {
	if v.child != nil {
		v.child.end()
		v.child = nil
	}
}

type child struct {
	*jsv.Conversation
	program config.Hook
	file    os.FileInfo
	command *exec.Cmd
	input   io.WriteCloser
	output  io.ReadCloser
}

func (v *Verifier) start(ctx context.Context, hook config.Hook, file os.FileInfo) (*child, error) {
	ctx, cancel := context.WithTimeout(ctx, v.Timeout)
	defer cancel()
	command := exec.Command(hook.Words[0], hook.Words[1:]...)
	err := program.Prepare(ctx, command, hook.User)
	if err != nil {
		return nil, err
	}
	command.Env, command.Stderr, command.WaitDelay = append(command.Env, v.Environment...), stderrLog{v.Log}, exitTimeout
	c := &child{program: hook, file: file, command: command}
	if c.input, err = command.StdinPipe(); err != nil {
		return nil, err
	}
	if c.output, err = command.StdoutPipe(); err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	c.Conversation = jsv.Converse(c.output, c.input, func(level, message string) {
		levels := map[string]slog.Level{"WARNING": slog.LevelWarn, "ERROR": slog.LevelError}
		v.Log.Log(context.Background(), levels[level], "the verifier says", "text", message)
	})
	return c, nil
}

func (c *child) runs(program config.Hook, file os.FileInfo) bool {
	return reflect.DeepEqual(c.program, program) && os.SameFile(c.file, file) && c.file.ModTime().Equal(file.ModTime()) && c.file.Size() == file.Size()
}

// hangUp interrupts whatever reads from the child or writes to it.
func (c *child) hangUp() {
	c.input.Close()
	c.output.Close()
}

// end asks the child to exit, kills all that is left of it, and says how it ended.
func (c *child) end() *os.ProcessState {
	defer time.AfterFunc(exitTimeout, c.hangUp).Stop()
	c.Quit()
	c.input.Close()
	_, _ = io.Copy(io.Discard, c.output)
	_ = syscall.Kill(-c.command.Process.Pid, syscall.SIGKILL) // until Wait, no other process can get the child's id
	_ = c.command.Process.Kill()                              // the child may have left its group
	_ = c.command.Wait()
	return c.command.ProcessState
}

// stderrLog takes a verifier's standard error to the log.
type stderrLog struct{ log *slog.Logger }

func (c stderrLog) Write(text []byte) (int, error) {
	c.log.Warn("the verifier complains", "text", strings.TrimSpace(string(text)))
	return len(text), nil
}
