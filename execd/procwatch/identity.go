package procwatch

import (
	"bytes"
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// shortName is the length at which the kernel cuts a program's name.
	shortName = 15
	// maxArguments bounds, in bytes, what is kept of a command line.
	maxArguments = 4 << 10
)

// The fields of /proc/PID/stat, counted from the one after the name.
const (
	statState    = 0
	statParent   = 1
	statCPU      = 11 // user and system time, then those of the children that it has waited for
	statStart    = 19
	statResident = 21
	statExitCode = 49
)

// process is one process.
type process struct {
	identity
	pid, parent, pidfd int
	// With no execs it is a copy of its parent. known is set once it has been looked at since the last.
	execs      int
	identified bool
	// dead ones stay until a roll call misses them, so that a zombie is not taken for a newcomer.
	dead, missed bool
	// signalKnown is set once the signal that it died by is known.
	signalKnown bool
	created     time.Time

	// The rest is as of the last roll call.
	start, state string
	memory       uint64
	// work is cpu and that of its dead children, and busy is when that last grew by enough to count.
	cpu, work      time.Duration
	busy, measured time.Time
}

// identity is what a process hands down to a copy of itself.
type identity struct {
	// short is the kernel's name for it, and program the whole of that.
	short, program, executable string
	arguments                  []string
	rankID                     rankID
	// linksMPI is set once it has been seen to have an MPI library.
	linksMPI bool
	folder   string
	// coreLimit is the soft limit and the hard one; nil if they are not known.
	coreLimit *unix.Rlimit
}

func (m *process) apply(item event) {
	switch item.kind {
	case forked:
		m.parent = item.parent
	case executed:
		m.execs, m.identified = m.execs+1, false
		m.short, m.program, m.executable, m.arguments, m.linksMPI = item.name, item.name, "", nil, false
	case mapped:
		// The first is the program, and this may be all that is ever learnt of it.
		if m.execs > 0 && m.executable == "" {
			if m.executable = item.name; len(m.short) == shortName {
				m.program = filepath.Base(item.name)
			}
		}
	}
}

// identify does nothing to a process that is dead, or halfway through an exec.
func (m *process) identify() {
	line := readProc(m.pid, "cmdline")
	if len(line) == 0 {
		return
	}
	variables := readProc(m.pid, "environ")
	// An exec lays out the variables after the arguments, so none may mean not yet.
	if m.identified = len(variables) > 0; m.identified {
		m.rankID = rankIDOf(variables)
	}
	m.arguments = strings.Split(strings.TrimRight(string(line[:min(len(line), maxArguments)]), "\x00"), "\x00")
	if m.executable == "" {
		m.executable = strings.TrimSuffix(linkOf(m.pid, "exe"), " (deleted)")
	}
	// A script's name follows its interpreter and perhaps an option. A process that has renamed itself is found nowhere.
	m.program = wholeName(m.short, append(slices.Clip(m.arguments[:min(len(m.arguments), 3)]), m.executable)...)
	if m.program == "" {
		m.program = filepath.Base(cmp.Or(m.executable, m.short))
	}
	m.readCoreSettings()
}

// wholeName finds the path whose last part the kernel has cut to short, and gives that part.
func wholeName(short string, paths ...string) string {
	for _, path := range paths {
		if name := filepath.Base(path); name[:min(len(name), shortName)] == short {
			return name
		}
	}
	return ""
}

// readCoreSettings notes what decides where a core would go.
func (m *process) readCoreSettings() {
	m.folder = cmp.Or(linkOf(m.pid, "cwd"), m.folder)
	_, line, _ := bytes.Cut(readProc(m.pid, "limits"), []byte("Max core file size"))
	if words := strings.Fields(string(line[:min(len(line), 64)])); len(words) >= 2 {
		m.coreLimit = &unix.Rlimit{Cur: limitOf(words[0]), Max: limitOf(words[1])}
	}
}

func limitOf(word string) uint64 {
	if value, err := strconv.ParseUint(word, 10, 64); err == nil {
		return value
	}
	return math.MaxUint64
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func linkOf(pid int, name string) string {
	target, _ := os.Readlink(procPath(pid, name))
	return target
}

// readProc gives nothing for a process that has gone. It makes half the system calls of os.ReadFile.
func readProc(pid int, name string) []byte {
	fd, err := syscall.Open(procPath(pid, name), syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	var content []byte
	var buffer [8 << 10]byte
	for {
		n, _ := syscall.Read(fd, buffer[:])
		if n <= 0 {
			return content
		}
		content = append(content, buffer[:n]...)
	}
}

// statFields splits /proc/PID/stat, in which the name may hold any byte.
func statFields(pid int) (fields []string, name string) {
	stat := string(readProc(pid, "stat"))
	from, to := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	if from < 0 || to < from {
		return nil, ""
	}
	return strings.Fields(stat[to+1:]), stat[from+1 : to]
}
