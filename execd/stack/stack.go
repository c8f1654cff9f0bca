// Package stack tells where the threads of a process stand.
//
// The reading is left to eu-stack or gdb. They parse whatever programs and
// libraries the owner has made, so they run as the owner, with no privilege, and
// are only ever given a core: that of a crash, or a Snapshot of a live process.
package stack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/proto/pb"
)

const (
	// toolTimeout is how long a tool may take over one core.
	toolTimeout = 30 * time.Second
	// maxFrames is where a stack is cut. The outer frames go.
	maxFrames = 256
	maxOutput = 8 << 20
)

// ErrNoTool says that a host cannot read stacks.
var ErrNoTool = errors.New("neither eu-stack nor gdb is installed: install the package elfutils, or gdb")

// FindTool gives the path of the program that would read stacks.
func FindTool() (string, error) {
	for _, t := range tools {
		if path, err := exec.LookPath(t.name); err == nil {
			return path, nil
		}
	}
	return "", ErrNoTool
}

// OfCore gives the stacks in a core file, first that of the thread that crashed.
// Program is the path of its executable, which gdb needs. Both files are opened as the owner.
func OfCore(ctx context.Context, owner *pb.Account, program, core string) ([]*pb.Stack, error) {
	return read(ctx, owner, program, core, nil)
}

// OfSnapshot gives the stacks in a snapshot, first that of the main thread.
func OfSnapshot(ctx context.Context, owner *pb.Account, snapshot *pb.Snapshot) ([]*pb.Stack, error) {
	fd, err := unix.MemfdCreate("snapshot", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "snapshot")
	defer file.Close()
	if _, err := file.Write(snapshot.Core); err != nil {
		return nil, err
	}
	return read(ctx, owner, string(snapshot.Program), "/proc/self/fd/3", []*os.File{file})
}

func read(ctx context.Context, owner *pb.Account, program, core string, files []*os.File) ([]*pb.Stack, error) {
	path, err := FindTool()
	if err != nil {
		return nil, err
	}
	t := tools[slices.IndexFunc(tools, func(t tool) bool { return t.name == filepath.Base(path) })]
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	command := exec.Command(path, t.arguments(program, core)...)
	// With no DEBUGINFOD_URLS, neither tool goes to the network.
	command.Dir, command.Env, command.ExtraFiles = "/", []string{"LC_ALL=C"}, files
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if os.Getuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: owner.User.Uid, Gid: owner.Gids[0], Groups: owner.Gids}
	}
	output, stderr, err := run(ctx, command)
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%s did not finish in time", t.name)
	} else if err != nil {
		return nil, err
	}
	stacks := t.parse(strings.ToValidUTF8(output, "\uFFFD"))
	if len(stacks) == 0 || len(stacks[0].Frames) == 0 {
		firstLine, _, _ := strings.Cut(strings.ToValidUTF8(strings.TrimSpace(stderr), "\uFFFD"), "\n")
		return nil, fmt.Errorf("%s found no stack: %.200s", t.name, cmp.Or(firstLine, "it does not say why"))
	}
	return stacks, nil
}

// run does not ask how the tool ended: both fail when one frame of many is in doubt, and a shepherd's own reaper may take the status.
// Nor does it wait for one that is stuck on a file server.
func run(ctx context.Context, command *exec.Cmd) (output, stderr string, err error) {
	var streams [2]bytes.Buffer
	command.Stdout, command.Stderr = limitedWriter{&streams[0]}, limitedWriter{&streams[1]}
	if err := command.Start(); err != nil {
		return "", "", err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = command.Wait()
	}()
	select {
	case <-done:
		return streams[0].String(), streams[1].String(), nil
	case <-ctx.Done():
		_ = command.Process.Kill() // then it has just ended
		return "", "", ctx.Err()
	}
}

// limitedWriter fails when it is full, which closes the tool's pipe.
type limitedWriter struct{ to *bytes.Buffer }

func (b limitedWriter) Write(data []byte) (int, error) {
	if b.to.Len()+len(data) > maxOutput {
		return 0, io.ErrShortWrite
	}
	return b.to.Write(data)
}
