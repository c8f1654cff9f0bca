package procwatch

import (
	"debug/elf"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Hydra kills a rank that calls MPI_Abort together with all the others, and often loses its last words. So nothing in its end
// tells it from a bystander. The Watcher therefore sets a hardware breakpoint on that function, and one on MPI_Finalize, in
// each rank's main thread. Such a breakpoint only counts: it changes no code, and never stops the rank.

const (
	// maxWatchedRanks bounds the descriptors and the locked memory.
	maxWatchedRanks = 1024
	// maxTableBytes bounds what is read of a library, which is the user's own file.
	maxTableBytes  = 16 << 20
	breakOnExecute = 4 // HW_BREAKPOINT_X
)

// calls is what a rank is known to have done. Both are zero for a rank without breakpoints.
type calls struct {
	aborted     time.Time
	unfinalized bool
}

var noCalls calls

// callWatch holds the breakpoints of a run's ranks.
type callWatch struct {
	ranks     map[*process]breakpoints
	libraries map[uint64]entryPoints // by inode
}

type breakpoints struct {
	abort    ring
	finalize int
}

// entryPoints are offsets in a library's file. They are 0 if it is not the library that has the functions.
type entryPoints struct{ abort, finalize uint64 }

func isMPILibrary(path string) bool { return strings.HasPrefix(filepath.Base(path), "libmpi") }

// watch sets a rank's breakpoints, if it has an MPI library by now and the host allows that.
func (c *callWatch) watch(p *process, files Files) {
	if _, watched := c.ranks[p]; watched || len(c.ranks) >= maxWatchedRanks {
		return
	}
	proc, err := procfs.NewProc(p.pid)
	if err != nil {
		return
	}
	maps, _ := proc.ProcMaps() // a process that has gone has none
	for _, m := range maps {
		if !m.Perms.Execute || !isMPILibrary(m.Pathname) {
			continue
		}
		p.linksMPI = true
		entries, from, size := c.entryPointsOf(p.pid, m, files), uint64(m.Offset), uint64(m.EndAddr-m.StartAddr)
		if entries.abort == 0 || entries.abort-from >= size || entries.finalize-from >= size {
			continue
		}
		set, err := setBreakpoints(p.pid, uint64(m.StartAddr)+entries.abort-from, uint64(m.StartAddr)+entries.finalize-from)
		if err == nil {
			c.ranks[p] = set
		}
		return
	}
}

func (c *callWatch) entryPointsOf(pid int, m *procfs.ProcMap, files Files) entryPoints {
	entries, known := c.libraries[m.Inode]
	if known {
		return entries
	}
	// The path is the one that the process sees, which matters in a container.
	file, err := files.Open(m.Pathname)
	if !isInode(file, m.Inode) {
		file.Close()
		file, err = files.Open("/proc/" + strconv.Itoa(pid) + "/root" + m.Pathname)
	}
	if err == nil {
		entries = readEntryPoints(file)
		file.Close()
	}
	c.libraries[m.Inode] = entries
	return entries
}

func isInode(file *os.File, inode uint64) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(file.Fd()), &stat) == nil && stat.Ino == inode
}

// readEntryPoints looks for the profiling names, since those are what the bindings for Fortran call too.
func readEntryPoints(file io.ReaderAt) (entries entryPoints) {
	defer func() { _ = recover() }() // package elf may panic on a malformed file
	library, err := elf.NewFile(file)
	if err != nil {
		return entries
	}
	for _, section := range library.Sections {
		if section.Type != elf.SHT_PROGBITS && section.Type != elf.SHT_NOBITS && section.Type != elf.SHT_SYMTAB && section.Size > maxTableBytes {
			return entries
		}
	}
	symbols, _ := library.DynamicSymbols()
	offsetOf := func(name string) uint64 {
		for _, symbol := range symbols {
			if symbol.Name == name && symbol.Section != elf.SHN_UNDEF && int(symbol.Section) < len(library.Sections) {
				section := library.Sections[symbol.Section]
				return symbol.Value - section.Addr + section.Offset
			}
		}
		return 0
	}
	return entryPoints{offsetOf("PMPI_Abort"), offsetOf("PMPI_Finalize")}
}

func setBreakpoints(pid int, abort, finalize uint64) (set breakpoints, err error) {
	attributes := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_BREAKPOINT, Size: unix.PERF_ATTR_SIZE_VER5, Bp_type: breakOnExecute, Ext1: finalize, Ext2: 4,
		Bits: unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv | unix.PerfBitUseClockID, Clockid: unix.CLOCK_MONOTONIC,
	}
	if runtime.GOARCH == "amd64" {
		attributes.Ext2 = 8 // the length that the kernel wants for an instruction
	}
	if set.finalize, err = unix.PerfEventOpen(&attributes, pid, -1, -1, unix.PERF_FLAG_FD_CLOEXEC); err != nil {
		return set, err
	}
	attributes.Ext1, attributes.Sample, attributes.Sample_type = abort, 1, unix.PERF_SAMPLE_TIME
	if set.abort, err = openRing(&attributes, pid, -1, os.Getpagesize()); err != nil {
		_ = unix.Close(set.finalize)
	}
	return set, err
}

// take gives what a rank has called, and removes its breakpoints.
func (c *callWatch) take(p *process) (made calls) {
	set, watched := c.ranks[p]
	if !watched {
		return made
	}
	const headerSize = 8
	if sample := set.abort.take(); len(sample) >= headerSize+8 && binary.NativeEndian.Uint32(sample) == unix.PERF_RECORD_SAMPLE {
		made.aborted = wallTime(binary.NativeEndian.Uint64(sample[headerSize:]))
	}
	var count [8]byte
	n, _ := unix.Read(set.finalize, count[:])
	made.unfinalized = n == len(count) && count == [8]byte{}
	set.abort.close()
	_ = unix.Close(set.finalize)
	delete(c.ranks, p)
	return made
}

// reset removes all breakpoints.
func (c *callWatch) reset() {
	for p := range c.ranks {
		c.take(p)
	}
	if c.ranks == nil {
		c.ranks, c.libraries = map[*process]breakpoints{}, map[uint64]entryPoints{}
	}
	clear(c.libraries)
}
