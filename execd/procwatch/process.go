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
	statSession  = 3
	statCPU      = 11 // user and system time, then those of the children that it has waited for
	statStart    = 19
	statResident = 21
	statExitCode = 49
)

// process is what the Watcher knows of one process.
type process struct {
	identity
	pid, parent, pidfd int
	// With no execs the process is a copy of its parent. identified is set once /proc has been read since the last exec.
	execs      int
	identified bool
	// A dead process stays until a scan has missed it, so that a zombie is not taken for a new process.
	dead, missed bool
	// statusKnown is set once it is known that the process died by a signal or exited with an error.
	statusKnown bool
	// rankFailed is set for a wrapper whose MPI program has been reported to have failed.
	rankFailed bool
	// ended is by the kernel's clock where it tells of exits, since the order of a job's deaths matters.
	created, ended time.Time
	// messages is where a launcher's messages go.
	messages []Mark

	// The rest is as of the last scan.
	start, state string
	memory       uint64
	// work is cpu plus that of its dead children. busy is when work last grew by enough to count.
	cpu, work      time.Duration
	busy, measured time.Time
}

// identity is what a process hands down to a copy of itself.
type identity struct {
	// short is the kernel's name for the program, which may be cut. program is the whole name.
	short, program, executable string
	arguments                  []string
	rankID                     rankID
	// linksMPI is set once the process has been seen to have an MPI library.
	linksMPI bool
	// attached is set for the processes of Attach, and their descendants.
	attached bool
	folder   string
	// coreLimit is nil if the limit on core files is not known.
	coreLimit *unix.Rlimit
}

func (p *process) apply(item event) {
	switch item.kind {
	case forked:
		p.parent = item.parent
	case executed:
		p.execs, p.identified = p.execs+1, false
		p.short, p.program, p.executable, p.arguments, p.linksMPI = item.name, item.name, "", nil, false
	case mapped:
		// The first file mapped after an exec is the program. This may be all that is ever learnt of the process.
		if p.execs > 0 && p.executable == "" {
			p.executable = item.name
			if len(p.short) == shortName {
				p.program = filepath.Base(item.name)
			}
		}
	}
}

// noteEnd does nothing for a process that was never seen.
func (p *process) noteEnd(exit event) {
	if p != nil {
		p.ended = wallTime(exit.time)
	}
}

// identify reads what a process is from /proc. It does nothing for a process that is dead, or halfway through an exec.
func (p *process) identify() {
	line := readProc(p.pid, "cmdline")
	if len(line) == 0 {
		return
	}
	variables := readProc(p.pid, "environ")
	// An exec lays out the variables after the arguments, so an empty list may only mean that the exec is not complete.
	p.identified = len(variables) > 0
	if p.identified {
		p.rankID = rankIDOf(variables)
	}
	p.arguments = strings.Split(strings.TrimRight(string(line[:min(len(line), maxArguments)]), "\x00"), "\x00")
	if p.executable == "" {
		p.executable = strings.TrimSuffix(linkOf(p.pid, "exe"), " (deleted)")
	}
	// A script's name follows its interpreter and perhaps an option. A process that has renamed itself matches none of these.
	p.program = wholeName(p.short, append(slices.Clip(p.arguments[:min(len(p.arguments), 3)]), p.executable)...)
	if p.program == "" {
		p.program = filepath.Base(cmp.Or(p.executable, p.short))
	}
	p.readCoreSettings()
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
func (p *process) readCoreSettings() {
	p.folder = cmp.Or(linkOf(p.pid, "cwd"), p.folder)
	_, line, _ := bytes.Cut(readProc(p.pid, "limits"), []byte("Max core file size"))
	if words := strings.Fields(string(line[:min(len(line), 64)])); len(words) >= 2 {
		p.coreLimit = &unix.Rlimit{Cur: limitOf(words[0]), Max: limitOf(words[1])}
	}
}

// limitOf reads a number, or "unlimited".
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
