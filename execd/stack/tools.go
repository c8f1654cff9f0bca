package stack

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"gridiron/proto/pb"
)

// maxName cuts the names that C++ templates give.
const maxName = 300

type tool struct {
	name      string
	arguments func(program, core string) []string
	parse     func(output string) []*pb.Stack
}

// tools has the quicker one first.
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
