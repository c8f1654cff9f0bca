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

// drainedVariable names a descriptor that holds the path and content of each pipe that was read before the hand-over.
const drainedVariable = "GRIDIRON_DRAINED"

// handOver runs this command again in gridiron-commands. It returns only if that fails.
func handOver() error {
	own, err := os.Executable()
	if err != nil {
		return err
	}
	environment, drained := os.Environ(), new(pb.Environment)
	for path, content := range script.Drained() {
		drained.Exported = append(drained.Exported, &pb.Variable{Name: []byte(path), Value: content})
	}
	if len(drained.Exported) > 0 {
		fd, err := memoryFile(drained)
		if err != nil {
			return fmt.Errorf("cannot pass on what was piped in: %w", err)
		}
		environment = append(environment, fmt.Sprint(drainedVariable, "=", fd))
	}
	program := filepath.Join(filepath.Dir(own), "gridiron-commands")
	return fmt.Errorf("cannot run %s: %w", program, syscall.Exec(program, append([]string{"qsub"}, os.Args[1:]...), environment))
}

// memoryFile puts a message in a file that outlives this program.
func memoryFile(drained *pb.Environment) (fd int, err error) {
	rest, err := drained.MarshalVT()
	if err == nil {
		fd, err = unix.MemfdCreate(drainedVariable, 0)
	}
	for n := 0; err == nil && len(rest) > 0; rest = rest[max(n, 0):] {
		n, err = unix.Write(fd, rest)
	}
	return fd, err
}

// TakeOver is the other side of handOver, and does nothing without a hand-over.
func TakeOver() error {
	fd, err := strconv.Atoi(os.Getenv(drainedVariable))
	if err != nil {
		return nil //nolint:nilerr // nothing was left
	}
	file, drained := os.NewFile(uintptr(fd), drainedVariable), new(pb.Environment)
	encoded, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<62))
	if err := errors.Join(err, proto.Unmarshal(encoded, drained), file.Close(), os.Unsetenv(drainedVariable)); err != nil {
		return fmt.Errorf("cannot read what was piped in: %w", err)
	}
	for _, stream := range drained.Exported {
		script.Remember(string(stream.Name), stream.Value)
	}
	return nil
}
