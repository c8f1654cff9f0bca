// Package stack reads the call stacks of a process's threads.
//
// The reading is left to eu-stack or gdb. They parse whatever programs and
// libraries the owner has made, so they run as the owner, with no privilege, and
// are only ever given a core: that of a crash, or a Snapshot of a live process.
package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

const (
	// toolTimeout is how long a tool may take over one core.
	toolTimeout = 30 * time.Second
	// maxFrames is where a stack is cut. The outermost frames are dropped.
	maxFrames = 256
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
	output, stderr, err := spawn.Output(ctx, command)
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%s did not finish in time", t.name)
	} else if command.Process == nil {
		return nil, err
	}
	// How the tool ended is ignored. Both tools fail when one frame of many is in doubt, and a shepherd's reaper may take the status.
	stacks := t.parse(strings.ToValidUTF8(output, "\uFFFD"))
	if len(stacks) == 0 || len(stacks[0].Frames) == 0 {
		firstLine, _, _ := strings.Cut(strings.ToValidUTF8(strings.TrimSpace(stderr), "\uFFFD"), "\n")
		return nil, fmt.Errorf("%s found no stack: %.200s", t.name, cmp.Or(firstLine, "it does not say why"))
	}
	return stacks, nil
}

// maxName cuts the names that C++ templates give.
const maxName = 300

type tool struct {
	name      string
	arguments func(program, core string) []string
	parse     func(output string) []*pb.Stack
}

// tools are the debuggers that can read a core, the quicker one first.
var tools = []tool{
	{"eu-stack", func(_, core string) []string {
		return []string{"--core=" + core, "--module", "--source", "--inlines", "-n", strconv.Itoa(maxFrames)}
	}, parseElfutils},
	{"gdb", func(program, core string) []string {
		arguments := []string{"--nx", "--batch"}
		for _, setting := range []string{"auto-load off", "width 0", "print frame-arguments presence", "print frame-info location-and-address", "backtrace past-main"} {
			arguments = append(arguments, "-iex", "set "+setting)
		}
		if program != "" {
			arguments = append(arguments, "--se="+program)
		}
		return append(arguments, "--core="+core, "-ex", "thread apply all -ascending -c backtrace "+strconv.Itoa(maxFrames))
	}, parseGDB},
}

var (
	elfutilsFrame  = regexp.MustCompile(`^#\d+ +0x[0-9a-f]+(?: (.*?))??(?: - (.*))?$`)
	elfutilsSource = regexp.MustCompile(`^    (.+?:\d+)(?::\d+)?$`)
	gdbFrame       = regexp.MustCompile(`^#\d+ +(?:0x[0-9a-f]+ in )?(.*?)(?: \((?:\.\.\.)?\)(?: at (.+:\d+)| from (.+))?)?$`)
)

func parseElfutils(output string) (stacks []*pb.Stack) {
	stack, frame := &pb.Stack{}, &pb.Frame{}
	for line := range strings.SplitSeq(output, "\n") {
		if strings.HasPrefix(line, "TID ") {
			stack = &pb.Stack{}
			stacks = append(stacks, stack)
		} else if m := elfutilsFrame.FindStringSubmatch(line); m != nil {
			frame = &pb.Frame{Function: functionName(m[1]), Library: fileName(m[2])}
			stack.Frames = append(stack.Frames, frame)
		} else if m := elfutilsSource.FindStringSubmatch(line); m != nil {
			frame.Source = fileName(m[1])
		}
	}
	return stacks
}

// parseGDB passes over the frame that gdb prints on loading a core.
func parseGDB(output string) (stacks []*pb.Stack) {
	stack := &pb.Stack{}
	for line := range strings.SplitSeq(output, "\n") {
		if strings.HasPrefix(line, "Thread ") {
			stack = &pb.Stack{}
			stacks = append(stacks, stack)
		} else if m := gdbFrame.FindStringSubmatch(line); m != nil {
			stack.Frames = append(stack.Frames, &pb.Frame{Function: functionName(m[1]), Source: fileName(m[2]), Library: fileName(m[3])})
		}
	}
	return stacks
}

// functionName drops a symbol's version.
func functionName(symbol string) string {
	if symbol == "??" {
		return ""
	}
	name, _, _ := strings.Cut(symbol, "@")
	return cut(name)
}

func fileName(path string) string {
	if path == "" {
		return ""
	}
	return cut(filepath.Base(path))
}

func cut(name string) string {
	if len(name) > maxName {
		return strings.ToValidUTF8(name[:maxName], "") + "..."
	}
	return name
}
