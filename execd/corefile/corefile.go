// Package corefile finds the core of a crashed process and keeps it, or says why there is none.
// The paths are a user's, so the caller must have that user's identity.
package corefile

import (
	"bufio"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/policy/resource"
)

const (
	// maxFolders bounds the search of a scratch folder, and maxFiles how many files in one folder are opened.
	maxFolders = 1000
	maxFiles   = 1000
	// clockSlack allows for a file server's clock.
	clockSlack = 5 * time.Minute
)

// Dumps reports whether a signal leaves a core.
func Dumps(signal syscall.Signal) bool {
	return slices.Contains([]syscall.Signal{
		syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT, syscall.SIGTRAP, syscall.SIGSYS,
		syscall.SIGQUIT, syscall.SIGXCPU, syscall.SIGXFSZ,
	}, signal)
}

// Search is what is known of a process that has just died.
type Search struct {
	Pattern
	PID uint32
	// Folders are where the process may have been working, the likeliest first. All below Scratch is searched too.
	Folders []string
	Scratch string
	// Limit is its limit on core files as last seen, or nil if that was never seen.
	Limit *unix.Rlimit
}

type Core struct {
	file *os.File
	// shared is set if the next core would get the same name. inScratch is set if the core would go with the scratch folder.
	shared, inScratch bool
	// Defect says what is wrong with the core, if anything.
	Defect string
}

// Find opens the core. Its error is worded for the job's owner.
func (s Search) Find() (*Core, error) {
	if collector := s.collector(s.PID); collector != "" {
		return nil, errors.New(collector)
	}
	glob, shared := s.glob(s.PID)
	if glob == "" {
		return nil, errors.New("this host writes no cores: its kernel.core_pattern is empty")
	}
	overwritten := ""
	for folder := range s.folders {
		paths, _ := filepath.Glob(within(folder, glob))
		for _, path := range paths[:min(len(paths), maxFiles)] {
			file, pid, missing := open(path)
			if file == nil {
				continue
			} else if pid == s.PID {
				return &Core{file, shared, isBelow(path, s.Scratch), s.defect(missing)}, nil
			}
			_ = file.Close()
			if shared && overwritten == "" {
				overwritten = fmt.Sprintf("%s is the core of process %d", path, pid)
			}
		}
		if filepath.IsAbs(glob) {
			break
		}
	}
	return nil, s.explain(overwritten)
}

func (s Search) folders(yield func(string) bool) {
	for _, folder := range s.Folders {
		if folder != "" && !yield(folder) {
			return
		}
	}
	left := maxFolders
	_ = filepath.WalkDir(s.Scratch, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			left--
			if left < 0 || !yield(path) {
				return fs.SkipAll
			}
		}
		return nil
	})
}

func isBelow(path, folder string) bool {
	path, _ = filepath.EvalSymlinks(path)
	folder, err := filepath.EvalSymlinks(folder)
	relative, _ := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

func (s Search) explain(overwritten string) error {
	switch {
	case s.Limit != nil && s.Limit.Max == 0:
		return errors.New("its hard limit on cores was 0: submit with -l h_core=4G, or ask the administrator to raise the queue's or the host's")
	case s.Limit != nil && s.Limit.Cur == 0:
		return errors.New("its limit on cores was 0: submit with -l h_core=4G, or run `ulimit -c unlimited` in the shell that starts it")
	case s.Limit != nil && s.Limit.Cur < smallestCore:
		return fmt.Errorf("its limit on cores, %s, is too low for any: submit with -l h_core=4G", size(s.Limit.Cur))
	case overwritten != "":
		return fmt.Errorf("this host gives all cores one name, and %s: the administrator can set kernel.core_uses_pid=1", overwritten)
	}
	where := s.Text
	if i := slices.IndexFunc(s.Folders, func(folder string) bool { return folder != "" }); i >= 0 && !filepath.IsAbs(where) {
		where = filepath.Join(s.Folders[i], where)
	}
	return fmt.Errorf("no core was found at %s: the folder must be writable and have room, and the program must be readable and not setuid", where)
}

// smallestCore is about what the headers of a core take.
const smallestCore = 64 << 10

func size(bytes uint64) string { return resource.Memory.Format(float64(bytes)) }

func (s Search) defect(missing uint64) string {
	switch {
	case missing == 0:
		return ""
	case s.Limit != nil && s.Limit.Cur != 0 && s.Limit.Cur != math.MaxUint64:
		return fmt.Sprintf("the core lacks its last %s: its limit was %s, which -l h_core raises", size(missing), size(s.Limit.Cur))
	}
	return fmt.Sprintf("the core lacks its last %s: the disk was full, or the process was killed as it wrote", size(missing))
}

// open opens a recent core, and tells its process and how many bytes it lacks. It gives nil for any other file.
func open(path string) (file *os.File, pid uint32, missing uint64) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || time.Since(info.ModTime()) > clockSlack {
		return nil, 0, 0
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, 0
	}
	length, _ := file.Seek(0, io.SeekEnd)
	if core, err := elf.NewFile(file); err == nil && core.Type == elf.ET_CORE {
		for _, segment := range core.Progs {
			if segment.Type == elf.PT_NOTE && pid == 0 {
				pid = pidIn(bufio.NewReader(segment.Open()), core.ByteOrder)
			}
			if end := segment.Off + segment.Filesz; segment.Filesz > 0 && end > uint64(length) {
				missing = max(missing, end-uint64(length))
			}
		}
	}
	if pid == 0 {
		_ = file.Close()
		return nil, 0, 0
	}
	return file, pid, missing
}

// pidIn reads struct elf_prpsinfo, which the kernel puts second. On every machine it ends with four ids, a name and a command line.
func pidIn(notes *bufio.Reader, order binary.ByteOrder) uint32 {
	const tail, tries = 4*4 + 16 + 80, 4
	padded := func(n uint32) int { return (int(n) + 3) &^ 3 }
	for range tries {
		var header struct{ NameSize, Size, Type uint32 }
		if binary.Read(notes, order, &header) != nil {
			break
		}
		note, err := notes.Peek(padded(header.NameSize) + padded(header.Size))
		if err != nil {
			break
		} else if elf.NType(header.Type) == elf.NT_PRPSINFO && header.Size >= tail {
			return order.Uint32(note[padded(header.NameSize)+int(header.Size)-tail:])
		}
		_, _ = notes.Discard(len(note))
	}
	return 0
}

// Pattern is how a host names cores, as core(5) describes it.
type Pattern struct {
	Text string
	// UsesPID adds the pid to a name that lacks it.
	UsesPID bool
}

func HostPattern() (Pattern, error) {
	text, err := os.ReadFile("/proc/sys/kernel/core_pattern")
	usesPID, _ := os.ReadFile("/proc/sys/kernel/core_uses_pid")
	return Pattern{strings.TrimSuffix(string(text), "\n"), strings.TrimSpace(string(usesPID)) == "1"}, err
}

// collectors maps part of a collector's name to how to get a core from it. PID stands for the pid.
var collectors = [][2]string{
	{"systemd", "fetch it there with: coredumpctl dump PID -o core"},
	{"apport", "look in /var/lib/apport/coredump there, or unpack its report in /var/crash with apport-unpack"},
	{"abrt", "find it there with: abrt-cli list"},
}

// collector tells the owner which program gets the cores, or gives "" if they go to files.
func (p Pattern) collector(pid uint32) string {
	if !strings.HasPrefix(p.Text, "|") && !strings.HasPrefix(p.Text, "@") {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimLeft(p.Text, "|@ "), " ")
	advice := "ask the administrator where that puts them"
	for _, known := range collectors {
		if strings.Contains(name, known[0]) {
			advice = strings.ReplaceAll(known[1], "PID", fmt.Sprint(pid))
		}
	}
	return fmt.Sprintf("this host pipes cores to the collector %s: %s", name, advice)
}

// glob matches the names that a process's core can have, and reports whether another process's core can have the same name.
// Every field but the pid becomes a wildcard, since much depends on the thread that crashed. The core itself says whose it is.
func (p Pattern) glob(pid uint32) (glob string, shared bool) {
	hasPID, shared := false, true
	for rest := p.Text; rest != ""; {
		literal, after, _ := strings.Cut(rest, "%")
		glob += quote(literal)
		if after == "" {
			break
		}
		rest = after[1:]
		switch after[0] {
		case '%':
			glob += "%"
		case 'p':
			glob, hasPID = glob+fmt.Sprint(pid), true
		case 'P', 'i', 'I':
			glob, shared = glob+"*", false
		default:
			glob += "*"
		}
	}
	if p.UsesPID && !hasPID {
		glob, hasPID = fmt.Sprint(glob, ".", pid), true
	}
	return glob, shared && !hasPID
}

var quote = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace

// within makes a glob absolute.
func within(folder, glob string) string {
	if filepath.IsAbs(glob) {
		return glob
	}
	return quote(folder) + "/" + glob
}
