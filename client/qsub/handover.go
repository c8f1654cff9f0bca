package qsub

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"gridiron/client/script"
	"gridiron/proto/pb"
)

// pipesVariable names a descriptor that holds the path and content of each pipe that was read before the hand-over.
const pipesVariable = "GRIDIRON_DRAINED"

// handOver runs this command again in gridiron-commands. It returns only if that fails.
func handOver() error {
	own, err := os.Executable()
	if err != nil {
		return err
	}
	environment := os.Environ()
	if len(script.Pipes) > 0 {
		fd, err := savePipes()
		if err != nil {
			return fmt.Errorf("cannot pass on what was piped in: %w", err)
		}
		environment = append(environment, fmt.Sprint(pipesVariable, "=", fd))
	}
	program := filepath.Join(filepath.Dir(own), "gridiron-commands")
	return fmt.Errorf("cannot run %s: %w", program, syscall.Exec(program, append([]string{"qsub"}, os.Args[1:]...), environment))
}

// savePipes writes a file in memory, which outlives this program.
func savePipes() (fd int, err error) {
	pipes := new(pb.Environment)
	for path, content := range script.Pipes {
		pipes.Exported = append(pipes.Exported, &pb.Variable{Name: []byte(path), Value: content})
	}
	rest, err := pipes.MarshalVT()
	if err == nil {
		fd, err = unix.MemfdCreate(pipesVariable, 0)
	}
	for n := 0; err == nil && len(rest) > 0; rest = rest[max(n, 0):] {
		n, err = unix.Write(fd, rest)
	}
	return fd, err
}

// TakeOver is the other side of handOver, and does nothing without a hand-over.
func TakeOver() error {
	fd, err := strconv.Atoi(os.Getenv(pipesVariable))
	if err != nil {
		return nil //nolint:nilerr // nothing was left
	}
	file, pipes := os.NewFile(uintptr(fd), pipesVariable), new(pb.Environment)
	encoded, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<62))
	if err := errors.Join(err, proto.Unmarshal(encoded, pipes), file.Close(), os.Unsetenv(pipesVariable)); err != nil {
		return fmt.Errorf("cannot read what was piped in: %w", err)
	}
	for _, pipe := range pipes.Exported {
		script.Pipes[string(pipe.Name)] = pipe.Value
	}
	return nil
}
